"""From the metadata of a sparse A to the rows of a panel that its values multiply."""

from __future__ import annotations

from ....ir import U8, U32, U64, PtrType, Value
from ...addressing import Box
from ..tiles.context import Context
from .microkernel import OFFSET
from .shapes import Shape

# Two bits for each kept value say which of its four columns of K it belongs to.
_PER_BYTE = 4
_PER_WORD = _PER_BYTE * U32.size


def emit_offsets(ctx: Context, shape: Shape, to: Box, meta: Box, start: Value) -> None:
    """For each kept value of A from column `start` on, its row in a panel."""
    b, views, (rows, columns) = ctx.b, ctx.views, to.extents
    per_element = _PER_BYTE * meta.elem.size
    # Where the bits lie in a run of memory, 32 of them give a vector of offsets.
    in_runs = views.all_of(
        meta.inside,
        *(low <= 0 for low in meta.low),
        meta.high[0] >= rows,
        b.cmp_eq(meta.strides[1], 1),
        b.cmp_eq(start % _PER_BYTE, 0),
    )
    present = views.most(views.least(columns, meta.high[1] * per_element - start), 0)
    done = b.select(in_runs, present - present % _PER_WORD, 0)
    with b.scf_for(0, rows) as row, b.scf_for(0, done, _PER_WORD) as column:
        line = b.bitcast(b.ptr_add(meta.ptr, row * meta.strides[0]), PtrType(U8))
        word = b.ptr_load(b.ptr_add(line, (start + column) // _PER_BYTE), U32, align=1)
        lane = b.iota(_PER_WORD, U32)
        k = (lane >> 1) * 4 + (b.spread(word, _PER_WORD) >> lane * 2 & 3)
        k += b.spread(b.cast(column * 2, U32), _PER_WORD)
        at = b.ptr_add(to.ptr, row * to.strides[0] + column)
        b.ptr_store(at, b.cast(k * shape.width, OFFSET))
    with ctx.elements((0, done), to.extents, vector=False) as (row, column):
        value = start + column
        word = ctx.load(meta.elem, views.locate_any(meta, (row, value // per_element)))
        shifted = b.cast(word, U64) >> b.cast(value % per_element * 2, U64)
        k = (column >> 1) * 4 + b.index(shifted & 3)
        ctx.store(views.locate(to, (row, column)), b.cast(k * shape.width, OFFSET))
