"""The `cpu` target. The compiler itself is imported only on a cache miss."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ...arch import CpuTarget, cpu_target, host_cpu
from ...backends.cpu.abi import ParamUse
from ...backends.llvm.machines import cpu_machine
from ...diagnostics import Diagnostic
from ...ir import KernelDef
from ...ir.file import LowFile, LowModule
from ...ir.text import file_to_text
from ..host import HostSource
from ..targets import Launcher, Stage, Target
from .launcher import CpuCode, CpuLauncher
from .library import code_identity


@dataclass(frozen=True)
class _LowModule:
    functions: list[KernelDef]
    uses: tuple[ParamUse, ...]
    sites: tuple[Diagnostic, ...]


@dataclass(frozen=True)
class _SplitCode(CpuCode):
    """`binary` calls `routines`, objects that other kernels may have too."""

    routines: tuple[bytes, ...]
    kernel: KernelDef

    @property
    def objects(self) -> tuple[bytes, ...]:
        return self.binary, *self.routines

    def machine_code(self) -> bytes:
        return CpuBackend(self.cpu).compile(self.kernel).binary


@dataclass(frozen=True)
class CpuBackend:
    """Unless it `shares_routines`, the `binary` of its code is all of a kernel."""

    cpu: CpuTarget
    shares_routines: bool = False

    @property
    def identity(self) -> str:
        return code_identity(self.cpu)

    def compile(self, kernel: KernelDef, cpp: HostSource | None = None) -> CpuCode:
        from .routines import compile_apart, compile_whole

        low = self._lower(kernel)
        ops = list(kernel.body.walk())
        if self.shares_routines:
            binary, *routines = compile_apart(low.functions, self.cpu)
        else:
            binary, routines = compile_whole(low.functions, self.cpu), []
        fields = (
            binary,
            tuple(use.written for use in low.uses),
            self.cpu,
            low.sites,
            any(op.name == "print" for op in ops),
            tuple(op for op in ops if op.name == "call"),
        )
        if routines:
            return _SplitCode(*fields, tuple(routines), kernel)
        return CpuCode(*fields)

    def emit(
        self, kernel: KernelDef, stage: Stage, cpp: HostSource | None = None
    ) -> str:
        from ...backends.llvm import print_module
        from ...backends.llvm.codegen import compile_assembly

        if stage == "low-ir":
            return file_to_text(self.low_file(kernel))
        text = print_module(self._lower(kernel).functions, self.cpu.triple)
        return text if stage == "llvm" else compile_assembly(text, self.cpu)

    def low_file(self, kernel: KernelDef, open: Sequence[str] = ()) -> LowFile:
        from ...backends.opening import Opening

        opening = Opening(kernel, open)
        functions = opening.in_host(self._lower(kernel).functions)
        host = LowModule("host", cpu_machine(self.cpu), functions)
        return LowFile([host], opening.constants)

    def runtime_file(self) -> LowFile:
        from ...backends.cpu.native.library import build_library

        return LowFile(
            [LowModule("host", cpu_machine(self.cpu), build_library(self.cpu))]
        )

    def load(
        self, kernel: KernelDef, code: CpuCode, thunks: Mapping[str, int]
    ) -> Launcher:
        return CpuLauncher(kernel, code, thunks).launch

    def _lower(self, kernel: KernelDef) -> _LowModule:
        from ...backends.cpu.native.entry import build_entry
        from ...backends.cpu.pipeline import lower_kernel
        from ...ir.lanes import is_lane_kernel

        if is_lane_kernel(kernel):
            from ...passes.lanes.expand import expand_lanes

            kernel = expand_lanes(kernel)
        lowered = lower_kernel(kernel, self.cpu)
        entry = build_entry(kernel, lowered.body, lowered.params)
        return _LowModule([*lowered.functions, entry], lowered.params, lowered.sites)


def open_backend(target: Target, *, cpu: str | None = None) -> CpuBackend:
    """`cpu` names an instruction set, which need not be this machine's."""
    chosen = host_cpu() if cpu is None else cpu_target(cpu)
    return CpuBackend(chosen, shares_routines=True)
