"""How the threads of a block share the copy of a tile."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..arch.banks import BANK_BYTES, WIDEST_ACCESS
from ..arch.lane_maps import Coordinate
from ..ir import ScalarType
from .lds import LdsAccess, Step

# The neighbouring lanes that read one 128-byte line of a tile that is transposed.
_LANES_PER_LINE = 8


@dataclass(frozen=True)
class ThreadMap:
    """Each thread takes `width` bytes of a row, and its neighbour the next.

    The extents are those in global memory. If the tile is `transposed` on its way to
    LDS, a thread takes the same columns of `depth` rows, and turns them in registers.
    """

    dtype: ScalarType
    rows: int
    columns: int
    threads: int
    width: int = WIDEST_ACCESS
    transposed: bool = False

    def __post_init__(self) -> None:
        if self.columns % self.chunk or self.rows % self.depth:
            raise ValueError(
                f"a {self.rows}x{self.columns} tile of {self.dtype} does not fall into "
                f"loads of {self.depth}x{self.chunk}: use multiples of those"
            )

    @property
    def chunk(self) -> int:
        """The elements of one load."""
        return self.width // self.dtype.size

    @cached_property
    def depth(self) -> int:
        if not self.transposed:
            return 1
        share = self.rows * self.columns // self.chunk // self.threads
        deepest = math.gcd(self.rows, self.chunk, share or 1)
        return max(deepest, BANK_BYTES // self.dtype.size)

    @cached_property
    def shape(self) -> tuple[int, int, int]:
        """Threads go across a strip, then down it, then on to the next strip."""
        across = math.gcd(self.columns // self.chunk, self.threads)
        if self.transposed:
            across = math.gcd(across, _LANES_PER_LINE)
        down = math.gcd(self.rows // self.depth, self.threads // across)
        return across, down, self.threads // (across * down)

    @property
    def reach(self) -> int:
        """The columns that the threads cover at once, which may exceed the tile's."""
        across, _, strips = self.shape
        return across * strips * self.chunk

    @property
    def is_uneven(self) -> bool:
        """Whether some threads have fewer pieces than others."""
        return self.columns % self.reach != 0

    @property
    def steps(self) -> list[Step]:
        """How far down and across from its origin each piece of a thread is."""
        return [
            (down, across)
            for across in range(0, self.columns, self.reach)
            for down in range(0, self.rows, self.shape[1] * self.depth)
        ]

    def origin(self, thread: Coordinate) -> tuple[Coordinate, Coordinate]:
        """The row and column of a thread's first piece."""
        across, down, strips = self.shape
        row, chunk = thread // across, thread % across
        if strips > 1:
            row, chunk = row % down, row // down * across + chunk
        return row * self.depth, chunk * self.chunk

    def in_lds(
        self, row: Coordinate, column: Coordinate
    ) -> tuple[Coordinate, Coordinate]:
        """Where a row and a column of the tile are in LDS."""
        return (column, row) if self.transposed else (row, column)

    def access(self, wave_size: int) -> LdsAccess:
        """How a wave writes LDS."""
        width = self.depth * self.dtype.size if self.transposed else self.width
        return LdsAccess(*self.in_lds(*self.origin(np.arange(wave_size))), width, True)
