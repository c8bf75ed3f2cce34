"""Loaded kernels as the `cotile::Kernel` structures that C++ launches them through."""

from __future__ import annotations

import ctypes
import os
import sys
import traceback
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

import numpy as np

from ...backends.cpu.abi import ARG, CALL, ENTRY, FAILED
from ...backends.llvm.codegen import LoadedObject
from ...diagnostics import Diagnostic, Error, KernelWarning, LaunchError
from ...ir import STREAM, KernelDef, TensorType, Type
from ...ir.arithmetic import dtype_of
from ...ir.types import element_of
from ..cpu.launcher import CpuCode, link_kernel
from ..cpu.library import runtime_library
from ..cpu.reports import take_reports
from ..module import Kernel
from ..tensors import view_memory

Reporter = Callable[[Iterable[Diagnostic]], None]

_Enter = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_void_p, ctypes.c_void_p)
_Procedure = ctypes.CFUNCTYPE(None, ctypes.c_void_p)
_EXIT_INTERNAL = 70

_libc = ctypes.CDLL(None)
_libc.malloc.argtypes, _libc.malloc.restype = [ctypes.c_size_t], ctypes.c_void_p


class Binding(ctypes.Structure):
    _fields_ = (
        *(("enter", _Enter), ("report", _Procedure), ("release", _Procedure)),
        ("request", ctypes.c_char_p),
    )


def bind_kernel(kernel: Kernel, report: Reporter, *, on_gpu: bool) -> Binding:
    """`report` is given the warnings and the failure of each launch."""
    if on_gpu:
        return _bind_gpu(kernel, report)
    if isinstance(kernel.code, CpuCode):
        loaded = link_kernel(kernel.code, kernel.thunks())
        return _bind_native(kernel, kernel.code, loaded, report)
    return _bind_python(kernel, report)


@contextmanager
def _called_from_cpp() -> Iterator[None]:
    """No exception can pass through `main()`, and ctypes would carry on regardless."""
    try:
        yield
    except BaseException:
        traceback.print_exc()
        print("cotile: internal error; please report it", file=sys.stderr, flush=True)
        os._exit(_EXIT_INTERNAL)
    sys.stdout.flush()
    sys.stderr.flush()


def _bind_gpu(kernel: Kernel, report: Reporter) -> Binding:
    from ..cuda.code import CudaCode
    from ..cuda.driver import cuda_driver
    from ..gpu.launcher import GpuLauncher
    from ..hip.code import HipCode
    from ..hip.driver import hip_driver

    code = kernel.code
    assert isinstance(code, CudaCode | HipCode)
    driver = hip_driver(code.gpu) if isinstance(code, HipCode) else cuda_driver()
    launcher = GpuLauncher(kernel.definition, code.executable(), driver)
    binding = _bind_native(kernel, code.host, launcher.loaded, report)
    binding.request = launcher.request(waits=code.synchronous).ljust(ARG.size, b"\0")
    binding.launcher = launcher
    return binding


def _bind_native(
    kernel: Kernel, code: CpuCode, loaded: LoadedObject, report: Reporter
) -> Binding:
    """C++ enters the machine code directly. Python runs only to report."""

    def tell(call: int) -> None:
        with _called_from_cpp():
            content = ctypes.string_at(call, CALL.size)
            report(take_reports(content, kernel.definition, code.sites))

    release = runtime_library().symbols["cotile_free"]
    binding = Binding(
        _Enter(loaded.address(ENTRY)), _Procedure(tell), _Procedure(release)
    )
    binding.code = loaded
    return binding


def _bind_python(kernel: Kernel, report: Reporter) -> Binding:
    """A target that Python launches sees the host's memory as NumPy arrays."""
    launch, definition = kernel.load(), kernel.definition

    def enter(call: int, args: int) -> int:
        with _called_from_cpp(), warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", KernelWarning)
            failure: tuple[Diagnostic, ...] = ()
            try:
                values = _read_arguments(args, definition)
                result = _pack_result(launch(values), definition.result_type)
                ctypes.memmove(call + CALL.offset("result"), result, ARG.size)
            except Error as error:
                failure = error.diagnostics
            sys.stdout.flush()
            given = [w.message for w in caught if isinstance(w.message, KernelWarning)]
            report([*(warning.args[0] for warning in given), *failure])
        return FAILED if failure else 0

    nothing_left = _Procedure(lambda call: None)
    return Binding(_Enter(enter), nothing_left, _Procedure(("free", _libc)))


def _read_arguments(args: int, kernel: KernelDef) -> tuple[object, ...]:
    return tuple(
        _read_argument(ctypes.string_at(args + n * ARG.size, ARG.size), param.type)
        for n, param in enumerate(kernel.params)
    )


def _read_argument(arg: bytes, type: Type) -> object:
    if type == STREAM:
        return None
    dtype = dtype_of(element_of(type))
    if not isinstance(type, TensorType):
        return np.frombuffer(arg, dtype, 1).item()
    (address,) = ARG.unpack(arg, "data")
    shape = ARG.unpack(arg, "extents")[: type.rank]
    if min(shape, default=0) < 0:
        message = f"the host passed a view of the shape {list(shape)}"
        raise LaunchError(Diagnostic("argument-shape", message))
    return view_memory(None, address, dtype, shape)


def _pack_result(result: object, type: Type | None) -> bytes:
    """An `ARG`. A tensor is copied to memory that C++ can free without Python."""
    if type is None or result is None:
        return bytes(ARG.size)
    array = np.asarray(result, dtype_of(element_of(type)), order="C")
    if not isinstance(type, TensorType):
        return array.tobytes().ljust(ARG.size, b"\0")
    address = _libc.malloc(array.nbytes or 1)
    if not address:
        message = f"cannot allocate {array.nbytes} bytes for the result"
        raise LaunchError(Diagnostic("out-of-memory", message))
    ctypes.memmove(address, array.ctypes.data, array.nbytes)
    return ARG.pack(data=address, extents=array.shape)
