"""Copies of tile after tile of a matrix from global memory to LDS, by a whole block.

`start` and `finish` are the fast path. Its buffer resource starts at the tile's rows,
so the matrix may have any size, but it serves only the first `fast_tiles`. `load`
serves any tile, at any alignment, and writes zeros beyond the matrix.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import reduce

from ..arch.banks import BANK_BYTES
from ..ir import I16, I32, I64, IRBuilder, Value, VectorType
from ..ir.builder import Index
from ..ir.types import size_of
from .lds import LdsLayout, words
from .matrices import Matrix
from .thread_maps import ThreadMap

# As an unsigned offset, this lies beyond every buffer that is made here.
_OUTSIDE = -(1 << 31)


class CoalescedTileLoader:
    """Copies through registers. Tiles follow each other along `axis` of `matrix`.

    Make it outside any loop: it computes each lane's addresses once.
    """

    is_direct = False

    def __init__(
        self,
        b: IRBuilder,
        matrix: Matrix,
        threads: ThreadMap,
        layout: LdsLayout,
        axis: int = 1,
    ) -> None:
        tile = threads.in_lds(threads.rows, threads.columns)
        if (layout.dtype, layout.rows, layout.columns) != (matrix.dtype, *tile):
            raise ValueError(f"{layout} cannot hold a {tile} tile of {matrix.dtype}")
        self.b, self.matrix, self.threads = b, matrix, threads
        self.layout, self.axis = layout, axis
        self._row, self._column = threads.origin(b.thread_id_x())
        self._pitch = matrix.stride * matrix.dtype.size
        # LLVM clamps in a vector register, and would then loop over lanes at each load.
        self._bytes = b.to_sgpr_u32(b.clamp(matrix.rows, 0, threads.rows)) * self._pitch
        self._first = b.buffer_rsrc(matrix.ptr, self._bytes)
        turned = range(threads.chunk if threads.transposed else 1)
        steps = [(y, x + i) for y, x in threads.steps for i in turned]
        self._cursor = layout.cursor(
            b,
            lambda thread: threads.in_lds(*threads.origin(thread)),
            threads.threads,
            [threads.in_lds(*step) for step in steps],
        )
        self._offsets = self._buffer_offsets()

    def _pieces(self) -> Iterator[tuple[int, int]]:
        """How far down and across from this thread's origin each of its loads is."""
        for down, across in self.threads.steps:
            yield from ((down + i, across) for i in range(self.threads.depth))

    def _buffer_offsets(self) -> list[Value]:
        """Rows beyond the matrix are beyond the buffer. Columns need a test."""
        starts = {}
        for across in range(0, self.threads.columns, self.threads.reach):
            starts[across] = self._offset(self._row, self._column + across)
        return [starts[across] + self._pitch * down for down, across in self._pieces()]

    def _offset(self, row: Value, column: Value) -> Value:
        offset = row * self._pitch + column * self.matrix.dtype.size
        if self.axis == 1 and not self.threads.is_uneven:
            return offset
        inside = column < self.b.min(self.matrix.columns, self.threads.columns)
        return self.b.select(inside, offset, _OUTSIDE)

    def _if_in_tile(self, across: int) -> AbstractContextManager[object]:
        """Leave out the threads that a narrow tile has no work for."""
        if across + self.threads.reach <= self.threads.columns:
            return nullcontext()
        return self.b.scf_if(self._column < self.threads.columns - across)

    def _tile(self, index: Index) -> Matrix:
        threads = self.threads
        if self.axis == 0:
            return self.matrix.corner(self.b, index * threads.rows, 0)
        return self.matrix.corner(self.b, 0, index * threads.columns)

    def fast_tiles(self) -> Value:
        """How many tiles are whole along `axis`, if buffer loads can reach them.

        That takes rows that are aligned to 4 bytes, and a tile within 2 GiB.
        """
        b, matrix, threads = self.b, self.matrix, self.threads
        address = b.cast(b.bitcast(matrix.ptr, I64), I32)
        aligned = b.cmp_eq((address | self._pitch) & BANK_BYTES - 1, 0)
        near = matrix.stride < -_OUTSIDE // ((threads.rows + 1) * matrix.dtype.size)
        if self.axis == 1:
            count = matrix.columns // threads.columns
        else:
            # A load that crosses the end of a row must find more rows after it.
            crosses = b.cmp_ne(matrix.columns % threads.chunk, 0)
            spare = b.cast(crosses, I32) * threads.chunk
            count = (matrix.rows - spare) // threads.rows
        return b.select(aligned & near, b.max(count, 0), 0)

    def _buffer(self, index: Index) -> tuple[Value, Index]:
        """A tile's resource and scalar offset. All of its rows are within 2 GiB."""
        b, threads = self.b, self.threads
        if self.axis == 1:
            return self._first, index * (threads.columns * threads.dtype.size)
        start = self.matrix.address(b, b.index(index) * threads.rows, 0)
        # Chips differ on a load that is partly outside, so the last one must not be.
        return b.buffer_rsrc(start, self._bytes + threads.width), 0

    def start(self, index: Index, lds: Value) -> list[Value]:
        """Begin to copy one of the `fast_tiles` to `lds`.

        Beyond the edge that is not along `axis`, the tile holds unspecified values.
        """
        (buffer, skip), type = self._buffer(index), words(self.threads.width)
        return [self.b.buffer_load(buffer, at, skip, type) for at in self._offsets]

    def finish(self, started: Sequence[Value], lds: Value) -> None:
        """Write what `start` gave. A barrier then shows the tile to the block."""
        self._store(started, lds)

    def _store(self, loaded: Sequence[Value], lds: Value) -> None:
        b, threads = self.b, self.threads
        pointers = iter(self._cursor.pointers(b, lds))
        for number, (_, across) in enumerate(threads.steps):
            values = loaded[number * threads.depth :][: threads.depth]
            with self._if_in_tile(across):
                if threads.transposed:
                    values = _transposed(b, values, threads.dtype.bits)
                for value in values:
                    b.ptr_store(next(pointers), value, align=size_of(value.type))

    def load(self, index: Index, lds: Value) -> None:
        """Copy any tile. Every thread must call this, and a barrier must follow."""
        b, threads = self.b, self.threads
        # An opaque index keeps LLVM from carrying each address round the loop.
        tile = self._tile(b.to_sgpr_u32(b.operand(index, I32)))
        own = tile._replace(columns=b.min(tile.columns, threads.columns))
        own = own.corner(b, self._row, self._column)
        type, loaded = words(threads.width), []
        for down, across in self._pieces():
            cell = b.var(b.const(0, type))
            with b.scf_if((own.rows > down) & (own.columns >= across + threads.chunk)):
                address = own.address(b, down, across)
                b.set(cell, b.ptr_load(address, type, align=tile.dtype.size))
            loaded.append(cell)
        self._store([b.get(cell) for cell in loaded], lds)
        self._load_row_ends(tile, lds)

    def _load_row_ends(self, tile: Matrix, lds: Value) -> None:
        """Copy, one by one, the elements that are too few for a whole load."""
        b, threads = self.b, self.threads
        rest = b.clamp(tile.columns, 0, threads.columns) % threads.chunk
        with b.scf_if(rest > 0):
            b.sync_lds_only()
            count = b.min(tile.rows, threads.rows) * threads.chunk
            with b.scf_for(b.thread_id_x(), count, threads.threads) as number:
                row, place = number // threads.chunk, number % threads.chunk
                with b.scf_if(place < rest):
                    column = tile.columns - rest + place
                    value = b.ptr_load(tile.address(b, row, column), tile.dtype)
                    offset = self.layout.offset(*threads.in_lds(row, column))
                    b.ptr_store(b.smem_ptr_add(lds, offset), value)


