"""Where a tile's elements lie in LDS, so that a wave's accesses hit distinct banks."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..arch import ArchTarget, lds_conflicts
from ..arch.banks import WIDEST_ACCESS
from ..arch.lane_maps import Coordinate
from ..ir import I32, IRBuilder, ScalarType, Value, VectorType

Step = tuple[int, int]


def words(size: int) -> VectorType:
    """The type in which `size` bytes move: LLVM takes narrower elements apart."""
    return VectorType(I32, size // I32.size)


class LdsAccess(NamedTuple):
    """A wave's instruction: arrays of each lane's row and column, and its bytes."""

    rows: Coordinate
    columns: Coordinate
    width: int
    write: bool = False


@dataclass(frozen=True)
class LdsLayout:
    """A row-major tile whose rows are padded, swizzled, or both.

    `pad` elements follow each row. A row falls into chunks of 16 bytes, and each set
    bit `i` of its index xors `swizzle[i]` into the index of each of its chunks.
    """

    dtype: ScalarType
    rows: int
    columns: int
    pad: int = 0
    swizzle: tuple[int, ...] = ()

    def __post_init__(self) -> None:
        if min(self.rows, self.columns, self.pad + 1) < 1:
            raise ValueError(f"{self} needs positive extents, and no negative padding")
        if any(self.swizzle) and self.columns % self._span:
            raise ValueError(
                f"the swizzle {self.swizzle} moves elements within runs of "
                f"{self._span}, which do not divide {self.columns} columns"
            )

    @property
    def chunk(self) -> int:
        """The elements that stay together."""
        return WIDEST_ACCESS // self.dtype.size

    @property
    def pitch(self) -> int:
        """The bytes from a row to the next."""
        return (self.columns + self.pad) * self.dtype.size

    @property
    def size(self) -> int:
        """The bytes of the tile."""
        return self.rows * self.pitch

    @property
    def period(self) -> int:
        """The rows after which the swizzle repeats."""
        return 1 << len(self.swizzle)

    @property
    def _span(self) -> int:
        return self.chunk << max(self.swizzle, default=0).bit_length()

    def swizzled(self, row: Coordinate, column: Coordinate) -> Coordinate:
        """The column where an element is kept, and equally the one kept at `column`."""
        # All the bits of the row that move by one distance do so in one shift.
        moves: dict[int, int] = {}
        for bit, mask in enumerate(self.swizzle):
            for place in range((mask * self.chunk).bit_length()):
                if mask * self.chunk >> place & 1:
                    moves[place - bit] = moves.get(place - bit, 0) | 1 << bit
        for distance, bits in moves.items():
            taken = row & bits
            column = column ^ (
                taken << distance if distance > 0 else taken >> -distance
            )
        return column

    def offset(self, row: Coordinate, column: Coordinate) -> Coordinate:
        """The byte of an element, from ints, NumPy arrays or a builder's values."""
        return row * self.pitch + self.swizzled(row, column) * self.dtype.size

    def cursor(self, row: Value, column: Value, steps: Sequence[Step]) -> LdsCursor:
        """The elements that lie `steps` down and across from a lane's own."""
        bases: dict[Step, Value] = {}
        places = []
        for down, across in steps:
            near = down % self.period, across % self._span if self.swizzle else 0
            if near not in bases:
                bases[near] = self.offset(row + near[0], column + near[1])
            rest = (down - near[0]) * self.pitch + (across - near[1]) * self.dtype.size
            places.append((bases[near], rest))
        return LdsCursor(tuple(places))

    def conflicts(self, arch: str | ArchTarget, accesses: Sequence[LdsAccess]) -> int:
        """The cycles that bank conflicts add to `accesses`."""
        gpu = ArchTarget.from_gfx(arch)
        return sum(
            lds_conflicts(gpu, self.offset(rows, columns), width, write=write)
            for rows, columns, width, write in accesses
        )

    def xor_swizzled(
        self, arch: str | ArchTarget, accesses: Sequence[LdsAccess]
    ) -> LdsLayout:
        """This tile with the swizzle that leaves `accesses` the fewest conflicts."""
        chunks = self.columns // self.chunk if self.columns % self.chunk == 0 else 1
        masks = [1 << place for place in range((chunks & -chunks).bit_length() - 1)]
        varying = 0
        for access in accesses:
            varying |= int(np.bitwise_or.reduce(access.rows ^ access.rows[0]))
        best = replace(self, swizzle=())
        cost = best.conflicts(arch, accesses)
        # Conflicts are linear in the row's bits, so each can be settled in turn.
        for bit in (bit for bit in range(varying.bit_length()) if varying >> bit & 1):
            settled = best.swizzle + (0,) * (bit - len(best.swizzle))
            for mask in masks if cost else ():
                layout = replace(self, swizzle=(*settled, mask))
                if (found := layout.conflicts(arch, accesses)) < cost:
                    best, cost = layout, found
        return best

    def padded(
        self, arch: str | ArchTarget, accesses: Sequence[LdsAccess]
    ) -> LdsLayout:
        """This tile with the least padding that leaves the fewest conflicts."""
        layouts = [replace(self, pad=count * self.chunk) for count in range(8)]
        return min(layouts, key=lambda layout: layout.conflicts(arch, accesses))


@dataclass(frozen=True)
class LdsCursor:
    """A lane's places in a tile: each a register, and a constant for the instruction.

    Make it before a loop, and the loop computes no address but its buffer's.
    """

    places: tuple[tuple[Value, int], ...]

    def pointers(self, b: IRBuilder, tile: Value) -> list[Value]:
        """The addresses in the tile that starts at `tile`."""
        bases = dict.fromkeys(base for base, _ in self.places)
        starts = {base: b.smem_ptr_add(tile, base) for base in bases}
        return [b.smem_ptr_add(starts[base], rest) for base, rest in self.places]
