"""The routines that multiply rows of A, in place, by packed panels of B.

A block of B is a sequence of panels, each `depth` rows of `Shape.width` elements. A
strip of A stays in the L1 cache while the panels stream past it from L2. Meanwhile the
next strip, and a little of the next block of B, are prefetched.
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

from ....arch.cpu import CACHE_LINE
from ....ir import I32, IRBuilder, Value, VectorType
from ...addressing import pointee
from ..tiles.context import Context
from ..tiles.routines import Copy
from .shapes import MAX_DEPTH, Shape
from .terms import Terms, empty_sum

# The type of `Product.offsets`.
OFFSET = I32

_UNROLL = 4
_EDGE_ROWS = 8
_STEPS_AHEAD = 8
# The columns of a usual block, whose panels share the prefetching of the next strip.
_USUAL_COLUMNS = 256
# Addresses this far apart compete for one set of the L1 cache.
_CACHE_WAY_BYTES = 4096
# Copying a strip out of one cache set pays where it meets this many panels.
_PANELS_WORTH_A_COPY = 8


class Product(NamedTuple):
    """`result = addend + A @ B`. Strides are those of rows. A and B count in words.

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


def upcoming_step(b: IRBuilder, shape: Shape, rows: Value) -> Value:
    """The step at which `rows` rows prefetch a block of B the size of their own."""
    strips = b.max(rows // shape.rows - 1, 1)
    return b.min(b.cdiv(_UNROLL * shape.width * shape.elem.size, strips), CACHE_LINE)


def spread_stride(shape: Shape, depth: int) -> int:
    """A row stride for copies of A that keeps the rows in different cache sets."""
    return depth + CACHE_LINE // shape.elem.size


@dataclass(frozen=True)
class Rows:
    """`(rows, *Product)`: any number of rows, as strips."""

    shape: Shape
    terms: Terms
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
            following = b.ptr_add(part.a, tallest * part.a_stride), part.a_stride
            part = self._spread(ctx, part, b.min(left, tallest))
            for height in (tallest, *others):
                fits = left >= height
                if height == tallest and 4 < tallest < 8:
                    # Two strips of 4 are faster than a tall one and a sliver.
                    fits &= b.cmp_ne(left, 8)
                with b.scf_if(fits):
                    strip = Strip(self.shape, self.terms, self.sparse, height)
                    ctx.call(strip, *following, *part)
                    b.set(done, row + height)
                    b.continue_loop()

    def _spread(self, ctx: Context, part: Product, rows: Value) -> Product:
        """`part`, with a copy of its strip if the rows would evict each other."""
        b, elem = ctx.b, self.terms.word
        if self.sparse:
            return part
        stride = spread_stride(self.shape, MAX_DEPTH)
        copy = b.bitcast(b.stack(self.shape.rows * stride * elem.size), part.a.type)
        aliased = b.cmp_eq(part.a_stride * elem.size & _CACHE_WAY_BYTES - 1, 0)
        copied = aliased & (part.panels >= _PANELS_WORTH_A_COPY)
        with b.scf_if(copied):
            source = part.a, part.a_stride, 1
            ctx.call(Copy((elem,), True), copy, stride, 1, *source, rows, part.depth)
        return part._replace(
            a=b.select(copied, copy, part.a),
            a_stride=b.select(copied, stride, part.a_stride),
        )


def lines_of(b: IRBuilder, first: Value, stride: Value, count: int) -> list[Value]:
    lines = [first]
    while len(lines) < count:
        lines.append(b.ptr_add(lines[-1], stride))
    return lines


def opaque(b: IRBuilder, ptr: Value) -> Value:
    """`ptr` in a register of its own: LLVM would recompute it in every iteration."""
    return b.emit("asm", ptr, type=ptr.type, text="", constraints="=r,0").value


@dataclass(frozen=True)
class Strip:
    """`(next_a, next_stride, *Product)`: `height` rows, a register tile a panel."""

    shape: Shape
    terms: Terms
    sparse: bool
    height: int

    def emit(self, ctx: Context, *params: Value) -> None:
        b, shape, p = ctx.b, self.shape, Product(*params[2:])
        vector = VectorType(shape.elem, shape.lanes)
        zeros = b.bitcast(b.data(bytes(shape.width * shape.elem.size)), p.acc.type)
        with b.scf_for(0, p.panels) as panel:
            acc, adds = b.ptr_add(p.acc, panel * shape.width), p.accumulate > 0
            addend = b.select(adds, acc, zeros), b.select(adds, p.acc_stride, 0)
            for line in lines_of(b, *addend, self.height):
                for column in range(0, shape.width, CACHE_LINE // shape.elem.size):
                    b.prefetch(b.ptr_add(line, column))
            rows = lines_of(b, p.a, p.a_stride, self.height)
            packed = b.ptr_add(p.packed, panel * p.panel_size)
            tile = _Tile(ctx, self, p, rows, packed, shape.vectors)
            done = b.index(0)
            if self.height == shape.rows and not self.sparse:
                done = tile.emit_unrolled(panel, *params[:2])
            with b.scf_for(done, p.depth) as k:
                tile.emit_step(k, 0)
            direct = panel < p.out_panels
            to = b.select(direct, b.ptr_add(p.out, panel * shape.width), acc)
            stride = b.select(direct, p.out_stride, p.acc_stride)
            sources = lines_of(b, opaque(b, addend[0]), addend[1], self.height)
            targets = lines_of(b, to, stride, self.height)
            for cells, source, target in zip(tile.sums, sources, targets, strict=True):
                for n, cell in enumerate(cells):
                    old = b.ptr_load(b.ptr_add(source, n * shape.lanes), vector)
                    b.ptr_store(b.ptr_add(target, n * shape.lanes), old + b.get(cell))


@dataclass(frozen=True)
class Edge:
    """`(rows, vectors, *Product)`: the first `vectors` of one panel, into `acc`.

    Its tiles are two vectors wide, or one. Rows beyond the last repeat it.
    """

    shape: Shape
    terms: Terms

    def emit(self, ctx: Context, *params: Value) -> None:
        b, (count, vectors), p = ctx.b, params[:2], Product(*params[2:])
        with b.scf_for(0, count, _EDGE_ROWS) as first:
            numbers = [b.min(first + n, count - 1) for n in range(_EDGE_ROWS)]
            done = b.index(0)
            for size in (2, 1) if self.shape.vectors >= 4 else (1,):
                stop = vectors - vectors % size
                with b.scf_for(done, stop, size) as vector:
                    self._emit_tile(ctx, p, numbers, vector * self.shape.lanes, size)
                done = stop

    def _emit_tile(
        self, ctx: Context, p: Product, numbers: list[Value], column: Value, size: int
    ) -> None:
        b, sums = ctx.b, self.terms.sums
        strip = Strip(self.shape, self.terms, False, _EDGE_ROWS)
        rows = [b.ptr_add(p.a, row * p.a_stride) for row in numbers]
        tile = _Tile(ctx, strip, p, rows, b.ptr_add(p.packed, column), size)
        with b.scf_for(0, p.depth) as k:
            tile.emit_step(k, 0)
        lines = [b.ptr_add(p.acc, row * p.acc_stride + column) for row in numbers]
        places = [b.ptr_add(at, n * sums.count) for at in lines for n in range(size)]
        olds = [b.var(b.const(0, sums)) for _ in places]
        with b.scf_if(p.accumulate > 0):
            for old, at in zip(olds, places, strict=True):
                b.set(old, b.ptr_load(at, sums))
        for old, at, cell in zip(olds, places, chain(*tile.sums), strict=True):
            b.ptr_store(at, b.get(old) + b.get(cell))


class _Tile:
    """The sums of one register tile, and the steps of K that add to them."""

    def __init__(
        self,
        ctx: Context,
        strip: Strip,
        p: Product,
        rows: list[Value],
        packed: Value,
        vectors: int,
    ) -> None:
        b = ctx.b
        self.ctx, self.strip, self.p, self.packed = ctx, strip, p, packed
        terms = strip.terms
        starts = [empty_sum(b, terms.sums)] * vectors
        if terms.is_offset:
            last = b.ptr_add(packed, p.depth * strip.shape.width)
            places = lines_of(b, last, b.index(terms.lanes), vectors)
            starts = [b.ptr_load(at, terms.sums) for at in places]
        self.rows = [opaque(b, row) for row in rows]
        self.offsets = lines_of(b, p.offsets, p.a_stride, strip.height)
        self.sums = [[b.var(start) for start in starts] for _ in self.rows]

    def emit_unrolled(self, panel: Value, next_a: Value, next_stride: Value) -> Value:
        """The whole groups of steps, with their prefetches. Gives how many steps."""
        b, p, height = self.ctx.b, self.p, self.strip.height
        groups = p.depth // _UNROLL
        upcoming = b.ptr_add(p.upcoming, panel * groups * p.upcoming_step)
        share = min(2, -(-height * self.strip.shape.width // _USUAL_COLUMNS))
        ahead = [
            opaque(b, b.select(row < height, b.ptr_add(next_a, row * next_stride), p.a))
            for row in (panel * share + n for n in range(share))
        ]
        with b.scf_for(0, groups) as group:
            b.prefetch(b.ptr_add(upcoming, group * p.upcoming_step), 2)
            for line in ahead:
                b.prefetch(b.ptr_add(line, group * _UNROLL), 2)
            first = group * _UNROLL
            if self.ctx.cpu.machine == "aarch64":
                # Unrolled, LLVM pairs the loads of A across steps, and spills sums.
                with b.scf_for(first, first + _UNROLL) as k:
                    self.emit_step(k, 0)
            else:
                for n in range(_UNROLL):
                    self.emit_step(first, n)
        return groups * _UNROLL

    def emit_step(self, base: Value, step: int) -> None:
        """Add column `base + step` of A, times its row of B, to the sums."""
        b, cpu, shape = self.ctx.b, self.ctx.cpu, self.strip.shape
        terms = self.strip.terms
        columns = range(0, len(self.sums[0]) * shape.lanes, shape.lanes)

        def vectors(line: Value) -> list[Value]:
            return [b.ptr_load(b.ptr_add(line, n), terms.words) for n in columns]

        def element(line: Value) -> Value:
            return b.ptr_load(b.ptr_add(b.ptr_add(line, base), step), pointee(line))

        line = b.ptr_add(b.ptr_add(self.packed, base * shape.width), step * shape.width)
        right = [] if self.strip.sparse else vectors(line)
        if right and cpu.vector_bytes >= CACHE_LINE:
            # At a line for each vector, B streams faster than the hardware foresees.
            for n in columns:
                b.prefetch(b.ptr_add(line, _STEPS_AHEAD * shape.width + n))
        for row, offset, cells in zip(self.rows, self.offsets, self.sums, strict=True):
            left = b.spread(element(row), shape.lanes)
            if self.strip.sparse:
                right = vectors(b.ptr_add(self.packed, b.index(element(offset))))
            for cell, factor in zip(cells, right, strict=True):
                terms.emit_add(self.ctx, cell, left, factor)
