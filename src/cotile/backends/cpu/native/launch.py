"""One call from start to end: check the arguments, copy awkward ones, run the body."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from ....ir import I1, I32, I64, PTR, IRBuilder, Value
from ....ir.types import MAX_RANK, SCALAR_TYPES
from ..abi import ARG, CALL, FAILED, WARNED, Refusal, emit_failed
from . import libc
from .copying import cotile_copy_tensor, make_dense
from .entry import ANY_RANK, DYNAMIC, LAYOUTS, SIGNATURE, TENSOR
from .function import continue_if, is_set, is_zero, native, return_if
from .memory import cotile_alloc, free_allocations, own_worker
from .messages import emit_failure
from .overlap import (
    axes_nest,
    axis_of,
    cotile_may_overlap,
    moving_axes,
    rank_of,
    share_bytes,
)

_NAME_BYTES = 16


class _Tensor(NamedTuple):
    """A tensor parameter's record in the signature, and its argument."""

    record: Value
    arg: Value
    position: Value
    name: Value
    size: Value
    written: Value


@contextmanager
def _tensors(b: IRBuilder, signature: Value, args: Value) -> Iterator[_Tensor]:
    """A loop over the tensor parameters."""
    with b.scf_for(0, SIGNATURE.load(b, signature, "tensors")) as index:
        record = TENSOR.at(b, b.ptr_add(signature, SIGNATURE.size), index)
        position = TENSOR.load(b, record, "position")
        yield _Tensor(
            record,
            ARG.at(b, args, position),
            position,
            b.ptr_add(signature, TENSOR.load(b, record, "name")),
            TENSOR.load(b, record, "size"),
            is_set(b, TENSOR.load(b, record, "written")),
        )


def _dtype_name(b: IRBuilder, dtype: Value) -> Value:
    names = [elem.numpy_name for elem in SCALAR_TYPES] + ["an unknown type"]
    table = b.data(b"".join(name.encode().ljust(_NAME_BYTES, b"\0") for name in names))
    number = b.index(dtype)
    known = (number >= 0) & (number < len(SCALAR_TYPES))
    return b.ptr_add(table, b.select(known, number, len(SCALAR_TYPES)) * _NAME_BYTES)


@native(PTR, result=I1)
def cotile_is_empty(b: IRBuilder, arg: Value) -> None:
    with b.scf_for(0, rank_of(b, arg)) as axis:
        return_if(b, axis_of(b, arg, axis)[0] < 1, b.const(True, I1))
    b.ret(b.const(False, I1))


def _refuse_if(
    b: IRBuilder,
    cond: Value,
    call: Value,
    tensor: _Tensor,
    refusal: Refusal,
    *rest: str | Value,
) -> None:
    with b.scf_if(cond):
        message = "argument '", tensor.name, "' ", *rest
        emit_failure(b, call, refusal, *message, argument=tensor.position)
        b.ret()


def _flatten(b: IRBuilder, call: Value, tensor: _Tensor) -> None:
    """Give an argument one axis, along which its elements lie as they do in memory."""
    arg, size = tensor.arg, tensor.size
    _refuse_if(
        *(b, rank_of(b, arg) > MAX_RANK, call, tensor, Refusal.ARGUMENT_RANK),
        *("has rank ", rank_of(b, arg), f", but the kernel takes up to {MAX_RANK}"),
    )
    count, reach = b.var(b.index(0)), b.var(size)
    with b.scf_if(~cotile_is_empty(b, arg)):
        b.set(count, 1)
        with moving_axes(b, arg) as (_, extent, stride):
            b.set(count, b.get(count) * extent)
            b.set(reach, b.get(reach) + (extent - 1) * stride)
        packed = axes_nest(b, arg, size) & b.cmp_eq(b.get(reach), b.get(count) * size)
        with moving_axes(b, arg) as (_, _, stride):
            _refuse_if(
                *(b, ~packed | (stride < 1), call, tensor, Refusal.ARGUMENT_STRIDES),
                "is not contiguous, and the kernel takes a pointer to it",
            )
    ARG.store(b, arg, "rank", 1)
    ARG.store(b, arg, "extents", b.get(count))
    ARG.store(b, arg, "strides", size)