class AsyncTileLoader(CoalescedTileLoader):
    """Copies straight to LDS, so `start` already writes and `finish` does nothing.

    The tile has arrived after `s_waitcnt(vmcnt=0)` and a barrier. A wave fills
    consecutive bytes, so each lane loads whatever the swizzle keeps in its own.
    """

    is_direct = True

    @staticmethod
    def why_not(threads: ThreadMap, layout: LdsLayout) -> str | None:
        """Why a tile cannot be loaded straight to LDS, or None if it can."""
        if threads.transposed:
            return "a direct load cannot transpose its tile"
        if not layout.keeps_rows:
            return "a direct load cannot skip padding, or swap rows"
        _, down, strips = threads.shape
        if strips > 1 or down & down - 1 or threads.reach < threads.columns:
            return (
                f"direct loads of {threads.width} bytes by {threads.threads} threads "
                f"do not cover a {threads.rows}x{threads.columns} tile of "
                f"{threads.dtype} in whole rows"
            )
        return None

    def _buffer_offsets(self) -> list[Value]:
        b, layout, size = self.b, self.layout, self.threads.dtype.size
        if reason := self.why_not(self.threads, layout):
            raise ValueError(f"{reason}: use CoalescedTileLoader")
        self._wave = b.readfirstlane(b.thread_id_x()) * self.threads.width
        # A piece's rows and a thread's share no bit, so their twists are independent.
        own = self._column ^ layout.twist(self._row) // size
        return [
            self._offset(self._row, own ^ layout.twist(down) // size)
            + self._pitch * down
            for down, _ in self._pieces()
        ]

    def start(self, index: Index, lds: Value) -> list[Value]:
        b, (buffer, skip) = self.b, self._buffer(index)
        first, dwords = b.smem_ptr_add(lds, self._wave), self.threads.width // I32.size
        for (down, _), offset in zip(self._pieces(), self._offsets, strict=True):
            place = b.smem_ptr_add(first, down * self.layout.pitch)
            b.async_buffer_load_lds(buffer, place, offset, skip, dwords)
        return []

    def finish(self, started: Sequence[Value], lds: Value) -> None:
        pass


def _transposed(b: IRBuilder, rows: Sequence[Value], bits: int) -> list[Value]:
    """The columns of rows of `bits`-bit elements. Both are vectors of words."""
    side, count = I32.bits // bits, size_of(rows[0].type) // I32.size
    bands = [
        _transposed_squares(b, rows[top : top + side], bits)
        for top in range(0, len(rows), side)
    ]
    joined = [reduce(b.vec_concat, alike) for alike in zip(*bands, strict=True)]
    return [
        b.shuffle(whole, whole, range(place, count * len(bands), count))
        for place in range(count)
        for whole in joined
    ]


def _transposed_squares(b: IRBuilder, rows: Sequence[Value], bits: int) -> list[Value]:
    """Turn each square that is one word wide, in forms that LLVM makes `v_perm` of."""
    if bits == 16:
        type, count = rows[0].type, size_of(rows[0].type) // I16.size
        top, bottom = (b.bitcast(row, VectorType(I16, count)) for row in rows)
        evens = [i + row for i in range(0, count, 2) for row in (0, count)]
        picks = evens, [i + 1 for i in evens]
        return [b.bitcast(b.shuffle(top, bottom, pick), type) for pick in picks]
    if bits == 8:
        (w, x, y, z), even = rows, 0x00FF00FF
        evens_of = w & even | (x & even) << 8, y & even | (z & even) << 8
        odds_of = w >> 8 & even | x & ~even, y >> 8 & even | z & ~even
        halves = [_transposed_squares(b, pair, 16) for pair in (evens_of, odds_of)]
        return [half[i] for i in range(2) for half in halves]
    return list(rows)
