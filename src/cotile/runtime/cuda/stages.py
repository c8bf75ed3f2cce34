"""The steps from a kernel to its device code and its host code."""

from __future__ import annotations

import re
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import TYPE_CHECKING

from ...arch import CpuTarget
from ...arch.nvidia import NvidiaTarget
from ...backends.llvm.machines import nvptx_machine
from ...backends.nvidia.codegen import finish_devices
from ...backends.nvidia.pipeline import lower_kernel
from ...backends.nvidia.toolchain import Assembled, assemble, disassemble
from ...diagnostics import CompileError, Location
from ...ir import KernelDef
from ...ir.file import Machine
from ..cpu.launcher import missing_function
from ..gpu.stages import GpuStages
from ..host import HostSource
from .code import CudaCode

if TYPE_CHECKING:
    from ...backends.resources import Report


class Stages(GpuStages):
    def __init__(
        self,
        kernel: KernelDef,
        gpu: NvidiaTarget,
        cpu: CpuTarget,
        cpp: HostSource | None = None,
    ) -> None:
        lowered = lower_kernel(kernel, gpu)
        self.gpu, self.cpp = gpu, cpp
        self.device = finish_devices(lowered.devices, gpu)
        super().__init__(kernel, lowered, self.device, cpu)

    @property
    def machine(self) -> Machine:
        return nvptx_machine(self.gpu)

    @cached_property
    def asm(self) -> str:
        calls = self.calls
        if not calls:
            return self.device.ptx()
        if self.cpp is None:
            raise CompileError(missing_function(calls[0]))
        from ...backends.nvidia.linking import link_ptx
        from ..host.library import device_code

        callees = device_code(self.cpp).decode(errors="replace")
        return link_ptx(self.device.ptx(), callees, calls[0].loc)

    def code(self) -> CudaCode:
        # `ptxas` is a process of its own, so the host code is compiled meanwhile.
        with ThreadPoolExecutor(1) as pool:
            assembling = pool.submit(assemble, self.asm, self.gpu, self._places())
            host = self.host_code()
            made = assembling.result() or Assembled(b"", {}, ())
        device = self.gpu, self.asm, made.usage, made.warnings
        return CudaCode(made.cubin, host.written, *device, host, self.synchronous)

    def report(self) -> Report:
        from ...backends.resources import read_sass

        code = self.code()
        listing = disassemble(code.machine_code())
        return read_sass(listing, self.gpu, code.usage, self.blocks)

    def _places(self) -> dict[str, Location]:
        """Where an error of `ptxas` lies: in the author's assembly, or in a launch."""
        places = {op.text("kernel"): op.loc for op in self.launches}
        for op in self.kernel.body.walk():
            if op.name == "verbatim":
                for line in filter(str.strip, op.text("text").split("\n")):
                    pieces = re.split(r"%\d+", line.strip().replace("%%", "%"))
                    places[r"\S+".join(map(re.escape, pieces)) + " *"] = op.loc
        return places
