"""Whether the iterations of an element loop touch each other's memory.

Distinct buffers never overlap where one is written, and a written buffer never
overlaps itself. So a loop is independent if, for each store and each access to the
same buffer, their indices along some axis differ between any two iterations.
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product

from ..analysis.bounds import Bounds
from ..analysis.polynomial import Monomial, Polynomial
from ..analysis.roots import chain_of
from ..ir.core import Op, Value, as_int
from ..ir.types import ScalarType
from .loops import Variance, accesses_by_root, counting_values

_MAX_PAIRS = 400


@dataclass(frozen=True)
class _Index:
    """`slope * counter + fixed + moving`. Only `moving` varies within an iteration."""

    slope: Polynomial
    fixed: Polynomial
    moving: Polynomial


def _extent(view: Value, axis: int) -> Hashable:
    """A key that is equal for extents that are known to be."""
    op = view.op
    if (static := view.tensor.shape[axis]) is not None:
        return static
    if op is not None and op.name == "permute":
        return _extent(op.arg("src"), op.numbers("order")[axis])
    if op is None or "extents" not in op.definition.positions:
        return view, axis
    origin = op.args("extents")[axis].op
    if origin is not None and origin.name == "dim":
        return _extent(origin.arg("src"), origin.number("axis"))
    return op.args("extents")[axis]


def _long_axes(view: Value) -> tuple[list[int], list[Hashable]]:
    axes = [axis for axis, extent in enumerate(view.tensor.shape) if extent != 1]
    return axes, [_extent(view, axis) for axis in axes]


def _integers_used(loop: Op) -> Iterator[Value]:
    """The integer operands of the ops in a loop, and of the views that they index."""
    for op in loop.walk():
        views = chain_of(op.operands[0]) if op.name in ("load", "store") else []
        for user in (op, *(view.op for view in views if view.op is not None)):
            for value in user.operands:
                if isinstance(value.type, ScalarType) and value.type.is_integer:
                    yield value


class _Dependence:
    def __init__(self, loop: Op) -> None:
        self._loop = loop
        self._variance = Variance(loop)
        self._bounds = Bounds()
        # Unknowns are numbered as they are met, so meeting the invariants first leaves
        # the numbers above the counter's to the values that vary.
        for value in _integers_used(loop):
            if self._variance.is_invariant(value):
                self._bounds.form(value)
        # An invariant offset, however large, moves all iterations alike.
        self._bounds.assume_moderate()
        for op in loop.walk():
            if op.name == "for":
                self._bounds.enter(op)
        self._counter = self._bounds.form(loop.body.args[0]).last_unknown

    def separates(self, accesses: list[Op]) -> bool:
        """Whether no element that one iteration writes is reached by another."""
        located = [self._locate(access) for access in accesses]
        base = located[0][0]
        if any(other is not base for other, _ in located):
            return False
        overlaps = any(view.op and view.op.name == "strided" for view in chain_of(base))
        if overlaps or not self._variance.is_invariant(base):
            return False
        places = [tuple(place) for _, place in located]
        for a, b, divisor, zero in self._divided_axes(places[0]):
            # Equal indices give equal sums, and this one undoes the division.
            places = [(*p, p[a] * divisor + p[b] + zero) for p in places]
        pairs = zip(places, accesses, strict=True)
        written = {place for place, access in pairs if access.name == "store"}
        return len(written) * len(set(places)) <= _MAX_PAIRS and all(
            any(map(self._tells_apart, write, other))
            for write in written
            for other in set(places)
        )

    def _divided_axes(
        self, place: Sequence[Polynomial]
    ) -> Iterator[tuple[int, int, int, Polynomial]]:
        """Axes with `x / n` and `x % n` in them, `n`, and `x - x / n * n - x % n`."""
        form = self._bounds.form
        found: dict[str, list[tuple[int, Op]]] = {"div": [], "mod": []}
        for op in self._loop.walk():
            if op.name in found and op.value.elem.is_integer and as_int(op.arg("b")):
                unknowns = form(op.value).terms.keys() - {()}
                axes = (n for n, index in enumerate(place) if unknowns & {*index.terms})
                found[op.name] += [(axis, op) for axis in axes]
        for (a, div), (b, mod) in product(found["div"], found["mod"]):
            x, n = map(form, div.operands)
            if n.constant and [x, n] == [*map(form, mod.operands)]:
                yield a, b, n.constant, x - form(div.value) * n - form(mod.value)

    def _locate(self, access: Op) -> tuple[Value, list[Polynomial]]:
        """The farthest view in which an access has polynomial indices, and those."""
        form = self._bounds.form
        view, place = access.operands[0], list(map(form, access.args("indices")))
        while (op := view.op) is not None:
            if op.name == "window":
                steps: Sequence[Value | int] = op.args("steps") or [1] * len(place)
                axes = zip(place, steps, op.args("offsets"), strict=True)
                place = [i * form(step) + form(offset) for i, step, offset in axes]
            elif op.name == "permute":
                order = op.numbers("order")
                place = [place[order.index(axis)] for axis in range(len(place))]
            elif op.name == "reshape":
                outer, extents = _long_axes(view)
                inner, source_extents = _long_axes(op.arg("src"))
                if extents != source_extents:
                    break
                kept = {i: place[o] for i, o in zip(inner, outer, strict=True)}
                rank = op.arg("src").tensor.rank
                place = [kept.get(axis, form(0)) for axis in range(rank)]
            else:
                break
            view = op.arg("src")
        return view, place

    def _split(self, index: Polynomial) -> _Index:
        slope, rest = index.split(self._counter)
        moving = Polynomial(
            {m: n for m, n in rest.terms.items() if not m or m[-1] >= self._counter}
        )
        return _Index(slope, rest - moving, moving)

    def _tells_apart(self, one: Polynomial, other: Polynomial) -> bool:
        """Whether two indices are never equal, unless in the same iteration."""
        a, b = self._split(one), self._split(other)
        slope, offsets = a.slope, [a.moving, b.moving]
        if b.slope != slope or any(m and m[-1] >= self._counter for m in slope.terms):
            return False
        if not slope.terms:
            if a.moving.constant is not None and b.moving.constant is not None:
                return self._differ_by(one - other, Polynomial.of(1))
            return one == other and self._wraps_with_counter(a.moving)
        pitch = slope if slope.constant is None else Polynomial.of(abs(slope.constant))
        if a.fixed != b.fixed:
            far = self._differ_by(a.fixed - b.fixed, self._span(pitch))
            return far and self._within(offsets, pitch)
        gap = pitch * (as_int(self._loop.arg("step")) or 1)
        return self._within(offsets, gap) or self._interleaved(offsets, pitch)

    def _differ_by(self, difference: Polynomial, least: Polynomial) -> bool:
        return any(self._bounds.at_most(least, d) for d in (difference, -difference))

    def _span(self, pitch: Polynomial) -> Polynomial:
        """How far an index of this slope moves in the whole loop."""
        start, stop, _ = map(self._bounds.form, self._loop.operands)
        return pitch * (stop - start)

    def _wraps_with_counter(self, moving: Polynomial) -> bool:
        """Whether an index is the counter in 32 bits, in too short a loop to repeat."""
        unknown = moving - moving.terms.get((), 0)
        counting = counting_values(self._loop, self._variance)
        return unknown in map(self._bounds.form, counting) and self._bounds.at_most(
            self._span(Polynomial.of(1)), 1 << 32
        )

    def _within(self, offsets: list[Polynomial], gap: Polynomial) -> bool:
        """Whether all `offsets` stay in one range of `gap` values: `x[i * 4 + k]`."""
        constants = [offset.terms.get((), 0) for offset in offsets]
        at_most = self._bounds.at_most
        return any(
            all(at_most(low, x) and at_most(x + 1, gap + low) for x in offsets)
            for low in (min(constants), -gap + max(constants) + 1)
        )

    def _interleaved(self, offsets: list[Polynomial], pitch: Polynomial) -> bool:
        """Whether `offsets` jump over all that the counter covers: `x[k * 32 + i]`."""
        span = self._span(pitch)
        least = min(offset.terms.get((), 0) for offset in offsets)
        jumps: list[tuple[Monomial, int]] = []
        small = []
        for offset in offsets:
            offset -= least
            far = {m: n for m, n in offset.terms.items() if self._spans(m, n, span)}
            jumps += far.items()
            small.append(offset - Polynomial(far))
        factors = {self._invariant_part(monomial) for monomial, _ in jumps}
        return (
            len(factors) == 1
            and self._spans(factors.pop(), math.gcd(*(n for _, n in jumps)), span)
            and self._within(small, pitch)
        )

    def _invariant_part(self, monomial: Monomial) -> Monomial:
        return tuple(unknown for unknown in monomial if unknown < self._counter)

    def _spans(self, monomial: Monomial, factor: int, span: Polynomial) -> bool:
        jump = Polynomial({self._invariant_part(monomial): abs(factor)})
        return self._bounds.at_most(span, jump)


def is_independent(loop: Op) -> bool:
    """Whether no iteration of an element loop touches memory that another writes."""
    private = {op.value for op in loop.walk() if op.name == "alloc"}
    written = [
        ops
        for root, ops in accesses_by_root(loop).items()
        if root not in private and any(op.name == "store" for op in ops)
    ]
    return not written or all(map(_Dependence(loop).separates, written))
