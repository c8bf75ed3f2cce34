"""Products in which one operand is only a few vectors.

Each element of the other operand, the matrix, is then used too few times to repay its
packing, and a few columns would fill little of a panel. So the matrix is read once, in
place, along whichever of its axes is contiguous.
"""

from __future__ import annotations

from dataclasses import dataclass

from ....ir import PtrType, Value
from ...addressing import Box
from ..tiles.context import Context
from ..tiles.routines import Casts, Copy
from .across import Across
from .dots import Dots
from .streams import DEPTH, GROUP, Stream, factor_pitch, piece_width
from .terms import Terms, empty_sum

MOST_ROWS = 16
# With less, adding up the lanes of dot products costs more than packing B.
_DEPTH_A_ROW = 8
# A load waits for an earlier store at the same place in another page. So long rows of
# sums are skewed, by more than a piece.
_PAGE_BYTES, _SKEW_BYTES = 4096, 768


def as_thin(
    ctx: Context, terms: Terms, acc: Box, a: Box, b: Box, *, alike: bool
) -> tuple[Value, list[Value]]:
    """Whether `a @ b` is thin, and the last arguments of `Thin`.

    If the operands' types are `alike`, a few columns are the vectors of the transpose.
    """
    (rows, depth), (_, columns) = a.extents, b.extents
    acc_t, a_t, b_t = (box.strides[::-1] for box in (acc, a, b))
    args = [rows, columns, *acc.strides, a.ptr, *a.strides, b.ptr, *b.strides]
    # Each pass over lines that run across K would put their factors in pairs again.
    most = ctx.b.select(
        ctx.b.cmp_eq(b.strides[0], 1),
        ctx.b.index(MOST_ROWS),
        MOST_ROWS // terms.group,
    )
    few = (rows <= MOST_ROWS) & (rows <= most)
    few &= ctx.b.cmp_ne(b.strides[0], 1) | (depth >= rows * _DEPTH_A_ROW)
    if alike:
        flip = (columns < rows) & (columns <= max(GROUP, terms.lanes // 2))
        transposed = columns, rows, *acc_t, b.ptr, *b_t, a.ptr, *a_t
        args = [ctx.b.select(flip, *x) for x in zip(transposed, args, strict=True)]
        few |= flip
    width, (matrix_k, matrix_w), equal = args[1], args[-2:], ctx.b.cmp_eq
    fills_registers = ctx.b.select(
        equal(matrix_k, 1),
        depth >= terms.span,
        equal(matrix_w, 1) & (width >= piece_width(terms)),
    )
    whole = map(ctx.views.is_whole, (a, b))
    return ctx.views.all_of(few, fills_registers, *whole), args


def emit_thin(
    ctx: Context, routine: Thin, acc: Value, adds: bool, depth: Value, args: list[Value]
) -> None:
    b, terms = ctx.b, routine.terms
    count, width = args[:2]
    # An odd number of registers keeps the rows of sums in different cache sets.
    pitch = (b.cdiv(width, GROUP * terms.lanes) * GROUP + 1) * terms.lanes
    page, skew = (n // terms.total.size for n in (_PAGE_BYTES, _SKEW_BYTES))
    pitch = b.select(pitch > page, b.cdiv(pitch - skew, page) * page + skew, pitch)
    rows = b.cdiv(count, GROUP) * GROUP
    scratch = ctx.scratch("thin", terms.total, rows + 1, pitch + factor_pitch(terms))
    ctx.call(routine, acc, int(adds), depth, scratch, rows, pitch, *args)


@dataclass(frozen=True)
class Thin:
    """`acc[v, w] (+)= sum(vectors[v, k] * matrix[k, w])`, with a stride for each axis.

    `(acc, adds, depth, scratch, rows, pitch, count, width, acc_v, acc_w, vectors,
    vectors_v, vectors_k, matrix, matrix_k, matrix_w)`. `scratch` holds `rows` rows of
    `pitch` sums, one of zeros, and `rows` rows of factors. The casts end in a factor.
    """

    terms: Terms
    vector_casts: Casts
    matrix_casts: Casts

    def emit(self, ctx: Context, *params: Value) -> None:
        acc, adds, depth, sums, rows, pitch, count, width, acc_v, acc_w = params[:10]
        vectors, vectors_v, vectors_k, matrix, matrix_k, matrix_w = params[10:]
        b, terms = ctx.b, self.terms
        zeros = b.ptr_add(sums, rows * pitch)
        factors = b.bitcast(b.ptr_add(zeros, pitch), PtrType(terms.factor))
        stride = factor_pitch(terms) * terms.group
        _clear(ctx, sums, rows * pitch, empty_sum(b, terms.sums))
        if terms.group > 1:
            _clear(ctx, zeros, pitch, b.const(0, terms.sums))
        dots = b.cmp_eq(matrix_k, 1)
        # One vector has the room of a whole group.
        size = b.select(b.cmp_eq(count, 1), b.index(GROUP), 1) * (DEPTH * terms.group)
        # The last block takes a sliver with it, which would not fill a register.
        blocks = b.max(b.cdiv(depth - terms.span + 1, size), 1)
        with b.scf_for(0, blocks) as block:
            start = block * size
            steps = b.select(block < blocks - 1, size, depth - start)
            # What no vector fills is zero: spare rows, and half of a last pair.
            with b.scf_for(b.select(count % GROUP > 2, count, rows), rows) as v:
                row = b.bitcast(b.ptr_add(factors, v * stride), PtrType(terms.word))
                _clear(ctx, row, b.cdiv(steps, terms.group), b.const(0, terms.words))
            if terms.group > 1:
                with b.scf_for(0, count) as v:
                    end = b.ptr_add(factors, v * stride + steps)
                    b.ptr_store(end, b.const(0, terms.factor))
            source = b.ptr_add(vectors, start * vectors_k), vectors_v, vectors_k
            copy = Copy(self.vector_casts, False)
            ctx.call(copy, factors, stride, 1, *source, count, steps)
            words = b.bitcast(factors, PtrType(terms.word))
            first = b.ptr_add(matrix, start * matrix_k)
            line = b.select(dots, matrix_w, matrix_k)
            stream = Stream(sums, pitch, words, count, first, line, width, steps, zeros)
            along, across = b.scf_if_else(dots)
            with along:
                Dots(ctx, terms, self.matrix_casts, stream).emit()
            with across:
                Across(ctx, terms, self.matrix_casts, stream).emit()
        piece = piece_width(terms)
        rest = b.select(dots, 0, width % piece)
        with b.scf_for(0, count) as v:
            row, to = b.ptr_add(sums, v * pitch), b.ptr_add(acc, v * acc_v)
            with b.scf_for(width - rest, width, terms.lanes) as w:
                # The last piece had moved back, to end with the line.
                last = b.ptr_add(row, w)
                moved = b.ptr_load(b.ptr_add(last, piece - rest), terms.sums)
                b.ptr_store(last, moved)
            self._emit_row(ctx, to, acc_w, row, width, adds > 0)

    def _emit_row(
        self, ctx: Context, to: Value, step: Value, row: Value, n: Value, adds: Value
    ) -> None:
        b, terms = ctx.b, self.terms
        whole = b.select(b.cmp_eq(step, 1), n - n % terms.lanes, 0)
        for type, start, stop in ((terms.sums, 0, whole), (terms.total, whole, n)):
            with b.scf_for(start, stop, getattr(type, "count", 1)) as w:
                at, old = b.ptr_add(to, w * step), b.var(b.const(0, type))
                with b.scf_if(adds):
                    b.set(old, b.ptr_load(at, type))
                b.ptr_store(at, b.get(old) + b.ptr_load(b.ptr_add(row, w), type))


def _clear(ctx: Context, first: Value, count: Value, register: Value) -> None:
    """Store whole registers, until at least `count` elements are covered."""
    b = ctx.b
    with b.scf_for(0, count, ctx.cpu.lanes(register.elem.size)) as at:
        b.ptr_store(b.ptr_add(first, at), register)
