"""The low IR of `fastcall.py`'s function, over the C interfaces of CPython and NumPy.

Each reader fills one `ARG`, and gives whether it could. It declines anything unusual,
and every error, so that the Python path is the only one that explains them.
"""

from __future__ import annotations

import ctypes
import sys
from collections.abc import Callable

from ...backends.cpu.abi import ARG, CALL
from ...backends.cpu.native import libc
from ...backends.cpu.native.function import (
    build_natives,
    is_set,
    is_zero,
    native,
    return_if,
)
from ...backends.cpu.structs import Array, Struct
from ...backends.gpu.host.abi import REQUEST
from ...ir import F32, F64, I1, I32, I64, PTR, U8, IRBuilder, KernelDef, Type, Value
from ...ir.types import MAX_RANK
from ..tensors.dlpack import DLTensor
from . import cpython as py
from .plans import MAX_PARAMS, PARAM, PLAN, TORCH, Kind

_ARRAY = Struct(
    head=Array(U8, py.HEADER_BYTES),
    data=PTR,
    rank=I32,
    shape=PTR,
    strides=PTR,
    base=PTR,
    dtype=PTR,
    flags=I32,
)
_WRITEABLE = 0x400
_LARGEST_STORAGE = 1 << 40

_Fields = Callable[[str, Type], Value]


def decline_if(b: IRBuilder, cond: Value) -> None:
    return_if(b, cond, b.const(False, I1))


def _decline_after_error(b: IRBuilder, cond: Value) -> None:
    with b.scf_if(cond):
        py.clear_error.run(b)
        b.ret(b.const(False, I1))


def has_type(
    b: IRBuilder, value: Value, table: Struct, base: Value, name: str
) -> Value:
    return b.cmp_eq(py.type_of(b, value), table.load(b, base, name))


def _emit_axes(
    b: IRBuilder, arg: Value, rank: Value, shape: Value, strides: Value, unit: Value
) -> None:
    """Copy arrays of extents, and of strides that count `unit` bytes each."""
    decline_if(b, rank > MAX_RANK)
    ARG.store(b, arg, "rank", rank)
    with b.scf_for(0, b.index(rank)) as axis:
        extent, stride = (
            b.ptr_load(b.ptr_add(p, axis * 8), I64) for p in (shape, strides)
        )
        ARG.store(b, arg, "extents", extent, axis)
        ARG.store(b, arg, "strides", stride * unit, axis)


def emit_array(b: IRBuilder, array: Value, arg: Value) -> Value:
    """Fill all but the type in the `ARG` of a NumPy array, and give its dtype."""
    data, rank, shape, strides, dtype, flags = (
        _ARRAY.load(b, array, name)
        for name in ("data", "rank", "shape", "strides", "dtype", "flags")
    )
    _emit_axes(b, arg, rank, shape, strides, b.index(1))
    ARG.store(b, arg, "data", data)
    ARG.store(b, arg, "read_only", b.index(is_zero(b, flags & _WRITEABLE)))
    return dtype


def _decline_freed(
    b: IRBuilder, torch: Value, tensor: Value, start: Value, size: Value
) -> None:
    """A view of a storage that was resized to nothing has its offset as its address."""
    address = b.bitcast(start, I64)
    with b.scf_if(address < _LARGEST_STORAGE):
        answer = py.call_with(b, TORCH.load(b, torch, "storage_offset"), tensor)
        _decline_after_error(b, is_zero(b, answer))
        offset = py.as_integer(b, answer, b.stack(4))
        py.drop.run(b, answer)
        decline_if(b, b.cmp_eq(address, offset * size))


def _expect(b: IRBuilder, answer: Value, singleton: Value) -> None:
    """Decline unless a new reference, or null after an error, is to `singleton`."""
    py.drop.run(b, answer)
    _decline_after_error(b, b.cmp_ne(answer, singleton))


def _is_for_gpu(b: IRBuilder, plan: Value) -> Value:
    return is_set(b, PLAN.load(b, plan, "request"))


def is_torch(b: IRBuilder, plan: Value, value: Value) -> Value:
    torch = PLAN.load(b, plan, "torch")
    plain = has_type(b, value, TORCH, torch, "tensor_type")
    return plain | has_type(b, value, TORCH, torch, "parameter_type")


