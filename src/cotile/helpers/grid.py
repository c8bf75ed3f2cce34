"""Which block computes which tile of C, and which wave and lane which part of it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ..arch import MmaAtom
from ..arch.lane_maps import Coordinate
from ..ir import I32, U32, IRBuilder, Value
from .fma_atom import FmaAtom


@dataclass(frozen=True)
class WarpGrid:
    """`warp_m` by `warp_n` waves that cover a tile of C with atoms, taking turns.

    Each atom computes a piece of the transpose of C, B's fragment first. A lane then
    holds neighbours in a row of C, which it can store together.
    """

    atom: MmaAtom | FmaAtom
    tile_m: int
    tile_n: int
    warp_m: int
    warp_n: int

    def __post_init__(self) -> None:
        axes = ("m", self.tile_m, self.band_m), ("n", self.tile_n, self.band_n)
        for axis, extent, band in axes:
            if min(extent, band) < 1 or extent % band:
                raise ValueError(
                    f"tile_{axis} is {extent}, but one atom for each wave along it "
                    f"covers {band}: use a multiple of that, or change warp_{axis}"
                )

    @property
    def threads(self) -> int:
        return self.warp_m * self.warp_n * self.atom.wave_size

    @property
    def band_m(self) -> int:
        """The rows from one atom of a wave to its next."""
        return self.warp_m * self.atom.n

    @property
    def band_n(self) -> int:
        return self.warp_n * self.atom.m

    @property
    def atoms(self) -> list[tuple[int, int]]:
        """How far down and across from a wave's first atom each of its atoms is."""
        return [
            (down, across)
            for down in range(0, self.tile_m, self.band_m)
            for across in range(0, self.tile_n, self.band_n)
        ]

    @property
    def run(self) -> int:
        """The neighbours in a row of C that a lane holds together."""
        return self.atom.c_layout().run

    def wave_origin(self, thread: Coordinate) -> tuple[Coordinate, Coordinate]:
        """The row and column of the first atom of a thread's wave."""
        wave = thread // self.atom.wave_size
        return wave // self.warp_n * self.atom.n, wave % self.warp_n * self.atom.m

    def origin(self, thread: Coordinate) -> tuple[Coordinate, Coordinate]:
        """The row and column of the first element that a thread holds."""
        top, left = self.wave_origin(thread)
        column, row = self.atom.c_layout().origin(thread)
        return top + row, left + column

    def runs(self) -> Iterator[tuple[int, int, int, int]]:
        """A lane's runs: accumulator, first slot, rows down and columns across."""
        layout = self.atom.c_layout()
        for number, (down, across) in enumerate(self.atoms):
            for slot in range(0, layout.slots, self.run):
                yield number, slot, down, across + layout.offset(slot)[0]

    def zero_acc(self, b: IRBuilder) -> list[Value]:
        """An accumulator for each of `atoms`."""
        return [self.atom.zero_acc(b)] * len(self.atoms)

    def multiply(
        self,
        b: IRBuilder,
        a_fragments: Sequence[Sequence[Value]],
        b_fragments: Sequence[Sequence[Value]],
        acc: Sequence[Value],
    ) -> list[Value]:
        """Add the products of fragments that are indexed by step along K, then band."""
        for rows, columns in zip(a_fragments, b_fragments, strict=True):
            pairs = [(column, row) for row in rows for column in columns]
            acc = [
                self.atom.emit(b, *pair, total)
                for pair, total in zip(pairs, acc, strict=True)
            ]
        return list(acc)


def block_tile(
    b: IRBuilder, tiles_m: Value, tiles_n: Value, group_m: int = 8, chiplets: int = 1
) -> tuple[Value, Value]:
    """This block's row and column in a grid of tiles that is launched along x.

    Blocks that run together cover a band of `group_m` rows, so they share operands in
    L2. A chip that deals blocks to its `chiplets` in turn has an L2 in each, so each
    gets a consecutive part of that order.
    """
    number, rows, columns = (b.cast(v, U32) for v in (b.block_id_x(), tiles_m, tiles_n))
    if chiplets > 1:
        blocks, chiplet = rows * columns, number % chiplets
        before = chiplet * (blocks // chiplets) + b.min(chiplet, blocks % chiplets)
        number = before + number // chiplets
    top = number // (columns * b.min(rows, group_m)) * group_m
    within, height = number - top * columns, b.min(rows - top, group_m)
    column = within // height
    return b.cast(top + within - column * height, I32), b.cast(column, I32)
