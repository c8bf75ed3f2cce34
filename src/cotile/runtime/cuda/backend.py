"""An NVIDIA target. The compiler itself is imported only on a cache miss."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ...arch import CpuTarget, host_cpu
from ...arch.nvidia import NVIDIA_GPUS, NvidiaTarget
from ...backends.llvm.machines import cpu_machine
from ...backends.nvidia.toolchain import find_tool, stamp_of
from ...ir import KernelDef
from ...ir.file import LowModule
from ..cpu.library import code_identity
from ..gpu.backend import GpuBackend
from ..gpu.driver import Driver
from ..gpu.launcher import GpuLauncher
from ..host import HostSource
from ..targets import Launcher, Target
from .code import CudaCode
from .driver import cuda_driver

if TYPE_CHECKING:
    from .stages import Stages


@dataclass(frozen=True)
class CudaBackend(GpuBackend):
    """`cpu` runs the host code. The code is the same whether or not it is emulated."""

    gpu: NvidiaTarget
    cpu: CpuTarget
    emulate: bool

    @property
    def identity(self) -> str:
        tools = [stamp_of(find_tool(name)) for name in ("ptxas", "nvcc")]
        return f"{self.gpu!r} {code_identity(self.cpu)} {tools}"

    def compile(self, kernel: KernelDef, cpp: HostSource | None = None) -> CudaCode:
        return self.stages(kernel, cpp).code()

    def stages(self, kernel: KernelDef, cpp: HostSource | None) -> Stages:
        from .stages import Stages

        return Stages(kernel, self.gpu, self.cpu, cpp)

    def driver_modules(self, cpu: CpuTarget) -> list[LowModule]:
        from ...backends.nvidia.host.library import build_library

        return [LowModule("driver", cpu_machine(cpu), build_library(cpu))]

    def load(
        self, kernel: KernelDef, code: CudaCode, thunks: Mapping[str, int]
    ) -> Launcher:
        return GpuLauncher(kernel, code.executable(), self._driver(kernel)).launch

    def _driver(self, kernel: KernelDef) -> Driver:
        if not self.emulate:
            return cuda_driver()
        from .emulator import CudaEmulator

        return CudaEmulator(self.gpu, f"{kernel.name}.ptx")


def open_backend(target: Target, *, emulate: bool = False) -> CudaBackend:
    return CudaBackend(NVIDIA_GPUS[target.name], host_cpu(), bool(emulate))
