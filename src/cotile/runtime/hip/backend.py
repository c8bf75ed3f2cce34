"""An AMD target. The compiler itself is imported only on a cache miss."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ...arch import ArchTarget, CpuTarget, host_cpu
from ...backends.llvm.machines import amdgcn_machine, cpu_machine
from ...ir import KernelDef
from ...ir.file import LowModule
from ..cpu.library import code_identity
from ..gpu.backend import GpuBackend
from ..host import HostSource
from ..targets import Launcher, Target
from .code import HipCode

if TYPE_CHECKING:
    from .stages import Stages


@dataclass(frozen=True)
class HipBackend(GpuBackend):
    """`cpu` runs the host code. To `emulate`, no machine code is made for the GPU."""

    gpu: ArchTarget
    cpu: CpuTarget
    emulate: bool

    @property
    def identity(self) -> str:
        return f"{self.gpu.name} {code_identity(self.cpu)} {self.emulate}"

    def compile(self, kernel: KernelDef, cpp: HostSource | None = None) -> HipCode:
        from ...backends.amd.toolchain import find_linker, link

        stages = self.stages(kernel, cpp)
        links = not self.emulate and find_linker() is not None
        binary = link(stages.object) if links else b""
        return HipCode.of(stages, binary, emulated=self.emulate)

    def stages(self, kernel: KernelDef, cpp: HostSource | None) -> Stages:
        from .stages import Stages

        return Stages(kernel, self.gpu, self.cpu, cpp)

    def driver_modules(self, cpu: CpuTarget) -> list[LowModule]:
        from ...backends.amd.host.copier import copier_module
        from ...backends.amd.host.library import build_library
        from ...backends.amd.toolchain import TRIPLE

        device = amdgcn_machine(TRIPLE, self.gpu.name)
        return [
            LowModule("driver", cpu_machine(cpu), build_library(cpu)),
            LowModule("copier", device, copier_module(self.gpu).functions),
        ]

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
