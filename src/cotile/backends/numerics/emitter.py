"""What a machine's arithmetic offers, and the idioms that the routines share."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ...ir import F32, F64, I32, I64, IRBuilder, ScalarType, Value, VectorType
from ...ir.builder import Operand
from ...ir.types import with_element

_INTEGER_TWIN = {F32: I32, F64: I64}


@dataclass(frozen=True)
class Machine:
    """The instructions that decide how an op is best written.

    `fma` is a fused multiply-add and `f16` converts between f16 and f32. With
    `extremes`, float min and max propagate NaN. With `saturation`, a vector of floats
    converts to integers as `cast` does. Elements of `masked_sizes` bytes have masked
    loads and stores. With `libm`, code may call the C library.
    """

    fma: bool
    f16: bool
    extremes: bool
    saturation: bool
    masked_sizes: tuple[int, ...]
    libm: bool = True


GPU_MACHINE = Machine(
    fma=True,
    f16=True,
    extremes=True,
    saturation=True,
    masked_sizes=(1, 2, 4, 8),
    libm=False,
)


class Emitter:
    """Emits for one machine. Every method takes scalars and vectors alike.

    A subclass overrides the `own_*` methods where its machine has a shorter way than
    the portable routine. They give None where it has not.
    """

    def __init__(self, b: IRBuilder, machine: Machine) -> None:
        self.b = b
        self.machine = machine

    def own_decode(self, stored: Value, type: ScalarType) -> Value | None:
        """The f32 that the bits of a narrow float stand for."""
        return None

    def own_encode(self, x: Value, type: ScalarType) -> Value | None:
        """The bits of the narrow float nearest to the f32 `x`."""
        return None

    def own_function(self, fn: str, x: Value) -> Value | None:
        """A `math` function of one f32."""
        return None

    def own_scale(self, x: Value, n: Value) -> Value | None:
        """`x * 2^n`, rounded once, for an f32 `n` that is whole."""
        return None

    def own_extreme(self, name: str, x: Value, y: Value) -> Value | None:
        """The `min` or `max` op on f32 or f64."""
        return None

    def like(self, x: Value, number: float) -> Value:
        """A constant of the type of `x`."""
        return self.b.const(number, x.type)

    def view(self, x: Value, elem: ScalarType) -> Value:
        """The bits of each lane, read as `elem`."""
        return self.b.bitcast(x, with_element(x.type, elem))

    def bits(self, x: Value) -> Value:
        """The bits of an f32 or f64, as a signed integer."""
        return self.view(x, _INTEGER_TWIN[x.elem])

    def abs(self, x: Value) -> Value:
        return self.b.arith("abs", x)

    def is_nan(self, x: Value) -> Value:
        return self.b.cmp_ne(x, x)

    def copysign(self, magnitude: Operand, sign: Value) -> Value:
        return self.b.math("copysign", magnitude, sign)

    def at_most(self, x: Value, limit: Operand) -> Value:
        """`x`, or `limit` where that is less. A NaN stays."""
        return self.b.select(x > limit, limit, x)

    def at_least(self, x: Value, limit: Operand) -> Value:
        """`x`, or `limit` where that is greater. A NaN stays."""
        return self.b.select(x < limit, limit, x)

    def clamp(self, x: Value, low: float, high: float) -> Value:
        return self.at_most(self.at_least(x, low), high)

    def mad(self, a: Value, b: Operand, c: Operand) -> Value:
        """`a * b + c`, fused if that is free."""
        return self.b.fma(a, b, c) if self.machine.fma else a * b + c

    def polynomial(self, x: Value, coefficients: Sequence[float]) -> Value:
        """Horner's rule. The lowest power comes first."""
        total = self.like(x, coefficients[-1])
        for coefficient in reversed(coefficients[:-1]):
            total = self.mad(total, x, coefficient)
        return total

    def any(self, mask: Value) -> Value:
        if isinstance(mask.type, VectorType):
            return self.b.fold_lanes("or", mask)
        return mask

    def per_lane(self, routine: Callable[..., Value], *args: Value) -> Value:
        """Apply a routine whose operands and result are scalars of one type."""
        b, type = self.b, args[0].type
        if not isinstance(type, VectorType):
            return routine(*args)
        result = b.const(0, type)
        for lane in range(type.count):
            scalars = [b.vec_extract(arg, lane) for arg in args]
            result = b.vec_insert(result, routine(*scalars), lane)
        return result

    def call_per_lane(self, function: str, *args: Value) -> Value:
        """Call a C function on each lane."""
        elem = args[0].elem
        return self.per_lane(lambda *xs: self.b.invoke(function, xs, elem), *args)
