"""The steps from a kernel to its device code and its host code."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

from ...arch import ArchTarget, CpuTarget
from ...backends.amd.codegen import DeviceModule, finish_devices
from ...backends.amd.pipeline import lower_kernel
from ...backends.amd.toolchain import TRIPLE
from ...backends.gpu.host.lowering import written_params
from ...backends.llvm.machines import amdgcn_machine
from ...diagnostics import CompileError
from ...ir import KernelDef
from ...ir.file import Machine
from ..cpu.launcher import missing_function
from ..gpu.stages import GpuStages
from ..host import HostSource

if TYPE_CHECKING:
    from ...backends.resources import Report


class Stages(GpuStages):
    def __init__(
        self,
        kernel: KernelDef,
        gpu: ArchTarget,
        cpu: CpuTarget,
        cpp: HostSource | None = None,
    ) -> None:
        lowered = lower_kernel(kernel, gpu)
        self.gpu, self.cpp = gpu, cpp
        self.device = finish_devices(lowered.devices, gpu)
        super().__init__(kernel, lowered, self.device, cpu)

    @property
    def machine(self) -> Machine:
        return amdgcn_machine(TRIPLE, self.gpu.name)

    @property
    def written(self) -> tuple[bool, ...]:
        return written_params(self.lowered.host)

    @cached_property
    def linked(self) -> DeviceModule:
        """The device's functions with the C++ that they call."""
        calls = self.calls
        if not calls:
            return self.device
        if self.cpp is None:
            raise CompileError(missing_function(calls[0]))
        from ...backends.amd.linking import link_calls
        from ..host.library import device_code

        bitcode = device_code(replace(self.cpp, arch=self.gpu.name))
        return link_calls(self.device, bitcode, calls)

    @cached_property
    def asm(self) -> str:
        return self.linked.asm()

    @cached_property
    def object(self) -> bytes:
        return self.linked.object()

    def report(self) -> Report:
        from ...backends.resources import Report, read_amd_assembly

        if not self.device.functions:
            return Report(self.gpu.name, ())
        return read_amd_assembly(self.asm, self.blocks)