@native(PTR, PTR, PTR)
def check_types(b: IRBuilder, call: Value, args: Value, signature: Value) -> None:
    with _tensors(b, signature, args) as tensor:
        arg, record = tensor.arg, tensor.record
        given, wanted = ARG.load(b, arg, "dtype"), TENSOR.load(b, record, "dtype")
        _refuse_if(
            *(b, b.cmp_ne(given, wanted), call, tensor, Refusal.ARGUMENT_DTYPE),
            *("holds ", _dtype_name(b, given), ", but the kernel takes "),
            _dtype_name(b, wanted),
        )
        given, wanted = ARG.load(b, arg, "rank"), TENSOR.load(b, record, "rank")
        with b.scf_if(b.cmp_eq(wanted, ANY_RANK)):
            _flatten(b, call, tensor)
            b.continue_loop()
        _refuse_if(
            *(b, b.cmp_ne(given, wanted), call, tensor, Refusal.ARGUMENT_RANK),
            *("has rank ", given, ", but the kernel takes rank ", wanted),
        )
        with b.scf_for(0, rank_of(b, arg)) as axis:
            given = ARG.load(b, arg, "extents", axis)
            wanted = TENSOR.load(b, record, "extents", axis)
            _refuse_if(
                *(b, given < 0, call, tensor, Refusal.ARGUMENT_SHAPE),
                *("has the negative extent ", given, " on axis ", axis),
            )
            differs = b.cmp_ne(wanted, DYNAMIC) & b.cmp_ne(given, wanted)
            _refuse_if(
                *(b, differs, call, tensor, Refusal.ARGUMENT_SHAPE),
                *("has extent ", given, " on axis ", axis),
                *(", but the kernel takes ", wanted),
            )


@native(PTR, PTR, PTR)
def check_outputs(b: IRBuilder, call: Value, args: Value, signature: Value) -> None:
    """What the kernel writes must be writable, and have one place for each element."""
    with _tensors(b, signature, args) as output:
        continue_if(b, ~output.written)
        _refuse_if(
            b,
            is_set(b, ARG.load(b, output.arg, "read_only")),
            *(call, output, Refusal.ARGUMENT_READ_ONLY),
            "is read-only, but the kernel writes it",
        )
        continue_if(b, cotile_is_empty(b, output.arg))
        mine = output.arg, output.size
        with b.scf_if(~axes_nest(b, *mine)):
            _refuse_if(
                b,
                share_bytes(b, call, *mine, *mine),
                *(call, output, Refusal.ARGUMENT_OVERLAP),
                "overlaps itself in memory, and the kernel writes it",
            )
        with _tensors(b, signature, args) as other:
            continue_if(b, ~other.written | (other.position >= output.position))
            continue_if(b, cotile_is_empty(b, other.arg))
            continue_if(b, ~cotile_may_overlap(b, *mine, other.arg, other.size))
            _refuse_if(
                b,
                share_bytes(b, call, *mine, other.arg, other.size),
                *(call, output, Refusal.ARGUMENT_OVERLAP),
                *("overlaps '", other.name, "' in memory, and the kernel writes both"),
            )


@native(PTR, I64, I32, result=I1, inline=True)
def suits(b: IRBuilder, arg: Value, size: Value, layout: Value) -> None:
    """Whether every element is aligned, and the strides are those of `layout`."""
    bits = b.var(b.bitcast(ARG.load(b, arg, "data"), I64))
    with moving_axes(b, arg) as (_, _, stride):
        b.set(bits, b.get(bits) | stride)
    return_if(b, is_set(b, b.get(bits) & (size - 1)), b.const(False, I1))
    rank = rank_of(b, arg)
    unit = b.select(b.cmp_eq(layout, LAYOUTS.index("unit")), b.min(rank, 1), 0)
    packed_axes = b.select(b.cmp_eq(layout, LAYOUTS.index("dense")), rank, unit)
    packed = b.var(size)
    with b.scf_for(0, packed_axes) as back:
        extent, stride = axis_of(b, arg, rank - 1 - back)
        loose = (extent > 1) & b.cmp_ne(stride, b.get(packed))
        return_if(b, loose, b.const(False, I1))
        b.set(packed, b.get(packed) * extent)
    b.ret(b.const(True, I1))


