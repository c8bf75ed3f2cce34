"""Conversions between any two element types, on the types that carry them.

A machine has i1, integers of 8 to 64 bits, f32 and f64. Any other type is carried in
one of these: a narrow float as its bits, a narrow integer as its value in a byte.
"""

from __future__ import annotations

import math

from ...ir.core import Value
from ...ir.types import (
    F32,
    F64,
    I1,
    I6,
    I8,
    I32,
    SCALAR_TYPES,
    TF32,
    U8,
    U16,
    ScalarType,
    VectorType,
    integer_range,
    with_element,
)
from .emitter import Emitter
from .formats import decode, encode

_PRECISION = {F32: 24, F64: 53}


def _carrier(type: ScalarType) -> ScalarType:
    if type.is_float and type.bits < 32:
        return U16 if type.size == 2 else U8
    if type.is_integer and type.bits < 8:
        return I8 if type.kind == "int" else U8
    return F32 if type is TF32 else type


CARRIERS = {type: _carrier(type) for type in SCALAR_TYPES}


def is_narrow_float(type: ScalarType) -> bool:
    return type.is_float and CARRIERS[type] is not type


def wrap(x: Value, type: ScalarType) -> Value:
    """Bring a carried integer back into the range of `type`."""
    if not type.is_integer or type.bits >= 8:
        return x
    spare = 8 - type.bits
    return x << spare >> spare if type.kind == "int" else x & (1 << type.bits) - 1


def stored_as(type: ScalarType) -> ScalarType:
    """The machine type of an element in memory."""
    return U8 if type is I1 else CARRIERS[type]


def from_memory(e: Emitter, stored: Value, type: ScalarType) -> Value:
    return e.b.cast(stored, I1) if type is I1 else wrap(stored, type)


def to_memory(e: Emitter, x: Value, type: ScalarType) -> Value:
    """As NumPy stores it: `ml_dtypes` clears the spare bits, and i6 is an int8."""
    if type.kind == "int" and type.bits < 8 and type is not I6:
        return x & (1 << type.bits) - 1
    return e.b.cast(x, stored_as(type))


def make_odd(e: Emitter, near: Value, too_far: Value, inexact: Value) -> Value:
    """Turn a result that was rounded to nearest into one that is rounded to odd.

    `too_far` holds where `near` is further from zero than the exact value. Rounding
    the result again, to at least two bits fewer, is as good as rounding once.
    """
    bits = e.bits(near)
    truncated = bits - e.b.cast(too_far, bits.elem)
    return e.view(truncated | e.b.cast(inexact, bits.elem), near.elem)


def _to_odd_f32(e: Emitter, x: Value) -> Value:
    b = e.b
    if x.elem is F32 or x.elem.bits < _PRECISION[F32]:
        return b.cast(x, F32)
    if x.elem.is_integer and x.elem.bits == 64:
        # Beyond f64's precision, one sticky bit stands for the last eleven.
        sticky = (x | (x & 0x7FF) + 0x7FF) & ~0x7FF
        large = e.view(e.abs(x) >> _PRECISION[F64], x.elem)
        x = b.select(b.cast(large, I1), sticky, x)
    wide = b.cast(x, F64)
    near = b.cast(wide, F32)
    back = b.cast(near, F64)
    return make_odd(e, near, e.abs(back) > e.abs(wide), b.cmp_ne(back, wide))


def _saturate(e: Emitter, x: Value, target: ScalarType) -> Value:
    b, (low, high) = e.b, integer_range(target)
    if target.bits < 32:
        inside = e.clamp(b.select(e.is_nan(x), 0.0, x), low, high)
        return b.cast(b.cast(inside, I32), CARRIERS[target])
    if e.machine.saturation or not isinstance(x.type, VectorType):
        name = "fptosi.sat" if target.kind == "int" else "fptoui.sat"
        return b.intrinsic(name, [x], with_element(x.type, target))
    # Lanes that are out of range convert to anything, and are then replaced.
    whole = b.cast(e.at_least(x, low), target)
    whole = b.select(x >= math.ldexp(1, high.bit_length()), high, whole)
    return b.select(e.is_nan(x), 0, whole)


def convert(e: Emitter, x: Value, source: ScalarType, target: ScalarType) -> Value:
    """The `cast` op, from the carrier of `source` to that of `target`."""
    if source is target:
        return x
    if is_narrow_float(source):
        x = decode(e, x, source)
    if is_narrow_float(target):
        return encode(e, _to_odd_f32(e, x), target)
    if source.is_float and target.is_integer:
        return _saturate(e, x, target)
    return wrap(e.b.cast(x, CARRIERS[target]), target)
