"""An export as a module of kernels."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from ...diagnostics import CompileError, Diagnostic
from ...ir import KernelDef
from ..lanes import LaneKernel
from ..module import Kernel, Module
from ..targets import Code, Launcher, Stage
from .library import load_library, read_export
from .manifest import Manifest

if TYPE_CHECKING:
    from ..host import HostSource


def _only_machine_code() -> CompileError:
    message = "a kernel of an export can be called, but has no IR or code of its own"
    hint = "load its .co file to see those"
    return CompileError(Diagnostic("bad-option", message, hint=hint))


@dataclass(frozen=True)
class _Exported(Code):
    """`binary` is the whole shared library, in which the kernel has a `position`."""

    position: int


@dataclass(frozen=True)
class _Export:
    """The back end of kernels that have been compiled already."""

    manifest: Manifest
    target: str | None

    @property
    def identity(self) -> str:
        return self.manifest.files[self.manifest.shared_library]

    def compile(self, kernel: KernelDef, cpp: HostSource | None = None) -> NoReturn:
        raise _only_machine_code()

    def emit(
        self, kernel: KernelDef, stage: Stage, cpp: HostSource | None = None
    ) -> NoReturn:
        raise _only_machine_code()

    def load(
        self, kernel: KernelDef, code: Code, thunks: Mapping[str, int]
    ) -> Launcher:
        from .launcher import ExportLauncher

        assert isinstance(code, _Exported)
        library = load_library(self.manifest, code.binary)
        written = code.written + (False,) * (len(kernel.params) - len(code.written))
        place = self.manifest.variants, self.target
        return ExportLauncher(library, code.position, kernel, written, *place).launch


class ExportedKernel(Kernel):
    """Its `definition` has no body, and its `binary` is the shared library."""

    @property
    def ir(self) -> str:
        raise _only_machine_code()

    def open_low_ir(self, names: str | Iterable[str]) -> str:
        raise _only_machine_code()


class ExportedLaneKernel(ExportedKernel, LaneKernel):
    pass


def _check_choice(manifest: Manifest, target: str | None, cpu: str | None) -> None:
    variants = manifest.variants
    held = [*dict.fromkeys(variants.values()), *variants]
    if cpu is not None and target not in (None, "cpu"):
        message = f"the option 'cpu' does not apply to the target {target}"
        raise CompileError(Diagnostic("bad-option", message, hint="leave it out"))
    if cpu is not None:
        target, held = cpu, [name for name in variants if variants[name] == "cpu"]
    if target is not None and target not in held:
        message = f"this export has no code for {target!r}"
        hint = f"export for it, or choose one of {', '.join(held or variants)}"
        raise CompileError(Diagnostic("unknown-target", message, hint=hint))


def open_export(folder: Path, target: str | None, cpu: str | None) -> Module:
    """Raises `CompileError`. The library itself is loaded by the first call."""
    manifest, content = read_export(folder)
    _check_choice(manifest, target, cpu)
    backend, kernels = _Export(manifest, cpu or target), []
    for position, found in enumerate(manifest.kernels):
        kind = ExportedLaneKernel if found.is_lane else ExportedKernel
        code = _Exported(content, found.written, position)
        kernels.append(kind(found.definition, code, backend))
        if found.is_lane:
            vars(kernels[-1])["_states_launch"] = found.states_launch
    return Module(kernels)
