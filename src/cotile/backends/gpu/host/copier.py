"""The device function that copies between two layouts of one tensor."""

from __future__ import annotations

from collections.abc import Callable

from ....ir import I64, PTR, U8, U16, U32, IRBuilder, KernelDef, Type, Value, VectorType
from ....ir.types import MAX_RANK
from .abi import COPIER

THREADS = 256
# The bytes of an element count as one more axis.
AXES = MAX_RANK + 1
HEAD = ("to", "source", "count", "step", "unit", "rank")
PARAMS = len(HEAD) + 3 * AXES

_UNITS: dict[int, Type] = {1: U8, 2: U16, 4: U32, 8: I64, 16: VectorType(U32, 4)}


def build_copier(thread_in_grid: Callable[[IRBuilder], Value]) -> KernelDef:
    """It moves `count` pieces of `unit` bytes, and the grid has `step` threads.

    After the parameters of `HEAD`, each axis has an extent and the two strides in
    bytes, innermost first.
    """
    b = IRBuilder(COPIER, capture_loc=False)
    b.kernel.attrs.update(exported=True, threads=THREADS)
    to, source = (b.param(name, PTR) for name in HEAD[:2])
    count, step, unit, rank = (b.param(name, I64) for name in HEAD[2:])
    axes = [[b.param(f"{name}{n}", I64) for name in "ets"] for n in range(AXES)]
    with b.scf_for(thread_in_grid(b), count, step) as piece:
        rest, written, read = b.var(piece), b.var(to), b.var(source)
        for number, (extent, *strides) in enumerate(axes):
            with b.scf_if(rank > number):
                outer = b.get(rest) // extent
                index = b.get(rest) - outer * extent
                b.set(rest, outer)
                for cell, stride in zip((written, read), strides, strict=True):
                    b.set(cell, b.ptr_add(b.get(cell), index * stride))
        for size, type in _UNITS.items():
            with b.scf_if(b.cmp_eq(unit, size)):
                content = b.ptr_load(b.get(read), type, align=size)
                b.ptr_store(b.get(written), content, align=size)
    return b.kernel
