"""The steps from a lowered kernel to its host code, for either vendor."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Protocol

from ...arch import CpuTarget
from ...backends.gpu.reports import Reports
from ...backends.gpu.split import Lowered
from ...backends.llvm.machines import baseline, cpu_machine
from ...ir import KernelDef, Op, as_int
from ...ir.file import LowFile, LowModule, Machine
from ...ir.text import file_to_text
from ..cpu.launcher import CpuCode
from ..targets import Stage

if TYPE_CHECKING:
    from ...backends.gpu.host.pipeline import HostModule
    from ...backends.resources import Block, Report


class DeviceModule(Protocol):
    """What a vendor's `finish_devices` gives."""

    @property
    def functions(self) -> tuple[KernelDef, ...]: ...

    @property
    def reports(self) -> Mapping[str, Reports]: ...

    def llvm(self) -> str: ...


class GpuStages:
    """A step runs when its result is first asked for."""

    def __init__(
        self, kernel: KernelDef, lowered: Lowered, device: DeviceModule, cpu: CpuTarget
    ) -> None:
        self.kernel, self.lowered, self.cpu = kernel, lowered, cpu
        self._device = device

    @property
    def asm(self) -> str:
        raise NotImplementedError

    @property
    def machine(self) -> Machine:
        raise NotImplementedError

    def report(self) -> Report:
        raise NotImplementedError

    @property
    def launches(self) -> list[Op]:
        return [op for op in self.lowered.host.body.walk() if op.name == "gpu.launch"]

    @property
    def blocks(self) -> dict[str, Block]:
        """How each device function is launched, as far as that is known now."""
        from ...backends.resources import Block

        return {
            op.text("kernel"): Block(
                math.prod(as_int(extent) or 0 for extent in op.args("threads")) or None,
                as_int(op.arg("shared")),
            )
            for op in self.launches
        }

    @property
    def calls(self) -> list[Op]:
        return [op for op in self.kernel.body.walk() if op.name == "call"]

    @property
    def synchronous(self) -> bool:
        return not all(op.attrs["asynchronous"] for op in self.launches)

    @cached_property
    def host(self) -> HostModule:
        return self._lower_host(self.cpu)

    def _lower_host(self, cpu: CpuTarget) -> HostModule:
        from ...backends.gpu.host.pipeline import lower_host

        device = self._device
        return lower_host(self.lowered.host, device.functions, device.reports, cpu)

    def low_file(self, open: Sequence[str] = ()) -> LowFile:
        from ...backends.opening import Opening

        opening, cpu = Opening(self.kernel, open), baseline(self.cpu)
        device = opening.in_device(self._device.functions, self.lowered.host)
        host = opening.in_host(self._lower_host(cpu).functions)
        modules = (
            LowModule("device", self.machine, device),
            LowModule("host", cpu_machine(cpu), host),
        )
        return LowFile(modules, opening.constants)

    def text(self, stage: Stage) -> str:
        """Low IR shows the host's functions after the device's, and no other does."""
        if stage == "low-ir":
            return file_to_text(self.low_file())
        return self._device.llvm() if stage == "llvm" else self.asm

    def host_code(self) -> CpuCode:
        from ...backends.llvm import print_module
        from ...backends.llvm.codegen import compile_object

        host, cpu = self.host, self.cpu
        return CpuCode(
            compile_object(print_module(host.functions, cpu.triple), cpu),
            host.written,
            cpu,
            host.sites,
            any(op.name == "print" for op in self.kernel.body.walk()),
            calls=(),
        )
