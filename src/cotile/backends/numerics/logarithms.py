"""The f32 functions that rest on a logarithm. None of them branches."""

from __future__ import annotations

import math

from ...ir import F32, F64, Value
from . import coefficients
from .emitter import Emitter
from .exponentials import LN2_HIGH, LN2_LOW, decay, exp2

_SQRT_HALF_BITS = 0x3F3504F3
_LEAST_NORMAL = 2.0**-126


def _split_normal(e: Emitter, x: Value) -> tuple[Value, Value]:
    """`n` and `f` such that `x` is `2^n (1 + f)`, with `1 + f` within sqrt(2) of 1."""
    bits = e.bits(x)
    n = bits - _SQRT_HALF_BITS >> 23
    return e.b.cast(n, F32), e.view(bits - (n << 23), F32) - 1.0


def _split(e: Emitter, x: Value) -> tuple[Value, Value]:
    subnormal = x < _LEAST_NORMAL
    n, f = _split_normal(e, e.b.select(subnormal, x * 2.0**23, x))
    return n - e.b.select(subnormal, e.like(x, 23.0), 0.0), f


def with_specials(e: Emitter, x: Value, logarithm: Value) -> Value:
    """`logarithm` where `x` is positive and finite, and the right value elsewhere."""
    b = e.b
    special = b.select(b.cmp_eq(x, 0.0), -math.inf, b.select(x < 0.0, math.nan, x))
    return b.select(
        (x > 0.0) & (x < math.inf), logarithm, b.cast(special, logarithm.elem)
    )


def _log(e: Emitter, n: Value, f: Value, small: Value) -> Value:
    rest = e.mad(f * f, e.polynomial(f, coefficients.LOG), small)
    return e.mad(n, LN2_HIGH, f + rest)


def log(e: Emitter, x: Value) -> Value:
    n, f = _split(e, x)
    return with_specials(e, x, _log(e, n, f, n * LN2_LOW))


def log2(e: Emitter, x: Value) -> Value:
    n, f = _split(e, x)
    return with_specials(e, x, e.mad(f, e.polynomial(f, coefficients.LOG2), n))


def _log1p(e: Emitter, x: Value) -> Value:
    """For a finite `x` above -1. What `1 + x` rounds off is added back afterwards."""
    total = x + 1.0
    n, f = _split_normal(e, total)
    return _log(e, n, f, e.mad(n, LN2_LOW, (x - (total - 1.0)) / total))


def log1p(e: Emitter, x: Value) -> Value:
    return e.b.select(e.b.cmp_eq(x, 0.0), x, with_specials(e, x + 1.0, _log1p(e, x)))


def softplus(e: Emitter, x: Value) -> Value:
    return e.at_least(x, 0.0) + _log1p(e, decay(e, x))


def _log2_wide(e: Emitter, x: Value) -> Value:
    n, f = (e.b.cast(part, F64) for part in _split(e, x))
    s = f / (f + 2.0)
    logarithm = e.mad(s, e.polynomial(s * s, coefficients.LOG2_WIDE), n)
    return with_specials(e, x, logarithm)


def pow(e: Emitter, x: Value, y: Value) -> Value:
    """As C's `powf`. The exponent is formed in f64, as any error in it is magnified."""
    magnitude = exp2(e, _log2_wide(e, e.abs(x)) * e.b.cast(y, F64))
    return signed_power(e, x, y, magnitude)


def signed_power(e: Emitter, x: Value, y: Value, magnitude: Value) -> Value:
    """`x^y` with C's special cases, given `|x|^y` for the ordinary ones."""
    b = e.b
    magnitude = b.select(b.cmp_eq(y, 0.0), 1.0, magnitude)
    magnitude = b.select(b.cmp_eq(x, -1.0) & (e.abs(y) >= math.inf), 1.0, magnitude)
    magnitude = b.select(b.cmp_eq(x, 1.0), 1.0, magnitude)
    whole = b.cmp_eq(b.math("trunc", y), y)
    odd = whole & b.cmp_ne(b.math("trunc", y * 0.5), y * 0.5)
    result = b.select(odd, e.copysign(magnitude, x), magnitude)
    return b.select((x < 0.0) & (x > -math.inf) & ~whole, math.nan, result)
