"""What a GPU target reads off its stages."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ...arch import CpuTarget
from ...backends.llvm.machines import baseline, cpu_machine
from ...ir import KernelDef
from ...ir.file import LowFile, LowModule
from ..host import HostSource
from ..targets import Stage

if TYPE_CHECKING:
    from ...backends.resources import Report
    from .stages import GpuStages


class GpuBackend:
    cpu: CpuTarget

    def stages(self, kernel: KernelDef, cpp: HostSource | None) -> GpuStages:
        """Lower a kernel. This is what first imports the compiler."""
        raise NotImplementedError

    def emit(
        self, kernel: KernelDef, stage: Stage, cpp: HostSource | None = None
    ) -> str:
        return self.stages(kernel, cpp).text(stage)

    def low_file(self, kernel: KernelDef, open: Sequence[str] = ()) -> LowFile:
        return self.stages(kernel, None).low_file(open)

    def driver_modules(self, cpu: CpuTarget) -> list[LowModule]:
        """The vendor's driver table, and any device code that it must be given."""
        raise NotImplementedError

    def runtime_file(self) -> LowFile:
        from ...backends.cpu.native.library import build_library as build_host
        from ...backends.gpu.host.native import build_library as build_gpu

        cpu = baseline(self.cpu)
        host = LowModule("host", cpu_machine(cpu), build_host(cpu))
        gpu = LowModule("gpu", cpu_machine(cpu), build_gpu(cpu))
        return LowFile([host, gpu, *self.driver_modules(cpu)])

    def report(self, kernel: KernelDef, cpp: HostSource | None = None) -> Report:
        return self.stages(kernel, cpp).report()
