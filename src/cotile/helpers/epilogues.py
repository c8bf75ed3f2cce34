"""Stores of a block's accumulators to C, which may end anywhere inside the tile."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ..arch import ArchTarget
from ..arch.banks import WIDEST_ACCESS
from ..ir import I32, U32, IRBuilder, Value, VectorType
from ..ir.types import size_of
from .grid import WarpGrid
from .lds import LdsAccess, LdsLayout
from .matrices import Matrix

# From a sum, its row and its column to what is stored. It sees only elements of C.
ElementFunction = Callable[[Value, Value, Value], Value]


@dataclass(frozen=True)
class _Epilogue:
    """Sums go through `element` and are converted to C's type.

    With `accumulate` they are then added to C atomically, and otherwise stored.
    """

    grid: WarpGrid
    element: ElementFunction | None = None
    accumulate: bool = False

    def _store_run(
        self, b: IRBuilder, run: Value, c: Matrix, row: Value, column: Value
    ) -> None:
        count = size_of(run.type) // run.elem.size
        # Differences stay right where an index of the last tile passes 2^31.
        room = b.select(c.rows - row > 0, c.columns - column, 0)
        address = c.address(b, row, column)
        whole, part = b.scf_if_else(room >= count)

        def value(place: Value | int) -> Value:
            total = b.vec_extract(run, place)
            if self.element is not None:
                total = self.element(total, row, column + place)
            return b.cast(total, c.dtype)

        def store_one(place: Value | int) -> None:
            put = b.global_atomic_add if self.accumulate else b.global_store
            put(address, place, value(place))

        with whole:
            if self.accumulate:
                b.static_for(0, count, 1, store_one)
            else:
                values = [value(place) for place in range(count)]
                b.ptr_store(address, b.vec_pack(values, c.dtype))
        if count > 1:
            with part, b.scf_for(0, room) as place:
                store_one(place)


class DirectEpilogue(_Epilogue):
    """Each lane stores what it holds. That takes no LDS and no barrier."""

    def store(
        self, b: IRBuilder, acc: Sequence[Value], c: Matrix, top: Value, left: Value
    ) -> None:
        """Store the tile whose first element is in row `top` and column `left`."""
        row, column = self.grid.origin(b.thread_id_x())
        row, column = top + row, left + column
        for number, slot, down, across in self.grid.runs():
            run = b.vec_slice(acc[number], slot, self.grid.run)
            self._store_run(b, run, c, row + down, column + across)


class CShuffleEpilogue(_Epilogue):
    """The tile passes through LDS, so that neighbouring lanes store neighbours."""

    @property
    def least_lds_bytes(self) -> int:
        """That of one band of rows."""
        return self.grid.band_m * self.grid.tile_n * self.grid.atom.dtype_out.size

    @property
    def _count(self) -> int:
        """The elements that a lane takes from LDS at once. Atomics go one by one."""
        return 1 if self.accumulate else WIDEST_ACCESS // self.grid.atom.dtype_out.size

    def layout(self, arch: str | ArchTarget, lds_bytes: int) -> LdsLayout:
        """The most rows that fit in `lds_bytes` and divide the tile, swizzled."""
        grid, dtype = self.grid, self.grid.atom.dtype_out
        if lds_bytes < self.least_lds_bytes:
            raise ValueError(f"it takes {self.least_lds_bytes} bytes, not {lds_bytes}")
        bands, room = grid.tile_m // grid.band_m, lds_bytes // self.least_lds_bytes
        count = max(n for n in range(1, min(bands, room) + 1) if bands % n == 0)
        lanes = np.arange(grid.atom.wave_size)
        width = min(grid.run * dtype.size, WIDEST_ACCESS)
        accesses = [
            LdsAccess(*grid.origin(lanes), width, write=True),
            LdsAccess(
                *divmod(lanes * self._count, grid.tile_n), self._count * dtype.size
            ),
        ]
        rows = LdsLayout(dtype, count * grid.band_m, grid.tile_n)
        return rows.xor_swizzled(arch, accesses)

    def store(
        self,
        b: IRBuilder,
        acc: Sequence[Value],
        c: Matrix,
        top: Value,
        left: Value,
        lds: Value,
        layout: LdsLayout,
    ) -> None:
        """As `DirectEpilogue.store`, by all threads. It starts with a barrier."""
        grid, count = self.grid, self._count
        type = VectorType(layout.dtype, count)
        with b.scf_for(0, b.min(c.rows - top, grid.tile_m), layout.rows) as first:
            b.sync_lds_only()
            self._write_rows(b, acc, first, lds, layout)
            b.sync_lds_only()
            start, stop = b.thread_id_x(), layout.rows * grid.tile_n // count
            with b.scf_for(start, stop, grid.threads) as number:
                row = b.cast(b.cast(number, U32) // (grid.tile_n // count), I32)
                column = number * count - row * grid.tile_n
                pointer = b.smem_ptr_add(lds, layout.offset(row, column))
                run = b.ptr_load(pointer, type, align=size_of(type))
                self._store_run(b, run, c, top + first + row, left + column)

    def _write_rows(
        self,
        b: IRBuilder,
        acc: Sequence[Value],
        first: Value,
        lds: Value,
        layout: LdsLayout,
    ) -> None:
        """Write the rows from `first` on. Registers have no index, so it branches."""
        grid, count = self.grid, min(self.grid.run, layout.chunk)
        pieces = [
            (number, slot + skip, down, across + skip)
            for number, slot, down, across in grid.runs()
            for skip in range(0, grid.run, count)
        ]
        steps = [(down, across) for *_, down, across in pieces if down < layout.rows]
        cursor = layout.cursor(b, grid.origin, grid.threads, steps)
        pointers = cursor.pointers(b, lds)
        for start in range(0, len(pieces), len(steps)):
            with b.scf_if(b.cmp_eq(first, pieces[start][2])):
                for pointer, (number, slot, *_) in zip(
                    pointers, pieces[start:], strict=False
                ):
                    run = b.vec_slice(acc[number], slot, count)
                    b.ptr_store(pointer, run, align=size_of(run.type))
