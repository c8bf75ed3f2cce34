"""Splitting the blocks of a product that has too few of them for the threads."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from operator import mul

from ....ir import I64, IRBuilder, Value

# With this many blocks a thread, the last one to finish is not far behind.
_BLOCKS_A_THREAD = 8
# Below this many elements in all tensors together, waking a thread costs more.
_LEAST_ELEMENTS = 1 << 15
# Multiples of the usual register tiles.
_ROW_UNIT, _COLUMN_UNIT = 6, 64
# Each band of rows packs B again.
_LEAST_ROWS = 24


def emit_part_count(
    b: IRBuilder, grid: Sequence[Value], tensors: Sequence[Value]
) -> Value:
    """Into how many parts each block of `grid`, which works on `tensors`, is split."""
    threads = b.invoke("cotile_threads", [], I64)
    elements = b.index(0)
    blocks = b.max(_product(b, grid), 1)
    for tensor in tensors:
        elements += _product(b, b.shape(tensor))
    parts = b.min(threads, b.cdiv(_BLOCKS_A_THREAD * threads, blocks))
    return b.max(b.min(parts, 1 + elements // _LEAST_ELEMENTS), 1)


def _product(b: IRBuilder, factors: Sequence[Value]) -> Value:
    return reduce(mul, factors, b.index(1))


def emit_part(
    b: IRBuilder, number: Value, parts: Value, sizes: Sequence[Value]
) -> tuple[list[Value], list[Value]]:
    """The first row and column of a part of a tile of `sizes`, and its own sizes.

    Columns are shared out first, unless that is uneven and there are rows to spare.
    """
    rows, columns = sizes
    panels = b.max(b.cdiv(columns, _COLUMN_UNIT), 1)
    widest = b.min(b.cdiv(panels, parts) * _COLUMN_UNIT, columns)
    uneven = (widest * parts > columns + columns // 8) & (
        rows >= 4 * _LEAST_ROWS * parts
    )
    across = b.select(uneven, 1, b.min(parts, panels))
    down = b.max(b.min(parts // across, rows // _LEAST_ROWS), 1)
    corner, extents = [], []
    for size, unit, place, count in (
        (rows, _ROW_UNIT, number // across, down),
        (columns, _COLUMN_UNIT, number % across, across),
    ):
        units = b.cdiv(size, unit)
        start, stop = (
            b.max(b.min(units * n // count * unit, size), 0) for n in (place, place + 1)
        )
        corner.append(start)
        extents.append(stop - start)
    return corner, extents
