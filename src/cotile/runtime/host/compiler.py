"""The system's C++ compiler: `$CXX`, with `$CXXFLAGS` and `$LDFLAGS`."""

from __future__ import annotations

import os
import shlex
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from ...diagnostics import CompileError, Diagnostic, Location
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
LINK_FLAGS = ("-Wl,--gc-sections",)


def compile_flags(source: HostSource) -> list[str]:
    """Our headers come first, ahead of any CUDA or Choreo folder that is named."""
    quoted = [word for folder in source.beside for word in ("-iquote", folder)]
    searched = [f"-I{folder}" for folder in (*HEADERS, *source.include_dirs)]
    return [*_FLAGS, *quoted, *searched]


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
    import subprocess

    from .errors import read_errors

    try:
        done = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env={**os.environ, "LC_ALL": "C"},
            check=False,
        )
    except OSError as error:
        raise _no_compiler(
            f"cannot run {command[0]}: {error.strerror}", source
        ) from None
    if done.returncode:
        output = done.stdout.decode(errors="replace")
        raise CompileError(read_errors(output, done.returncode, source, HEADERS))


def _no_compiler(problem: str, source: HostSource) -> CompileError:
    message = f"this file's C++ needs a compiler, but {problem}"
    hint = "install g++ or clang++, or name a C++17 compiler in CXX"
    return CompileError(Diagnostic("no-compiler", message, Location(source.name), hint))


def find_compiler(source: HostSource) -> Compiler:
    chosen = words_of("CXX")
    found = next(filter(None, map(shutil.which, chosen[:1] or _USUAL_NAMES)), None)
    if found is None and chosen:
        raise _no_compiler(f"CXX names {chosen[0]!r}, which is no program", source)
    if found is None:
        raise _no_compiler(f"PATH has none of {', '.join(_USUAL_NAMES)}", source)
    program = Path(found).resolve()
    stamp = str(program), program.stat().st_size, program.stat().st_mtime_ns
    flags = words_of("CXXFLAGS"), words_of("LDFLAGS")
    return Compiler((found, *chosen[1:]), *flags, stamp)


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
