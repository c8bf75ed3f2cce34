"""Which instances of an op run, and what a condition comes to over all of them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

from ..ir.core import Op, Value, as_int
from ..ir.types import I1, I64
from .nesting import Guard, conjuncts
from .outset import Outset
from .scopes import Scope
from .spans import Span, Spans

# Further guards are not looked into, which keeps the work for each op bounded.
_MOST_GUARDS = 24
_MOST_ALTERNATIVES = 8
_NEGATED = {"lt": "ge", "le": "gt", "gt": "le", "ge": "lt", "eq": "ne", "ne": "eq"}
_MIRRORED = {"lt": "gt", "le": "ge", "gt": "lt", "ge": "le", "eq": "eq", "ne": "ne"}


class _Comparison(NamedTuple):
    """`left relation right`, where only `left` varies if either does not."""

    relation: str
    left: Value
    right: Value
    x: Span
    y: Span


class Clause(NamedTuple):
    """One part of a condition, as conditions of the outset that are true if it `fits`.

    Of the instances in `reach`, `every` one meets it, or at least `some` do. `worst`
    gives the compared values in an instance that does not.
    """

    reach: Reach
    every: Value
    some: Value
    fits: Value
    worst: Mapping[Value, Value]

    def shown(self, value: Value) -> Value | None:
        """What `value` is in that instance, if the outset can know."""
        lifted = self.reach.outset.lift(value)
        return self.worst.get(value) if lifted is None else lifted


@dataclass(frozen=True, eq=False)
class Reach:
    """The instances of a scope: there are some if `entered`, which implies `facts`.

    `known` holds the spans of the counters and of what guards have narrowed. If the
    reach is `exact`, and `fits` holds, every instance that they describe does run.
    Otherwise those that run are among them.
    """

    outset: Outset
    entered: Value
    fits: Value
    facts: tuple[Value, ...] = ()
    known: dict[Value, Span | None] = field(default_factory=dict)
    exact: bool = True
    guards: int = 0

    @cached_property
    def spans(self) -> Spans:
        return Spans(self.outset, self.known, self.facts)

    @property
    def is_dead(self) -> bool:
        return as_int(self.entered) == 0

    def proves(self, cond: Value, *, truth: bool = True) -> bool:
        return self.outset.proves(cond, self.facts, truth=truth)

    def clauses(self, cond: Value) -> list[Clause | None]:
        """Parts that together say `cond`, with None for each that cannot be decided."""
        return list(self._clauses(Guard(cond, True), _MOST_ALTERNATIVES))

    def _clauses(self, whole: Guard, budget: int) -> Iterator[Clause | None]:
        for guard in conjuncts([whole]):
            op = guard.cond.op
            if (cond := self._lifted(guard)) is not None:
                yield Clause(self, cond, cond, self.fits, {})
            elif op is not None and op.name in ("and", "or") and budget:
                rest = self.guarded(Guard(op.arg("a"), not guard.truth))
                yield from rest._clauses(Guard(op.arg("b"), guard.truth), budget // 2)
            elif (found := self._comparison(guard)) is None:
                yield None
            elif found.relation == "eq":
                yield from (
                    self._clause(found._replace(relation=r)) for r in ("le", "ge")
                )
            else:
                yield self._clause(found)

    def _clause(self, found: _Comparison) -> Clause | None:
        b, (relation, left, right, x, y) = self.outset.b, found
        if relation == "ne":
            if y.counters or not x.is_dense:
                return None
            worst = y.low, y.low
            every = b.arith(
                "or", b.arith("lt", x.high, y.low), b.arith("gt", x.low, y.low)
            )
        else:
            worst = (x.high, y.low) if relation in ("lt", "le") else (x.low, y.high)
            every = b.arith(relation, *worst)
        fits = b.arith("and", self.fits, b.arith("and", x.fits, y.fits))
        values = {left: worst[0], right: worst[1]}
        return Clause(self, every, self._sometimes(found), fits, values)

    def _sometimes(self, found: _Comparison) -> Value:
        """For `eq`, both sides must be dense."""
        b, (relation, _, _, x, y) = self.outset.b, found
        if relation in ("eq", "ne"):
            join, *sides = (
                ("and", "le", "ge") if relation == "eq" else ("or", "lt", "gt")
            )
            ways = [self._sometimes(found._replace(relation=side)) for side in sides]
            return b.arith(join, *ways)
        best = (x.low, y.high) if relation in ("lt", "le") else (x.high, y.low)
        return b.arith(relation, *best)

    def _lifted(self, guard: Guard) -> Value | None:
        cond = self.outset.lift(guard.cond)
        return cond if cond is None or guard.truth else self.outset.b.arith("not", cond)

    def _comparison(self, guard: Guard) -> _Comparison | None:
        op = guard.cond.op
        if op is None or op.name not in _NEGATED:
            return None
        relation, (left, right) = (
            op.name if guard.truth else _NEGATED[op.name],
            op.operands,
        )
        x, y = self.spans.of(left), self.spans.of(right)
        if x is None or y is None or x.counters & y.counters:
            return None
        if y.counters and not x.counters:
            return _Comparison(_MIRRORED[relation], right, left, y, x)
        return _Comparison(relation, left, right, x, y)

    def _given(self, cond: Value) -> Reach:
        """The same instances, where a condition of the outset holds."""
        b = self.outset.b
        if self.is_dead or self.proves(cond):
            return self
        if self.proves(cond, truth=False):
            return replace(self, entered=b.const(False, I1))
        facts = (*self.facts, cond)
        return replace(self, entered=b.arith("and", self.entered, cond), facts=facts)

    def _relying_on(self, *spans: Span) -> Reach:
        fits = self.fits
        for span in spans:
            fits = self.outset.b.arith("and", fits, span.fits)
        return replace(self, fits=fits)

    def guarded(self, whole: Guard) -> Reach:
        reach = self
        for guard in conjuncts([whole]):
            if reach.guards == _MOST_GUARDS:
                return replace(reach, exact=False) if reach.exact else reach
            reach = replace(reach, guards=reach.guards + 1)
            if (cond := reach._lifted(guard)) is not None:
                reach = reach._given(cond)
            elif (found := reach._comparison(guard)) is not None:
                reach = reach._compared(found)
            else:
                reach = replace(reach, exact=False)
        return reach

    def _compared(self, found: _Comparison) -> Reach:
        """From here on, a guard's counters are known only through what it narrows."""
        relation, _, _, x, y = found
        reach = self._relying_on(x, y)._given(self._sometimes(found))
        if relation == "eq" and not (x.is_dense and y.is_dense):
            return replace(reach, exact=False)
        used = x.counters | y.counters
        known = {
            value: None if span is None or span.counters & used else span
            for value, span in self.known.items()
        }
        if x.is_dense and not y.counters:
            known |= self._narrowed(found)
        return replace(reach, known=known)

    def _narrowed(self, found: _Comparison) -> dict[Value, Span]:
        b, (relation, value, _, x, y) = self.outset.b, found
        low, high, limit = x.low, x.high, y.low
        if relation == "ne":
            relation = {low: "gt", high: "lt"}.get(limit, relation)
        if relation == "ne":
            return {}
        if relation in ("lt", "le", "eq"):
            high = b.min(high, b.arith("sub", limit, int(relation == "lt")))
        if relation in ("gt", "ge", "eq"):
            low = b.max(low, b.arith("add", limit, int(relation == "gt")))
        narrowed = {value: x._replace(low=low, high=high)}
        # A guard on `i + 1` narrows `i` as well.
        while (inner := self._unshifted(value)) is not None:
            value, shift = inner
            low, high = b.arith("sub", low, shift), b.arith("sub", high, shift)
            narrowed[value] = x._replace(low=low, high=high)
        return narrowed

    def _unshifted(self, value: Value) -> tuple[Value, Value] | None:
        """`inner` and a `shift` of the outset, where `value` is their sum."""
        b, op = self.outset.b, value.op
        if op is None or op.name not in ("add", "sub", "cast"):
            return None
        if op.name == "cast":
            return op.arg("a"), b.index(0)
        for inner, other in (op.operands, op.operands[::-1])[: 1 + (op.name == "add")]:
            if (shift := self.outset.lift(other)) is not None:
                shift = b.cast(shift, I64)
                return inner, shift if op.name == "add" else b.arith("neg", shift)
        return None

    def repeated(self, op: Op) -> Reach:
        """The instances of the body of a loop, a level or an `apply`."""
        if op.name == "loop":
            return replace(self, exact=False)
        if op.name == "for":
            return self._counted(op.body.args[0], *op.operands)
        reach, index = self, self.outset.b.index
        for counter, extent in zip(op.body.args, op.args("extents"), strict=True):
            reach = reach._counted(counter, index(0), extent, index(1))
        return reach

    def _counted(self, counter: Value, *bounds: Value) -> Reach:
        b = self.outset.b
        spans = [s for s in map(self.spans.of, bounds) if s and not s.counters]
        if len(spans) < len(bounds):
            return replace(self, exact=False)
        start, stop, step = (span.low for span in spans)
        reach = self._relying_on(*spans)._given(b.arith("lt", start, stop))
        step, last = b.max(step, 1), b.arith("sub", stop, 1)
        if as_int(step) != 1:
            steps = b.arith("div", b.arith("sub", last, start), step)
            last = b.arith("add", start, b.arith("mul", steps, step))
        size = max(span.size for span in spans)
        span = Span(start, last, step, frozenset([counter]), b.const(True, I1), size)
        if start == last:
            span = spans[0]
        return replace(reach, known={**reach.known, counter: span})


class Reaches:
    """The reach of each scope of some code, worked out when it is first asked for."""

    def __init__(self, outset: Outset) -> None:
        true = outset.b.const(True, I1)
        self._whole = Reach(outset, true, true)
        self._found: dict[Scope, Reach] = {}

    def of(self, scope: Scope) -> Reach:
        missing = []
        while scope.parent is not None and scope not in self._found:
            missing.append(scope)
            scope = scope.parent
        reach = self._found.get(scope, self._whole)
        for inner in reversed(missing):
            if isinstance(inner.control, Guard):
                reach = reach.guarded(inner.control)
            elif inner.control is not None:
                reach = reach.repeated(inner.control)
            if inner.cut or inner.control is None:
                reach = replace(reach, exact=False)
            self._found[inner] = reach
        return reach
