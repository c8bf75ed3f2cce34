"""A built-in function that calls a kernel without running any Python.

It takes a tuple of arguments. It gives None after a call with nothing to report, the
bytes of the `CALL` after any other, and False if it does not know one of the values,
in which case the kernel has not run. `bridge.py` is its code.
"""

from __future__ import annotations

import ctypes
import sys
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np

from ...arch import CpuTarget
from ...backends.cpu.abi import dtype_number
from ...ir import F32, F64, I1, KernelDef, ScalarType, TensorType, Type
from ...ir.arithmetic import dtype_of, integer_range
from ..tensors.dlpack import CPU_DEVICE, MAJOR_VERSION, capsule_pointer, dlpack_dtype
from ..tensors.pytorch import loaded_torch
from .library import load_library
from .plans import MAX_PARAMS, PARAM, PLAN, TORCH, Kind

Fastcall = Callable[[tuple[object, ...]], bytes | bool | None]

_METH_O = 8
METH_FASTCALL = 0x80
_DESCRIBE_OFFSET = 40  # Of `dltensor_from_py_object_no_sync` in `DLPackExchangeAPI`.
_STREAM_OFFSET = 48  # Of `current_work_stream`, which every producer has.
_KNOWN_NUMPY = ("1.", "2.")
IS_NATIVE = sys.implementation.name == "cpython" and np.__version__[:2] in _KNOWN_NUMPY


class _MethodDef(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("function", ctypes.c_void_p),
        ("flags", ctypes.c_int),
        ("doc", ctypes.c_char_p),
    )


def _pin(value: object) -> int:
    """The address of an object, which from now on is never freed."""
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(value))
    return id(value)


def _build_bridge(cpu: CpuTarget) -> list[KernelDef]:
    from .bridge import build_bridge

    return build_bridge()


def method_of(name: bytes, function: int, flags: int) -> int:
    """The address of a lasting `PyMethodDef`."""
    method = _MethodDef(name, function, flags)
    _pin(method)
    return ctypes.addressof(method)


def new_builtin(method: int, plan: bytes) -> Any:
    prototype = ctypes.PYFUNCTYPE(
        ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p
    )
    return prototype(("PyCFunction_NewEx", ctypes.pythonapi))(method, plan, None)


@cache
def _method() -> int:
    library = load_library(f"bridge {object.__basicsize__}", _build_bridge)
    return method_of(b"launch", library.symbols["cotile_call"], _METH_O)


_torch = ctypes.create_string_buffer(TORCH.size)
_pin(_torch)


def notice_torch() -> None:
    """Teach the native path about torch, once the program has imported it."""
    if (torch := loaded_torch()) is not None:
        _describe_torch(torch.Tensor)


@cache
def _describe_torch(tensor_type: type) -> None:
    capsule = getattr(tensor_type, "__dlpack_c_exchange_api__", None)
    table = capsule_pointer(capsule, b"dlpack_exchange_api")
    if not table or ctypes.c_uint32.from_address(table).value != MAJOR_VERSION:
        return
    torch = loaded_torch()
    if describe := ctypes.c_uint64.from_address(table + _DESCRIBE_OFFSET).value:
        _torch.raw = TORCH.pack(
            tensor_type=_pin(tensor_type),
            parameter_type=_pin(torch.nn.Parameter),
            describe=describe,
            current_stream=ctypes.c_uint64.from_address(table + _STREAM_OFFSET).value,
            is_neg=_pin(torch.Tensor.is_neg),
            storage_offset=_pin(torch.Tensor.storage_offset),
            requires_grad=_pin(sys.intern("requires_grad")),
            increment_version=_pin(torch.autograd.graph.increment_version),
            is_grad_enabled=_pin(torch.is_grad_enabled),
        )


def pack_plan(device: int = CPU_DEVICE, **fields: int) -> bytes:
    types = {f"{t.__name__}_type": id(t) for t in (int, bool, float, str, tuple)}
    return PLAN.pack(
        torch=ctypes.addressof(_torch),
        device=device,
        array_type=id(np.ndarray),
        none=id(None),
        false=id(False),
        **types,
        **fields,
    )


def _pack_param(type: Type, written: bool) -> bytes | None:
    if isinstance(type, TensorType):
        return PARAM.pack(
            kind=Kind.TENSOR,
            written=written,
            numpy_dtype=_pin(dtype_of(type.elem)),
            dtype=dtype_number(type.elem),
            dlpack_dtype=dlpack_dtype(type.elem),
        )
    if type is F32 or type is F64:
        return PARAM.pack(kind=Kind.F32 if type is F32 else Kind.F64)
    if type is I1:
        return PARAM.pack(kind=Kind.INTEGER, highest=1)
    if isinstance(type, ScalarType) and type.is_integer and type.bits >= 8:
        low, high = integer_range(type)
        return PARAM.pack(kind=Kind.INTEGER, lowest=low, highest=min(high, sys.maxsize))
    return None


def make_fastcall(
    kernel: KernelDef,
    written: Sequence[bool],
    entry: int,
    request: int = 0,
    device: int = CPU_DEVICE,
) -> Fastcall:
    """The function for one kernel. It declines every call where it cannot be native.

    A GPU kernel must have a tensor parameter, and gives the address of its `request`
    and DLPack's number for its `device`.
    """
    types = [param.type for param in kernel.params]
    params = [packed for packed in map(_pack_param, types, written) if packed]
    if not IS_NATIVE or len(params) != len(types) or len(params) > MAX_PARAMS:
        return lambda args: False
    returns = kernel.result_type is not None
    plan = pack_plan(
        device, entry=entry, params=len(params), returns=returns, request=request
    )
    function: Fastcall = new_builtin(_method(), plan + b"".join(params))
    return function
