"""A few rows times a B whose columns are contiguous, on AMX.

The product is transposed. B is then the left operand, which is read in place, and only
the few rows are packed.
"""

from __future__ import annotations

from ....ir import PtrType, Value
from ...addressing import Box
from ..tiles.context import Context
from ..tiles.moves import casts_between, emit_copy, emit_snapshot
from .amx import MatrixDots
from .packing import PackColumns
from .shapes import MATRIX_SIDE as SIDE
from .shapes import Shape
from .terms import Terms


def can_swap(ctx: Context, terms: Terms, a: Box, b: Box) -> Value:
    """One row is faster as a thin product."""
    (rows, depth), equal = a.extents, ctx.b.cmp_eq
    return ctx.views.all_of(
        (rows > 1) & (rows <= SIDE) & (a.elem is b.elem is b.stored),
        (depth > 0) & equal(depth % terms.span, 0),
        equal(b.strides[0], 1) & equal(b.strides[1] % terms.group, 0),
        ctx.views.is_whole(b),
    )


def emit_swapped(
    ctx: Context, terms: Terms, acc: Box, a: Box, right: Box, *, adds: bool
) -> None:
    """`acc` has the extents of the product, and the type of its sums."""
    b, (depth, columns) = ctx.b, right.extents
    words = depth // terms.group
    padded = emit_snapshot(ctx, "few rows", a, (b.index(SIDE), depth))
    packed = ctx.scratch("few panels", terms.word, words, SIDE)
    shape = Shape(terms.total, SIDE, SIDE, 1)
    casts = casts_between(padded, terms.factor)
    ctx.call(PackColumns(shape, terms, casts), packed, padded.ptr, depth, words, 1)
    data = ctx.scratch("few sums", terms.total, columns, SIDE)
    sums = ctx.views.buffer(terms.total, data, (SIDE, columns), (1, SIDE))
    if adds:
        emit_copy(ctx, sums, acc)
    matrix = b.bitcast(right.ptr, PtrType(terms.word)), right.strides[1] // terms.group
    ctx.call(MatrixDots(terms.matrix, adds), data, *matrix, columns, packed, words)
    emit_copy(ctx, acc, sums)
