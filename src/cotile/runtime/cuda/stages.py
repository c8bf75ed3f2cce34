"""The steps from a kernel to its device code and its host code."""

from __future__ import annotations

import re
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property

from ...arch import CpuTarget
from ...arch.nvidia import NvidiaTarget
from ...backends.gpu.host.pipeline import HostModule, lower_host
from ...backends.llvm import print_module
from ...backends.llvm.codegen import compile_object
from ...backends.nvidia.codegen import finish_devices
from ...backends.nvidia.pipeline import lower_kernel
from ...backends.nvidia.toolchain import Assembled, assemble
from ...diagnostics import CompileError, Location
from ...ir import KernelDef, Op, to_text
from ..cpu.launcher import CpuCode, missing_function
from ..host import HostSource
from ..targets import Stage
from .code import CudaCode


class Stages:
    def __init__(
        self,
        kernel: KernelDef,
        gpu: NvidiaTarget,
        cpu: CpuTarget,
        cpp: HostSource | None = None,
    ) -> None:
        self.kernel, self.gpu, self.cpu, self.cpp = kernel, gpu, cpu, cpp
        self.lowered = lower_kernel(kernel, gpu)
        self.device = finish_devices(self.lowered.devices, gpu)

    @cached_property
    def ptx(self) -> str:
        calls = [op for op in self.kernel.body.walk() if op.name == "call"]
        if not calls:
            return self.device.ptx()
        if self.cpp is None:
            raise CompileError(missing_function(calls[0]))
        from ...backends.nvidia.linking import link_ptx
        from ..host.library import device_ptx

        return link_ptx(self.device.ptx(), device_ptx(self.cpp), calls[0].loc)

    @property
    def launches(self) -> list[Op]:
        return [op for op in self.lowered.host.body.walk() if op.name == "gpu.launch"]

    @cached_property
    def host(self) -> HostModule:
        device = self.device
        return lower_host(self.lowered.host, device.functions, device.reports, self.cpu)

    def text(self, stage: Stage) -> str:
        """Low IR shows the host's functions after the device's, and no other does."""
        if stage == "low-ir":
            return to_text([*self.device.functions, *self.host.functions])
        return self.device.llvm() if stage == "llvm" else self.ptx

    def code(self) -> CudaCode:
        # `ptxas` is a process of its own, so the host code is compiled meanwhile.
        with ThreadPoolExecutor(1) as pool:
            assembling = pool.submit(assemble, self.ptx, self.gpu, self._places())
            host = self._host_code()
            made = assembling.result() or Assembled(b"", {}, ())
        device = self.gpu, self.ptx, made.usage, made.warnings
        synchronous = not all(op.attrs["asynchronous"] for op in self.launches)
        return CudaCode(made.cubin, host.written, *device, host, synchronous)

    def _host_code(self) -> CpuCode:
        host, cpu = self.host, self.cpu
        return CpuCode(
            compile_object(print_module(host.functions, cpu.triple), cpu),
            host.written,
            cpu,
            host.sites,
            any(op.name == "print" for op in self.kernel.body.walk()),
            calls=(),
        )

    def _places(self) -> dict[str, Location]:
        """Where an error of `ptxas` lies: in the author's assembly, or in a launch."""
        places = {op.text("kernel"): op.loc for op in self.launches}
        for op in self.kernel.body.walk():
            if op.name == "verbatim":
                for line in filter(str.strip, op.text("text").split("\n")):
                    pieces = re.split(r"%\d+", line.strip().replace("%%", "%"))
                    places[r"\S+".join(map(re.escape, pieces)) + " *"] = op.loc
        return places
