"""The circular functions of `doubles.py`, and their inverses."""

from __future__ import annotations

import math
from functools import cache

from ...ir import F64, I64, U32, U64, Value
from .emitter import Emitter
from .trigonometry import slope, two_over_pi

_MANTISSA = 52
_LIMB = 32
_LIMB_MASK = (1 << _LIMB) - 1
# An argument is multiplied by this many limbs of 2/pi. Earlier ones give whole turns.
_WINDOW = 6
# The table's first places lie before the point, so that a window can start there.
_LEADING = 64
_PLACES = 1216
_HALF_PI_LOW = math.cos(math.pi / 2)
_SIN = [(-1) ** k / math.factorial(2 * k + 1) for k in range(1, 9)]
_COS = [(-1) ** k / math.factorial(2 * k) for k in range(10)]
_ATAN = [(-1) ** k / (2 * k + 1) for k in range(1, 25)]


@cache
def _table() -> bytes:
    digits, ends = two_over_pi(_PLACES), range(_LIMB, _LEADING + _PLACES + 1, _LIMB)
    limbs = [digits >> _LEADING + _PLACES - end & _LIMB_MASK for end in ends]
    return b"".join(limb.to_bytes(4, "little") for limb in limbs)


def _turns(e: Emitter, a: Value) -> list[Value]:
    """The fraction of `a / 2 pi` in limbs, the lowest first, for `a` over a half."""
    b, bits = e.b, e.view(a, U64)
    mantissa = bits & (1 << _MANTISSA) - 1 | 1 << _MANTISSA
    start = (bits >> _MANTISSA) + (_LEADING - 2) - (1023 + _MANTISSA)
    first = b.ptr_add(b.data(_table()), start // _LIMB * 4)
    words = [
        b.cast(b.ptr_load(b.ptr_add(first, 4 * n), U32), U64)
        for n in range(_WINDOW + 1)
    ]
    window = [
        (words[n] << _LIMB | words[n + 1]) << start % _LIMB >> _LIMB
        for n in reversed(range(_WINDOW))
    ]
    limbs = [e.like(bits, 0)] * _WINDOW
    for shift, factor in enumerate((mantissa & _LIMB_MASK, mantissa >> _LIMB)):
        carry = e.like(bits, 0)
        for n in range(shift, _WINDOW):
            total = window[n - shift] * factor + limbs[n] + carry
            limbs[n], carry = total & _LIMB_MASK, total >> _LIMB
    return limbs


def _quadrant(e: Emitter, x: Value) -> tuple[Value, Value]:
    """`n` (modulo 4) and `r`, such that `|x|` is `n pi/2 + r` and `r` is small."""
    b, a = e.b, e.abs(x)
    quadrant, rest = b.var(b.index(0)), b.var(b.select(a < math.inf, a, math.nan))
    with b.scf_if((a > math.pi / 4) & (a < math.inf)):
        *lower, top = (e.view(limb, I64) for limb in _turns(e, a))
        n = top + (1 << _LIMB - 3) >> _LIMB - 2
        # The leading limbs may cancel, so they are summed first, which is exact.
        high, low = b.cast(top - (n << _LIMB - 2), F64), e.like(a, 0.0)
        for place, limb in enumerate(reversed(lower[1:]), 1):
            term = b.cast(limb, F64) * 2.0 ** (-_LIMB * place)
            total = high + term
            high, low = total, low + ((high - total) + term)
        tail = e.mad(high, _HALF_PI_LOW, low * (math.pi / 2))
        b.set(quadrant, n)
        b.set(rest, e.mad(high, math.pi / 2, tail) * 2.0 ** (2 - _LIMB))
    return b.get(quadrant), b.get(rest)


def _sine(e: Emitter, n: Value, r: Value) -> Value:
    """`sin(n pi/2 + r)`."""
    b, square = e.b, r * r
    sine = e.mad(r * square, e.polynomial(square, _SIN), r)
    size = b.select(b.cmp_eq(n & 1, 0), sine, e.polynomial(square, _COS))
    return b.select(b.cmp_eq(n & 2, 0), size, -size)


def _with_sign_of(e: Emitter, odd: Value, x: Value) -> Value:
    return e.b.select(e.bits(x) < 0, -odd, odd)


def sin(e: Emitter, x: Value) -> Value:
    return _with_sign_of(e, _sine(e, *_quadrant(e, x)), x)


def cos(e: Emitter, x: Value) -> Value:
    n, r = _quadrant(e, x)
    return _sine(e, n + 1, r)


def tan(e: Emitter, x: Value) -> Value:
    n, r = _quadrant(e, x)
    return _with_sign_of(e, _sine(e, n, r) / _sine(e, n + 1, r), x)


def _subtract_from(quarters: int, x: Value) -> Value:
    """`quarters * pi/2 - x`, with the part of pi that an f64 cannot hold."""
    return quarters * math.pi / 2 - (x - quarters * _HALF_PI_LOW)


def _arctangent(e: Emitter, ratio: Value) -> Value:
    """For a `ratio` from 0 to 1."""
    b, far = e.b, ratio > 0.5
    t = b.select(far, (ratio - 1.0) / (ratio + 1.0), ratio)
    angle = e.mad(t * (t * t), e.polynomial(t * t, _ATAN), t)
    return b.select(far, (angle + _HALF_PI_LOW / 2) + math.pi / 4, angle)


def atan2(e: Emitter, y: Value, x: Value) -> Value:
    ratio, steep = slope(e, y, x)
    angle = _arctangent(e, ratio)
    angle = e.b.select(steep, _subtract_from(1, angle), angle)
    return e.copysign(e.b.select(e.bits(x) < 0, _subtract_from(2, angle), angle), y)


def atan(e: Emitter, x: Value) -> Value:
    return atan2(e, x, e.like(x, 1.0))


def _cosine_of(e: Emitter, sine: Value) -> Value:
    return e.b.math("sqrt", e.b.fma(-sine, sine, 1.0))


def asin(e: Emitter, x: Value) -> Value:
    return atan2(e, x, _cosine_of(e, x))


def acos(e: Emitter, x: Value) -> Value:
    return atan2(e, _cosine_of(e, x), x)
