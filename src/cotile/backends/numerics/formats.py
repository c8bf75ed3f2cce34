"""The floats that are narrower than f32, as bit patterns: to and from f32."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from ...ir import types
from ...ir.core import Value
from ...ir.types import BF16, E8M0, F16, F32, I8, I16, I32, TF32, U8, U16, U32
from .emitter import Emitter

_MANTISSA = 23
_BIAS = 127
_MAGNITUDE = 0x7FFFFFFF
_INFINITY = 0x7F800000
_NAN = 0x7FC00000
_F16_MANTISSA = 10
_F16_BIAS = 15


@dataclass(frozen=True)
class Format:
    """A sign, then `exponent` bits, then `mantissa` bits.

    `specials` says which codes are not numbers: with "ieee" those of the top exponent,
    with "nan" the greatest magnitude, with "fnuz" negative zero, and else "none".
    """

    exponent: int
    mantissa: int
    bias: int
    specials: Literal["ieee", "nan", "fnuz", "none"]

    @property
    def sign_position(self) -> int:
        return self.exponent + self.mantissa

    @property
    def sign(self) -> int:
        return 1 << self.sign_position

    @property
    def overflow(self) -> int:
        """The magnitude code of anything too large: infinity, NaN or the maximum."""
        if self.specials == "ieee":
            return self.sign - (1 << self.mantissa)
        return self.sign if self.specials == "fnuz" else self.sign - 1


FORMATS = {
    F16: Format(5, 10, 15, "ieee"),
    types.FP8E4M3: Format(4, 3, 7, "nan"),
    types.BF8E5M2: Format(5, 2, 15, "ieee"),
    types.FP8E4M3FNUZ: Format(4, 3, 8, "fnuz"),
    types.BF8E5M2FNUZ: Format(5, 2, 16, "fnuz"),
    types.FP6E2M3: Format(2, 3, 1, "none"),
    types.FP6E3M2: Format(3, 2, 3, "none"),
    types.FP4E2M1: Format(2, 1, 1, "none"),
}


def _is_nan_code(e: Emitter, code: Value, format: Format) -> Value:
    """For a "nan" or "fnuz" format, given the code zero- or sign-extended."""
    if format.specials == "fnuz":
        return e.b.cmp_eq(code & 2 * format.sign - 1, format.sign)
    return e.b.cmp_eq(code & format.sign - 1, format.sign - 1)


def _decode_by_integers(e: Emitter, stored: Value, format: Format) -> Value:
    b, code = e.b, e.b.cast(stored, I32)
    magnitude = code & format.sign - 1
    aligned = magnitude << _MANTISSA - format.mantissa
    normal = aligned + (_BIAS - format.bias << _MANTISSA)
    subnormal = b.cast(magnitude, F32) * 2.0 ** (1 - format.bias - format.mantissa)
    bits = b.select(magnitude < 1 << format.mantissa, e.bits(subnormal), normal)
    if format.specials == "ieee":
        bits = b.select(magnitude >= format.overflow, aligned | _INFINITY, bits)
    elif format.specials != "none":
        bits = b.select(_is_nan_code(e, code, format), _NAN, bits)
    return e.view(bits | (code & format.sign) << 31 - format.sign_position, F32)


def _decode_by_f16(e: Emitter, stored: Value, format: Format) -> Value:
    """Move the fields to their places in an f16, and mend the bias afterwards."""
    b, gap = e.b, 5 - format.exponent
    code = b.cast(e.view(stored, I8) if stored.elem is U8 else stored, I16)
    half = code << 15 - format.sign_position
    if gap:
        half = half >> gap & ~((1 << gap) - 1 << 15 - gap)
    if format.specials in ("nan", "fnuz"):
        half = half | b.select(_is_nan_code(e, code, format), e.like(half, 0x7E00), 0)
    wide = b.cast(e.view(half, F16), F32)
    return wide if format.bias == _F16_BIAS else wide * 2.0 ** (_F16_BIAS - format.bias)


def _decode_e8m0(e: Emitter, stored: Value) -> Value:
    code = e.b.cast(stored, I32)
    # The top mantissa bit makes code 0 into 2^-127, and code 255 into NaN.
    at_an_end = ((code + 1) & 0xFF) < 2
    top = e.b.select(at_an_end, e.like(code, 1 << _MANTISSA - 1), 0)
    return e.view(code << _MANTISSA | top, F32)


def decode(e: Emitter, stored: Value, type: types.ScalarType) -> Value:
    """The f32 that the stored bits of a narrow float stand for."""
    if (own := e.own_decode(stored, type)) is not None:
        return own
    if type is TF32:
        return stored
    if type is BF16:
        return e.view(e.b.cast(stored, U32) << 16, F32)
    if type is E8M0:
        return _decode_e8m0(e, stored)
    format = FORMATS[type]
    if e.machine.f16 and (format.exponent < 5 or format.specials == "ieee"):
        return _decode_by_f16(e, stored, format)
    return _decode_by_integers(e, stored, format)


def _half_added(bits: Value, count: int) -> Value:
    """What a shift right by `count` turns into `bits` rounded to nearest even."""
    return bits + ((1 << count - 1) - 1) + (bits >> count & 1)


def _shorten(e: Emitter, x: Value, count: int) -> Value:
    """The bits of `x` less its last `count`, for a format with f32's exponent."""
    bits = e.view(x, U32)
    return e.b.select(e.is_nan(x), bits | _NAN, _half_added(bits, count)) >> count


