"""The least and the greatest value that an integer takes, over all the counters.

Unlike bounds, both ends are values that it does take. That holds for a function that
is monotonic in operands with no counter in common, and for little else; where it does
not, there is no span.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

from ..ir.core import Op, Value, as_int
from ..ir.types import I1, I64, ScalarType, integer_range
from .bounds import MODERATE
from .outset import Outset, magnitude_of

_DEEPEST = 48
# Room is left for a guard's or a loop's own arithmetic on the ends.
_LARGEST = 3 << 61


class Span(NamedTuple):
    """The ends are i64 values of the outset, and are true where `fits` holds.

    With a `step`, every `low + n * step` up to `high` is taken, and nothing else.
    `size` bounds both ends, so that a span whose ends might wrap can be given up.
    """

    low: Value
    high: Value
    step: Value | None
    counters: frozenset[Value]
    fits: Value
    size: int

    @property
    def is_dense(self) -> bool:
        return self.step is not None and as_int(self.step) == 1


class Spans:
    """The spans of values, given those in `known`, while `facts` hold."""

    def __init__(
        self, outset: Outset, known: dict[Value, Span | None], facts: Sequence[Value]
    ) -> None:
        self._outset, self._b, self._facts = outset, outset.b, facts
        self._found = dict(known)

    def of(self, value: Value, depth: int = _DEEPEST) -> Span | None:
        if value not in self._found:
            self._found[value] = self._derive(value, depth) if depth else None
        return self._found[value]

    def at_most(self, a: Value | int, b: Value | int) -> bool:
        return self._outset.proves(self._b.arith("le", a, b), self._facts)

    def point(self, value: Value) -> Span:
        """The span of an integer of the outset."""
        b = self._b
        wide, size = b.cast(value, I64), self._outset.magnitude(value)
        span = Span(wide, wide, b.index(1), frozenset(), b.const(True, I1), size)
        if size < _LARGEST:
            return span
        least = -MODERATE if value.elem.kind == "int" else 0
        return self._within(span._replace(size=MODERATE), least, MODERATE)

    def _within(self, span: Span, low: int, high: int) -> Span:
        fits, b = span.fits, self._b
        for cond in (b.arith("ge", span.low, low), b.arith("le", span.high, high)):
            if not self._outset.proves(cond, self._facts):
                fits = b.arith("and", fits, cond)
        return span._replace(fits=fits)

    def _derive(self, value: Value, depth: int) -> Span | None:
        op = value.op
        if not isinstance(value.type, ScalarType) or not value.type.is_integer:
            return None
        if (lifted := self._outset.lift(value)) is not None:
            return self.point(lifted)
        rule = getattr(self, f"_op_{op.name}", None) if op is not None else None
        if op is None or rule is None:
            return None
        parts = [s for v in op.operands if (s := self.of(v, depth - 1)) is not None]
        counters = frozenset[Value]().union(*(part.counters for part in parts))
        is_apart = len(counters) == sum(len(part.counters) for part in parts)
        if not is_apart or len(parts) < len(op.operands):
            return None
        size = magnitude_of(op, [part.size for part in parts])
        ends = rule(op, *parts) if size < _LARGEST else None
        if ends is None:
            return None
        fits = reduce(lambda x, y: self._b.arith("and", x, y), (p.fits for p in parts))
        low, high, step = ends
        span = Span(low, high, step, counters, fits, size)
        if value.type is I64:
            return span
        least, most = integer_range(value.type)
        return self._within(span, least, min(most, integer_range(I64)[1]))

    def _op_cast(self, op: Op, x: Span) -> _Ends:
        return x.low, x.high, x.step

    def _op_neg(self, op: Op, x: Span) -> _Ends:
        return self._b.arith("neg", x.high), self._b.arith("neg", x.low), x.step

    def _op_add(self, op: Op, x: Span, y: Span) -> _Ends:
        low, high = (self._b.arith("add", *e) for e in zip(x[:2], y[:2], strict=True))
        return low, high, self._step_of_sum(x, y)

    def _op_sub(self, op: Op, x: Span, y: Span) -> _Ends:
        low = self._b.arith("sub", x.low, y.high)
        return low, self._b.arith("sub", x.high, y.low), self._step_of_sum(x, y)

    def _step_of_sum(self, x: Span, y: Span) -> Value | None:
        """The finer step, if its values fill the gaps that the coarser one leaves."""
        for coarse, fine in ((x, y), (y, x)):
            if not coarse.counters:
                return fine.step
        for coarse, fine in ((x, y), (y, x)):
            if coarse.step is not None and fine.step is not None:
                width = self._b.arith("sub", fine.high, fine.low)
                length = self._b.arith("add", width, fine.step)
                if self.at_most(coarse.step, length) and (
                    fine.is_dense or self.at_most(length, coarse.step)
                ):
                    return fine.step
        return None

    def _op_mul(self, op: Op, x: Span, y: Span) -> _Ends:
        b = self._b
        x, y = (x, y) if x.counters else (y, x)
        if not y.counters and self.at_most(0, y.low):
            step = None if x.step is None else b.arith("mul", x.step, y.low)
            return b.arith("mul", x.low, y.low), b.arith("mul", x.high, y.low), step
        corners = [b.arith("mul", one, other) for one in x[:2] for other in y[:2]]
        return reduce(b.min, corners), reduce(b.max, corners), None

    def _op_div(self, op: Op, x: Span, y: Span) -> _Ends | None:
        if y.counters or not self.at_most(1, y.low):
            return None
        divisor = self._divisor(y)
        low, high = (self._b.arith("div", end, divisor) for end in x[:2])
        return low, high, x.step if x.is_dense else None

    def _op_mod(self, op: Op, x: Span, y: Span) -> _Ends | None:
        b = self._b
        if y.counters or not x.is_dense or not self.at_most(1, y.low):
            return None
        divisor, last = self._divisor(y), b.arith("sub", y.low, 1)
        if as_int(x.low) == 0:
            return x.low, b.min(x.high, last), x.step
        if not self.at_most(0, x.low):
            return None
        wraps = b.cmp_ne(*(b.arith("div", end, divisor) for end in x[:2]))
        low, high = (b.arith("mod", end, divisor) for end in x[:2])
        return b.select(wraps, 0, low), b.select(wraps, last, high), None

    def _divisor(self, y: Span) -> Value:
        """It is positive where the facts hold, and must be elsewhere too."""
        is_safe = self._outset.proves(self._b.arith("gt", y.low, 0))
        return y.low if is_safe else self._b.max(y.low, 1)

    def _power(self, op: Op, y: Span) -> Span | None:
        shift = as_int(y.low)
        if (
            y.counters
            or shift is None
            or shift not in range(min(op.value.elem.bits, 32))
        ):
            return None
        return self.point(self._b.index(1 << shift))

    def _op_shl(self, op: Op, x: Span, y: Span) -> _Ends | None:
        factor = self._power(op, y)
        return None if factor is None else self._op_mul(op, x, factor)

    def _op_shr(self, op: Op, x: Span, y: Span) -> _Ends | None:
        divisor = self._power(op, y) if self.at_most(0, x.low) else None
        return None if divisor is None else self._op_div(op, x, divisor)

    def _op_and(self, op: Op, x: Span, y: Span) -> _Ends | None:
        mask = as_int(y.low)
        if y.counters or mask is None or mask & (mask + 1):
            return None
        return self._op_mod(op, x, self.point(self._b.index(mask + 1)))

    def _op_min(self, op: Op, x: Span, y: Span) -> _Ends:
        low, high = (self._b.arith(op.name, *e) for e in zip(x[:2], y[:2], strict=True))
        return low, high, x.step if x.is_dense and y.is_dense else None

    _op_max = _op_min


_Ends = tuple[Value, Value, Value | None]
