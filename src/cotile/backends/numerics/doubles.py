"""The f64 functions of the C library, for a machine that has none. Scalars only.

They use Taylor series on reduced arguments, and need a fused multiply-add. A `Pair` is
a number held as the unevaluated sum of two, for the steps that need more precision.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from fractions import Fraction
from functools import partial

from ...ir import F64, I64, Value
from . import double_angles
from .emitter import Emitter
from .logarithms import signed_power, with_specials

Pair = tuple[Value, Value]

_MANTISSA = 52
_BIAS = 1023
_SQRT_HALF_BITS = 0x3FE6A09E667F3BCD
_EXACT_LN2 = 2 * sum(Fraction(1, k * 3**k) for k in range(1, 81, 2))
# Any exponent times _LN2_HIGH is exact.
_LN2_HIGH = math.floor(math.log(2) * 2**40) / 2**40
_LN2_LOW = float(_EXACT_LN2 - Fraction(_LN2_HIGH))
_EXPM1 = [1 / math.factorial(k) for k in range(2, 14)]
_ATANH = [2 / k for k in range(5, 29, 2)]
_ERF = [
    (-1) ** k * 2 / math.sqrt(math.pi) / (math.factorial(k) * (2 * k + 1))
    for k in range(20)
]
_FRACTION_TERMS = 220


def _sum(x: Value, y: Value) -> Pair:
    """The exact sum, where `x` is zero or at least as large as `y`."""
    total = x + y
    return total, (x - total) + y


def _product(e: Emitter, x: Value, y: Value) -> Pair:
    # As an `fma`, the rounded product cannot be fused into a later sum.
    rounded = e.b.fma(x, y, 0.0)
    return rounded, e.b.fma(x, y, -rounded)


def _scale(e: Emitter, x: Value, n: Value) -> Value:
    """`x * 2^n`. Two factors reach past the range of one."""
    whole = e.b.cast(n, I64)
    for part in (whole >> 1, whole - (whole >> 1)):
        x = e.b.fma(x, e.view(part + _BIAS << _MANTISSA, F64), 0.0)
    return x


def _expm1_reduced(e: Emitter, r: Value) -> Value:
    return e.mad(r * r, e.polynomial(r, _EXPM1), r)


def _reduce(e: Emitter, x: Value, low: Value | float = 0.0) -> Pair:
    """`n` and `m`, such that `e^(x + low)` is `2^n (1 + m)`."""
    x = e.clamp(x, -750.0, 712.0)
    n = e.b.math("rint", x * (1 / math.log(2)))
    r = e.mad(n, -_LN2_HIGH, x) + e.mad(n, -_LN2_LOW, low)
    return e.b.select(e.is_nan(n), 0.0, n), _expm1_reduced(e, r)


def exp(e: Emitter, x: Value, low: Value | float = 0.0, halvings: int = 0) -> Value:
    n, m = _reduce(e, x, low)
    return _scale(e, m + 1.0, n - float(halvings))


def exp2(e: Emitter, x: Value) -> Value:
    x = e.clamp(x, -1080.0, 1025.0)
    n = e.b.select(e.is_nan(x), 0.0, e.b.math("rint", x))
    return _scale(e, _expm1_reduced(e, (x - n) * math.log(2)) + 1.0, n)


def expm1(e: Emitter, x: Value) -> Value:
    n, m = _reduce(e, e.clamp(x, -40.0, 710.0))
    half = _scale(e, e.like(x, 0.5), e.at_most(n, 1024.0))
    far = e.mad(half, m, half - 0.5) * 2.0
    return e.copysign(e.b.select(e.b.cmp_eq(n, 0.0), m, far), x)


def sinh(e: Emitter, x: Value) -> Value:
    a = e.abs(x)
    grown = expm1(e, a)
    near = (grown + grown / (grown + 1.0)) * 0.5
    return e.copysign(e.b.select(a > 20.0, exp(e, a, halvings=1), near), x)


def cosh(e: Emitter, x: Value) -> Value:
    half = exp(e, e.abs(x), halvings=1)
    return half + 0.25 / half


def tanh(e: Emitter, x: Value) -> Value:
    grown = expm1(e, e.at_most(e.abs(x), 20.0) * 2.0)
    return e.copysign(grown / (grown + 2.0), x)


def _split_logarithm(e: Emitter, x: Value) -> tuple[Value, Pair]:
    """`n` and `log(m)`, where the positive, finite `x` is `2^n m`."""
    b, subnormal = e.b, x < 2.0 ** (1 - _BIAS)
    bits = e.bits(b.select(subnormal, x * 2.0**_MANTISSA, x))
    n = bits - _SQRT_HALF_BITS >> _MANTISSA
    f = e.view(bits - (n << _MANTISSA), F64) - 1.0
    # log(1 + f) is 2 s + 2 s^3 / 3 + ..., where s is f / (2 + f).
    s = f / (f + 2.0)
    s_low = b.fma(-s, f, b.fma(s, -2.0, f)) / (f + 2.0)
    square, square_low = _product(e, s, s)
    cube, cube_low = _product(e, square, s)
    third, third_low = _product(e, cube, e.like(x, 2 / 3))
    low = e.mad(cube, float(Fraction(2, 3) - Fraction(2 / 3)), third_low)
    low = e.mad(e.mad(square_low, s, cube_low), 2 / 3, low)
    low = e.mad(s_low * 2.0, e.polynomial(square, (1.0, 1.0, 1.0)), low)
    low = e.mad(cube * square, e.polynomial(square, _ATANH), low)
    high, lost = _sum(s * 2.0, third)
    exponent = b.cast(n - b.select(subnormal, _MANTISSA, 0), F64)
    return exponent, _sum(high, lost + low)


def _logarithm(e: Emitter, x: Value) -> Pair:
    n, (high, low) = _split_logarithm(e, x)
    total, lost = _sum(n * _LN2_HIGH, high)
    return _sum(total, e.mad(n, _LN2_LOW, lost + low))


def log(e: Emitter, x: Value) -> Value:
    return with_specials(e, x, _logarithm(e, x)[0])


def log2(e: Emitter, x: Value) -> Value:
    n, (high, _) = _split_logarithm(e, x)
    return with_specials(e, x, e.mad(high, 1 / math.log(2), n))


def log1p(e: Emitter, x: Value) -> Value:
    total = x + 1.0
    high, low = _logarithm(e, total)
    result = with_specials(e, total, high + (low + (x - (total - 1.0)) / total))
    return e.b.select(e.b.cmp_eq(total, 1.0), x, result)


def pow(e: Emitter, x: Value, y: Value) -> Value:
    a = e.abs(x)
    high, low = _logarithm(e, a)
    power, lost = _product(e, with_specials(e, a, high), y)
    rest = e.b.select(e.abs(power) < 750.0, e.mad(low, y, lost), 0.0)
    return signed_power(e, x, y, exp(e, power, rest))


def _erf_near(e: Emitter, x: Value) -> Value:
    return x * e.polynomial(x * x, _ERF)


def _erfc_far(e: Emitter, a: Value) -> Value:
    """For `a` of at least 1, by Laplace's continued fraction."""
    b, a = e.b, e.at_most(a, 28.0)
    fraction = b.var(a)
    with b.scf_for(-_FRACTION_TERMS, 0) as back:
        b.set(fraction, a + b.cast(back, F64) * -0.5 / b.get(fraction))
    return exp(e, *_product(e, -a, a)) / (b.get(fraction) * math.sqrt(math.pi))


def erf(e: Emitter, x: Value) -> Value:
    result = e.b.var(_erf_near(e, x))
    with e.b.scf_if(e.abs(x) >= 1.0):
        e.b.set(result, e.copysign(1.0 - _erfc_far(e, e.abs(x)), x))
    return e.b.get(result)


def erfc(e: Emitter, x: Value) -> Value:
    result = e.b.var(1.0 - _erf_near(e, x))
    with e.b.scf_if(e.abs(x) >= 1.0):
        tail = _erfc_far(e, e.abs(x))
        e.b.set(result, e.b.select(x < 0.0, 2.0 - tail, tail))
    return e.b.get(result)


_ROUTINES: Mapping[str, Callable[..., Value]] = {
    routine.__name__: routine
    for routine in (
        *(exp, exp2, expm1, sinh, cosh, tanh, log, log2, log1p, pow, erf, erfc),
        *(double_angles.sin, double_angles.cos, double_angles.tan),
        *(double_angles.asin, double_angles.acos),
        *(double_angles.atan, double_angles.atan2),
    )
}


def emit_call(e: Emitter, function: str, *args: Value) -> Value:
    """What the C function gives for each lane."""
    return e.per_lane(partial(_ROUTINES[function], e), *args)
