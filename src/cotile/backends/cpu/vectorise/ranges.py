"""The arithmetic, ahead of a loop, that finds the iterations which need no checks.

Iterations are numbered from 0, in i64. An affine value is `first + slope * number`,
where `first` lies in an interval as the counters of inner loops run.
"""

from __future__ import annotations

from collections.abc import Mapping
from functools import reduce

from ....ir.builder import Index, IRBuilder
from ....ir.core import Op, Value, as_int
from ....ir.types import I1, I64, integer_range
from .body import reached_from
from .conditions import ordered_sides
from .plan import Plan

Interval = tuple[Value, Value]

# Within these magnitudes no sum or product below can overflow.
_MAX_VALUE = 1 << 52
_MAX_FACTOR = 1 << 31
_MAX_COUNT = 1 << 40


class Ranges:
    """Emits the half-open ranges of the `live` iterations, and of the `main` loop.

    Unless `safe` holds, a required condition fails or a value may wrap: `main` is then
    empty, and all `count` iterations must run one at a time. An empty range may end
    before it starts.
    """

    def __init__(self, b: IRBuilder, plan: Plan) -> None:
        self._b, self._plan = b, plan
        self._intervals: dict[Value, Interval] = {}
        self._nested = reached_from(plan.shapes.inner_loops, plan.loop)
        self.safe = b.const(True, I1)
        self.count = self._count(plan.loop)
        self._last = b.arith("sub", self.count, 1)
        for value in plan.shapes.unwrapped:
            self._exact(value)
        conditions = plan.conditions
        for cond, truth in conditions.required.items():
            margin, slope = self._margin(*ordered_sides(cond, truth))
            self._demand("ge", self._shifted(margin, min(slope, 0)), 0)
        live = self._where(conditions.guards, (b.index(0), self.count))
        main = self._where(conditions.expected, live)
        for op, index in conditions.clamps.items():
            (limit,) = (value for value in op.operands if value is not index)
            sides = (index, limit) if op.name == "min" else (limit, index)
            main = self._narrowed(main, *self._margin(*sides, False))
        self.live = (
            b.select(self.safe, live[0], 0),
            b.select(self.safe, live[1], self.count),
        )
        self.main = b.select(self.safe, main[0], 0), b.select(self.safe, main[1], 0)

    def _where(self, truths: Mapping[Value, bool], within: Interval) -> Interval:
        """The part of a range of iterations in which conditions have these values."""
        for cond, truth in truths.items():
            if self._plan.variance.is_invariant(cond):
                holds = self._b.cmp_eq(self._initial(cond), int(truth))
                within = within[0], self._b.select(holds, within[1], 0)
            else:
                within = self._narrowed(
                    within, *self._margin(*ordered_sides(cond, truth))
                )
        return within

    def _demand(self, comparison: str, a: Index, b: Index) -> None:
        holds = self._b.arith(comparison, a, b)
        self.safe = self._b.arith("and", self.safe, holds)

    def _demand_within(self, interval: Interval, low: int, high: int) -> None:
        self._demand("ge", interval[0], low)
        self._demand("le", interval[1], high)

    def _initial(self, value: Value) -> Value:
        """A value that no inner counter reaches, in the first iteration."""
        loop = self._plan.loop
        given = {loop.body.args[0]: loop.arg("start")}
        first = self._plan.variance.recompute(self._b, value, given)
        return self._b.cast(first, I64)

    def _count(self, loop: Op) -> Value:
        b = self._b
        start, stop, step = map(self._initial, loop.operands)
        span = b.arith("sub", b.max(stop, start), start)
        rounded = b.arith("add", span, b.arith("sub", step, 1))
        return b.arith("div", rounded, step)

    def _shifted(self, first: Value, slope: int) -> Value:
        """The value in the last iteration."""
        return self._b.arith("add", first, self._b.arith("mul", self._last, slope))

    def _exact(self, value: Value) -> Interval:
        """The interval of `value`, which is demanded not to wrap in any iteration."""
        low, high = interval = self._interval(value)
        slope = self._plan.shapes.slope(value)
        if slope:
            self._demand("le", self.count, _MAX_COUNT)
        least, most = integer_range(value.elem)
        if value.type is not I64:
            ends = self._shifted(low, min(slope, 0)), self._shifted(high, max(slope, 0))
            self._demand_within(ends, least, min(most, _MAX_VALUE))
        return interval

    def _interval(self, value: Value) -> Interval:
        """Bounds, in the first iteration, of a number that wraps to `value`."""
        # Operands first, without recursion: a chain of sums may be very long.
        pending = [value]
        while value not in self._intervals:
            op = pending[-1].op if pending[-1] in self._nested else None
            missing = [v for v in op.operands if v not in self._intervals] if op else []
            if missing:
                pending.append(missing[0])
            else:
                self._derive(pending.pop())
        return self._intervals[value]

    def _derive(self, value: Value) -> None:
        if value in self._plan.shapes.inner_loops:
            interval = self._counter(self._plan.shapes.inner_loops[value])
        elif value in self._nested and value.op is not None:
            interval = self._combine(value.op)
        else:
            interval = (self._initial(value),) * 2
        if value.elem.bits == 64:
            self._demand_within(interval, -_MAX_VALUE, _MAX_VALUE)
        self._intervals[value] = interval

    def _counter(self, loop: Op) -> Interval:
        b = self._b
        start, step = self._initial(loop.arg("start")), self._initial(loop.arg("step"))
        steps = b.max(b.arith("sub", self._count(loop), 1), 0)
        return start, b.arith("add", start, b.arith("mul", steps, step))

    def _combine(self, op: Op) -> Interval:
        b, source = self._b, op.arg("a")
        if op.name == "cast":
            widens = op.value.elem.bits > source.elem.bits
            return self._exact(source) if widens else self._interval(source)
        low, high = self._interval(source)
        if op.name == "neg":
            return b.arith("neg", high), b.arith("neg", low)
        if op.name == "shl":
            other = (b.index(1 << (as_int(op.arg("b")) or 0)),) * 2
        else:
            other = self._interval(op.arg("b"))
        if op.name == "add":
            return b.arith("add", low, other[0]), b.arith("add", high, other[1])
        if op.name == "sub":
            return b.arith("sub", low, other[1]), b.arith("sub", high, other[0])
        for factor in ((low, high), other):
            self._demand_within(factor, -_MAX_FACTOR, _MAX_FACTOR)
        products = [b.arith("mul", x, y) for x in (low, high) for y in other]
        return reduce(b.min, products), reduce(b.max, products)

    def _margin(self, small: Value, large: Value, strict: bool) -> tuple[Value, int]:
        """`margin` and `slope`: the order holds if `margin + slope * number >= 0`."""
        b, shapes = self._b, self._plan.shapes
        gap = b.arith("sub", self._exact(large)[0], self._exact(small)[1])
        return b.arith("sub", gap, int(strict)), shapes.slope(large) - shapes.slope(
            small
        )

    def _narrowed(self, within: Interval, margin: Value, slope: int) -> Interval:
        b, (first, end) = self._b, within
        if slope > 0:
            deficit = b.max(b.arith("neg", margin), 0)
            start = b.arith("div", b.arith("add", deficit, slope - 1), slope)
            return b.max(first, start), end
        if slope < 0:
            room = b.arith("add", b.max(margin, -1), -slope)
            return first, b.min(end, b.arith("div", room, -slope))
        return first, b.select(b.arith("ge", margin, 0), end, 0)
