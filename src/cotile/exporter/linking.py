"""From compiled kernels to a shared and a static library, with the C compiler `$CC`."""

from __future__ import annotations

import os
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from ..backends.cpu.abi import ENTRY
from ..diagnostics import CompileError, Diagnostic
from ..runtime.host.compiler import words_of
from .compiling import Compiled, runtime_objects
from .header import SOURCES, write_functions
from .objects import defined_symbols, make_archive, make_private
from .tables import write_tables
from .variants import Variant

_USUAL_NAMES = ("cc", "gcc", "clang")
_HINT = "install gcc or clang, with a linker and the C library's headers, or set CC"
_FLAGS = ("-std=gnu11", "-O2", "-fPIC", "-pthread", "-fno-semantic-interposition")
# The code that chooses a variant runs on every processor, whatever the default is.
_BASELINES = {"x86_64": "-march=x86-64", "aarch64": "-march=armv8-a"}
_LINK_FLAGS = (
    *("-shared", "-pthread", "-Wl,-z,defs,-z,nodelete,-z,noexecstack,-Bsymbolic"),
    *("-Wl,--as-needed", "-lm", "-ldl"),
)


class Libraries(NamedTuple):
    shared: bytes
    static: bytes


def _no_compiler(problem: str) -> CompileError:
    message = f"an export needs a C compiler, but {problem}"
    return CompileError(Diagnostic("no-compiler", message, hint=_HINT))


def find_c_compiler() -> list[str]:
    chosen = words_of("CC")
    found = next(filter(None, map(shutil.which, chosen[:1] or _USUAL_NAMES)), None)
    if found is None and chosen:
        raise _no_compiler(f"CC names {chosen[0]!r}, which is no program")
    if found is None:
        raise _no_compiler(f"PATH has none of {', '.join(_USUAL_NAMES)}")
    return [str(Path(found).absolute()), *chosen[1:]]


def _run(command: Sequence[str], folder: Path, *products: str) -> dict[str, bytes]:
    """It runs inside the folder, so that no path gets into what it makes."""
    try:
        done = subprocess.run(
            command,
            cwd=folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            env={**os.environ, "LC_ALL": "C"},
            check=False,
        )
    except OSError as error:
        raise _no_compiler(f"cannot run {command[0]}: {error.strerror}") from None
    if done.returncode or not all((folder / name).exists() for name in products):
        said = (done.stdout + done.stderr).decode(errors="replace").strip()[-1000:]
        outcome = said or f"it ended with status {done.returncode}, and no file"
        raise _no_compiler(f"{command[0]} failed: {outcome}")
    return {name: (folder / name).read_bytes() for name in products}


def _private_objects(
    library: str, variants: Sequence[Variant], kernels: Sequence[Compiled]
) -> tuple[dict[str, bytes], dict[bytes, str]]:
    """The objects by name, and the entry of each kernel's code. Equal code stands once.

    A private name has a dot, and so cannot be that of any C function.
    """
    prefix, runtime = f"{library}_private.", runtime_objects(variants)
    shared = {name: prefix + name for code in runtime for name in defined_symbols(code)}
    objects = {f"runtime{n}.o": make_private(c, shared) for n, c in enumerate(runtime)}
    entries: dict[bytes, str] = {}
    for kernel in kernels:
        for variant, code in zip(variants, kernel.codes, strict=True):
            if (binary := code.host.binary) not in entries:
                own = f"{prefix}{kernel.signature.function}.{variant.name}."
                names = {name: own + name for name in defined_symbols(binary)}
                objects[f"kernel{len(entries)}.o"] = make_private(
                    binary, shared | names
                )
                entries[binary] = names[ENTRY]
    return objects, entries


def _fill(folder: Path, files: Mapping[str, bytes]) -> None:
    for name, content in files.items():
        (folder / name).write_bytes(content)


def link(
    compiler: Sequence[str],
    library: str,
    header: str,
    variants: Sequence[Variant],
    kernels: Sequence[Compiled],
) -> Libraries:
    objects, entries = _private_objects(library, variants, kernels)
    texts = {
        "public.h": header,
        "library.c": write_tables(library, variants, kernels, entries),
        "functions.c": write_functions(library, kernels),
    }
    own = {path.name: path.read_bytes() for path in SOURCES.glob("*.h")}
    flags = *_FLAGS, _BASELINES[variants[0].cpu.machine], *words_of("CFLAGS")
    shared = f"lib{library}.so"
    try:
        with TemporaryDirectory(prefix="cotile-") as name:
            folder = Path(name)
            _fill(folder, own | objects | {n: t.encode() for n, t in texts.items()})
            command = [*compiler, *flags, "-c", "library.c", "functions.c"]
            objects = _run(command, folder, "functions.o", "library.o") | objects
            command = [*compiler, *objects, "-o", shared, f"-Wl,-soname,{shared}"]
            made = _run([*command, *_LINK_FLAGS, *words_of("LDFLAGS")], folder, shared)
    except OSError as error:
        message = f"cannot link in a temporary folder: {error}"
        hint = "name a writable folder with room in TMPDIR"
        raise CompileError(Diagnostic("cannot-write", message, hint=hint)) from None
    return Libraries(made[shared], make_archive(objects))
