"""NVIDIA's programs: finding them, and assembling PTX with `ptxas`."""

from __future__ import annotations

import os
import re
import shutil
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from ...arch.nvidia import NvidiaTarget
from ...diagnostics import UNKNOWN, CompileError, Diagnostic, Location
from ..gpu.tools import run_tool, scratch_folder

INSTALL_HINT = "install cotile[cuda], or name a CUDA toolkit in CUDA_HOME"

_WHEEL_FOLDERS = ("nvidia/cu13/bin", "nvidia/cuda_nvcc/bin")
_USUAL_TOOLKIT = "/usr/local/cuda/bin"

_COMPLAINT = re.compile(
    r"^ptxas (?:.*?, line (?P<line>\d+); )?(?P<kind>error|fatal|warning|info) *: "
    r"(?P<text>.*)$",
    re.MULTILINE,
)
_SLOW = "Potential Performance Loss"
_FIGURES = {
    "registers": r"Used (\d+) registers",
    "spill_stores": r"(\d+) bytes spill stores",
    "spill_loads": r"(\d+) bytes spill loads",
    "stack": r"(\d+) bytes stack frame",
    "static_shared": r"(\d+) bytes smem",
    "barriers": r"used (\d+) barriers",
}


@dataclass(frozen=True)
class Usage:
    """What a thread of one device function takes. Sizes are in bytes.

    `static_shared` is what linked CUDA code declares. The rest is given at the launch.
    """

    registers: int
    spill_stores: int
    spill_loads: int
    stack: int
    static_shared: int
    barriers: int


@dataclass(frozen=True)
class Assembled:
    """`usage` is by device function. `warnings` include serialised `wgmma`."""

    cubin: bytes
    usage: dict[str, Usage]
    warnings: tuple[str, ...]


def find_tool(name: str) -> Path | None:
    """A program from `CUDA_HOME`, NVIDIA's wheels, `PATH` or the usual toolkit."""
    homes = [os.environ.get(variable) for variable in ("CUDA_HOME", "CUDA_PATH")]
    folders = [
        *(Path(home, "bin") for home in homes if home),
        *(Path(root, wheel) for wheel in _WHEEL_FOLDERS for root in sys.path if root),
        *os.get_exec_path(),
        _USUAL_TOOLKIT,
    ]
    found = shutil.which(name, path=os.pathsep.join(map(str, folders)))
    return None if found is None else Path(found)


def stamp_of(tool: Path | None) -> str:
    """A text that changes when the program is upgraded."""
    if tool is None:
        return "none"
    status = tool.stat()
    return f"{tool} {status.st_size} {status.st_mtime_ns}"


def _read_usage(output: str) -> dict[str, Usage]:
    usage = {}
    for section in output.split("Compiling entry function '")[1:]:
        found = {name: re.search(form, section) for name, form in _FIGURES.items()}
        figures = {name: int(match[1]) if match else 0 for name, match in found.items()}
        usage[section.partition("'")[0]] = Usage(**figures)
    return usage


def _locate(before: str, problem: str, places: Mapping[str, Location]) -> Location:
    """The place whose text is in the line at fault, or its function's."""
    line = before.rpartition("\n")[2]
    for text, place in places.items():
        if f"'{text}'" in problem or (" " in text and re.search(text, line)):
            return place
    functions = re.findall(r"\.entry (\w+)", before)
    return places.get(functions[-1] if functions else next(iter(places), ""), UNKNOWN)


def _read_errors(
    output: str, status: int, ptx: str, places: Mapping[str, Location]
) -> list[Diagnostic]:
    lines, errors = ptx.split("\n"), {}
    for match in _COMPLAINT.finditer(output):
        if match["kind"] in ("error", "fatal") and "aborted due" not in match["text"]:
            before = lines[: int(match["line"] or 0)]
            shown = f", in `{' '.join(before[-1].split())}`" if before else ""
            errors[match["line"] or match["text"]] = Diagnostic(
                "ptxas",
                f"ptxas refuses this: {match['text']}{shown}",
                _locate("\n".join(before), match["text"], places),
                "correct the inline assembly or the register limit, if there is one; "
                "`cotile compile --emit asm` shows the PTX",
            )
    message = f"ptxas ended with status {status}: {output.strip()[-500:]}"
    fallback = Diagnostic("ptxas", message, _locate("", "", places), INSTALL_HINT)
    return list(errors.values()) or [fallback]


def assemble(
    ptx: str, gpu: NvidiaTarget, places: Mapping[str, Location] | None = None
) -> Assembled | None:
    """The cubin, or None where there is no `ptxas`. Raises `CompileError`.

    `places` locates errors. A key is a function's name, or else a pattern with a space
    in it that matches a line of PTX.
    """
    ptxas = find_tool("ptxas")
    if ptxas is None:
        return None
    with scratch_folder("NVIDIA") as folder:
        source, target = folder / "kernel.ptx", folder / "kernel.cubin"
        source.write_text(ptx, errors="replace")
        status, output = run_tool(
            [ptxas, "-v", f"-arch={gpu.name}", "-o", target, source], INSTALL_HINT
        )
        if status:
            raise CompileError(_read_errors(output, status, ptx, places or {}))
        cubin = target.read_bytes()
    warnings = [
        match["text"]
        for match in _COMPLAINT.finditer(output)
        if match["kind"] == "warning" or _SLOW in match["text"]
    ]
    return Assembled(cubin, _read_usage(output), tuple(warnings))


def disassemble(cubin: bytes) -> str:
    """The machine instructions of a cubin, from `nvdisasm`."""
    tool = find_tool("nvdisasm")
    if tool is None:
        message = "there is no nvdisasm to read the cubin with"
        raise CompileError(Diagnostic("no-toolkit", message, hint=INSTALL_HINT))
    with scratch_folder("NVIDIA") as folder:
        (folder / "kernel.cubin").write_bytes(cubin)
        command = tool, "--print-code", folder / "kernel.cubin"
        status, output = run_tool(command, INSTALL_HINT)
    if status:
        raise CompileError(Diagnostic("nvdisasm", output.strip(), hint=INSTALL_HINT))
    return output
