"""Compiling a source or a `KernelDef`, through the disk cache."""

from __future__ import annotations

import hashlib
import pickle
import time
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from ..diagnostics import Diagnostic
from . import cache
from .source import Source
from .targets import Backend, Code

if TYPE_CHECKING:
    from ..ir import KernelDef

_ABSENT = ""


@dataclass(frozen=True)
class Build:
    """Every kernel of a source with its code.

    `files` holds the digest of each file that was read or looked for.
    """

    kernels: tuple[tuple[KernelDef, Code], ...]
    warnings: tuple[Diagnostic, ...] = ()
    has_main: bool = False
    files: tuple[tuple[Path, str], ...] = ()


def _digest(path: Path) -> str:
    try:
        if not path.is_file():
            return _ABSENT
        with path.open("rb") as file:
            digest = hashlib.sha256()
            while block := file.read(1 << 20):
                digest.update(block)
        return digest.hexdigest()
    except (OSError, ValueError):
        return _ABSENT


def _settled(paths: Iterable[Path], since: int) -> bool:
    """Whether these are plain files that have not changed since a time in ns."""
    try:
        return all(p.is_file() and p.stat().st_ctime_ns < since for p in paths)
    except OSError:
        return False


def build_source(source: Source, backend: Backend[Code]) -> Build:
    """Compile every kernel of `source`. A cache hit imports no part of the compiler."""
    started = time.time_ns()
    content = _digest(Path(source.name)) if source.text is None else ""
    key = cache.make_key("source", backend.identity, source.identity(), content)
    build = cache.read(key, Build)
    if build and all(_digest(path) == digest for path, digest in build.files):
        return build
    program = source.read()
    files = [(path.absolute(), _digest(path)) for path in program.dependencies]
    files += [(path.absolute(), _ABSENT) for path in getattr(program, "absent", ())]
    # A file that changed while it was read may not be the one that has this digest.
    keep = _settled(program.dependencies, started)
    kernels = tuple((kernel, backend.compile(kernel)) for kernel in program.kernels)
    build = Build(kernels, program.warnings, program.has_main, tuple(files))
    if keep:
        cache.write(key, build)
    return build


def build_kernel(kernel: KernelDef, backend: Backend[Code]) -> Build:
    """Verify and compile a copy of `kernel`, so that its builder may go on."""
    from ..ir import verify

    verify(kernel)
    frozen = pickle.dumps(kernel)

    def make() -> Build:
        copy = pickle.loads(frozen)
        return Build(((copy, backend.compile(copy)),))

    key = cache.make_key("kernel", backend.identity, frozen)
    return cache.remember(key, Build, make)
