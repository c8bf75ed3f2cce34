"""From lowered device functions to PTX."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ...arch.nvidia import NvidiaTarget
from ...ir import KernelDef, remove_dead
from ..gpu.reports import Reports, lower_reports
from ..llvm import print_module
from ..llvm.codegen import compile_ptx
from .numerics import legalise


@dataclass(frozen=True)
class DeviceModule:
    """Functions that are ready to print, and the report buffer that each one takes."""

    gpu: NvidiaTarget
    functions: tuple[KernelDef, ...]
    reports: dict[str, Reports]

    def llvm(self) -> str:
        return print_module(self.functions, self.gpu.triple)

    def ptx(self) -> str:
        return compile_ptx(self.llvm(), self.gpu)


def finish_devices(devices: Sequence[KernelDef], gpu: NvidiaTarget) -> DeviceModule:
    """Run the passes that follow the lowering of a kernel's launches."""
    functions, buffers = [], {}
    for device in devices:
        function, reports = lower_reports(remove_dead(device))
        functions.append(legalise(function, gpu))
        if reports is not None:
            buffers[function.name] = reports
    return DeviceModule(gpu, tuple(functions), buffers)
