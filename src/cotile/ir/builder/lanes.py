"""Where a lane is in its launch, and what the lanes of a wave do together."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from ..core import Value
from ..types import I1, I32, ScalarType, VectorType, integer_type, size_of
from .base import Index
from .vectors import VectorBuilder


class LaneBuilder(VectorBuilder):
    def launch(self, grid: Index | Sequence[Index], block: int | Sequence[int]) -> None:
        """State the launch: up to three extents each, x first.

        `grid` may be computed from scalar parameters.
        """
        blocks = [*grid] if isinstance(grid, Sequence) else [grid]
        threads = [*block] if isinstance(block, Sequence) else [block]
        blocks += [1] * (3 - len(blocks))
        threads += [1] * (3 - len(threads))
        self.emit("launch", self.indices(blocks), block=tuple(threads))
        self.kernel.attrs.setdefault("max_workgroup_size", math.prod(threads))

    def elements_of(self, ptr: Value) -> Value:
        """The i64 size of a pointer's tensor, for `launch` or a top-level `require`."""
        return self.compute("elements_of", ptr)

    def thread_id_x(self) -> Value:
        return self.compute("thread_id", axis=0)

    def thread_id_y(self) -> Value:
        return self.compute("thread_id", axis=1)

    def thread_id_z(self) -> Value:
        return self.compute("thread_id", axis=2)

    def block_id_x(self) -> Value:
        return self.compute("block_id", axis=0)

    def block_id_y(self) -> Value:
        return self.compute("block_id", axis=1)

    def block_id_z(self) -> Value:
        return self.compute("block_id", axis=2)

    def block_dim_x(self) -> Value:
        return self.compute("block_dim", axis=0)

    def block_dim_y(self) -> Value:
        return self.compute("block_dim", axis=1)

    def block_dim_z(self) -> Value:
        return self.compute("block_dim", axis=2)

    def grid_dim_x(self) -> Value:
        return self.compute("grid_dim", axis=0)

    def grid_dim_y(self) -> Value:
        return self.compute("grid_dim", axis=1)

    def grid_dim_z(self) -> Value:
        return self.compute("grid_dim", axis=2)

    def lane_id(self) -> Value:
        return self.compute("lane_id")

    def wave_size(self) -> Value:
        """The lanes of a wave on the target: 32 or 64."""
        return self.compute("wave_size")

    def sync(self) -> None:
        """A barrier for the block, which completes and orders its memory accesses."""
        self.emit("barrier", scope="block")

    def wave_barrier(self) -> None:
        """A barrier for the wave, which orders its lanes' memory accesses."""
        self.emit("barrier", scope="group")

    def warp_shuffle(self, v: Value, lane: Index) -> Value:
        """The `v` of lane `lane`, modulo the wave size."""
        source = self.operand(lane, I32)
        return self._by_words(v, lambda w: self.compute("wave_shuffle", w, source))

    def warp_shuffle_xor(self, v: Value, lane_xor: Index) -> Value:
        """The `v` of lane `lane_id ^ lane_xor`, modulo the wave size."""
        mask = self.operand(lane_xor, I32)
        return self._by_words(
            v, lambda word: self.compute("wave_shuffle", word, mask, xor=True)
        )

    def ds_bpermute(self, addr: Value, data: Value) -> Value:
        """The `data` of lane `addr / 4`."""
        return self.warp_shuffle(data, self.lshr(addr, 2))

    def readfirstlane(self, v: Value) -> Value:
        """The `v` of the lowest active lane, which AMD keeps in a scalar register."""
        return self._by_words(v, lambda word: self.compute("wave_first", word))

    to_sgpr_u32 = readfirstlane

    def _by_words(self, v: Value, move: Callable[[Value], Value]) -> Value:
        """Apply `move`, which takes and gives an i32, to all the bits of `v`."""
        type = v.type
        if not isinstance(type, (ScalarType, VectorType)):
            self.refuse(f"lanes cannot exchange {type}", "exchange an index instead")
        if type is I32:
            return move(v)
        if v.elem is I1:
            return self.cast(self._by_words(self.cast(v, I32), move), I1)
        size = size_of(type)
        if size in (1, 2, 4):
            bits = integer_type(8 * size)
            moved = move(self.cast(self.bitcast(v, bits), I32))
            return self.bitcast(self.cast(moved, bits), type)
        if size % 4:
            parts = [self.vec_extract(v, i) for i in range(self._count(v))]
            return self.vec_pack([self._by_words(p, move) for p in parts], v.elem)
        words = self.bitcast(v, VectorType(I32, size // 4))
        parts = [move(self.vec_extract(words, i)) for i in range(size // 4)]
        return self.bitcast(self.vec_pack(parts, I32), type)

    def wave_ballot(self, predicate: Value) -> Value:
        """An i64 with a bit for each active lane whose `predicate` is not zero."""
        return self.compute("wave_ballot", self.cast(predicate, I1))

    def wave_any(self, predicate: Value) -> Value:
        """The i32 1 if `predicate` is not zero in some active lane, else 0."""
        return self.cast(self.cmp_ne(self.wave_ballot(predicate), 0), I32)

    def wave_all(self, predicate: Value) -> Value:
        """The i32 1 if `predicate` is not zero in every active lane, else 0."""
        return self.xor(self.wave_any(self.lnot(self.cast(predicate, I1))), 1)
