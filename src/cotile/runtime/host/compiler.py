"""The C++ compiler `$CXX`, or a GPU vendor's, with `$CXXFLAGS` and `$LDFLAGS`."""

from __future__ import annotations

import os
import shlex
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from ...arch import AMD_GPUS
from ...backends.gpu.tools import run_program
from ...backends.nvidia.toolchain import INSTALL_HINT, find_tool
from ...diagnostics import CompileError, Diagnostic, Location
from .rocm import ROCM_HINT, Rocm, find_rocm
from .source import HostSource

HEADERS = tuple(Path(__file__).parent / name for name in ("include", "standin"))

_USUAL_NAMES = ("c++", "g++", "clang++")
_FLAGS = (
    *("-std=gnu++17", "-O2", "-pthread", "-fPIC", "-fno-semantic-interposition"),
    # Code written for nvcc puns types freely, and narrows in braces.
    *("-fno-strict-aliasing", "-w", "-Wno-narrowing"),
    # Functions that nothing uses may name functions that nothing defines.
    "-ffunction-sections",
    # These make the compiler's and the linker's errors name lines and plain columns.
    *("-g1", "-ftabstop=1"),
)
_NVCC_FLAGS = (
    *("-x", "cu", "-std=c++17", "-O2", "-w", "--expt-relaxed-constexpr"),
    *("-forward-unknown-to-host-compiler", *(f for f in _FLAGS if f.startswith("-f"))),
)
# The version is that of the kernels, which every ROCm from 6.0 on loads.
_HIP_FLAGS = ("-mcode-object-version=5",)
LINK_FLAGS = ("-Wl,--gc-sections",)


def compile_flags(source: HostSource) -> list[str]:
    """Our headers come first, ahead of any CUDA or Choreo folder that is named."""
    folders = (HEADERS[0], *source.beside, *source.include_dirs)
    without_stand_in = [f"-I{folder}" for folder in folders]
    if source.arch in AMD_GPUS:
        chip = ["-x", "hip", f"--offload-arch={source.arch}", *_HIP_FLAGS]
        return [*_FLAGS, *chip, *without_stand_in, *need_rocm(source).compile_flags]
    if source.arch:
        return [*_NVCC_FLAGS, f"-arch={source.arch}", *without_stand_in]
    quoted = [word for folder in source.beside for word in ("-iquote", folder)]
    searched = [f"-I{folder}" for folder in (*HEADERS, *source.include_dirs)]
    return [*_FLAGS, *_describe_gpu(source.target), *quoted, *searched]


def _describe_gpu(target: str) -> list[str]:
    """What the stand-in is told of an AMD target."""
    if target not in AMD_GPUS:
        return []
    wave = AMD_GPUS[target].wave_size
    return [f'-DCOTILE_GFX="{target}"', f"-DCOTILE_WAVE_SIZE={wave}"]


def need_rocm(source: HostSource) -> Rocm:
    if rocm := find_rocm():
        return rocm
    message = f"this file's C++ needs ROCm and clang to be compiled for {source.target}"
    found = Diagnostic("no-toolkit", message, Location(source.name), ROCM_HINT)
    raise CompileError(found)


def words_of(variable: str) -> tuple[str, ...]:
    try:
        return tuple(shlex.split(os.environ.get(variable, "")))
    except ValueError as error:
        message = f"{variable} is {os.environ[variable]!r}: {str(error).lower()}"
        hint = "quote it as for a shell"
        raise CompileError(Diagnostic("bad-setting", message, hint=hint)) from None


@dataclass(frozen=True)
class Compiler:
    """A command, and the user's own flags. `stamp` changes when it is upgraded."""

    command: tuple[str, ...]
    flags: tuple[str, ...]
    link_flags: tuple[str, ...]
    stamp: tuple[str, int, int]

    def run(self, source: HostSource, words: Sequence[str], *, link: bool) -> None:
        """Compile with `words` after the usual flags, or raise `CompileError`."""
        linking = (*LINK_FLAGS, *self.link_flags) if link else ()
        command = [*self.command, *compile_flags(source), *self.flags, *words, *linking]
        run_tool(command, source)


