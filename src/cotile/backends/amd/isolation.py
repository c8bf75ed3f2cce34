"""Runs LLVM in a process of its own, for code that may make it abort."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from pathlib import Path

from ...diagnostics import CompileError, Diagnostic
from ...ir import Op
from ..gpu.tools import run_tool, scratch_folder
from .toolchain import TRIPLE

# The child imports from where this process does, and leaves no core file.
_PROGRAM = """
import resource, sys
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
sys.path[:] = {path!r}
from {module} import main
main(*sys.argv[1:])
"""


def main(chip: str, kind: str, source: str, target: str) -> None:
    from ..llvm.codegen import compile_amdgcn

    text = Path(source).read_bytes().decode()
    try:
        code = compile_amdgcn(text, TRIPLE, chip, assembly=kind == "assembly")
    except RuntimeError as error:
        sys.exit(str(error))
    Path(target).write_bytes(code)


def _failure(output: str, chip: str, suspects: Sequence[Op]) -> CompileError:
    names = {op: str(op.attrs.get("name", op.name)) for op in suspects}
    culprit = next((op for op in suspects if names[op] in output), suspects[0])
    what = "the inline assembly" if culprit.name == "asm" else f"'{names[culprit]}'"
    lines = [" ".join(line.split()) for line in output.strip().splitlines()[:3]]
    reason = "; ".join(lines)[:400] or "it crashes"
    message = f"LLVM cannot compile {what} for {chip}: {reason}"
    hint = "check its operands and that the chip has it, or use a builder's method"
    return CompileError(Diagnostic("amd-llvm", message, culprit.loc, hint))


def compile_in_child(
    text: str, chip: str, suspects: Sequence[Op], *, assembly: bool
) -> bytes:
    """As `compile_amdgcn`, but a failure is a `CompileError` at one of `suspects`."""
    program = _PROGRAM.format(path=list(map(str, sys.path)), module=__name__)
    kind = "assembly" if assembly else "object"
    with scratch_folder("AMD") as folder:
        source, target = folder / "kernel.ll", folder / "kernel.out"
        source.write_bytes(text.encode())
        command = sys.executable, "-c", program, chip, kind, source, target
        status, output = run_tool(command, "run cotile from a Python interpreter")
        if status:
            raise _failure(output, chip, suspects)
        return target.read_bytes()
