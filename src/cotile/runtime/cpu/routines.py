"""Compiling a kernel's routines apart from it, so that the next kernel finds them done.

The microkernels of an `mma` take most of LLVM's time. They stay the same while an
author changes the code around them, and between most kernels of a family.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ...arch import CpuTarget
from ...backends.llvm import print_module
from ...backends.llvm.codegen import compile_object
from ...ir import KernelDef
from .. import cache
from .library import code_identity

# Fewer ops than this are compiled sooner than a second object is found and linked.
_LEAST_OPS = 1000


def compile_whole(functions: Sequence[KernelDef], cpu: CpuTarget) -> bytes:
    return compile_object(print_module(functions, cpu.triple), cpu)


def compile_apart(
    functions: Sequence[KernelDef], cpu: CpuTarget
) -> tuple[bytes, bytes | None]:
    """An object, and one of the routines that it leaves out if there are enough."""
    routines = [each for each in functions if each.attrs.get("noinline")]
    if sum(1 for each in routines for _ in each.body.walk()) < _LEAST_OPS:
        return compile_whole(functions, cpu), None
    exported = [replace(f, attrs={**f.attrs, "exported": True}) for f in routines]
    text = print_module(exported, cpu.triple)
    key = cache.make_key("routines", text, code_identity(cpu))
    binary = cache.remember(key, bytes, lambda: compile_object(text, cpu))
    rest = [each for each in functions if not each.attrs.get("noinline")]
    return compile_whole(rest, cpu), binary
