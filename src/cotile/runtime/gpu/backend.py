"""What a GPU target reads off its stages."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ...ir import KernelDef
from ..host import HostSource
from ..targets import Stage

if TYPE_CHECKING:
    from ...backends.resources import Report
    from .stages import GpuStages


class GpuBackend:
    def stages(self, kernel: KernelDef, cpp: HostSource | None) -> GpuStages:
        """Lower a kernel. This is what first imports the compiler."""
        raise NotImplementedError

    def emit(
        self, kernel: KernelDef, stage: Stage, cpp: HostSource | None = None
    ) -> str:
        return self.stages(kernel, cpp).text(stage)

    def report(self, kernel: KernelDef, cpp: HostSource | None = None) -> Report:
        return self.stages(kernel, cpp).report()
