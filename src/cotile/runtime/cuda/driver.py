"""A driver table as Python sees it, and the one over NVIDIA's driver."""

from __future__ import annotations

import ctypes
import os
from collections.abc import Callable

from ...arch import CpuTarget
from ...backends.gpu.host.abi import LINK
from ...diagnostics import Diagnostic, LaunchError
from ...ir import KernelDef
from ..cpu.library import Library, load_library, runtime_library

_CONNECT = ctypes.CFUNCTYPE(ctypes.c_char_p, ctypes.c_char_p, ctypes.c_char_p)


class Driver:
    """`table` is the address of a `DRIVER`, which is valid while this object lives."""

    # Whether calls may bypass `holds` and `run`.
    is_native = True

    def __init__(self, table: int) -> None:
        self.table = table

    def holds(self, address: int) -> bool:
        """Whether it can reach a tensor that is said to be on a GPU."""
        return True

    def run(self, enter: Callable[[], object]) -> list[Diagnostic | BaseException]:
        """Make one call of a kernel's entry, and give the driver's own findings."""
        enter()
        return []


def _build_host(cpu: CpuTarget) -> list[KernelDef]:
    from ...backends.gpu.host.native import build_library

    return build_library(cpu)


def host_library() -> Library:
    """What the host code of GPU kernels calls, besides the CPU's library."""
    return load_library("gpu", _build_host, symbols=runtime_library().symbols)


def _build_cuda(cpu: CpuTarget) -> list[KernelDef]:
    from ...backends.nvidia.host.library import build_library

    return build_library(cpu)


_CONNECTED: dict[str, Driver] = {}


def cuda_driver() -> Driver:
    """Raises `LaunchError` where there is no driver, or no GPU."""
    path = os.environ.get("COTILE_CUDA_DRIVER") or "libcuda.so.1"
    if path not in _CONNECTED:
        symbols = load_library("cuda", _build_cuda).symbols
        link = ctypes.create_string_buffer(LINK.size)
        if reason := _CONNECT(symbols["cotile_cuda_connect"])(link, os.fsencode(path)):
            raise LaunchError(
                Diagnostic(
                    "no-driver",
                    f"cannot use NVIDIA's driver: {reason.decode(errors='replace')}",
                    hint="run on a machine with an NVIDIA GPU and a driver for CUDA 12 "
                    "or later, or without one by emulate=True or --emulate",
                )
            )
        _CONNECTED.setdefault(path, Driver(*LINK.unpack(link.raw, "driver")))
    return _CONNECTED[path]
