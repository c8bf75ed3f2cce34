"""The CUDA driver's table as one module of low IR. It links to no part of CUDA."""

from __future__ import annotations

import sys

from ....arch import CpuTarget
from ....arch.nvidia import NVIDIA_GPUS
from ....ir import I32, PTR, IRBuilder, KernelDef, Value
from ...cpu.native import libc
from ...cpu.native.function import Function, build_natives, is_zero, native
from ...gpu.host.abi import DRIVER, DRIVER_FUNCTIONS, IMAGE, LINK
from ...gpu.host.copier import THREADS, build_copier
from ..codegen import finish_devices
from . import calls, devices, kernels
from .api import FUNCTIONS, OLDEST_VERSION
from .calls import CUDA, Calls

_RTLD_NOW = 2

_dlerror = Function("dlerror", (), PTR)
_dlopen = Function("dlopen", (PTR, I32), PTR)
_dlsym = Function("dlsym", (PTR, PTR), PTR)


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


def _bind(cuda: Calls, library: Value, name: str) -> None:
    b = cuda.b
    function = _dlsym(b, library, b.data(name))
    with b.scf_if(is_zero(b, function)):
        cuda.refuse("it has no function %s", b.data(name))
    CUDA.store(b, cuda.cuda, name, function)


@native(PTR, PTR, result=PTR)
def connect(b: IRBuilder, link: Value, path: Value) -> None:
    cuda, library = Calls(b, link), _dlopen(b, path, _RTLD_NOW)
    with b.scf_if(is_zero(b, library)):
        cuda.refuse("%s", _dlerror(b))
    for name in FUNCTIONS:
        _bind(cuda, library, name)
        # An old driver is told by its version, before a newer function is missed.
        if name == "cuInit":
            version = cuda.get(I32, "cuDriverGetVersion")
            with b.scf_if(version < OLDEST_VERSION):
                text = f"it is for CUDA %d.%d, and {OLDEST_VERSION // 1000} is needed"
                cuda.refuse(text, version // 1000, version % 1000 // 10)
    cuda.run("cuInit", 0)
    for name in DRIVER_FUNCTIONS:
        DRIVER.store(b, cuda.cuda, name, b.symbol(f"cuda_{name}"))
    IMAGE.store(b, DRIVER.address(b, cuda.cuda, "copier"), "text", b.data(copier_ptx()))
    cuda.succeed()


@native(PTR, PTR, result=PTR)
def cotile_cuda_connect(b: IRBuilder, link: Value, path: Value) -> None:
    """Give the link a new table over the library `path`, or say why not."""
    table = libc.calloc(b, 1, CUDA.size)
    with b.scf_if(is_zero(b, table)):
        b.ret(b.data("out of memory"))
    LINK.store(b, link, "driver", table)
    reason = connect(b, link, path)
    with b.scf_if(~is_zero(b, reason)):
        libc.free.run(b, table)
    b.ret(reason)


def build_library(cpu: CpuTarget) -> list[KernelDef]:
    return build_natives(calls, devices, kernels, sys.modules[__name__])
