"""The table of targets, and what the runtime needs from each one's back end."""

from __future__ import annotations

import importlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Generic, Literal, Protocol, TypeVar

from ..diagnostics import CompileError, Diagnostic

if TYPE_CHECKING:
    from ..backends.resources import Report
    from ..ir import KernelDef
    from .host import HostSource

Stage = Literal["low-ir", "llvm", "asm"]

# Runs a kernel on one Python value for each of its parameters, and gives its result.
Launcher = Callable[[tuple[object, ...]], object]


@dataclass(frozen=True)
class Code:
    """A compiled kernel. A back end adds what its launcher needs, in picklable fields.

    `written` tells, for each parameter, whether the kernel may write it.
    """

    binary: bytes
    written: tuple[bool, ...]

    @property
    def links_calls(self) -> bool:
        """Whether it holds the C++ that the kernel calls, and so needs no thunks."""
        return False

    def machine_code(self) -> bytes:
        """`binary`, for a user. Raises `CompileError` where it could not be made."""
        return self.binary

    def text(self, stage: Stage) -> str | None:
        """What `Backend.emit` would give, where it needs no second lowering."""
        return None

    def report(self) -> Report | None:
        """What `report_of` would give, where it needs no second lowering."""
        return None


CodeT = TypeVar("CodeT", bound=Code)


class Backend(Protocol, Generic[CodeT]):
    """A target, with its choices made. What it cannot do raises `CompileError`."""

    @property
    def identity(self) -> str:
        """All that the code depends on, besides the kernel and cotile's own source."""

    def compile(self, kernel: KernelDef, cpp: HostSource | None = None) -> CodeT:
        """`cpp` is the file's C++, for a target that links it into the code."""

    def emit(
        self, kernel: KernelDef, stage: Stage, cpp: HostSource | None = None
    ) -> str:
        """One of the texts that `compile` passes through."""

    def load(
        self, kernel: KernelDef, code: CodeT, thunks: Mapping[str, int]
    ) -> Launcher:
        """Make the code callable. Raises `LaunchError` where it cannot run here.

        `thunks` has the address of each `call`'s symbol, where its C++ is at hand.
        """


def report_of(
    backend: Backend[Code], kernel: KernelDef, cpp: HostSource | None = None
) -> Report:
    """What the kernel takes of a GPU, whose back end has a method `report`."""
    if not hasattr(backend, "report"):
        message = "only a GPU target has a report of registers and instructions"
        hint = "choose one such as gfx942 or sm_90a"
        raise CompileError(Diagnostic("bad-option", message, hint=hint))
    report: Report = backend.report(kernel, cpp)
    return report


@dataclass(frozen=True)
class Target:
    """`module` has `open_backend(target, **choices)`, with only these `choices`."""

    name: str
    summary: str
    module: str
    choices: tuple[str, ...] = ()


_CUDA = ".cuda.backend", ("emulate",)
_HIP = ".hip.backend", ("emulate",)

TARGETS = {
    target.name: target
    for target in (
        Target("cpu", "x86-64 and AArch64 CPUs", ".cpu.backend", ("cpu",)),
        Target("sim", "simulator that finds races and deadlocks", ".sim.backend"),
        Target("sm_80", "NVIDIA Ampere (A100)", *_CUDA),
        Target("sm_86", "NVIDIA Ampere (RTX 30, A10)", *_CUDA),
        Target("sm_89", "NVIDIA Ada (RTX 40, L4, L40)", *_CUDA),
        Target("sm_90a", "NVIDIA Hopper (H100, H200)", *_CUDA),
        Target("gfx90a", "AMD CDNA 2 (MI200)", *_HIP),
        Target("gfx942", "AMD CDNA 3 (MI300)", *_HIP),
        Target("gfx950", "AMD CDNA 4 (MI350)", *_HIP),
        Target("gfx1030", "AMD RDNA 2", *_HIP),
        Target("gfx1100", "AMD RDNA 3", *_HIP),
        Target("gfx1151", "AMD RDNA 3.5", *_HIP),
        Target("gfx1201", "AMD RDNA 4", *_HIP),
    )
}


def find_target(name: str) -> Target:
    if not isinstance(name, str) or name not in TARGETS:
        hint = f"choose one of {', '.join(TARGETS)}"
        message = f"there is no target called {name!r}"
        raise CompileError(Diagnostic("unknown-target", message, hint=hint))
    return TARGETS[name]


def open_backend(
    name: str, *, cpu: str | None = None, emulate: bool = False
) -> Backend[Code]:
    """The back end of the target `name`."""
    target = find_target(name)
    choices = {"cpu": cpu, "emulate": emulate}
    given = {choice: value for choice, value in choices.items() if value}
    for choice in given:
        if choice not in target.choices:
            message = f"the option '{choice}' does not apply to the target {name}"
            raise CompileError(Diagnostic("bad-option", message, hint="leave it out"))
    module = importlib.import_module(target.module, __package__)
    backend: Backend[Code] = module.open_backend(target, **given)
    return backend
