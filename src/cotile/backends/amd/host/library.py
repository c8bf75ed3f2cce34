"""The HIP runtime's table as one module of low IR. It links to no part of ROCm."""

from __future__ import annotations

import sys

from ....arch import CpuTarget
from ....ir import I32, PTR, U8, IRBuilder, KernelDef, Value
from ...cpu.native.function import (
    Function,
    build_natives,
    is_set,
    is_zero,
    native,
    return_if,
)
from ...gpu.host.calls import RTLD_NOW, dlerror, dlopen, emit_connection
from ...gpu.host.streams import build_stream_functions
from . import calls, devices, kernels
from .api import FUNCTIONS, MAJOR_UNIT, MINOR_UNIT, OLDEST_MAJOR
from .calls import Calls

_RTLD_NOLOAD = 4
_NAMES = ("libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so")
_PATH_BYTES = 4096

_getenv = Function("getenv", (PTR,), PTR)


@native(result=PTR)
def find_runtime(b: IRBuilder) -> None:
    """A copy that is loaded comes first: only that knows its user's memory."""

    def attempt(path: Value, flags: int = RTLD_NOW) -> None:
        library = dlopen(b, path, flags)
        return_if(b, is_set(b, library), library)

    def attempt_under(folder: Value) -> None:
        path = b.stack(_PATH_BYTES)
        for name in _NAMES:
            b.invoke(
                "snprintf",
                [path, _PATH_BYTES, b.data(f"%s/lib/{name}"), folder],
                I32,
                3,
            )
            attempt(path)

    for name in _NAMES:
        attempt(b.data(name), RTLD_NOW | _RTLD_NOLOAD)
    chosen = _getenv(b, b.data("ROCM_PATH"))
    with b.scf_if(is_set(b, chosen)):
        attempt_under(chosen)
    for name in _NAMES:
        attempt(b.data(name))
    attempt_under(b.data("/opt/rocm"))
    b.ret(b.const(0, PTR))


def _open(hip: Calls, path: Value) -> Value:
    b = hip.b
    library = b.var(b.const(0, PTR))
    usual, named = b.scf_if_else(is_zero(b, b.ptr_load(path, U8)))
    with usual:
        b.set(library, find_runtime(b))
        with b.scf_if(is_zero(b, b.get(library))):
            hip.refuse(
                f"no {_NAMES[-1]} can be loaded from ROCM_PATH, the system's folders "
                "or /opt/rocm"
            )
    with named:
        b.set(library, dlopen(b, path, RTLD_NOW))
        with b.scf_if(is_zero(b, b.get(library))):
            hip.refuse("%s", dlerror(b))
    return b.get(library)


@native(PTR, PTR, result=PTR)
def start(b: IRBuilder, link: Value, path: Value) -> None:
    hip = Calls(b, link)
    library = _open(hip, path)
    for name in FUNCTIONS:
        hip.bind(library, name)
        # An old runtime is told by its version, before a newer function is missed.
        if name == "hipRuntimeGetVersion":
            version = hip.get(I32, name)
            major, minor = version // MAJOR_UNIT, version % MAJOR_UNIT // MINOR_UNIT
            with b.scf_if(major < OLDEST_MAJOR):
                text = f"it is HIP %d.%d, and {OLDEST_MAJOR} is needed"
                hip.refuse(text, major, minor)
    # This starts the runtime, and fails where there is no GPU.
    hip.get(I32, "hipGetDeviceCount")
    hip.succeed()


@native(PTR, PTR, PTR, result=PTR)
def cotile_hip_connect(b: IRBuilder, link: Value, path: Value, copier: Value) -> None:
    emit_connection(b, link, path, copier, Calls.STATE, start)


def build_library(cpu: CpuTarget) -> list[KernelDef]:
    own = build_natives(calls, devices, kernels, sys.modules[__name__])
    return [*own, *build_stream_functions(Calls)]
