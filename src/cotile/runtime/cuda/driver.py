"""The driver table over NVIDIA's driver."""

from __future__ import annotations

from ...arch import CpuTarget
from ...ir import KernelDef
from ..cpu.library import load_library
from ..gpu.driver import Driver, connect, driver_path
from ..gpu.vendors import NVIDIA

_CONNECTED: dict[bytes, Driver] = {}


def _build_cuda(cpu: CpuTarget) -> list[KernelDef]:
    from ...backends.nvidia.host.library import build_library

    return build_library(cpu)


def cuda_driver() -> Driver:
    """Raises `LaunchError` where there is no driver, or no GPU."""
    path = driver_path(NVIDIA)
    if path not in _CONNECTED:
        library = load_library("cuda", _build_cuda)
        _CONNECTED.setdefault(path, connect(NVIDIA, library, path))
    return _CONNECTED[path]
