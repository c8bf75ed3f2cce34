"""Bringing operands into the layouts and the type that the microkernel reads."""

from __future__ import annotations

from dataclasses import dataclass, replace

from ....ir import U64, Value, VectorType
from ...addressing import Box
from ..tiles.context import Context
from ..tiles.moves import casts_between, emit_copy
from ..tiles.routines import Casts, convert
from .microkernel import OFFSET
from .shapes import Shape

# Rows of B that are read side by side, so that each panel is written in long runs.
_BAND = 8


@dataclass(frozen=True)
class Pack:
    """`(packed, src, stride, depth, panels)`: whole panels from contiguous rows."""

    shape: Shape
    casts: Casts

    def emit(self, ctx: Context, *params: Value) -> None:
        packed, src, stride, depth, panels = params
        b, width, lanes = ctx.b, self.shape.width, self.shape.lanes
        vector = VectorType(self.casts[0], lanes)
        with (
            b.scf_for(0, depth, _BAND) as band,
            b.scf_for(0, panels) as panel,
            b.scf_for(band, b.min(band + _BAND, depth)) as k,
        ):
            at = b.ptr_add(src, k * stride + panel * width)
            to = b.ptr_add(packed, (panel * depth + k) * width)
            b.prefetch(b.ptr_add(at, _BAND * stride), 2)
            for column in range(0, width, lanes):
                value = b.ptr_load(b.ptr_add(at, column), vector)
                b.ptr_store(b.ptr_add(to, column), convert(b, value, self.casts))


def emit_pack(ctx: Context, shape: Shape, packed: Value, src: Box, via: Casts) -> None:
    """Store a block of B as panels, with zeros wherever it has no element."""
    b, views = ctx.b, ctx.views
    depth, columns = src.extents
    rows_exist = views.is_whole(replace(src, high=(src.high[0], columns)))
    contiguous = views.all_of(rows_exist, b.cmp_eq(src.strides[1], 1))
    whole = b.select(contiguous, views.most(src.high[1], 0) // shape.width, 0)
    routine = Pack(shape, casts_between(src, *via, shape.elem))
    args = packed, src.ptr, src.strides[0], depth, whole
    ctx.branch(whole > 0, lambda: ctx.call(routine, *args))
    count = b.cdiv(columns, shape.width)
    if ctx.bounds.at_most(count, whole):
        return
    with ctx.loop(whole, count) as panel:
        column = panel * shape.width
        extents = depth, shape.width
        to = views.buffer(shape.elem, b.ptr_add(packed, column * depth), extents)
        emit_copy(ctx, to, views.crop(src, (0, column), extents), via)


def emit_offsets(ctx: Context, shape: Shape, to: Box, meta: Box, start: Value) -> None:
    """For each kept value of a sparse A from column `start` on, its row in a panel.

    Two bits for each value say which of its four columns of K it belongs to.
    """
    b = ctx.b
    per_word = 4 * meta.elem.size
    with ctx.elements((0, 0), to.extents, vector=False) as (row, column):
        value = start + column
        word = ctx.load(meta.elem, ctx.views.locate_any(meta, (row, value // per_word)))
        shifted = b.cast(word, U64) >> b.cast(value % per_word * 2, U64)
        k = (column >> 1) * 4 + b.index(shifted & 3)
        ctx.store(ctx.views.locate(to, (row, column)), b.cast(k * shape.width, OFFSET))
