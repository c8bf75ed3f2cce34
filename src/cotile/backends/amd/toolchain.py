"""The linker and the assembler for AMD GPUs, from ROCm or from any recent LLVM."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from ...diagnostics import UNKNOWN, CompileError, Diagnostic, Location
from ..gpu.tools import run_tool, scratch_folder

TRIPLE = "amdgcn-amd-amdhsa"

_LINKER_HINT = (
    "install lld 17 or later (Debian's lld-22), or name ROCm in ROCM_PATH or the "
    "linker in COTILE_LLD; `emulate=True` needs none"
)
_ASSEMBLER_HINT = (
    "install llvm-mc or clang (Debian's llvm-22), or name ROCm in ROCM_PATH or the "
    "assembler in COTILE_AMD_AS"
)
_USUAL_ROCM = "/opt/rocm"
# A distribution's plain name is often its oldest LLVM, so it comes last.
_SUFFIXES = (*(f"-{version}" for version in range(30, 16, -1)), "")
_COMPLAINT = re.compile(r"error: (?P<text>.*)\n(?P<line>.*)")


def find_program(variable: str, names: Sequence[str]) -> str | None:
    if chosen := os.environ.get(variable):
        return chosen
    homes = filter(None, (os.environ.get("ROCM_PATH"), _USUAL_ROCM))
    folders = [
        Path(home, sub) for home in homes for sub in ("llvm/bin", "lib/llvm/bin")
    ]
    candidates = [str(folder / name) for folder in folders for name in names]
    candidates += [name + suffix for suffix in _SUFFIXES for name in names]
    return next(filter(None, map(shutil.which, candidates)), None)


def find_linker() -> str | None:
    """`COTILE_LLD`, or else `ld.lld` from `ROCM_PATH`, the usual ROCm or `PATH`."""
    return find_program("COTILE_LLD", ["ld.lld"])


def find_assembler() -> str | None:
    """`COTILE_AMD_AS`, or else `llvm-mc` or `clang` from the same places."""
    return find_program("COTILE_AMD_AS", ["llvm-mc", "clang"])


def _convert(command: list[str], source: bytes, hint: str) -> tuple[bytes, str]:
    """What a tool makes of a file, which is nothing if it fails, and what it says."""
    with scratch_folder("AMD") as folder:
        given, made = folder / "input", folder / "output"
        given.write_bytes(source)
        status, output = run_tool([*command, given, "-o", made], hint)
        result = made.read_bytes() if not status and made.exists() else b""
    return result, output.strip() or f"it ended with status {status}, and no file"


def link(code: bytes) -> bytes:
    """The HSACO of an object file. Raises `CompileError`."""
    linker = find_linker()
    if linker is None:
        message = "a HSACO needs the linker ld.lld, which is not on this machine"
        raise CompileError(Diagnostic("no-toolkit", message, hint=_LINKER_HINT))
    # Starting threads takes longer than the work that they would share.
    command = [linker, "-shared", "--no-undefined", "--threads=1"]
    hsaco, output = _convert(command, code, _LINKER_HINT)
    if not hsaco:
        message = f"{linker} cannot link the kernel: {output[-500:]}"
        raise CompileError(Diagnostic("amd-linker", message, hint=_LINKER_HINT))
    return hsaco


def assemble(text: str, chip: str, places: Sequence[tuple[str, Location]]) -> bytes:
    """The object file of assembly text. Raises `CompileError`.

    `places` has the inline assembly that went into the text, to locate an error.
    """
    first = places[0][1] if places else UNKNOWN
    tool = find_assembler()
    if tool is None:
        message = "inline assembly needs an assembler, which is not on this machine"
        raise CompileError(Diagnostic("no-toolkit", message, first, _ASSEMBLER_HINT))
    options = [f"-triple={TRIPLE}", "-filetype=obj"]
    if "clang" in Path(tool).name:
        options = [f"--target={TRIPLE}", "-c", "-x", "assembler"]
    source = text.encode(errors="replace")
    code, output = _convert([tool, f"-mcpu={chip}", *options], source, _ASSEMBLER_HINT)
    if code:
        return code
    problem, words = output[-500:], list[str]()
    if complaint := _COMPLAINT.search(output):
        words = complaint["line"].split()
        problem = f"{complaint['text']}, in `{' '.join(words)}`"
    where = next((at for asm, at in places if words and words[0] in asm), first)
    message = f"{Path(tool).name} refuses this for {chip}: {problem}"
    hint = "correct the inline assembly, or name a newer assembler in COTILE_AMD_AS"
    raise CompileError(Diagnostic("amd-assembler", message, where, hint))
