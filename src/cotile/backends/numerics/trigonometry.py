"""The f32 circular functions and their inverses."""

from __future__ import annotations

import math
import struct
from collections.abc import Sequence

from ...ir import F32, F64, I32, Value
from . import coefficients
from .emitter import Emitter

# A chunk times any f32 is exact in f64.
_CHUNK_BITS = 29
_CHUNK_COUNT = 7
# From here on, two chunks of 2/pi are too few.
_LARGE = 2.0**17
# A number added to this is rounded to an integer, which the last bits of the sum hold.
_ROUNDER = 1.5 * 2**52
_SIGN = -(1 << 31)


def _arctan_of_inverse(n: int, one: int) -> int:
    terms = range(1, one.bit_length(), 2)
    return sum((-1) ** (k // 2) * (one // n**k // k) for k in terms)


def two_over_pi(bits: int) -> int:
    """The first `bits` binary places of 2/pi, from Machin's formula."""
    one = 1 << bits + 32
    pi = 16 * _arctan_of_inverse(5, one) - 4 * _arctan_of_inverse(239, one)
    return (2 * one << bits) // pi


def _chunks_of_two_over_pi() -> list[float]:
    """Successive pieces of the binary expansion."""
    bits = _CHUNK_BITS * _CHUNK_COUNT
    digits = two_over_pi(bits)
    ends = range(_CHUNK_BITS, bits + 1, _CHUNK_BITS)
    return [math.ldexp((digits >> bits - end) % 2**_CHUNK_BITS, -end) for end in ends]


_CHUNKS = _chunks_of_two_over_pi()


def _turns_exactly(e: Emitter, a: Value) -> tuple[Value, Value]:
    """`a * 2/pi` modulo 4, as a whole part and a fraction, for any finite f32 `a`."""
    b = e.b
    whole = fraction = e.like(a, 0.0)
    for chunk in _CHUNKS:
        term = a * chunk
        term = term - 4.0 * b.math("rint", term * 0.25)
        carry = b.math("rint", fraction + term)
        whole, fraction = whole + carry, fraction + (term - carry)
    return whole, fraction


def _quadrant(e: Emitter, x: Value) -> tuple[Value, Value]:
    """`n` (modulo 4) and `r`, such that `|x|` is `n pi/2 + r` and `r` is small."""
    b, a = e.b, e.b.cast(e.abs(x), F64)
    turns = a * _CHUNKS[0]
    near = b.math("rint", turns)
    whole = b.var(near)
    fraction = b.var(e.mad(a, math.fsum(_CHUNKS[1:]), turns - near))
    large = e.abs(x) > _LARGE
    with b.scf_if(e.any(large)):
        for cell, exact in zip((whole, fraction), _turns_exactly(e, a), strict=True):
            b.set(cell, b.select(large, exact, b.get(cell)))
    n = b.cast(e.bits(b.get(whole) + _ROUNDER), I32)
    return n, b.cast(b.get(fraction) * (math.pi / 2), F32)


def _odd(e: Emitter, x: Value, square: Value, polynomial: Sequence[float]) -> Value:
    return e.mad(x * square, e.polynomial(square, polynomial), x)


def _negate_by(e: Emitter, x: Value, signs: Value) -> Value:
    return e.view(e.bits(x) ^ signs & _SIGN, F32)


def _sine(e: Emitter, n: Value, r: Value) -> Value:
    """`sin(n pi/2 + r)`."""
    square = r * r
    cosine = e.polynomial(square, (1.0, *coefficients.COS))
    sine = _odd(e, r, square, coefficients.SIN)
    return _negate_by(e, e.b.select(e.b.cmp_eq(n & 1, 0), sine, cosine), n << 30)


def sin(e: Emitter, x: Value) -> Value:
    return _negate_by(e, _sine(e, *_quadrant(e, x)), e.bits(x))


def cos(e: Emitter, x: Value) -> Value:
    n, r = _quadrant(e, x)
    return _sine(e, n + 1, r)


def tan(e: Emitter, x: Value) -> Value:
    n, r = _quadrant(e, x)
    tangent = _odd(e, r, r * r, coefficients.TAN)
    result = e.b.select(e.b.cmp_eq(n & 1, 0), tangent, -1.0 / tangent)
    return _negate_by(e, result, e.bits(x))


def _subtract_from(angle: float, x: Value) -> Value:
    """`angle - x`, with the part of `angle` that an f32 cannot hold."""
    high: float = struct.unpack("f", struct.pack("f", angle))[0]
    return high - (x - (angle - high))


def _arcsine(e: Emitter, x: Value) -> tuple[Value, Value]:
    """Whether `|x|` is over a half; there `acos(|x|) / 2`, elsewhere `asin(|x|)`."""
    b, a = e.b, e.abs(x)
    far = a > 0.5
    square = b.select(far, e.mad(a, -0.5, 0.5), a * a)
    sine = b.select(far, b.math("sqrt", square), a)
    return far, _odd(e, sine, square, coefficients.ASIN)


def asin(e: Emitter, x: Value) -> Value:
    far, angle = _arcsine(e, x)
    result = e.b.select(far, _subtract_from(math.pi / 2, angle + angle), angle)
    return e.copysign(result, x)


def acos(e: Emitter, x: Value) -> Value:
    far, angle = _arcsine(e, x)
    double = angle + angle
    outer = e.b.select(x < 0.0, _subtract_from(math.pi, double), double)
    return e.b.select(far, outer, _subtract_from(math.pi / 2, e.copysign(angle, x)))


def _arctangent(e: Emitter, ratio: Value, inverted: Value) -> Value:
    """The angle of a `ratio` up to 1, or where `inverted` that of its inverse."""
    angle = _odd(e, ratio, ratio * ratio, coefficients.ATAN)
    return e.b.select(inverted, _subtract_from(math.pi / 2, angle), angle)


def atan(e: Emitter, x: Value) -> Value:
    a = e.abs(x)
    steep = a > 1.0
    return e.copysign(_arctangent(e, e.b.select(steep, 1.0 / a, a), steep), x)


def slope(e: Emitter, y: Value, x: Value) -> tuple[Value, Value]:
    """The smaller magnitude over the larger, and whether the larger is that of `y`."""
    b, rise, run = e.b, e.abs(y), e.abs(x)
    steep = rise > run
    ratio = b.select(steep, run, rise) / b.select(steep, rise, run)
    # Two zeros or two infinities have no quotient.
    return b.select(b.cmp_eq(rise, run), b.cast(rise > 0.0, x.elem), ratio), steep


def atan2(e: Emitter, y: Value, x: Value) -> Value:
    b, angle = e.b, _arctangent(e, *slope(e, y, x))
    return e.copysign(b.select(e.bits(x) < 0, _subtract_from(math.pi, angle), angle), y)