def _emit_describe(b: IRBuilder, plan: Value, tensor: Value) -> _Fields:
    """The `DLTensor` of a torch tensor that has memory on the plan's device."""
    torch, described = PLAN.load(b, plan, "torch"), b.stack(ctypes.sizeof(DLTensor))

    def field(name: str, type: Type) -> Value:
        return b.ptr_load(b.ptr_add(described, getattr(DLTensor, name).offset), type)

    status = b.invoke(TORCH.load(b, torch, "describe"), [tensor, described], I32)
    _decline_after_error(b, is_set(b, status))
    decline_if(b, b.cmp_ne(field("device_type", I32), PLAN.load(b, plan, "device")))
    decline_if(b, is_zero(b, field("data", PTR)) | is_zero(b, field("strides", PTR)))
    return field


def emit_new_address(b: IRBuilder, plan: Value, tensor: Value) -> Value:
    """Of an array or a torch tensor that has just been allocated."""
    address = b.var(PTR)
    is_array, other = b.scf_if_else(has_type(b, tensor, PLAN, plan, "array_type"))
    with is_array:
        b.set(address, _ARRAY.load(b, tensor, "data"))
    with other:
        decline_if(b, ~is_torch(b, plan, tensor))
        field = _emit_describe(b, plan, tensor)
        b.set(address, b.ptr_add(field("data", PTR), field("byte_offset", I64)))
    return b.get(address)


def emit_torch(
    b: IRBuilder, plan: Value, tensor: Value, arg: Value, device: Value
) -> Value:
    """As `emit_array`, for a torch tensor. The dtype is DLPack's."""
    torch, false = PLAN.load(b, plan, "torch"), PLAN.load(b, plan, "false")
    field = _emit_describe(b, plan, tensor)
    data, shape, strides = (field(name, PTR) for name in ("data", "shape", "strides"))
    b.ptr_store(device, field("device_id", I32))
    start, dtype = b.ptr_add(data, field("byte_offset", I64)), field("dtype", I32)
    bits = b.index((dtype >> 8) & 255)
    decline_if(b, bits < 8)
    size = bits >> 3
    _emit_axes(b, arg, field("ndim", I32), shape, strides, size)
    _decline_freed(b, torch, tensor, start, size)
    ARG.store(b, arg, "data", start)
    ARG.store(b, arg, "read_only", 0)
    _expect(b, py.call_with(b, TORCH.load(b, torch, "is_neg"), tensor), false)
    return dtype


@native(PTR, PTR, PTR, PTR, PTR, result=I1)
def read_torch(
    b: IRBuilder, plan: Value, param: Value, tensor: Value, arg: Value, device: Value
) -> None:
    dtype = emit_torch(b, plan, tensor, arg, device)
    decline_if(b, b.cmp_ne(dtype, PARAM.load(b, param, "dlpack_dtype")))
    torch, false = PLAN.load(b, plan, "torch"), PLAN.load(b, plan, "false")
    with b.scf_if(is_set(b, PARAM.load(b, param, "written"))):
        name = TORCH.load(b, torch, "requires_grad")
        _expect(b, py.get_attribute(b, tensor, name), false)
        bump = TORCH.load(b, torch, "increment_version")
        _expect(b, py.call_with(b, bump, tensor), PLAN.load(b, plan, "none"))
    b.ret(b.const(True, I1))


@native(PTR, PTR, PTR, PTR, PTR, result=I1, inline=True)
def read_tensor(
    b: IRBuilder, plan: Value, param: Value, value: Value, arg: Value, device: Value
) -> None:
    ARG.store(b, arg, "dtype", PARAM.load(b, param, "dtype"))
    with b.scf_if(has_type(b, value, PLAN, plan, "array_type")):
        decline_if(b, _is_for_gpu(b, plan))
        dtype = emit_array(b, value, arg)
        # An unpickled array has a dtype of its own.
        equal = py.compare(b, dtype, PARAM.load(b, param, "numpy_dtype"), py.EQUAL)
        _decline_after_error(b, equal < 0)
        b.ret(equal > 0)
    decline_if(b, ~is_torch(b, plan, value))
    b.ret(read_torch(b, plan, param, value, arg, device))


