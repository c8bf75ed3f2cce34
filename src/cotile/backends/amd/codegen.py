"""From lowered device functions to assembly and object code."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from ...arch import ArchTarget
from ...ir import KernelDef, Op, remove_dead
from ..gpu.reports import Reports, lower_reports
from ..llvm import print_module
from .attributes import with_attributes
from .legalise import legalise
from .support import check_function, check_linkable
from .toolchain import TRIPLE, assemble


@dataclass(frozen=True)
class DeviceModule:
    """Functions that are ready to print, and the report buffer that each one takes.

    `foreign` lists the author's own intrinsics, calls and assembly, all unchecked.
    """

    gpu: ArchTarget
    functions: tuple[KernelDef, ...]
    reports: dict[str, Reports]
    foreign: tuple[Op, ...] = ()

    def llvm(self) -> str:
        return self._text

    @cached_property
    def _text(self) -> str:
        return print_module(self.functions, TRIPLE)

    def asm(self) -> str:
        return self._compile(assembly=True).decode()

    def object(self) -> bytes:
        """A relocatable object, of which `toolchain.link` makes a HSACO."""
        inline = [(op.text("text"), op.loc) for op in self.foreign if op.name == "asm"]
        if inline:
            # llvmlite has no parser for this assembly.
            return assemble(self.asm(), self.gpu.name, inline)
        return self._compile(assembly=False)

    def _compile(self, *, assembly: bool) -> bytes:
        text, chip = self.llvm(), self.gpu.name
        if self.foreign:
            from .isolation import compile_in_child

            for op in self.foreign:
                check_linkable(op, self.gpu)
            return compile_in_child(text, chip, self.foreign, assembly=assembly)
        from ..llvm.codegen import compile_amdgcn

        return compile_amdgcn(text, TRIPLE, chip, assembly=assembly)


def _is_foreign(op: Op) -> bool:
    if op.name == "amd.iglp_opt":
        # These strategies take the shape of the code around them for granted.
        return op.number("level") > 0
    return op.name in ("asm", "invoke", "intrinsic", "symbol")


def finish_devices(devices: Sequence[KernelDef], gpu: ArchTarget) -> DeviceModule:
    """Run the passes that follow the lowering of a kernel's launches.

    Raises `CompileError` for what `gpu` cannot run.
    """
    functions, buffers, foreign = [], {}, []
    for device in map(remove_dead, devices):
        check_function(device, gpu)
        own = list(filter(_is_foreign, device.body.walk()))
        function, reports = lower_reports(device)
        function = legalise(function, gpu)
        functions.append(with_attributes(function, gpu, is_foreign=bool(own)))
        foreign += own
        if reports is not None:
            buffers[function.name] = reports
    return DeviceModule(gpu, tuple(functions), buffers, tuple(foreign))