def _encode_by_integers(e: Emitter, x: Value, format: Format) -> Value:
    b, bits = e.b, e.view(x, U32)
    magnitude = e.view(bits & _MAGNITUDE, I32)
    rebased = magnitude - (_BIAS - format.bias << _MANTISSA)
    dropped = _MANTISSA - format.mantissa
    normal = _half_added(rebased, dropped) >> dropped
    # Adding this leaves the count of the smallest subnormals in the last bits.
    magic = e.like(x, 2.0 ** (_MANTISSA + 1 - format.bias - format.mantissa))
    subnormal = e.bits(e.view(magnitude, F32) + magic) - e.bits(magic)
    code = b.select(rebased < 1 << _MANTISSA, subnormal, normal)
    code = b.min(code, format.overflow)
    sign = e.view(bits >> 31 - format.sign_position & format.sign, I32)
    if format.specials == "fnuz":
        return b.select(b.cmp_eq(code, 0), code, code | sign)
    if format.specials == "ieee":
        code = b.select(e.is_nan(x), format.overflow | 1 << format.mantissa - 1, code)
    elif format.specials == "none":
        code = b.select(e.is_nan(x), format.sign, code)
    return code ^ sign


def _encode_e8m0(e: Emitter, x: Value) -> Value:
    b, bits, half = e.b, e.view(x, U32), 1 << _MANTISSA - 1
    code = b.select(bits < half + half // 2, 0, bits + half >> _MANTISSA)
    return b.select(x > 0.0, code, 0xFF)


def encode(e: Emitter, x: Value, type: types.ScalarType) -> Value:
    """The stored bits of the narrow float nearest to the f32 `x`."""
    b = e.b
    if (own := e.own_encode(x, type)) is not None:
        return own
    if type is TF32:
        dropped = _MANTISSA - _F16_MANTISSA
        return e.view(_shorten(e, x, dropped) << dropped, F32)
    if type is BF16:
        return b.cast(_shorten(e, x, 16), U16)
    if type is F16 and e.machine.f16:
        return e.view(b.cast(x, F16), U16)
    if type is E8M0:
        return b.cast(_encode_e8m0(e, x), U8)
    return b.cast(_encode_by_integers(e, x, FORMATS[type]), U16 if type is F16 else U8)