@native(PTR, PTR, PTR, PTR, result=I1, inline=True)
def read_number(
    b: IRBuilder, plan: Value, param: Value, value: Value, arg: Value
) -> None:
    kind, place = PARAM.load(b, param, "kind"), ARG.address(b, arg, "data")
    wants_integer = b.cmp_eq(kind, int(Kind.INTEGER))
    real = b.var(F64)
    is_float, is_other = b.scf_if_else(has_type(b, value, PLAN, plan, "float_type"))
    with is_float:
        decline_if(b, wants_integer)
        b.set(real, py.as_double(b, value))
    with is_other:
        is_int = has_type(b, value, PLAN, plan, "int_type")
        decline_if(b, ~(is_int | has_type(b, value, PLAN, plan, "bool_type")))
        overflow = b.stack(4)
        whole = py.as_integer(b, value, overflow)
        decline_if(b, is_set(b, b.ptr_load(overflow, I32)))
        with b.scf_if(wants_integer):
            # On a little-endian machine a narrower type is the start of this word.
            b.ptr_store(place, whole)
            lowest, highest = (PARAM.load(b, param, n) for n in ("lowest", "highest"))
            b.ret((whole >= lowest) & (whole <= highest))
        b.set(real, b.cast(whole, F64))
    b.ptr_store(place, b.get(real))
    with b.scf_if(b.cmp_eq(kind, int(Kind.F32))):
        b.ptr_store(place, b.cast(b.get(real), F32))
    b.ret(b.const(True, I1))


@native(PTR, PTR, I32, result=I1)
def fill_request(b: IRBuilder, plan: Value, request: Value, device: Value) -> None:
    """With torch's current stream on the device of the tensors."""
    libc.memcpy.run(b, request, PLAN.load(b, plan, "request"), REQUEST.size)
    REQUEST.store(b, request, "device", b.index(device) + 1)
    function = TORCH.load(b, PLAN.load(b, plan, "torch"), "current_stream")
    kind = PLAN.load(b, plan, "device")
    arguments = kind, device, REQUEST.address(b, request, "stream")
    _decline_after_error(b, is_set(b, b.invoke(function, arguments, I32)))
    b.ret(b.const(True, I1))


def return_object(b: IRBuilder, plan: Value, name: str) -> None:
    value = PLAN.load(b, plan, name)
    py.keep.run(b, value)
    b.ret(value)


@native(PTR, PTR, result=PTR)
def cotile_call(b: IRBuilder, owner: Value, values: Value) -> None:
    """`owner` is the plan, as bytes, and `values` has an item for each parameter."""
    plan = py.bytes_content(b, owner)
    call, args = b.stack(CALL.size), b.stack((MAX_PARAMS + 1) * ARG.size)
    count, device = PLAN.load(b, plan, "params"), b.stack(4)
    with b.scf_for(0, count) as position:
        param = PARAM.at(b, b.ptr_add(plan, PLAN.size), position)
        value, arg = py.tuple_item(b, values, position), ARG.at(b, args, position)
        return_if(b, is_zero(b, value), value)
        is_tensor = b.cmp_eq(PARAM.load(b, param, "kind"), int(Kind.TENSOR))
        tensor, number = b.scf_if_else(is_tensor)
        with tensor, b.scf_if(~read_tensor(b, plan, param, value, arg, device)):
            return_object(b, plan, "false")
        with number, b.scf_if(~read_number(b, plan, param, value, arg)):
            return_object(b, plan, "false")
    with b.scf_if(_is_for_gpu(b, plan)):
        filled = fill_request(b, plan, ARG.at(b, args, count), b.ptr_load(device, I32))
        with b.scf_if(~filled):
            return_object(b, plan, "false")
    thread = py.release_gil(b)
    status = b.invoke(PLAN.load(b, plan, "entry"), [call, args], I32)
    py.take_gil.run(b, thread)
    with b.scf_if(is_zero(b, status) & is_zero(b, PLAN.load(b, plan, "returns"))):
        return_object(b, plan, "none")
    b.ret(py.new_bytes(b, call, CALL.size))


def build_bridge() -> list[KernelDef]:
    return build_natives(sys.modules[__name__])
