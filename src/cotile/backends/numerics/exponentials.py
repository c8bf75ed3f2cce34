"""The f32 functions that rest on an exponential. None of them branches."""

from __future__ import annotations

import math

from ...ir import F32, Value
from . import coefficients
from .emitter import Emitter

# Any small integer times LN2_HIGH is exact.
LN2_HIGH = math.floor(math.log(2) * 2**14) / 2**14
LN2_LOW = math.log(2) - LN2_HIGH

# A number added to this is rounded to an integer, which the last bits of the sum hold.
_ROUNDER = 1.5 * 2**23
_BIAS = 127
# The rounder for `_scale`, whose two factors take a bias each.
_SCALE_ROUNDER = _ROUNDER + 2 * _BIAS
# Below this, `sinh` and `expm1` round to their argument.
_TINY = 2.0**-25
_COSH_OVERFLOW = 89.5


def _power_of_two(e: Emitter, biased: Value) -> Value:
    return e.view(biased << 23, F32)


def _scale(e: Emitter, x: Value, rounded: Value) -> Value:
    """`x * 2^n`, given `n + _SCALE_ROUNDER`. Two factors reach past f32's range."""
    if (own := e.own_scale(x, rounded - _SCALE_ROUNDER)) is not None:
        return own
    both = e.bits(rounded)
    first = both >> 1
    return x * _power_of_two(e, first) * _power_of_two(e, both - first)


def _reduce(e: Emitter, x: Value, rounder: float) -> tuple[Value, Value]:
    """`n + rounder` and `r`, such that `x` is `n ln 2 + r` and `r` is small."""
    rounded = e.mad(x, 1 / math.log(2), rounder)
    n = rounded - rounder
    return rounded, e.mad(n, -LN2_LOW, e.mad(n, -LN2_HIGH, x))


def _exp_reduced(e: Emitter, r: Value) -> Value:
    return e.polynomial(r, (1.0, 1.0, *coefficients.EXPM1))


def _exp(e: Emitter, x: Value, halvings: int = 0) -> Value:
    """`e^x / 2^halvings`, for an `x` of magnitude at most 150."""
    rounded, r = _reduce(e, x, _SCALE_ROUNDER - halvings)
    return _scale(e, _exp_reduced(e, r), rounded)


def _expm1(e: Emitter, x: Value, halvings: int = 0) -> Value:
    """`(e^x - 1) / 2^halvings`, where `e^x / 2^halvings` is a normal number."""
    rounded, r = _reduce(e, x, _ROUNDER + _BIAS - halvings)
    reduced = e.mad(r * r, e.polynomial(r, coefficients.EXPM1), r)
    power = _power_of_two(e, e.bits(rounded))
    return e.mad(power, reduced, power - 0.5**halvings)


def exp(e: Emitter, x: Value) -> Value:
    return _exp(e, e.clamp(x, -104.0, 89.0))


def exp2(e: Emitter, x: Value) -> Value:
    """2^x as an f32. `x` may be an f64, whose extra bits then count."""
    x = e.clamp(x, -151.0, 129.0)
    n = e.b.math("rint", x)
    reduced = e.polynomial(e.b.cast(x - n, F32), (1.0, *coefficients.EXP2))
    n = e.b.cast(n, F32)
    own = e.own_scale(reduced, n)
    return _scale(e, reduced, n + _SCALE_ROUNDER) if own is None else own


def expm1(e: Emitter, x: Value) -> Value:
    half = _expm1(e, e.clamp(x, -18.0, 89.0), 1)
    return e.b.select(e.abs(x) < _TINY, x, half + half)


def sinh(e: Emitter, x: Value) -> Value:
    a = e.abs(x)
    quarter = _expm1(e, e.at_most(a, _COSH_OVERFLOW), 2)
    finite = e.at_most(quarter, 2.0**30)
    result = e.mad(quarter, 2.0, finite / e.mad(finite, 2.0, 0.5))
    return e.b.select(a < _TINY, x, e.copysign(result, x))


def cosh(e: Emitter, x: Value) -> Value:
    half = _exp(e, e.at_most(e.abs(x), _COSH_OVERFLOW), 1)
    return half + 0.25 / half


def tanh(e: Emitter, x: Value) -> Value:
    a = e.at_most(e.abs(x), 10.0)
    grown = _expm1(e, a + a)
    return e.copysign(grown / (grown + 2.0), x)


def decay(e: Emitter, x: Value) -> Value:
    """`e^-|x|`."""
    if (own := e.own_function("exp", -e.abs(x))) is not None:
        return own
    return _exp(e, e.at_least(-e.abs(x), -104.0))


def sigmoid(e: Emitter, x: Value) -> Value:
    small = decay(e, x)
    return e.b.select(x < 0.0, small, 1.0) / (small + 1.0)


def erf(e: Emitter, x: Value) -> Value:
    b, a = e.b, e.abs(x)
    near = e.mad(a, e.polynomial(a * a, coefficients.ERF_NEAR), a)
    root = e.polynomial(a - 1.0, coefficients.ERF_FAR)
    square = root * root
    far = b.select(a > 3.92, 1.0, e.mad(-square, square, 1.0))
    return e.copysign(b.select(a >= 1.0, far, near), x)


def _gaussian(e: Emitter, a: Value) -> tuple[Value, Value]:
    """`e^(-a^2 / 2)` as the operands of `_scale`. The square is never rounded."""
    minus_half = a * -0.5
    rounded = e.mad(a * minus_half, 1 / math.log(2), _SCALE_ROUNDER)
    n = rounded - _SCALE_ROUNDER
    if e.machine.fma:
        r = e.b.fma(a, minus_half, n * -LN2_HIGH)
    else:
        high = e.view(e.bits(a) & ~0xFFF, F32)
        r = (high * high * -0.5 - n * LN2_HIGH) + (high - a) * (high + a) * 0.5
    return _exp_reduced(e, e.mad(n, -LN2_LOW, r)), rounded


def gelu(e: Emitter, x: Value) -> Value:
    """`max(x, 0) - |x| Phi(-|x|)`, which is accurate far into the negative tail."""
    a = e.at_most(e.abs(x), 14.5)
    u = a / (a + 4.0)
    ratio = e.polynomial(u - 0.5, coefficients.NORMAL_TAIL) * u
    bell, rounded = _gaussian(e, a)
    return e.at_least(x, -0.0) - _scale(e, ratio * bell, rounded)
