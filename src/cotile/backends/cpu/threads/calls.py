"""Tells a C++ `call` which thread makes it."""

from __future__ import annotations

from collections.abc import Sequence

from ....ir import Op, Value
from ....ir.rewrite import Rewriter

_GRID_AXES = 3


def emit_call(
    writer: Rewriter,
    call: Op,
    thread: Value,
    threads: Value,
    block: Sequence[Value],
    grid: Sequence[Value],
) -> None:
    """Emit `call` with eight more arguments in front.

    They are `thread`, `threads`, three block indices and three extents of the grid.
    """
    b = writer.b
    indices = [*block, *[b.index(0)] * _GRID_AXES][: max(len(block), _GRID_AXES)]
    extents = [*grid, *[b.index(1)] * _GRID_AXES][: len(indices)]
    while len(indices) > _GRID_AXES:
        index, extent = indices.pop(), extents.pop()
        indices[-1] = indices[-1] * extent + index
        extents[-1] *= extent
    identity = [thread, threads, *indices, *extents]
    attrs = dict(call.attrs)
    if call.texts("casts"):
        attrs["casts"] = ("",) * len(identity) + call.texts("casts")
    args = [*identity, *writer.mapped(call.args("args"))]
    type = None if call.result is None else call.result.type
    result = b.emit("call", args, type=type, regions=(), **attrs).result
    if result is not None:
        writer.values[call.value] = result
