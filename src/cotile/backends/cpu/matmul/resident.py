"""Products whose B is a small buffer that already is a panel, so nothing is packed.

That is so where a kernel computes B, as attention does its weights. A is read in place
along either axis, and the result is a buffer too.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

from ....arch.cpu import CACHE_LINE
from ....ir import PtrType, Value, VectorType, as_int
from ...accumulators import compute_type
from ...addressing import Box
from ..tiles.context import Context
from ..tiles.moves import emit_copy
from .driver import Operands
from .microkernel import lines_of, opaque
from .shapes import Shape, choose_shape
from .terms import emit_multiply_add

# Longer rows of B would meet in few sets of the L1 cache, and more would not fit.
_ROW_BYTES = 256
_BUFFER_BYTES = 64 << 10
_STRIPS_AHEAD = 2


class _Arguments(NamedTuple):
    """`c = A @ B`, or `+=`. B and `c` have contiguous rows."""

    a: Value
    a_row: Value
    a_column: Value
    b: Value
    b_row: Value
    c: Value
    c_row: Value
    rows: Value
    columns: Value
    depth: Value


def try_resident(ctx: Context, operands: Operands) -> bool:
    """Emit the product if it is of this kind. B must be a view of a block's buffer."""
    a, right, result = operands.a, operands.b, operands.out or operands.acc
    if not (isinstance(a, Box) and isinstance(right, Box) and isinstance(result, Box)):
        return False
    elem, columns = compute_type(operands.acc.elem), as_int(operands.acc.extents[1])
    if operands.meta or operands.tf32 or operands.acc.elem is not elem or not columns:
        return False
    b, views, shape = ctx.b, ctx.views, choose_shape(ctx.cpu, elem, columns)
    depth, stride = right.extents[0], as_int(right.strides[0])
    if not (
        stride
        and stride * elem.size <= _ROW_BYTES
        and ctx.bounds.at_most(right.high[0], _BUFFER_BYTES // (stride * elem.size))
        and all(_is_panel(ctx, box, shape, columns) for box in (right, result))
        and ctx.bounds.at_most(result.high[0], operands.acc.extents[0])
        and ctx.bounds.at_most(depth, right.high[0])
    ):
        return False
    rows, depth = views.most(result.high[0], 0), views.most(depth, 0)
    a = _in_place_or_staged(ctx, views.crop(a, (0, 0), (rows, depth)), shape)
    inputs = a.ptr, *a.strides, right.ptr, right.strides[0]
    args = *inputs, result.ptr, result.strides[0], rows, b.index(columns), depth
    ctx.call(Resident(shape, operands.zeroed, tuple(map(as_int, args))), *args)
    return True


def _is_panel(ctx: Context, box: Box, shape: Shape, columns: int) -> bool:
    """Whether the leading rows of `box` exist, and are whole register tiles."""
    leading = replace(box, extents=(box.high[0], ctx.b.index(columns)))
    return (
        box.stored is box.elem is shape.elem
        and as_int(box.strides[1]) == 1
        and columns % shape.width == 0
        and as_int(box.extents[1]) == columns
        and bool(as_int(ctx.views.is_whole(leading)))
    )


def _in_place_or_staged(ctx: Context, a: Box, shape: Shape) -> Box:
    """A with all its elements, in the type of the sums. A copy keeps its order."""
    b, elem = ctx.b, shape.elem
    strides = (a.extents[1], b.index(1))
    if as_int(a.strides[0]) == 1:
        strides = (b.index(1), a.extents[0])
    in_place = ctx.views.is_whole(a) & (a.stored is a.elem is elem)
    ptr = b.var(b.bitcast(a.ptr, PtrType(elem)))

    def stage() -> None:
        b.set(ptr, ctx.scratch("resident", elem, *a.extents))
        emit_copy(ctx, ctx.views.buffer(elem, b.get(ptr), a.extents, strides), a)

    ctx.branch(~in_place, stage)
    pairs = zip(a.strides, strides, strict=True)
    return ctx.views.buffer(
        elem, b.get(ptr), a.extents, [b.select(in_place, *pair) for pair in pairs]
    )


@dataclass(frozen=True)
class Resident:
    """`(*_Arguments)`, of which those in `known` are constants."""

    shape: Shape
    zeroed: bool
    known: tuple[int | None, ...]

    def emit(self, ctx: Context, *params: Value) -> None:
        b, (tallest, *others) = ctx.b, self.shape.heights
        pairs = zip(params, self.known, strict=True)
        p = _Arguments(*(value if n is None else b.index(n) for value, n in pairs))
        done = p.rows - p.rows % tallest
        with b.scf_for(0, done, tallest) as row:
            self._emit_strip(ctx, p, row, tallest)
        for height in others:
            fits = p.rows - done >= height
            ctx.branch(fits, partial(self._emit_strip, ctx, p, done, height))
            done += b.select(fits, height, 0)

    def _emit_strip(self, ctx: Context, p: _Arguments, row: Value, height: int) -> None:
        b, shape = ctx.b, self.shape
        vector = VectorType(shape.elem, shape.lanes)
        offsets = range(0, shape.width, shape.lanes)
        starts = lines_of(b, b.ptr_add(p.a, row * p.a_row), p.a_row, height)
        if as_int(p.a_row) is None:
            starts = [opaque(b, start) for start in starts]
        with ctx.loop(0, p.columns, shape.width) as column:
            lines = lines_of(b, b.ptr_add(p.c, row * p.c_row + column), p.c_row, height)
            places = [b.ptr_add(line, n) for line in lines for n in offsets]
            cells = [
                b.var(b.const(0, vector) if self.zeroed else b.ptr_load(at, vector))
                for at in places
            ]
            with self._steps(ctx, p, row, starts) as k:
                line = b.ptr_add(p.b, k * p.b_row + column)
                right = [b.ptr_load(b.ptr_add(line, n), vector) for n in offsets]
                sums = iter(cells)
                for start in starts:
                    value = b.ptr_load(b.ptr_add(start, k * p.a_column), shape.elem)
                    left = b.spread(value, shape.lanes)
                    for factor in right:
                        emit_multiply_add(ctx, next(sums), left, factor)
            for at, cell in zip(places, cells, strict=True):
                b.ptr_store(at, b.get(cell))

    @contextmanager
    def _steps(
        self, ctx: Context, p: _Arguments, row: Value, starts: list[Value]
    ) -> Iterator[Value]:
        """The loop over K, which prefetches the lines of A that later strips read."""
        b, per_line = ctx.b, CACHE_LINE // self.shape.elem.size
        if as_int(p.a_row) == 1:
            # After the last strips comes, most likely, the next tile along K.
            last = row + per_line >= p.rows
            ahead = b.select(last, p.depth * p.a_column - row, per_line)
            upcoming = b.ptr_add(starts[0], ahead)
            with b.scf_for(0, p.depth) as k:
                b.prefetch(b.ptr_add(upcoming, k * p.a_column), 2)
                yield k
            return
        with b.scf_for(0, p.depth, per_line) as first:
            ahead = _STRIPS_AHEAD * self.shape.rows * p.a_row + first * p.a_column
            for start in starts:
                b.prefetch(b.ptr_add(start, ahead), 2)
            with b.scf_for(first, b.min(first + per_line, p.depth)) as k:
                yield k