def run_tool(command: Sequence[str], source: HostSource) -> None:
    """Run one program of the toolchain, and raise its errors as `CompileError`."""
    from .errors import read_errors

    try:
        status, output = run_program(command)
    except OSError as error:
        raise _no_compiler(
            f"cannot run {command[0]}: {error.strerror}", source
        ) from None
    if status:
        raise CompileError(read_errors(output, status, source, HEADERS))


def _no_compiler(problem: str, source: HostSource) -> CompileError:
    message = f"this file's C++ needs a compiler, but {problem}"
    hint = "install g++ or clang++, or name a C++17 compiler in CXX"
    return CompileError(Diagnostic("no-compiler", message, Location(source.name), hint))


def find_compiler(source: HostSource) -> Compiler:
    if source.arch in AMD_GPUS:
        return _find_clang(source)
    system = _find_system_compiler(source)
    return _find_nvcc(source, system) if source.arch else system


def _stamp(program: str | Path) -> tuple[str, int, int]:
    real = Path(program).resolve()
    return str(real), real.stat().st_size, real.stat().st_mtime_ns


def nvcc_library_flags(nvcc: Path) -> tuple[str, ...]:
    """NVIDIA's wheels keep the CUDA runtime where nvcc does not look for it."""
    return (f"-L{nvcc.resolve().parents[1] / 'lib'}",)


def _find_nvcc(source: HostSource, system: Compiler) -> Compiler:
    nvcc = find_tool("nvcc")
    if nvcc is None:
        message = f"this file's C++ needs nvcc to be compiled for {source.arch}"
        found = Diagnostic("no-toolkit", message, Location(source.name), INSTALL_HINT)
        raise CompileError(found)
    command = str(nvcc), "-ccbin", system.command[0]
    link_flags = *nvcc_library_flags(nvcc), *system.link_flags
    return Compiler(command, system.flags, link_flags, _stamp(nvcc))


def _find_clang(source: HostSource) -> Compiler:
    rocm = need_rocm(source)
    found = shutil.which(rocm.clang)
    if found is None:
        message = f"HIPCXX names {rocm.clang!r}, which is no program"
        location = Location(source.name)
        raise CompileError(Diagnostic("no-toolkit", message, location, ROCM_HINT))
    link_flags = *rocm.link_flags, *words_of("LDFLAGS")
    return Compiler((found,), words_of("CXXFLAGS"), link_flags, _stamp(found))


def _find_system_compiler(source: HostSource) -> Compiler:
    chosen = words_of("CXX")
    found = next(filter(None, map(shutil.which, chosen[:1] or _USUAL_NAMES)), None)
    if found is None and chosen:
        raise _no_compiler(f"CXX names {chosen[0]!r}, which is no program", source)
    if found is None:
        raise _no_compiler(f"PATH has none of {', '.join(_USUAL_NAMES)}", source)
    flags = words_of("CXXFLAGS"), words_of("LDFLAGS")
    return Compiler((found, *chosen[1:]), *flags, _stamp(found))


@contextmanager
def workspace(text: str) -> Iterator[Path]:
    """A C++ file that holds `text`, alone in a folder that is removed afterwards."""
    from tempfile import TemporaryDirectory

    try:
        with TemporaryDirectory(prefix="cotile-") as folder:
            path = Path(folder, "host.cpp")
            path.write_bytes(text.encode(errors="surrogateescape"))
            yield path
    except OSError as error:
        message = f"cannot build C++ in a temporary folder: {error}"
        hint = "name a writable folder with room in TMPDIR"
        raise CompileError(Diagnostic("cannot-write", message, hint=hint)) from None
