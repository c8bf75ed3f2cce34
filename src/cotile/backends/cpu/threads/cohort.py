"""The threads that the code being written stands for, and the values that they see.

An axis is *bound* where a loop or a fiber has given it a value, and *open* where the
code runs once on behalf of a range of it. At least one thread of that range meets the
guards.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

import numpy as np

from ....analysis.nesting import Guard, Place, conjuncts, unit_of
from ....analysis.variation import is_private
from ....ir import I1, Const, Op, Value, as_int
from ....ir.rewrite import Rewriter
from .lifetimes import Lifetimes
from .plan import Plan

Indices = Mapping[Value, Value]


class Span(NamedTuple):
    """The range of an open axis, and its index in the first thread that takes part."""

    start: Value
    stop: Value
    first: Value


class Cohort(Rewriter):
    """Writes one launch into the builder of `host`. `place` is the current op's."""

    def __init__(self, host: Rewriter, plan: Plan) -> None:
        self.b, self.values = host.b, host.values
        self.plan = plan
        self.variation, self.nesting, self.roles = (
            plan.variation,
            plan.nesting,
            plan.roles,
        )
        self.lifetimes = Lifetimes(plan.variation)
        self.place = Place()
        self.open: dict[Value, Span] = {}
        self._guards: list[Guard] = []

    def stored(self, old: Value, indices: Indices) -> Value:
        """What stands for a value that is not recomputed, in the thread `indices`."""
        return self.values[old]

    def value(self, old: Value) -> Value:
        if (known := self.values.get(old)) is not None:
            return known
        if isinstance(old, Const):
            return self.b.adopt(old)
        found: dict[Value, Value] = {}
        self._evaluate(old, found, self.values, {})
        # Whose copy a view of a private buffer shows depends on where it is used.
        self.values.update((k, v) for k, v in found.items() if not is_private(k))
        return found[old]

    def value_at(self, old: Value, indices: Indices) -> Value:
        """`old` as the thread sees it that has `indices` in place of this one's."""
        found = dict(indices)
        self._evaluate(old, found, {}, indices)
        return found[old]

    def _evaluate(
        self, old: Value, found: dict[Value, Value], known: Indices, indices: Indices
    ) -> None:
        pending = [old]
        while old not in found:
            value = pending[-1]
            op = value.op
            if isinstance(value, Const):
                found[value] = self.b.adopt(value)
            elif value in known:
                found[value] = known[value]
            elif value in self.nesting.singles:
                found[value] = self.b.index(0)
            elif op is None or op not in self.lifetimes.recomputed:
                found[value] = self.stored(value, indices)
            elif missing := [v for v in op.operands if v not in found]:
                pending.append(missing[0])
                continue
            else:
                found[value] = self.recompute(op, found)
            pending.pop()

    def recompute(self, op: Op, found: Indices) -> Value:
        groups = [[found[value] for value in group] for group in op.groups]
        here, self.b.loc = self.b.loc, op.loc
        value = self.b.compute(op.name, *groups, type=op.value.type, **op.attrs)
        self.b.loc = here
        return value

    def index(self, axis: Value, indices: Indices) -> Value:
        """An index of a level: as given, else this thread's or else the first one's."""
        if axis in indices:
            return indices[axis]
        return self.open[axis].first if axis in self.open else self.value(axis)

    def ordinal(self, axes: Sequence[Value], indices: Indices) -> Value:
        """The position of a thread in the row-major order of `axes`."""
        number = self.b.index(0)
        for axis in axes:
            if axis in self.nesting.extent_of:
                extent = self.value_at(self.nesting.extent_of[axis], indices)
                number = number * extent + self.index(axis, indices)
        return number

    def number(self, levels: Sequence[Op], unit: int, indices: Indices) -> Value:
        """A thread's number within what is around `levels`, divided by `unit`."""
        number = self.b.index(0)
        for position, level in enumerate(levels):
            if unit_of(level) < unit:
                return number + self.number(levels[position:], 1, indices) // unit
            ordinal = self.ordinal(level.body.args, indices)
            number += ordinal * (self.nesting.width(level) // unit)
            if unit_of(level) == unit:
                break
        return number

    def threads_in(self, level: Op, block: Indices) -> Value:
        """How many thread numbers all the instances of a level take."""
        count = self.b.index(self.nesting.width(level))
        for extent in level.args("extents"):
            count *= self.b.max(self.value_at(extent, block), 0)
        return count

    @contextmanager
    def scope(self) -> Iterator[None]:
        """What is learnt inside is forgotten afterwards."""
        known, spans, guards, place = (
            len(self.values),
            self.open,
            self._guards,
            self.place,
        )
        self.open = dict(spans)
        yield
        while len(self.values) > known:
            self.values.popitem()
        self.open, self._guards, self.place = spans, guards, place

    @contextmanager
    def each(self, axis: Value, *, independent: bool = False) -> Iterator[None]:
        """A loop that binds an open axis."""
        start, stop, _ = self.open[axis]
        loop = self.b.scf_for(start, stop, iv_name=axis.name, independent=independent)
        with loop as index, self.scope():
            del self.open[axis]
            self.values[axis] = index
            with self.among([]):
                yield

    @contextmanager
    def among(self, guards: Sequence[Guard]) -> Iterator[None]:
        """Code for the threads that meet `guards`, skipped if there is none."""
        with self.scope(), ExitStack() as branches:
            undecided = []
            for guard in conjuncts([*self._guards, *guards]):
                if self.variation.axes_of(guard.cond).isdisjoint(self.open):
                    branches.enter_context(self.b.scf_if(self._meets(guard, {})))
                elif not self._narrow(guard):
                    undecided.append(guard)
            self._guards = undecided
            self.open = {a: s._replace(first=s.start) for a, s in self.open.items()}
            if undecided:
                branches.enter_context(self.b.scf_if(self._find_first(undecided)))
            yield

    def present(self) -> Value:
        """How many instances of the innermost level the code stands for."""
        if self._guards:
            return self._count(self.open)
        count = self.b.index(1)
        for span in self.open.values():
            count *= span.stop - span.start
        return count

    def count(self, axes: Sequence[Value]) -> Value:
        """How many threads get here that differ from this one in `axes` alone."""
        return self._count({axis: self.whole(axis, {}) for axis in axes})

    def whole(self, axis: Value, indices: Indices) -> Span:
        zero = self.b.index(0)
        return Span(zero, self.value_at(self.nesting.extent_of[axis], indices), zero)

    def _count(self, spans: Mapping[Value, Span]) -> Value:
        axes = list(spans)
        b, variation = self.b, self.variation
        guards = [
            guard
            for guard in conjuncts(self.place.guards)
            if not variation.axes_of(guard.cond).isdisjoint(axes)
        ]
        mask, exact = self.roles.meeting(guards)
        exact &= all(isinstance(span.start, Const) for span in spans.values())
        counts = self.roles.counts(mask, axes) if exact else None
        if counts is not None and len(known := set(counts.flat) - {0}) == 1:
            return b.index(int(known.pop()))
        total = b.var(b.index(0))
        with self.visiting(spans, guards, {}):
            b.set(total, b.get(total) + 1)
        return b.get(total)

    @contextmanager
    def visiting(
        self, spans: Mapping[Value, Span], guards: Sequence[Guard], given: Indices
    ) -> Iterator[Indices]:
        """Loops over other threads. Enters as the indices of any that meet `guards`."""
        with self.scope(), ExitStack() as nest:
            indices = dict(given)
            for axis, span in spans.items():
                indices[axis] = nest.enter_context(
                    self.b.scf_for(span.start, span.stop)
                )
            for guard in guards:
                nest.enter_context(self.b.scf_if(self._meets(guard, indices)))
            yield indices

    def _meets(self, guard: Guard, indices: Indices) -> Value:
        cond = self.value_at(guard.cond, indices)
        return cond if guard.truth else ~cond

    def _narrow(self, guard: Guard) -> bool:
        """Shrink an open axis to the threads that meet `guard`, if they are a range."""
        axis, *others = self.variation.axes_of(guard.cond)
        table = self.roles.holds(guard)
        if others or table is None:
            return False
        start, stop = as_int(self.open[axis].start), as_int(self.open[axis].stop)
        chosen = np.flatnonzero(table.ravel()[start:stop])
        if start is None or stop is None or not len(chosen):
            return False
        if chosen[-1] - chosen[0] >= len(chosen):
            return False
        first = self.b.index(start + int(chosen[0]))
        self.open[axis] = Span(first, first + len(chosen), first)
        if len(chosen) == 1:
            del self.open[axis]
            self.values[axis] = first
        return True

    def _find_first(self, guards: Sequence[Guard]) -> Value:
        """Whether any thread meets `guards`. The first that does speaks for all."""
        b = self.b
        used = frozenset().union(*(self.variation.axes_of(g.cond) for g in guards))
        spans = {axis: span for axis, span in self.open.items() if axis in used}
        found = b.var(b.const(False, I1))
        firsts = {axis: b.var(span.start) for axis, span in spans.items()}
        with self.visiting(spans, guards, {}) as indices:
            b.set(found, True)
            for axis, cell in firsts.items():
                b.set(cell, indices[axis])
            if spans:
                b.break_loop(len(spans) - 1)
        for axis, cell in firsts.items():
            self.open[axis] = spans[axis]._replace(first=b.get(cell))
        return b.get(found)
