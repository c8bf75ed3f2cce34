"""The library that the host code of GPU kernels calls. It calls the CPU's library."""

from __future__ import annotations

from .....arch import CpuTarget
from .....ir import KernelDef
from ....cpu.native.function import build_natives
from . import buffers, launch, layouts, readback, run, session, transfers

__all__ = ["build_library"]


def build_library(cpu: CpuTarget) -> list[KernelDef]:
    return build_natives(session, layouts, transfers, buffers, readback, launch, run)
