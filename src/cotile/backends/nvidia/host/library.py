"""The CUDA driver's table as one module of low IR. It links to no part of CUDA."""

from __future__ import annotations

import sys

from ....arch import CpuTarget
from ....arch.nvidia import NVIDIA_GPUS
from ....ir import I32, PTR, U8, IRBuilder, KernelDef, Value
from ...cpu.native.function import build_natives, is_zero, native
from ...gpu.host.abi import DRIVER, IMAGE
from ...gpu.host.calls import RTLD_NOW, dlerror, dlopen, emit_connection
from ...gpu.host.copier import THREADS, build_copier
from ...gpu.host.streams import build_stream_functions
from ..codegen import finish_devices
from . import calls, devices, kernels
from .api import FUNCTIONS, OLDEST_VERSION
from .calls import Calls

_USUAL_NAME = "libcuda.so.1"


def _thread_in_grid(b: IRBuilder) -> Value:
    block, thread = (
        b.index(b.intrinsic(f"nvvm.read.ptx.sreg.{name}.x", [], I32))
        for name in ("ctaid", "tid")
    )
    return block * THREADS + thread


def copier_ptx() -> str:
    """For the oldest target, so that the driver of any other compiles it."""
    oldest = min(NVIDIA_GPUS.values(), key=lambda gpu: gpu.capability)
    return finish_devices([build_copier(_thread_in_grid)], oldest).ptx()


@native(PTR, PTR, result=PTR)
def start(b: IRBuilder, link: Value, path: Value) -> None:
    path = b.select(is_zero(b, b.ptr_load(path, U8)), b.data(_USUAL_NAME), path)
    cuda, library = Calls(b, link), dlopen(b, path, RTLD_NOW)
    with b.scf_if(is_zero(b, library)):
        cuda.refuse("%s", dlerror(b))
    for name in FUNCTIONS:
        cuda.bind(library, name)
        # An old driver is told by its version, before a newer function is missed.
        if name == "cuInit":
            version = cuda.get(I32, "cuDriverGetVersion")
            with b.scf_if(version < OLDEST_VERSION):
                text = f"it is for CUDA %d.%d, and {OLDEST_VERSION // 1000} is needed"
                cuda.refuse(text, version // 1000, version % 1000 // 10)
    cuda.run("cuInit", 0)
    copier = DRIVER.address(b, cuda.state, "copier")
    IMAGE.store(b, copier, "text", b.data(copier_ptx()))
    cuda.succeed()


@native(PTR, PTR, PTR, result=PTR)
def cotile_cuda_connect(b: IRBuilder, link: Value, path: Value, copier: Value) -> None:
    emit_connection(b, link, path, copier, Calls.STATE, start)


def build_library(cpu: CpuTarget) -> list[KernelDef]:
    own = build_natives(calls, devices, kernels, sys.modules[__name__])
    return [*own, *build_stream_functions(Calls)]
