"""Compiling a source or a `KernelDef`, through the disk cache."""

from __future__ import annotations

import time
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from ..diagnostics import Diagnostic
from . import cache
from .files import ABSENT, digest_file, settled
from .garbage import collecting_rarely
from .host import HostSource, write_source
from .module import Kernel
from .source import Source, run_checks
from .targets import Backend, Code

if TYPE_CHECKING:
    from ..ir import KernelDef
    from ..lang import Program


@dataclass(frozen=True)
class Build:
    """Every kernel of a source with its code.

    `files` holds the digest of each file that was read or looked for. `host` is
    the C++, where there is a `main()` or a `call`. `kind` calls the kernels.
    """

    kernels: tuple[tuple[KernelDef, Code], ...]
    warnings: tuple[Diagnostic, ...] = ()
    has_main: bool = False
    files: tuple[tuple[Path, str], ...] = ()
    host: HostSource | None = None
    kind: type[Kernel] = Kernel

    def bind(self, backend: Backend[Code]) -> list[Kernel]:
        """The kernels as callables. `backend` is the one that compiled them."""
        return [self.kind(*pair, backend, self.host) for pair in self.kernels]


def cpp_of(program: Program, source: Source) -> HostSource | None:
    """The C++ of what `source` was read as, if anything can reach it."""
    if not program.has_main and not program.host.calls:
        return None
    return write_source(program, source.name, source.include_dirs, source.target)


@collecting_rarely()
def build_source(source: Source, backend: Backend[Code]) -> Build:
    """Compile every kernel of `source`. A cache hit imports no part of the compiler."""
    started = time.time_ns()
    content = digest_file(Path(source.name)) if source.text is None else ""
    key = cache.make_key("source", backend.identity, source.identity(), content)
    build = cache.read(key, Build)
    if build and all(digest_file(path) == digest for path, digest in build.files):
        return build
    program = source.read()
    files = [(path, digest_file(path)) for path in program.dependencies]
    files += [(path, ABSENT) for path in program.absent]
    # A file that changed while it was read may not be the one that has this digest.
    keep = settled(program.dependencies, started)
    host = cpp_of(program, source)
    kernels = tuple((k, backend.compile(k, host)) for k in program.kernels)
    build = Build(kernels, program.warnings, program.has_main, tuple(files), host)
    if keep:
        cache.write(key, build)
    return build


def check_built(
    kernel: KernelDef, target: str
) -> tuple[KernelDef, tuple[Diagnostic, ...]]:
    """What a back end takes for a builder's kernel that verifies, and its warnings."""
    from ..ir.lanes import is_lane_kernel

    if not is_lane_kernel(kernel):
        from ..passes.lanes.levels import resolve_lane_ops

        kernel = resolve_lane_ops(kernel)
    return kernel, run_checks([kernel], target)


@collecting_rarely()
def build_kernel(kernel: KernelDef, backend: Backend[Code], target: str) -> Build:
    """Verify, check and compile a copy of `kernel`, so that its builder may go on."""
    from ..ir import to_text, verify
    from ..ir.lanes import is_lane_kernel
    from ..ir.rewrite import Rewriter
    from .lanes import LaneKernel

    verify(kernel)
    text = to_text(kernel, locations=True)

    def make() -> Build:
        copy, warnings = check_built(Rewriter(kernel, reuse=False).run(), target)
        kind = LaneKernel if is_lane_kernel(copy) else Kernel
        return Build(((copy, backend.compile(copy)),), warnings, kind=kind)

    key = cache.make_key("kernel", backend.identity, text)
    return cache.remember(key, Build, make)
