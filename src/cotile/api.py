"""The Python API. Each function imports what it needs, so `import cotile` is quick."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Literal, TypedDict

from .diagnostics import CompileError, Diagnostic, KernelWarning
from .runtime import Backend, Code, Module, Source, open_backend

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from .arch import ArchTarget
    from .ir import KernelDef
    from .runtime.artifact import KernelArtifact
    from .runtime.build import Build


class SourceOptions(TypedDict, total=False):
    """The keyword arguments that say how `.co` text is read."""

    defines: Mapping[str, object] | None
    include_dirs: Iterable[str | os.PathLike[str]]
    tf32: bool
    prepack: Literal["v1", "v2"] | None


def _bad_option(message: str, hint: str) -> CompileError:
    return CompileError(Diagnostic("bad-option", message, hint=hint))


def make_source(
    name: str, text: str | None, target: str, options: SourceOptions
) -> Source:
    for option in options.keys() - SourceOptions.__optional_keys__:
        raise TypeError(f"got an unexpected keyword argument '{option}'")
    defines, prepack = options.get("defines") or {}, options.get("prepack")
    if not isinstance(defines, Mapping):
        raise _bad_option(f"defines is {defines!r}", 'pass a dict such as {"TILE": 96}')
    if prepack not in (None, "v1", "v2"):
        raise _bad_option(f"prepack is {prepack!r}", 'pass "v1" or "v2"')
    folders = options.get("include_dirs", ())
    if isinstance(folders, str | os.PathLike):
        folders = [folders]
    include_dirs, tf32 = tuple(map(Path, folders)), bool(options.get("tf32"))
    return Source(name, text, target, dict(defines), include_dirs, tf32, prepack)


def warn_of(found: Iterable[Diagnostic], stacklevel: int = 3) -> None:
    for warning in found:
        warnings.warn(KernelWarning(warning), stacklevel=stacklevel)


def _module(build: Build, backend: Backend[Code]) -> Module:
    warn_of(build.warnings, 4)
    return Module(build.bind(backend))


def load(
    path: str | os.PathLike[str],
    target: str | None = None,
    *,
    cpu: str | None = None,
    emulate: bool = False,
    **options: Unpack[SourceOptions],
) -> Module:
    """Compile a `.co` file to a module with one callable for each `__co__` function.

    `defines` are macros, and `include_dirs` are searched by `#include`. `cpu` names an
    instruction set other than this machine's widest. Raises `CompileError`, and gives
    warnings as `KernelWarning`.

    `target` defaults to cpu. A folder that `export` wrote is opened without compiling,
    and by default each call then takes the code that suits its tensors.
    """
    if os.path.isdir(path):  # noqa: PTH112
        from .runtime.exported.module import open_export

        for option, value in {"emulate": emulate, **options}.items():
            if value:
                message = f"the option '{option}' does not apply to an export"
                raise _bad_option(message, "leave it out")
        return open_export(Path(os.fsdecode(path)), target, cpu)
    from .runtime.build import build_source

    target = "cpu" if target is None else target
    backend = open_backend(target, cpu=cpu, emulate=emulate)
    source = make_source(os.fsdecode(path), None, target, options)
    return _module(build_source(source, backend), backend)


def compile(
    source: str | KernelDef,
    target: str = "cpu",
    *,
    name: str = "<source>",
    cpu: str | None = None,
    emulate: bool = False,
    **options: Unpack[SourceOptions],
) -> Module:
    """Compile `.co` text, or a builder's kernel, as `load` does a file.

    `name` stands for the text in diagnostics.
    """
    from .ir import KernelDef
    from .runtime.build import build_kernel, build_source

    backend = open_backend(target, cpu=cpu, emulate=emulate)
    if isinstance(source, str):
        if source.endswith(".co") and "\n" not in source:
            raise _bad_option(f"{source!r} is a file's name", "pass it to cotile.load")
        text = make_source(name, source, target, options)
        return _module(build_source(text, backend), backend)
    if not isinstance(source, KernelDef):
        raise _bad_option(
            f"cannot compile a value of type {type(source).__name__}",
            "pass .co text or a builder's .kernel, or give a path to cotile.load",
        )
    for option, value in options.items():
        if value:
            message = f"the option '{option}' does not apply to a KernelDef"
            raise _bad_option(message, "leave it out")
    return _module(build_kernel(source, backend, target), backend)


def _check_definition(kernel: object) -> None:
    from .ir import KernelDef

    if not isinstance(kernel, KernelDef):
        message = f"cannot compile a value of type {type(kernel).__name__}"
        raise _bad_option(message, "pass a builder's .kernel")


def compile_kernel(
    kernel: KernelDef, *, arch: str | ArchTarget = "gfx950"
) -> KernelArtifact:
    """Compile a builder's kernel to a HSACO, with no host code and no cache.

    To call the kernel, or for a target other than AMD's, use `compile`.
    """
    from .arch import ArchTarget
    from .runtime.artifact import build_artifact

    _check_definition(kernel)
    try:
        gpu = ArchTarget.from_gfx(arch)
    except ValueError as error:
        hint = "for another target, use cotile.compile(kernel, target)"
        raise _bad_option(str(error), hint) from None
    artifact = build_artifact(kernel, gpu)
    warn_of(artifact.warnings)
    return artifact


def lower_kernel_to_llvm(
    kernel: KernelDef, *, arch: str | ArchTarget = "gfx950"
) -> str:
    """The LLVM text of a builder's kernel for a target: on a GPU, its device code."""
    from .ir import verify
    from .runtime.build import check_built

    _check_definition(kernel)
    target = str(arch)
    backend = open_backend(target)
    verify(kernel)
    resolved, found = check_built(kernel, target)
    warn_of(found)
    return backend.emit(resolved, "llvm")


def runtime_low_ir(target: str = "cpu", *, cpu: str | None = None) -> str:
    """The library that a target's kernels link to, as a file of low IR."""
    from .ir.text import file_to_text
    from .runtime.low_ir import runtime_file

    return file_to_text(runtime_file(open_backend(target, cpu=cpu)))


def emit_llvm(
    low_ir: str,
    bind: Mapping[str, int] | None = None,
    *,
    module: str | None = None,
    triple: str | None = None,
) -> str:
    """The LLVM text of a file of low IR, given a value for each open constant.

    `module` defaults to the first, which for a GPU is the device code. `triple` is for
    a text that names no target. The C++ engine gives the same bytes.
    """
    from .backends.llvm.binding import print_file
    from .ir.text import file_from_text

    if not isinstance(low_ir, str) or not isinstance(bind, Mapping | None):
        hint = 'call it as emit_llvm(kernel.open_low_ir("M"), {"M": 1000})'
        raise _bad_option("emit_llvm takes a text and a dict", hint)
    return print_file(file_from_text(low_ir), bind or {}, module, triple)


def set_num_threads(count: int) -> None:
    """Let CPU kernels use up to `count` threads, the calling one included."""
    from .runtime.cpu import threads

    threads.set_num_threads(count)


def get_num_threads() -> int:
    """The count last set, or `COTILE_NUM_THREADS`, or the CPUs this process may use."""
    from .runtime.cpu import threads

    return threads.get_num_threads()
