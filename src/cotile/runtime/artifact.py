"""A kernel's AMD code and texts, for a caller who launches it by other means."""

from __future__ import annotations

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

from ..arch import ArchTarget, host_cpu
from ..diagnostics import Diagnostic
from ..ir import KernelDef, Region, to_text, verify
from .build import check_built
from .targets import open_backend, report_of

if TYPE_CHECKING:
    from ..backends.resources import Report


@dataclass(frozen=True)
class KernelArtifact:
    """`kernel_names` are the HSACO's entries: a lane kernel has one.

    `timings` has the milliseconds of `lower`, `codegen`, `link` and their `total`.
    """

    kernel: KernelDef = field(repr=False)
    arch: str
    kernel_names: tuple[str, ...]
    hsaco: bytes = field(repr=False)
    llvm_text: str = field(repr=False)
    timings: Mapping[str, float]
    warnings: tuple[Diagnostic, ...]

    @cached_property
    def ir_text(self) -> str:
        return to_text(self.kernel)

    @cached_property
    def report(self) -> Report:
        return report_of(open_backend(self.arch), self.kernel)


def build_artifact(kernel: KernelDef, gpu: ArchTarget) -> KernelArtifact:
    """Compile the device code alone, without the cache."""
    from ..backends.amd.toolchain import link
    from ..passes.lanes.rules import refusal
    from .hip.stages import Stages

    timings: dict[str, float] = {}

    @contextmanager
    def timing(step: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        timings[step] = 1000 * (time.perf_counter() - start)

    with timing("total"):
        with timing("lower"):
            verify(kernel)
            resolved, warnings = check_built(kernel, gpu.name)
            stages = Stages(resolved, gpu, host_cpu())
            if not stages.lowered.devices:
                message = f"'{kernel.name}' is host code, so a HSACO would be empty"
                hint = "state `b.launch`, or put the code in `parallel`"
                raise refusal(message, kernel.loc, hint)
            text = stages.text("llvm")
        with timing("codegen"):
            code = stages.object
        with timing("link"):
            hsaco = link(code)
    names = tuple(function.name for function in stages.lowered.devices)
    # The builder may go on, so the artifact keeps lists of its own.
    copy = replace(
        resolved,
        params=[*resolved.params],
        attrs={**resolved.attrs},
        body=Region(ops=[*resolved.body.ops]),
    )
    return KernelArtifact(copy, gpu.name, names, hsaco, text, timings, warnings)
