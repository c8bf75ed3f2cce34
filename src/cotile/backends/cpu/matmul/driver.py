"""The loops of one `mma`: cache blocks of B, and bands of rows of A under each."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

from ....ir import F32, I64, PTR, TF32, PtrType, Value, as_int
from ...accumulators import compute_type
from ...addressing import Box, Tile
from ..tiles.context import Context
from ..tiles.moves import casts_between, emit_copy, emit_snapshot
from ..tiles.routines import Casts
from .amx import MatrixStrip, Place
from .microkernel import OFFSET, Edge, Product, Rows, spread_stride, upcoming_step
from .offsets import emit_offsets
from .packing import emit_pack, panel_rows
from .reuse import Memo
from .shapes import choose_blocking, choose_shape, matrix_shape
from .streams import GROUP
from .swapped import can_swap, emit_swapped
from .terms import Terms, choose_packed_terms, choose_terms
from .thin import Thin, as_thin, emit_thin

# Where A must be converted or gathered, this many strips of it are staged at a time.
_BAND_STRIPS = 16
# Most proofs about blocks fail, slowly. One that holds saves little run time.
_PROOF_STEPS = 10

_Tile = TypeVar("_Tile", bound=Tile)


@dataclass(frozen=True)
class Operands:
    """Those of a `cpu.mma`. If `padded`, rows of `acc` have room for whole panels."""

    acc: Tile
    a: Tile
    b: Tile
    meta: Tile | None
    out: Tile | None
    zeroed: bool
    tf32: bool
    padded: bool
    needed: tuple[Value, ...] = ()


def emit_mma(ctx: Context, operands: Operands, memo: Memo | None) -> None:
    with ctx.bounds.effort(_PROOF_STEPS):
        _Driver(ctx, operands, memo if isinstance(operands.b, Box) else None).emit()


class _Driver:
    def __init__(self, ctx: Context, operands: Operands, memo: Memo | None) -> None:
        self.ctx, self.operands, self.memo = ctx, operands, memo
        self.elem = compute_type(operands.acc.elem)
        columns, depth = as_int(operands.acc.extents[1]), as_int(operands.b.extents[0])
        dense = () if operands.meta else (operands.a.elem, operands.b.elem)
        self.terms = choose_packed_terms(ctx.cpu, self.elem, *dense)
        self.shape = choose_shape(ctx.cpu, self.elem, columns)
        # The columns that `acc` has room for. Its storage is padded for vectors.
        self.room = operands.acc.extents[1]
        if operands.padded and columns:
            self.room = ctx.b.index(self.shape.padded(columns))
        if self.terms.matrix:
            self.shape = matrix_shape(self.elem)
        self.band = self.shape.rows * (1 if self.terms.matrix else _BAND_STRIPS)
        words = depth and self.terms.whole(-(-depth // self.terms.group))
        self.blocking = choose_blocking(ctx.cpu, self.shape, columns, words)
        self.a, self.b = self._boxed("a", operands.a), self._boxed("b", operands.b)
        self.meta = self._boxed("meta", operands.meta) if operands.meta else None
        # The columns of K that one column of A stands for.
        self.density = 1 if self.meta is None else 2
        self.acc = self._accumulator()
        self.out = self._direct_output()
        # What no output takes is not computed.
        needed = operands.needed or self.acc.extents
        if isinstance(operands.out, Box):
            needed = tuple(
                map(ctx.views.least, needed, ctx.views.ordered(operands.out).high)
            )
        self.rows, self.columns = (ctx.views.most(n, 0) for n in needed)

    def _boxed(self, name: str, tile: Tile) -> Box:
        if isinstance(tile, Box):
            return tile
        return emit_snapshot(self.ctx, ("gathered", name), tile, tile.extents)

    def _via(self, box: Box) -> Casts:
        return (TF32,) if self.operands.tf32 and box.elem is F32 else ()

    def _casts(self, box: Box, terms: Terms) -> Casts:
        return casts_between(box, *self._via(box), terms.factor)

    def _accumulator(self) -> Box:
        """`acc` where the microkernel can work on it in place, or else a copy."""
        ctx, acc, width = self.ctx, self.operands.acc, self.shape.width
        rows, columns = acc.extents
        if isinstance(acc, Box) and acc.stored is self.elem:
            fits = as_int(self.room % width) == 0
            unit = as_int(acc.strides[1]) == 1
            if fits and unit and as_int(ctx.views.is_whole(acc)):
                return acc
        stride = ctx.b.cdiv(columns, width) * width
        data = ctx.scratch("accumulator", self.elem, rows, stride)
        copy = ctx.views.buffer(acc.elem, data, acc.extents, (stride, 1))
        if not self.operands.zeroed:
            emit_copy(ctx, _unrounded(copy), _unrounded(acc))
        return copy

    def _direct_output(self) -> Box | None:
        """`out`, if it is a corner of the result that starts at element 0."""
        out, bounds = self.operands.out, self.ctx.bounds
        if not isinstance(out, Box) or not all(as_int(low) == 0 for low in out.low):
            return None
        if not all(map(bounds.at_most, out.extents, self.acc.extents)):
            return None
        return self.ctx.views.ordered(out)

    def _direct_panels(self) -> Value:
        """How many panels the microkernel can store straight into `out`."""
        b, out = self.ctx.b, self.out
        if out is None or {out.stored, out.elem, self.acc.elem} != {self.elem}:
            return b.index(0)
        unit = b.cmp_eq(out.strides[1], 1)
        return b.select(unit, self.columns // self.shape.width, 0)

    def emit(self) -> None:
        ctx, b, views = self.ctx, self.ctx.b, self.ctx.views
        # Beyond the last element of both operands, every product is zero.
        last = views.most(self.a.high[1] * self.density, self.b.high[0])
        total = views.most(last, 0)
        if self.meta is not None:
            total = b.cdiv(total, 4) * 4
        direct = self._direct_panels()
        forms = self._unpacked_forms(total) if self.meta is None else []
        packs = views.all_of(*(~applies for applies, _ in forms))
        for applies, emit_form in forms:
            ctx.branch(applies, emit_form)
        ctx.branch(packs, lambda: self._emit_blocks(total, direct))
        self._emit_result(b.select(packs, direct, 0) * self.shape.width)

    def _unpacked_forms(self, total: Value) -> list[tuple[Value, Callable[[], None]]]:
        """The ways that pack no B, of which at most one applies. They write `acc`."""
        ctx, acc, adds = self.ctx, self.acc, not self.operands.zeroed
        terms = choose_terms(ctx.cpu, self.elem, self.a.elem, self.b.elem)
        routine = Thin(terms, *(self._casts(x, terms) for x in (self.a, self.b)))
        alike = routine.vector_casts == routine.matrix_casts
        left = ctx.views.crop(self.a, (0, 0), (self.rows, total))
        right = ctx.views.crop(self.b, (0, 0), (total, self.columns))
        is_thin, args = as_thin(ctx, terms, acc, left, right, alike=alike)
        thin = partial(emit_thin, ctx, routine, acc.ptr, adds, total, args)
        if not self.terms.matrix:
            return [(is_thin, thin)]
        swaps = can_swap(ctx, self.terms, left, right)
        # Only a single pass over the matrix is faster than packing it for AMX.
        is_thin &= ~swaps & (args[0] <= GROUP)
        sums = _unrounded(ctx.views.crop(acc, (0, 0), (self.rows, self.columns)))
        swapped = partial(emit_swapped, ctx, self.terms, sums, left, right, adds=adds)
        return [(is_thin, thin), (swaps, swapped)]

    def _emit_blocks(self, total: Value, direct: Value) -> None:
        """`total` steps of K. The first `direct` panels go straight into `out`."""
        ctx, b, views = self.ctx, self.ctx.b, self.ctx.views
        # Blocks of equal depth, so that the last is no sliver.
        blocks, most = b.index(1), self.blocking.depth * self.terms.group
        if not ctx.bounds.at_most(total, most):
            blocks = views.most(b.cdiv(total, most), 1)
        unit = math.gcd(most, 16 * self.terms.group)
        depth = b.cdiv(total, blocks * unit) * unit
        with (
            ctx.loop(0, self.columns, self.blocking.columns) as column,
            ctx.loop(0, blocks) as block,
        ):
            start = block * depth
            extents = (
                views.most(views.least(depth, total - start), 0),
                views.least(self.blocking.columns, self.columns - column),
            )
            final = b.cmp_eq(block, blocks - 1)
            self._emit_block(
                views.crop(self.b, (start, column), extents),
                start,
                column,
                block > 0 if self.operands.zeroed else b.index(1),
                b.select(final, direct - column // self.shape.width, 0),
            )

    def _emit_result(self, stored_columns: Value) -> None:
        ctx, acc, out = self.ctx, self.acc, self.operands.out
        if self.out is not None:
            at, rest = (0, stored_columns), (self.rows, self.columns - stored_columns)
            to, source = (ctx.views.crop(box, at, rest) for box in (self.out, acc))
            ctx.branch(rest[1] > 0, lambda: emit_copy(ctx, to, source))
        elif out is not None:
            emit_copy(ctx, out, acc)
        elif acc is not self.operands.acc:
            emit_copy(ctx, _unrounded(self.operands.acc), _unrounded(acc))

    def _is_panel(self) -> bool:
        """Whether B already lies as packing would leave it."""
        right, width = self.b, self.shape.width
        layout = tuple(map(as_int, (right.extents[1], *right.strides)))
        return (
            self.meta is None
            and self._casts(right, self.terms) == (self.elem,)
            and layout == (width, width, 1)
            and bool(as_int(self.ctx.views.is_whole(right)))
        )

    def _packed(self, block: Box) -> tuple[Value, Value]:
        """The panels of a block of B, and those that will probably be needed next."""
        if self._is_panel():
            return block.ptr, block.ptr
        ctx = self.ctx
        size = panel_rows(self.terms, self.blocking.depth) * self.blocking.columns

        def pack(packed: Value) -> None:
            emit_pack(ctx, self.shape, self.terms, packed, block, self._via(block))

        if self.memo is None:
            packed = ctx.scratch("panels", self.terms.word, size)
            pack(packed)
            return packed, packed
        high = ctx.b.select(block.inside, block.high[0], 0), block.high[1]
        address = ctx.b.bitcast(block.ptr, I64)
        tag = address, *block.extents, *block.strides, *block.low, *high
        return self.memo.emit_lookup(ctx, self.terms.word, size, tag, pack)

    def _emit_block(
        self,
        block: Box,
        start: Value,
        column: Value,
        accumulate: Value,
        out_panels: Value,
    ) -> None:
        ctx, b, views, shape = self.ctx, self.ctx.b, self.ctx.views, self.shape
        packed, upcoming = self._packed(block)
        depth = block.extents[0] // self.density
        a = views.crop(self.a, (0, start // self.density), (self.rows, depth))
        group = self.terms.group
        whole_words = (b.cmp_eq(n % group, 0) for n in (depth, a.strides[0]))
        unit = b.cmp_eq(a.strides[1], 1)
        in_place = views.all_of(views.is_whole(a), unit, *whole_words)
        converts = self._casts(a, self.terms) != (self.terms.factor,)
        if self.meta or converts or self.terms.matrix:
            in_place &= False
        band = b.select(in_place, b.max(self.rows, 1), self.band)
        with ctx.loop(0, self.rows, band) as row:
            rows = b.min(band, self.rows - row)
            part = views.crop(a, (row, 0), (rows, depth))
            left, stride = self._left(part, in_place)
            acc, out = (
                b.ptr_add(box.ptr, row * box.strides[0] + column)
                for box in (self.acc, self.out or self.acc)
            )
            product = Product(
                left,
                self._offsets(row, start, part, stride),
                stride,
                packed,
                panel_rows(self.terms, b.cdiv(block.extents[0], group)) * shape.width,
                b.cdiv(block.extents[1], shape.width),
                b.cdiv(depth, group),
                acc,
                self.acc.strides[0],
                b.index(accumulate),
                b.bitcast(out, acc.type),
                (self.out or self.acc).strides[0],
                out_panels,
                b.bitcast(upcoming, PTR),
                upcoming_step(b, shape, rows),
            )
            if self.terms.matrix:
                step = part.strides[0] * part.stored.size
                following = b.ptr_add(b.bitcast(part.ptr, PTR), band * step)
                routine = MatrixStrip(shape, self.terms.matrix)
                ctx.call(routine, *Place(row, rows, following, step), *product)
            else:
                self._emit_band(rows, block.extents[1], product)

    def _emit_band(self, rows: Value, columns: Value, p: Product) -> None:
        """A last panel that is half empty costs only the vectors that it has."""
        ctx, b, shape = self.ctx, self.ctx.b, self.shape
        routine = Rows(shape, self.terms, self.meta is not None)
        if self.meta is not None or shape.vectors == 1:
            ctx.call(routine, rows, *p)
            return
        vectors = b.cdiv(columns % shape.width, shape.lanes)
        narrow = (vectors > 0) & (vectors <= shape.vectors // 2)
        panels = p.panels - b.index(narrow)
        ctx.call(routine, rows, *p._replace(panels=panels))
        last = p._replace(
            packed=b.ptr_add(p.packed, panels * p.panel_size),
            acc=b.ptr_add(p.acc, panels * shape.width),
        )
        edge = Edge(shape, self.terms)
        ctx.branch(narrow, lambda: ctx.call(edge, rows, vectors, *last))

    def _left(self, part: Box, in_place: Value) -> tuple[Value, Value]:
        """Where the microkernel finds a band of A, and its row stride there."""
        ctx, b, terms = self.ctx, self.ctx.b, self.terms
        ptr = b.var(b.bitcast(part.ptr, PtrType(terms.word)))
        stride = spread_stride(self.shape, self.blocking.depth)

        def stage() -> None:
            data = ctx.scratch("band", terms.word, self.band, stride)
            factors = b.bitcast(data, PtrType(terms.factor))
            words = terms.whole(b.cdiv(part.extents[1], terms.group))
            extents = part.extents[0], words * terms.group
            strides = stride * terms.group, 1
            to = ctx.views.buffer(terms.factor, factors, extents, strides)
            emit_copy(ctx, to, part, self._via(part))
            b.set(ptr, data)

        ctx.branch(~in_place, stage)
        return b.get(ptr), b.select(in_place, part.strides[0] // terms.group, stride)

    def _offsets(self, row: Value, start: Value, part: Box, stride: Value) -> Value:
        ctx = self.ctx
        if self.meta is None:
            return ctx.b.const(0, PtrType(OFFSET))
        data = ctx.scratch("offsets", OFFSET, self.band, stride)
        to = ctx.views.buffer(OFFSET, data, part.extents, (stride, 1))
        meta = ctx.views.crop(self.meta, (row, 0), self.meta.extents)
        emit_offsets(ctx, self.shape, to, meta, start // self.density)
        return data


def _unrounded(tile: _Tile) -> _Tile:
    """An accumulator with all the digits that its storage holds."""
    return replace(tile, elem=tile.stored) if isinstance(tile, Box) else tile
