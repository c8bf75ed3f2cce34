"""Products in which one operand is only a few vectors.

Each element of the other operand, the matrix, is then used too few times to repay its
packing, and a few columns would fill little of a panel. So the matrix is read once, in
place, along whichever of its axes is contiguous.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

from ....arch.cpu import CACHE_LINE
from ....ir import Type, Value, VectorType
from ...addressing import Box
from ..tiles.context import Context
from ..tiles.routines import Casts, convert
from .microkernel import emit_multiply_add, empty_sum

_MOST_VECTORS = 4
# The steps of K for which the vectors are converted at a time.
_DEPTH = 4096
# Independent sums in a loop over K.
_SUMS = 4
# Lines of the matrix that are read side by side, where K runs across them.
_BAND = 4
_LINES_AHEAD = 8


class Thin(NamedTuple):
    """`acc[v, w] += sum(vectors[v, k] * matrix[k, w])`, with a stride for each axis."""

    vector_count: Value
    width: Value
    acc_v: Value
    acc_w: Value
    vectors: Value
    vectors_v: Value
    vectors_k: Value
    matrix: Value
    matrix_k: Value
    matrix_w: Value


def as_thin(ctx: Context, acc: Box, a: Box, b: Box) -> tuple[Value, Thin]:
    """Whether `a @ b` is thin; and its operands, transposed if B has the vectors."""
    (rows, _), (_, columns) = a.extents, b.extents
    acc_t, a_t, b_t = (box.strides[::-1] for box in (acc, a, b))
    straight = rows, columns, *acc.strides, a.ptr, *a.strides, b.ptr, *b.strides
    transposed = columns, rows, *acc_t, b.ptr, *b_t, a.ptr, *a_t
    flip, equal = columns < rows, ctx.b.cmp_eq
    thin = Thin(
        *(ctx.b.select(flip, *pair) for pair in zip(transposed, straight, strict=True))
    )
    few = (rows <= _MOST_VECTORS) | (columns <= _MOST_VECTORS)
    wide = thin.width >= ctx.cpu.lanes(acc.stored.size)
    contiguous = equal(thin.matrix_k, 1) | equal(thin.matrix_w, 1) & wide
    whole = map(ctx.views.is_whole, (a, b))
    return ctx.views.all_of(few, contiguous, *whole), thin


def emit_thin(
    ctx: Context, casts: Casts, thin: Thin, acc: Value, depth: Value, *, zeroed: bool
) -> None:
    """`casts` lead from the type of both operands to that of `acc`."""
    elem = casts[-1]
    pitch = thin.width + _SUMS * ctx.cpu.lanes(elem.size)
    scratch = ctx.scratch("thin", elem, _MOST_VECTORS, pitch + _DEPTH)
    ctx.call(Stream(casts), acc, int(not zeroed), depth, scratch, pitch, *thin)


@dataclass(frozen=True)
class Stream:
    """`(acc, accumulate, depth, scratch, pitch, *Thin)`.

    For each vector, `scratch` has room for `_DEPTH` factors and for `pitch` sums.
    """

    casts: Casts

    def emit(self, ctx: Context, *params: Value) -> None:
        b, (acc, accumulate, depth, scratch, pitch) = ctx.b, params[:5]
        p, elem = Thin(*params[5:]), self.casts[-1]
        loops = _Loops(ctx, self.casts, p, scratch, pitch)
        dots = b.cmp_eq(p.matrix_k, 1)
        with loops.each(pitch) as (v, w):
            b.ptr_store(loops.sum_at(v, w), empty_sum(b, elem))
        with b.scf_for(0, depth, _DEPTH) as start:
            steps = b.min(depth - start, _DEPTH)
            with loops.each(steps) as (v, k):
                at = b.ptr_add(p.vectors, v * p.vectors_v + (start + k) * p.vectors_k)
                b.ptr_store(loops.factor_at(v, k), loops.read(at, self.casts[0]))
            matrix = b.ptr_add(p.matrix, start * p.matrix_k)
            along, across = b.scf_if_else(dots)
            with along:
                loops.emit_dots(matrix, steps)
            with across:
                loops.emit_scaled_lines(matrix, steps)
        rest = b.select(dots, 0, p.width % loops.lanes)
        with loops.each(p.width) as (v, w):
            slot = b.select(w < p.width - rest, w, w + loops.lanes - rest)
            at = b.ptr_add(acc, v * p.acc_v + w * p.acc_w)
            old = b.select(accumulate > 0, b.ptr_load(at, elem), 0)
            b.ptr_store(at, old + b.ptr_load(loops.sum_at(v, slot), elem))


class _Loops:
    """The loops that add the products of some steps of K to the sums."""

    def __init__(
        self, ctx: Context, casts: Casts, p: Thin, scratch: Value, pitch: Value
    ) -> None:
        self.ctx, self.casts, self.p = ctx, casts, p
        self.scratch, self.pitch = scratch, pitch
        self.elem = casts[-1]
        self.lanes = ctx.cpu.lanes(self.elem.size)
        self.vector = VectorType(self.elem, self.lanes)
        self.stored = VectorType(casts[0], self.lanes)

    def factor_at(self, v: Value, k: Value) -> Value:
        b = self.ctx.b
        return b.ptr_add(b.ptr_add(self.scratch, v * _DEPTH), k)

    def sum_at(self, v: Value, w: Value) -> Value:
        b = self.ctx.b
        first = b.ptr_add(self.scratch, _MOST_VECTORS * _DEPTH + v * self.pitch)
        return b.ptr_add(first, w)

    def read(self, at: Value, type: Type) -> Value:
        return convert(self.ctx.b, self.ctx.b.ptr_load(at, type), self.casts)

    @contextmanager
    def each(self, stop: Value) -> Iterator[tuple[Value, Value]]:
        """Each vector, and each index below `stop`."""
        b = self.ctx.b
        with b.scf_for(0, self.p.vector_count) as v, b.scf_for(0, stop) as index:
            yield v, index

    def emit_dots(self, matrix: Value, steps: Value) -> None:
        """K is contiguous: a sum is a dot product. Those beyond the last repeat it."""
        ctx, b, p = self.ctx, self.ctx.b, self.p
        whole = steps - steps % self.lanes
        with b.scf_for(0, p.width, _SUMS) as w, b.scf_for(0, p.vector_count) as v:
            lines = [
                b.ptr_add(matrix, b.min(w + n, p.width - 1) * p.matrix_w)
                for n in range(_SUMS)
            ]
            cells = [b.var(empty_sum(b, self.vector)) for _ in lines]
            with b.scf_for(0, whole, self.lanes) as k:
                factor = b.ptr_load(self.factor_at(v, k), self.vector)
                for line, cell in zip(lines, cells, strict=True):
                    value = self.read(b.ptr_add(line, k), self.stored)
                    emit_multiply_add(ctx, cell, factor, value)
            cells = [b.var(b.fold_lanes("add", b.get(cell))) for cell in cells]
            with b.scf_for(whole, steps) as k:
                factor = b.ptr_load(self.factor_at(v, k), self.elem)
                for line, cell in zip(lines, cells, strict=True):
                    value = self.read(b.ptr_add(line, k), self.casts[0])
                    emit_multiply_add(ctx, cell, factor, value)
            for n, cell in enumerate(cells):
                at = b.ptr_add(self.sum_at(v, w), n)
                b.ptr_store(at, b.ptr_load(at, self.elem) + b.get(cell))

    def emit_scaled_lines(self, matrix: Value, steps: Value) -> None:
        """The width is contiguous: each line of the matrix is scaled and added.

        A register that would cross the end of a line moves back. Its sums do not.
        """
        ctx, b, p, lanes = self.ctx, self.ctx.b, self.p, self.lanes
        per_line = max(1, CACHE_LINE // (lanes * self.casts[0].size))
        with (
            b.scf_for(0, steps, _BAND) as band,
            b.scf_for(0, p.width, _SUMS * lanes) as w,
            b.scf_for(0, p.vector_count) as v,
        ):
            places = [b.ptr_add(self.sum_at(v, w), n * lanes) for n in range(_SUMS)]
            columns = [b.min(w + n * lanes, p.width - lanes) for n in range(_SUMS)]
            cells = [b.var(b.ptr_load(at, self.vector)) for at in places]
            with b.scf_for(band, b.min(band + _BAND, steps)) as k:
                factor = b.spread(b.ptr_load(self.factor_at(v, k), self.elem), lanes)
                line = b.ptr_add(matrix, k * p.matrix_k)
                for column in columns[::per_line]:
                    b.prefetch(b.ptr_add(line, _LINES_AHEAD * p.matrix_k + column), 2)
                for column, cell in zip(columns, cells, strict=True):
                    value = self.read(b.ptr_add(line, column), self.stored)
                    emit_multiply_add(ctx, cell, factor, value)
            for at, cell in zip(places, cells, strict=True):
                b.ptr_store(at, b.get(cell))
