"""Arithmetic on indices, which are Python's or the kernel's, that cannot wrap."""

from __future__ import annotations

from collections.abc import Sequence
from typing import cast

from ..ir import I32, I64, IRBuilder, ScalarType, Value, as_int
from ..ir.builder import Index
from ..ir.misuse import bad_call

# Offsets below this fit in an i32.
NARROW_LIMIT = 1 << 31


def builder_of(value: Value) -> IRBuilder:
    if not isinstance(value, Value) or value.builder is None:
        raise bad_call(f"expected a value that a builder made, not {value!r}")
    return cast(IRBuilder, value.builder)


def known(index: Index | None) -> int | None:
    """The number, if it is known while building."""
    return as_int(index) if isinstance(index, Value) else index


def as_index(b: IRBuilder, index: Index, type: ScalarType) -> Value:
    if isinstance(index, int):
        return b.const(index, type)
    found = getattr(index, "type", index)
    if not isinstance(found, ScalarType) or not found.is_integer:
        b.refuse(f"an index must be a Python int or an integer value, not {found!r}")
    return b.cast(index, type)


def alike(b: IRBuilder, *indices: Index) -> list[Value]:
    """The indices as i32 if that holds them all, or else as i64."""
    type = I32 if all(map(_is_narrow, indices)) else I64
    return [as_index(b, index, type) for index in indices]


def _is_narrow(index: Index) -> bool:
    if (number := known(index)) is not None:
        return -NARROW_LIMIT <= number < NARROW_LIMIT
    return isinstance(index, Value) and (index.type is I32 or index.elem.bits < 32)


def shifted(
    b: IRBuilder, index: Index, delta: Index, extent: Index | None = 0
) -> Index:
    """`index + delta`, in i64 if either needs it, or the `extent` of their axis may."""
    if isinstance(index, int) and isinstance(delta, int):
        return index + delta
    return b.add(
        *alike(b, index, delta, NARROW_LIMIT if extent is None else extent)[:2]
    )


def product(one: Index, other: Index) -> Index:
    """In i64. It is emitted where the builder of either value now stands."""
    for factor in one, other:
        if isinstance(factor, Value):
            b = builder_of(factor)
            return b.mul(as_index(b, one, I64), as_index(b, other, I64))
    return cast(int, one) * cast(int, other)


def packed_strides(inner: Sequence[Index]) -> tuple[Index, ...]:
    """The strides of a row-major array, given all its extents but the first."""
    strides: list[Index] = [1]
    for extent in reversed(inner):
        strides.insert(0, product(strides[0], extent))
    return tuple(strides)


def dot(
    b: IRBuilder, indices: Sequence[Index], strides: Sequence[Index], type: ScalarType
) -> Value:
    total = b.const(0, type)
    for index, stride in zip(indices, strides, strict=True):
        total = b.add(total, b.mul(as_index(b, index, type), as_index(b, stride, type)))
    return total


def both(b: IRBuilder, valid: Value | None, cond: Value) -> Value | None:
    """A conjunction, in which None is true."""
    if as_int(cond):
        return valid
    return cond if valid is None else b.land(valid, cond)
