"""Where a tile's elements lie in LDS, so that a wave's accesses hit distinct banks."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..arch import ArchTarget, lds_conflicts
from ..arch.banks import BANK_BYTES, WIDEST_ACCESS
from ..arch.lane_maps import Coordinate
from ..ir import I32, IRBuilder, ScalarType, Value, VectorType

Step = tuple[int, int]
# From a thread's index to a row and a column, on arrays and on values alike.
Origin = Callable[[Coordinate], tuple[Coordinate, Coordinate]]


def _set_bits(number: int) -> list[int]:
    return [bit for bit in range(number.bit_length()) if number >> bit & 1]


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

    `pad` elements follow each row. The tile falls into chunks of 16 bytes, and each set
    bit `i` of a row's index xors `swizzle[i]` into the numbers of that row's chunks.
    """

    dtype: ScalarType
    rows: int
    columns: int
    pad: int = 0
    swizzle: tuple[int, ...] = ()

    def __post_init__(self) -> None:
        if min(self.rows, self.columns, self.pad + 1) < 1:
            raise ValueError(f"{self} needs positive extents, and no negative padding")
        for bit, mask in enumerate(self.swizzle):
            if mask and not 0 < mask < self._room(bit):
                raise ValueError(
                    f"in {self} two chunks would collide: keep swizzle[{bit}] below "
                    f"{self._room(bit)}"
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

    def _room(self, bit: int) -> int:
        """The chunks among which a bit may swap: a row's, or a few narrow rows'."""
        aligned = self.pitch & -self.pitch
        if aligned == self.pitch:
            aligned *= math.gcd(self.rows, 1 << bit)
        return max(aligned // WIDEST_ACCESS, 1)

    @property
    def keeps_rows(self) -> bool:
        """Whether the rows follow each other with no gap, each in its own place."""
        return not self.pad and max(self.swizzle, default=0) < self._room(0)

    def twist(self, row: Coordinate) -> Coordinate:
        """What is xored into the offsets of a row's bytes."""
        # All the bits of the row that move by one distance do so in one shift.
        moves: dict[int, int] = {}
        for bit, mask in enumerate(self.swizzle):
            for place in _set_bits(mask * WIDEST_ACCESS):
                moves[place - bit] = moves.get(place - bit, 0) | 1 << bit
        twist: Coordinate = row * 0
        for distance, bits in moves.items():
            twist ^= (row & bits) << max(distance, 0) >> max(-distance, 0)
        return twist

    def offset(self, row: Coordinate, column: Coordinate) -> Coordinate:
        """The byte of an element, from ints, NumPy arrays or a builder's values."""
        return (row * self.pitch + column * self.dtype.size) ^ self.twist(row)

    def cursor(
        self, b: IRBuilder, origin: Origin, threads: int, steps: Sequence[Step]
    ) -> LdsCursor:
        """The elements that lie `steps` down and across from each thread's `origin`.

        Steps that are the same distance apart in all `threads` share a register.
        """
        rows, columns = origin(np.arange(threads))
        downs, acrosses = np.array([(0, 0), *steps]).T[..., None]
        own, *tables = self.offset(rows + downs, columns + acrosses)
        row, column = origin(b.thread_id_x())
        start = self.offset(row, column)
        bases: dict[bytes, tuple[Value, int]] = {}
        places = {}
        for number in sorted(range(len(steps)), key=lambda n: tables[n][0]):
            table, (down, across) = tables[number], steps[number]
            first, flips = int(table[0]), table ^ own
            if (pattern := (table - first).tobytes()) not in bases:
                if (flips == flips[0]).all():
                    bases[pattern] = start ^ int(flips[0]), first
                else:
                    bases[pattern] = self.offset(row + down, column + across), first
            base, reached = bases[pattern]
            places[number] = base, first - reached
        return LdsCursor(tuple(places[number] for number in range(len(steps))))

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
        varying = np.bitwise_or.reduce(
            [a.rows ^ a.rows[0] for a in accesses], axis=None
        )
        banks = ArchTarget.from_gfx(arch).lds.count * BANK_BYTES // WIDEST_ACCESS
        best = replace(self, swizzle=())
        cost = best.conflicts(arch, accesses)
        # Conflicts are linear in the row's bits, so each can be settled in turn.
        for bit in _set_bits(int(varying)):
            settled = best.swizzle + (0,) * (bit - len(best.swizzle))
            masks = [1 << place for place in _set_bits(min(self._room(bit), banks) - 1)]
            # Lanes differ in the low bits of their chunks already, so those come last
            # among the masks that stay in the row.
            for mask in sorted(masks, key=lambda mask: (mask >= self._room(0), -mask)):
                layout = replace(self, swizzle=(*settled, mask))
                if cost and (found := layout.conflicts(arch, accesses)) < cost:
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
