"""The driver table over the HIP runtime."""

from __future__ import annotations

from ...arch import ArchTarget, CpuTarget, host_cpu
from ...ir import KernelDef
from .. import cache
from ..cpu.library import code_identity, load_library
from ..gpu.driver import Driver, connect, driver_path
from ..gpu.vendors import AMD

# A table holds the copier's machine code, and so serves one target.
_CONNECTED: dict[tuple[bytes, str], Driver] = {}


def _build_hip(cpu: CpuTarget) -> list[KernelDef]:
    from ...backends.amd.host.library import build_library

    return build_library(cpu)


def copier_hsaco(gpu: ArchTarget) -> bytes:
    def make() -> bytes:
        from ...backends.amd.host.copier import copier_module
        from ...backends.amd.toolchain import link

        return link(copier_module(gpu).object())

    key = cache.make_key("copier", gpu.name, code_identity(host_cpu()))
    return cache.remember(key, bytes, make)


def hip_driver(gpu: ArchTarget) -> Driver:
    """Raises `LaunchError` where there is no HIP runtime, or no GPU."""
    path = driver_path(AMD)
    if (path, gpu.name) not in _CONNECTED:
        driver = connect(AMD, load_library("hip", _build_hip), path, copier_hsaco(gpu))
        _CONNECTED.setdefault((path, gpu.name), driver)
    return _CONNECTED[path, gpu.name]
