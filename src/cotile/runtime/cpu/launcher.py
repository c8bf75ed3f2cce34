"""Calling a CPU kernel's native entry from Python."""

from __future__ import annotations

import ctypes
import struct
import sys
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache

import numpy as np

from ...arch import CpuTarget, runnable_cpus
from ...backends.cpu.abi import ARG, CALL, ENTRY, dtype_number
from ...backends.llvm.codegen import LoadedObject
from ...diagnostics import Diagnostic, KernelWarning, LaunchError
from ...ir import KernelDef, Op, TensorType, Type
from ...ir.arithmetic import dtype_of
from ...ir.types import MAX_RANK, element_of
from ..targets import Code
from ..tensors import bind_arguments, element_type, export_result, view_memory
from .fastcall import make_fastcall, notice_torch
from .library import runtime_library
from .reports import take_reports

ENTRY_TYPE = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_char_p, ctypes.c_char_p)

_TENSOR_ARG = struct.Struct(f"Qiiq{2 * MAX_RANK}q")
_PADDING = (0,) * MAX_RANK


@dataclass(frozen=True)
class CpuCode(Code):
    """An object file that exports `ENTRY`. `calls` are its ops that need C++ thunks."""

    cpu: CpuTarget
    sites: tuple[Diagnostic, ...]
    prints: bool
    calls: tuple[Op, ...]

    @property
    def objects(self) -> tuple[bytes, ...]:
        """All that has to be loaded."""
        return (self.binary,)


def missing_function(call: Op) -> Diagnostic:
    message = f"the C++ function '{call.text('callee')}' is not loaded"
    hint = "define it in a .co source, or write the function in the kernel"
    return Diagnostic("missing-function", message, call.loc, hint)


def link_kernel(code: CpuCode, thunks: Mapping[str, int] | None = None) -> LoadedObject:
    """Load a kernel against the runtime library, and `thunks` for all else."""
    if code.cpu not in runnable_cpus():
        message = f"this kernel is {code.cpu.name} code, which this machine cannot run"
        hint = "compile it without naming a CPU"
        raise LaunchError(Diagnostic("unsupported-cpu", message, hint=hint))
    symbols = {**runtime_library().symbols, **(thunks or {})}
    for call in code.calls:
        if call.text("symbol") not in symbols:
            raise LaunchError(missing_function(call))
    return LoadedObject(code.objects, symbols)


def pack_tensor(
    address: int,
    dtype: np.dtype,
    shape: Sequence[int],
    byte_strides: Sequence[int],
    read_only: bool,
) -> bytes:
    """An `ARG`. The entry refuses a rank above the limit before it reads extents."""
    return _TENSOR_ARG.pack(
        *(address, dtype_number(element_type(dtype)), len(shape), read_only),
        *(*shape, *_PADDING)[:MAX_RANK],
        *(*byte_strides, *_PADDING)[:MAX_RANK],
    )


def pack_argument(array: np.ndarray | None, type: Type) -> bytes:
    """The `ARG` of what `bind_arguments` gave for a parameter of `type`."""
    if array is None:
        return bytes(ARG.size)
    if not isinstance(type, TensorType):
        return array.tobytes().ljust(ARG.size, b"\0")
    layout = array.dtype, array.shape, array.strides
    return pack_tensor(array.ctypes.data, *layout, not array.flags.writeable)


class _ReturnedBuffer:
    def __init__(self, address: int, free: Callable[[int], None]) -> None:
        self.address, self._free = address, free

    def __del__(self) -> None:
        self._free(self.address)


def read_result(arg: bytes, type: Type, free: Callable[[int], None]) -> object:
    """A returned `ARG`. An array owns its buffer, which `free` will be given."""
    dtype = dtype_of(element_of(type))
    if not isinstance(type, TensorType):
        return np.frombuffer(arg, dtype, 1).item()
    (address,) = ARG.unpack(arg, "data")
    if not address:
        return None
    shape = ARG.unpack(arg, "extents")[: type.rank]
    return view_memory(_ReturnedBuffer(address, free), address, dtype, shape)


@cache
def _own_free() -> Callable[[int], None]:
    return runtime_library().procedure("cotile_free")


def take_result(call: bytes, kernel: KernelDef) -> object:
    """What a finished `CALL` returned. An array owns the buffer in host memory."""
    type = kernel.result_type
    if type is None or CALL.unpack(call, "failed") != (0,):
        return None
    return read_result(call[CALL.offset("result") :], type, _own_free())


def tell(reports: Iterable[Diagnostic]) -> None:
    """Warn or raise, at the line that called the kernel."""
    for found in reports:
        if found.severity == "error":
            raise LaunchError(found)
        warnings.warn(KernelWarning(found), stacklevel=4)


def flush_output() -> None:
    """Let what Python has printed come before what a kernel prints."""
    with suppress(AttributeError, OSError, ValueError):
        sys.stdout.flush()


class CpuLauncher:
    """A loaded kernel. `entry` is its address, valid while this object lives."""

    def __init__(
        self, kernel: KernelDef, code: CpuCode, thunks: Mapping[str, int] | None = None
    ) -> None:
        self._kernel, self._code = kernel, code
        self._loaded = link_kernel(code, thunks)
        self.entry = self._loaded.address(ENTRY)
        self._enter = ENTRY_TYPE(self.entry)
        self._fastcall = make_fastcall(kernel, code.written, self.entry)

    @property
    def only_fails_or_writes(self) -> bool:
        """Whether it returns nothing, and has no print, warning or C++ call."""
        code = self._code
        warns = any(site.severity != "error" for site in code.sites)
        return not (warns or code.prints or code.calls or self._kernel.result_type)

    def launch(self, args: tuple[object, ...]) -> object:
        if self._code.prints:
            flush_output()
        call = self._fastcall(args)
        if call is None:
            return None
        if not isinstance(call, bytes):
            call = self._call_slowly(args)
        result = take_result(call, self._kernel)
        tell(take_reports(call, self._kernel, self._code.sites))
        if isinstance(result, np.ndarray):
            return export_result(result, self._kernel, args)
        return result

    def _call_slowly(self, args: tuple[object, ...]) -> bytes:
        """Take any kind of argument, and give the finished `CALL`."""
        notice_torch()
        bound = bind_arguments(self._kernel, args, self._code.written)
        types = [param.type for param in self._kernel.params]
        call = ctypes.create_string_buffer(CALL.size)
        self._enter(call, b"".join(map(pack_argument, bound, types)))
        return call.raw