def _emit_needs_copy(
    b: IRBuilder, signature: Value, args: Value, tensor: _Tensor
) -> Value:
    layout = TENSOR.load(b, tensor.record, "layout")
    needed = b.var(~suits(b, tensor.arg, tensor.size, layout))
    with b.scf_if(~tensor.written), _tensors(b, signature, args) as output:
        continue_if(b, ~output.written)
        continue_if(b, cotile_is_empty(b, output.arg))
        with b.scf_if(
            cotile_may_overlap(b, tensor.arg, tensor.size, output.arg, output.size)
        ):
            b.set(needed, True)
    return b.get(needed)


@native(PTR, PTR, PTR, result=PTR)
def copy_in(b: IRBuilder, call: Value, args: Value, signature: Value) -> None:
    """The arguments for the body: `args` itself, unless some had to be copied."""
    chosen = b.var(args)
    with _tensors(b, signature, args) as tensor:
        continue_if(b, cotile_is_empty(b, tensor.arg))
        layout = TENSOR.load(b, tensor.record, "layout")
        continue_if(b, b.cmp_eq(layout, LAYOUTS.index("kept")))
        continue_if(b, ~_emit_needs_copy(b, signature, args, tensor))
        with b.scf_if(b.cmp_eq(b.get(chosen), args)):
            size = SIGNATURE.load(b, signature, "params") * ARG.size
            replacement = cotile_alloc(b, call, size)
            return_if(b, is_zero(b, replacement), args)
            b.set(chosen, libc.memcpy(b, replacement, args, size))
        copy = ARG.at(b, b.get(chosen), tensor.position)
        make_dense.run(b, call, copy, tensor.arg, tensor.size)
    b.ret(b.get(chosen))


@native(PTR, PTR, PTR, PTR)
def run_body(
    b: IRBuilder, call: Value, args: Value, signature: Value, body: Value
) -> None:
    for check in (check_types, check_outputs):
        check.run(b, call, args, signature)
        return_if(b, emit_failed(b, call))
    chosen = copy_in(b, call, args, signature)
    return_if(b, emit_failed(b, call))
    b.invoke_void(body, call, chosen)
    return_if(b, emit_failed(b, call) | b.cmp_eq(chosen, args))
    with _tensors(b, signature, args) as tensor:
        copy = ARG.at(b, chosen, tensor.position)
        moved = b.cmp_ne(ARG.load(b, copy, "data"), ARG.load(b, tensor.arg, "data"))
        with b.scf_if(tensor.written & moved):
            cotile_copy_tensor.run(b, tensor.arg, copy, tensor.size)


@native(PTR, PTR, PTR, PTR, result=I32)
def cotile_launch(
    b: IRBuilder, call: Value, args: Value, signature: Value, body: Value
) -> None:
    result = CALL.address(b, call, "result")
    for name in ("failed", "printed", "allocations", "warnings"):
        CALL.store(b, call, name, 0)
    ARG.store(b, result, "data", 0)
    CALL.store(b, call, "worker", own_worker(b, call))
    run_body.run(b, call, args, signature, body)
    failed = emit_failed(b, call)
    with b.scf_if(failed):
        ARG.store(b, result, "data", 0)
    free_allocations.run(b, call)
    with b.scf_if(is_set(b, CALL.load(b, call, "printed"))):
        libc.fflush.run(b, 0)
    warned = is_set(b, CALL.load(b, call, "warnings"))
    b.ret(b.cast(failed, I32) * FAILED + b.cast(warned, I32) * WARNED)
