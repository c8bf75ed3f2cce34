"""The routines that multiply rows of A, in place, by packed panels of B.

A block of B is a sequence of panels, each `depth` rows of `Shape.width` elements.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from ....arch.cpu import CACHE_LINE
from ....ir import I32, PtrType, Value, VectorType
from ..tiles.context import Context
from .shapes import Shape

_UNROLL = 4
_ROWS_AHEAD = 2
_STEPS_AHEAD = 8


class Product(NamedTuple):
    """`result = addend + A @ B`. Strides are those of rows, in elements.

    The first `out_panels` panels of the result go to `out` and the others to `acc`.
    The addend is `acc` if `accumulate` is 1, and zero if it is 0. A sparse A holds
    `depth` values a row, and `offsets`, laid out like it, finds each one's row in a
    panel; `panel_size` is in elements. Each tile prefetches the next `upcoming_step`
    bytes of `upcoming` for each unrolled step of K.
    """

    a: Value
    offsets: Value
    a_stride: Value
    packed: Value
    panel_size: Value
    panels: Value
    depth: Value
    acc: Value
    acc_stride: Value
    accumulate: Value
    out: Value
    out_stride: Value
    out_panels: Value
    upcoming: Value
    upcoming_step: Value


@dataclass(frozen=True)
class Rows:
    """`(rows, *Product)`: any number of rows, as strips."""

    shape: Shape
    sparse: bool

    def emit(self, ctx: Context, *params: Value) -> None:
        b, rows, whole = ctx.b, params[0], Product(*params[1:])
        tallest, *others = self.shape.heights
        done, upcoming = b.var(b.index(0)), b.var(whole.upcoming)
        advance = whole.upcoming_step * (whole.depth // _UNROLL) * whole.panels
        with b.loop():
            row = b.get(done)
            left = rows - row
            with b.scf_if(left <= 0):
                b.break_loop()
            part = whole._replace(
                a=b.ptr_add(whole.a, row * whole.a_stride),
                offsets=b.ptr_add(whole.offsets, row * whole.a_stride),
                acc=b.ptr_add(whole.acc, row * whole.acc_stride),
                out=b.ptr_add(whole.out, row * whole.out_stride),
                upcoming=b.get(upcoming),
            )
            b.set(upcoming, b.ptr_add(part.upcoming, advance))
            for height in (tallest, *others):
                fits = left >= height
                if height == tallest and 4 in others and tallest < 8:
                    # Two strips of 4 are faster than a tall one and a sliver.
                    fits &= b.cmp_ne(left, 8)
                with b.scf_if(fits):
                    ctx.call(Strip(self.shape, self.sparse, height), *part)
                    b.set(done, row + height)
                    b.continue_loop()


@dataclass(frozen=True)
class Strip:
    """`(*Product)`: `height` rows, as one register tile for each panel."""

    shape: Shape
    sparse: bool
    height: int

    def emit(self, ctx: Context, *params: Value) -> None:
        b, shape, p = ctx.b, self.shape, Product(*params)
        vector = VectorType(shape.elem, shape.lanes)
        zeros = b.bitcast(b.data(bytes(shape.width * shape.elem.size)), p.acc.type)
        with b.scf_for(0, p.panels) as panel:
            acc = b.ptr_add(p.acc, panel * shape.width)
            direct, adds = panel < p.out_panels, p.accumulate > 0
            to = b.select(direct, b.ptr_add(p.out, panel * shape.width), acc)
            targets = self._lines(ctx, to, b.select(direct, p.out_stride, p.acc_stride))
            addend = b.select(adds, acc, zeros)
            addend_stride = b.select(adds, p.acc_stride, 0)
            self._prefetch_result(ctx, targets)
            # -0.0 is the one value whose addition changes no other.
            start = b.const(-0.0 if shape.elem.is_float else 0, vector)
            sums = [[b.var(start) for _ in range(shape.vectors)] for _ in targets]
            self._emit_steps(ctx, p, panel, sums)
            addends = self._lines(ctx, addend, addend_stride)
            for cells, source, target in zip(sums, addends, targets, strict=True):
                for n, cell in enumerate(cells):
                    old = b.ptr_load(b.ptr_add(source, n * shape.lanes), vector)
                    b.ptr_store(b.ptr_add(target, n * shape.lanes), old + b.get(cell))

    def _lines(self, ctx: Context, first: Value, stride: Value) -> list[Value]:
        lines = [first]
        while len(lines) < self.height:
            lines.append(ctx.b.ptr_add(lines[-1], stride))
        return lines

    def _prefetch_result(self, ctx: Context, lines: list[Value]) -> None:
        b, shape = ctx.b, self.shape
        columns = (
            *range(0, shape.width, CACHE_LINE // shape.elem.size),
            shape.width - 1,
        )
        for line in lines:
            for column in columns:
                b.prefetch(b.ptr_add(line, column))

    def _emit_steps(
        self, ctx: Context, p: Product, panel: Value, sums: list[list[Value]]
    ) -> None:
        b = ctx.b
        packed = b.ptr_add(p.packed, panel * p.panel_size)
        rows = self._lines(ctx, p.a, p.a_stride)
        offsets = self._lines(ctx, p.offsets, p.a_stride)
        unrolled = b.index(0)
        if self.height == self.shape.rows and not self.sparse:
            groups = p.depth // _UNROLL
            unrolled = groups * _UNROLL
            upcoming = b.ptr_add(p.upcoming, panel * groups * p.upcoming_step)
            # Each panel fetches its share of the next strip of A.
            ahead = b.min(panel * _ROWS_AHEAD, self.height - _ROWS_AHEAD) + self.height
            with b.scf_for(0, groups) as group:
                k = group * _UNROLL
                b.prefetch(b.ptr_add(upcoming, group * p.upcoming_step), 2)
                for n in range(_ROWS_AHEAD):
                    b.prefetch(
                        b.ptr_add(b.ptr_add(p.a, (ahead + n) * p.a_stride), k), 2
                    )
                for n in range(_UNROLL):
                    self._emit_step(ctx, rows, offsets, packed, k, n, sums)
        with b.scf_for(unrolled, p.depth) as k:
            self._emit_step(ctx, rows, offsets, packed, k, 0, sums)

    def _emit_step(
        self,
        ctx: Context,
        rows: list[Value],
        offsets: list[Value],
        packed: Value,
        base: Value,
        step: int,
        sums: list[list[Value]],
    ) -> None:
        """Add column `base + step` of A, times its row of B, to the tile."""
        b, shape = ctx.b, self.shape

        def load_row(line: Value) -> list[Value]:
            vector = VectorType(shape.elem, shape.lanes)
            starts = range(0, shape.width, shape.lanes)
            return [b.ptr_load(b.ptr_add(line, start), vector) for start in starts]

        def element(line: Value) -> Value:
            assert isinstance(line.type, PtrType)
            return b.ptr_load(b.ptr_add(b.ptr_add(line, base), step), line.type.pointee)

        line = b.ptr_add(b.ptr_add(packed, base * shape.width), step * shape.width)
        right = [] if self.sparse else load_row(line)
        if ctx.cpu.vector_bytes >= CACHE_LINE and not self.sparse:
            # At a line for each vector, B streams faster than the hardware foresees.
            for n in range(shape.vectors):
                b.prefetch(
                    b.ptr_add(line, _STEPS_AHEAD * shape.width + n * shape.lanes)
                )
        fused = shape.elem.is_float and ctx.cpu.has_fma
        for row, offset, cells in zip(rows, offsets, sums, strict=True):
            left = b.spread(element(row), shape.lanes)
            if self.sparse:
                right = load_row(b.ptr_add(packed, b.index(element(offset))))
            for cell, factor in zip(cells, right, strict=True):
                old = b.get(cell)
                b.set(cell, b.fma(left, factor, old) if fused else left * factor + old)


OFFSET = I32


def upcoming_step(ctx: Context, shape: Shape, rows: Value) -> Value:
    """The step at which `rows` rows prefetch a block the size of their own."""
    b = ctx.b
    strips = b.max(rows // shape.rows - 1, 1)
    block_bytes = _UNROLL * shape.width * shape.elem.size
    return b.min(b.cdiv(block_bytes, strips), CACHE_LINE)
