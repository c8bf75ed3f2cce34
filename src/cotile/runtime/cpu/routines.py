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
from ...backends.llvm.parallel import compile_objects
from ...ir import KernelDef
from .. import cache
from .library import code_identity
from .threads import get_num_threads

# Fewer ops than this are compiled sooner than a second object is found and linked.
_LEAST_OPS = 1000


def compile_whole(functions: Sequence[KernelDef], cpu: CpuTarget) -> bytes:
    return compile_object(print_module(functions, cpu.triple), cpu)


def _size(functions: Sequence[KernelDef]) -> int:
    return sum(1 for each in functions for _ in each.body.walk())


def _halves(routines: Sequence[KernelDef]) -> list[list[KernelDef]]:
    """Up to two groups of much the same size, for two threads to compile."""
    halves: list[list[KernelDef]] = [[], []]
    for routine in sorted(routines, key=lambda each: -_size([each])):
        exported = replace(routine, attrs={**routine.attrs, "exported": True})
        min(halves, key=_size).append(exported)
    return list(filter(None, halves))


def compile_apart(functions: Sequence[KernelDef], cpu: CpuTarget) -> list[bytes]:
    """An object, and then those of the routines that it leaves out, if it does."""
    routines = [each for each in functions if each.attrs.get("noinline")]
    if _size(routines) < _LEAST_OPS:
        return [compile_whole(functions, cpu)]
    texts = [print_module(half, cpu.triple) for half in _halves(routines)]
    keys = [cache.make_key("routines", text, code_identity(cpu)) for text in texts]
    found = [cache.read(key, bytes) for key in keys]
    rest = [each for each in functions if not each.attrs.get("noinline")]
    missing = [text for text, binary in zip(texts, found, strict=True) if not binary]
    missing.append(print_module(rest, cpu.triple))
    *made, own = compile_objects(missing, cpu, get_num_threads())
    objects = [own]
    for key, binary in zip(keys, found, strict=True):
        if not binary:
            cache.write(key, binary := made.pop(0))
        objects.append(binary)
    return objects
