"""An AMD target. The compiler itself is imported only on a cache miss."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ...arch import ArchTarget, CpuTarget, host_cpu
from ...ir import KernelDef
from ..cpu.library import code_identity
from ..host import HostSource
from ..targets import Launcher, Stage, Target
from .code import HipCode

if TYPE_CHECKING:
    from ...backends.resources import Report


@dataclass(frozen=True)
class HipBackend:
    """`cpu` runs the host code. To `emulate`, no machine code is made for the GPU."""

    gpu: ArchTarget
    cpu: CpuTarget
    emulate: bool

    @property
    def identity(self) -> str:
        return f"{self.gpu.name} {code_identity(self.cpu)} {self.emulate}"

    def compile(self, kernel: KernelDef, cpp: HostSource | None = None) -> HipCode:
        from ...backends.amd.toolchain import find_linker, link
        from .stages import Stages

        stages = Stages(kernel, self.gpu, self.cpu, cpp)
        links = not self.emulate and find_linker() is not None
        return HipCode.of(stages, link(stages.object) if links else b"")

    def emit(
        self, kernel: KernelDef, stage: Stage, cpp: HostSource | None = None
    ) -> str:
        from .stages import Stages

        return Stages(kernel, self.gpu, self.cpu, cpp).text(stage)

    def report(self, kernel: KernelDef, cpp: HostSource | None = None) -> Report:
        from .stages import Stages

        return Stages(kernel, self.gpu, self.cpu, cpp).report()

    def load(
        self, kernel: KernelDef, code: HipCode, thunks: Mapping[str, int]
    ) -> Launcher:
        from ..gpu.driver import Driver
        from ..gpu.launcher import GpuLauncher

        driver: Driver
        if self.emulate:
            from .emulator import HipEmulator

            functions, calls = code.stages.device.functions, code.stages.calls
            driver = HipEmulator(self.gpu, functions, calls, thunks)
        else:
            from .driver import hip_driver

            driver = hip_driver(self.gpu)
        executable = code.executable(emulated=self.emulate)
        return GpuLauncher(kernel, executable, driver).launch


def open_backend(target: Target, *, emulate: bool = False) -> HipBackend:
    return HipBackend(ArchTarget.from_gfx(target.name), host_cpu(), bool(emulate))
