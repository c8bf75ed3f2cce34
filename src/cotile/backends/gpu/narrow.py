"""Index arithmetic in 32 bits, wherever intervals show that it fits.

A GPU does 64-bit integer arithmetic in several instructions, and divides in dozens.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from itertools import product
from operator import add, mul, sub

from ...ir import I32, I64, U32, KernelDef, Op, ScalarType, Value, as_int
from ...ir.ops.scalar import COMPARISONS
from ...ir.rewrite import Rewriter
from ...ir.types import integer_range

Interval = tuple[int, int]

_CORNERS: Mapping[str, Callable[[int, int], int]] = {
    "add": add,
    "sub": sub,
    "mul": mul,
    "min": min,
    "max": max,
}
_NARROWED = (*_CORNERS, "div", "mod", "and", "or", "xor", "shr", *COMPARISONS)
_LOW, _HIGH = integer_range(I32)


def narrow_indices(function: KernelDef, ranges: Mapping[Value, Interval]) -> KernelDef:
    """`ranges` bound some parameters. Every `gpu.index` goes."""
    return _Narrowing(function, ranges).run()


def _fits(interval: Interval) -> bool:
    return interval[0] >= _LOW and interval[1] <= _HIGH


def _combine(name: str, a: Interval, b: Interval) -> Interval | None:
    if name in _CORNERS:
        corners = [_CORNERS[name](x, y) for x, y in product(a, b)]
        return min(corners), max(corners)
    if name == "and" and max(a[0], b[0]) >= 0:
        return 0, min(side[1] for side in (a, b) if side[0] >= 0)
    if name in ("or", "xor") and min(a[0], b[0]) >= 0:
        return 0, (1 << max(a[1], b[1]).bit_length()) - 1
    if name == "shr" and 0 <= b[0] == b[1] < 32:
        return a[0] >> b[0], a[1] >> b[0]
    if name not in ("div", "mod") or b[0] < 0:
        return None
    # Dividing by 0 gives 0.
    if name == "mod":
        return max(min(a[0], 0), -b[1]), max(min(a[1], b[1] - 1), 0)
    least = max(b[0], 1)
    return -(-min(a[0], 0) // least), max(a[1], 0) // least


class _Narrowing(Rewriter):
    def __init__(self, function: KernelDef, ranges: Mapping[Value, Interval]) -> None:
        super().__init__(function)
        self.ranges = dict(ranges)
        self.narrow: dict[Value, Value] = {}

    def interval(self, old: Value) -> Interval:
        if (known := as_int(old)) is not None:
            return known, known
        return self.ranges.get(old) or integer_range(old.elem)

    def short(self, old: Value) -> Value:
        return (
            self.narrow[old]
            if old in self.narrow
            else self.b.cast(self.value(old), I32)
        )

    def define(self, old: Value, short: Value) -> None:
        self.narrow[old] = short
        natural = self.interval(old)[0] >= 0
        self.values[old] = self.b.cast(
            self.b.cast(short, U32) if natural else short, I64
        )

    def rewrite(self, op: Op) -> None:
        operands = op.operands
        if op.name == "gpu.index":
            self.ranges[op.value] = (
                0,
                min(self.interval(operands[0])[1], self.interval(operands[1])[1] - 1),
            )
            self._alias(op.value, operands[0])
        elif op.name == "for" and operands[0].type is I64:
            self._loop(op)
        elif op.name == "cast" and op.value.type is I64 and operands[0].elem.is_integer:
            self.ranges[op.value] = self.interval(operands[0])
            self._alias(op.value, operands[0])
        elif op.name == "cast" and operands[0] in self.narrow and op.value.type is I32:
            self.values[op.value] = self.narrow[operands[0]]
        elif op.name == "select" and op.value.type is I64:
            self._select(op)
        elif op.name in _NARROWED and operands[0].type is I64:
            self._arithmetic(op)
        else:
            self.clone(op)

    def _alias(self, old: Value, source: Value) -> None:
        if _fits(self.interval(old)):
            self.define(old, self.short(source))
        else:
            self.ranges.pop(old)
            self.values[old] = self.b.cast(self.value(source), I64)

    def _select(self, op: Op) -> None:
        cond, *sides = op.operands
        ends = [end for side in sides for end in self.interval(side)]
        self.ranges[op.value] = min(ends), max(ends)
        if _fits(self.ranges[op.value]):
            self.define(
                op.value, self.b.select(self.value(cond), *map(self.short, sides))
            )
        else:
            self.clone(op)

    def _arithmetic(self, op: Op) -> None:
        b, (left, right) = self.b, map(self.interval, op.operands)
        result = _combine(op.name, left, right)
        if result is not None and result[0] >= -(1 << 63) and result[1] < 1 << 63:
            self.ranges[op.value] = result
        fits = op.name in COMPARISONS or (result is not None and _fits(result))
        # Sums and products wrap, so only their result has to fit.
        if not fits or not (
            op.name in ("add", "sub", "mul") or (_fits(left) and _fits(right))
        ):
            self.clone(op)
            return
        type: ScalarType = I32
        if op.name in ("div", "mod") and left[0] >= 0:
            type = U32
        value = b.arith(op.name, *(b.cast(self.short(v), type) for v in op.operands))
        if op.name in COMPARISONS:
            self.values[op.value] = value
        else:
            self.define(op.value, b.cast(value, I32))

    def _loop(self, op: Op) -> None:
        start, stop, step = map(self.interval, op.operands)
        (counter,) = op.body.args
        self.ranges[counter] = start[0], max(start[0], stop[1] - 1)
        if not all(map(_fits, (start, stop, step, (0, stop[1] + step[1])))):
            self.clone(op)
            return
        first, last, stride = map(self.short, op.operands)
        with self.b.scf_for(first, last, stride) as short:
            self.define(counter, short)
            self.rewrite_ops(op.body.ops)
