"""Whether tensors share memory. Each function takes `ARG`s that are not empty."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from ....ir import I1, I64, PTR, U8, IRBuilder, Value
from ..abi import ARG
from . import libc
from .function import continue_if, is_set, is_zero, native, return_if
from .messages import cotile_out_of_memory


def rank_of(b: IRBuilder, arg: Value) -> Value:
    return b.index(ARG.load(b, arg, "rank"))


def axis_of(b: IRBuilder, arg: Value, axis: Value) -> tuple[Value, Value]:
    """An axis's extent, and its stride in bytes."""
    return ARG.load(b, arg, "extents", axis), ARG.load(b, arg, "strides", axis)


@contextmanager
def moving_axes(b: IRBuilder, arg: Value) -> Iterator[tuple[Value, Value, Value]]:
    """A loop over the axes whose stride matters. Enters as axis, extent and stride."""
    with b.scf_for(0, rank_of(b, arg)) as axis:
        extent, stride = axis_of(b, arg, axis)
        with b.scf_if(extent > 1):
            yield axis, extent, stride


def _emit_span(
    b: IRBuilder, arg: Value, size: Value, period: Value | None = None
) -> tuple[Value, Value]:
    """The lowest address and the length in bytes, without strides of whole periods."""
    low, length = b.var(b.bitcast(ARG.load(b, arg, "data"), I64)), b.var(size)
    with moving_axes(b, arg) as (_, extent, stride):
        if period is not None:
            continue_if(b, is_zero(b, stride % period))
        reach = (extent - 1) * stride
        b.set(low, b.get(low) + b.min(reach, 0))
        b.set(length, b.get(length) + b.arith("abs", reach))
    return b.get(low), b.get(length)


@native(PTR, I64, PTR, I64, result=I1)
def cotile_may_overlap(
    b: IRBuilder, x: Value, x_size: Value, y: Value, y_size: Value
) -> None:
    """A quick test that never misses an overlap.

    It clears tensors that lie apart, and those that take different parts of each row,
    such as the two halves of a matrix or the even and the odd elements of a vector.
    """
    x_low, x_length = _emit_span(b, x, x_size)
    y_low, y_length = _emit_span(b, y, y_size)
    apart = (x_low + x_length <= y_low) | (y_low + y_length <= x_low)
    return_if(b, apart, b.const(False, I1))
    with moving_axes(b, x) as (_, _, stride):
        continue_if(b, is_zero(b, stride))
        period = b.arith("abs", stride)
        x_low, x_length = _emit_span(b, x, x_size, period)
        y_low, y_length = _emit_span(b, y, y_size, period)
        gap = ((y_low - x_low) % period + period) % period
        return_if(b, (gap >= x_length) & (gap + y_length <= period), b.const(False, I1))
    b.ret(b.const(True, I1))


@native(PTR, I64, result=I1, inline=True)
def axes_nest(b: IRBuilder, arg: Value, size: Value) -> None:
    """Whether each stride steps over all smaller ones, as in any slice or transpose.

    Such a tensor cannot overlap itself.
    """
    with moving_axes(b, arg) as (axis, _, stride):
        step, inner = b.arith("abs", stride), b.var(size)
        with moving_axes(b, arg) as (other, extent, other_stride):
            other_step = b.arith("abs", other_stride)
            with b.scf_if(b.cmp_ne(other, axis) & (other_step <= step)):
                b.set(inner, b.get(inner) + (extent - 1) * other_step)
        return_if(b, step < b.get(inner), b.const(False, I1))
    b.ret(b.const(True, I1))


@native(PTR, PTR, I64, I64, I64, result=I1)
def claim(
    b: IRBuilder, bits: Value, arg: Value, size: Value, axis: Value, offset: Value
) -> None:
    """Set a bit for each byte below `axis`, and give whether any was already set."""
    with b.scf_if(axis < rank_of(b, arg)):
        extent, stride = axis_of(b, arg, axis)
        with b.scf_for(0, extent) as index:
            taken = claim(b, bits, arg, size, axis + 1, offset + index * stride)
            return_if(b, taken, taken)
        b.ret(b.const(False, I1))
    with b.scf_for(offset, offset + size) as byte:
        cell, bit = b.ptr_add(bits, byte >> 3), b.cast(b.index(1) << (byte & 7), U8)
        before = b.ptr_load(cell, U8)
        return_if(b, is_set(b, before & bit), b.const(True, I1))
        b.ptr_store(cell, before | bit)
    b.ret(b.const(False, I1))


@native(PTR, PTR, I64, PTR, I64, result=I1)
def share_bytes(
    b: IRBuilder, call: Value, x: Value, x_size: Value, y: Value, y_size: Value
) -> None:
    """The exact and slow test: whether two elements of `x` and `y` share a byte.

    With the same `ARG` twice, it tests that tensor against itself.
    """
    x_low, x_length = _emit_span(b, x, x_size)
    y_low, y_length = _emit_span(b, y, y_size)
    low = b.min(x_low, y_low)
    size = ((b.max(x_low + x_length, y_low + y_length) - low) >> 3) + 1
    bits = libc.calloc(b, 1, size)
    with b.scf_if(is_zero(b, bits)):
        cotile_out_of_memory.run(b, call, size)
        b.ret(b.const(True, I1))

    def emit_claim(arg: Value, element: Value) -> Value:
        offset = b.bitcast(ARG.load(b, arg, "data"), I64) - low
        return claim(b, bits, arg, element, 0, offset)

    shared = b.var(emit_claim(x, x_size))
    with b.scf_if(b.cmp_ne(x, y)):
        b.set(shared, b.get(shared) | emit_claim(y, y_size))
    libc.free.run(b, bits)
    b.ret(b.get(shared))
