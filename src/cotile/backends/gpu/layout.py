"""How the elements of a fragment are dealt out to the registers of a team.

A warp holds tiles of 16 rows by 8 columns, as matrix instructions leave their results:
lane `l` has rows `l // 4` and `l // 4 + 8`, and columns `2 * (l % 4)` and the next.
Tiles of rows go round the warps of one column in turn, and each column of warps has
a run of the columns. An element's position is its thread's origin plus the offset of
its register, which is a constant.
"""

from __future__ import annotations

from dataclasses import dataclass
from math import gcd
from typing import Literal

from ...ir import Value
from .teams import LANES

Role = Literal["row", "column"]
ROLES: tuple[Role, Role] = ("row", "column")

TILE_ROWS = 16
TILE_COLUMNS = 8
# The lanes that hold one row.
QUAD = 4
WARPGROUP = 4


@dataclass(frozen=True)
class Layout:
    warps_down: int
    warps_across: int

    @property
    def threads(self) -> int:
        return self.warps_down * self.warps_across * LANES

    def row_tiles(self, rows: int) -> range:
        """The offset of each of a warp's tiles of rows."""
        return range(0, rows, TILE_ROWS * self.warps_down)

    def warp_columns(self, columns: int) -> int:
        return -(-columns // (TILE_COLUMNS * self.warps_across)) * TILE_COLUMNS

    def offsets(self, role: Role, extent: int) -> list[int]:
        if role == "row":
            return [tile + half for tile in self.row_tiles(extent) for half in (0, 8)]
        tiles = range(0, self.warp_columns(extent), TILE_COLUMNS)
        return [tile + next for tile in tiles for next in (0, 1)]

    def padded(self, role: Role, extent: int) -> int:
        """The extent that the team's registers have room for."""
        if role == "row":
            return len(self.row_tiles(extent)) * TILE_ROWS * self.warps_down
        return self.warp_columns(extent) * self.warps_across

    def warp_origin(self, role: Role, extent: int, rank: Value) -> Value:
        warp = rank // LANES
        if role == "row":
            return warp % self.warps_down * TILE_ROWS
        if self.warps_across == 1:
            return rank * 0
        return warp // self.warps_down * self.warp_columns(extent)

    def lane_origin(self, role: Role, rank: Value) -> Value:
        return rank % LANES // QUAD if role == "row" else rank % QUAD * 2

    def origin(self, role: Role, extent: int, rank: Value) -> Value:
        return self.warp_origin(role, extent, rank) + self.lane_origin(role, rank)

    def copy_number(self, role: Role, rank: Value) -> Value:
        """Among the threads that hold the same elements of a vector, 0 for one."""
        warp = rank // LANES
        if role == "row":
            return warp // self.warps_down + rank % QUAD
        return warp % self.warps_down + rank % LANES // QUAD


def choose_layout(
    warps: int, rows: int, columns: int, *, whole_rows: bool, warpgroups: bool
) -> Layout:
    """With `whole_rows` each row stays in one warp; `warpgroups` take 64 rows each."""
    if whole_rows:
        return Layout(warps, 1)
    if warpgroups and rows % (WARPGROUP * TILE_ROWS) == 0:
        down = WARPGROUP * gcd(warps // WARPGROUP, rows // (WARPGROUP * TILE_ROWS))
        if columns % (TILE_COLUMNS * (warps // down)) == 0:
            return Layout(down, warps // down)

    def cost(layout: Layout) -> tuple[int, int]:
        """A warp's products, and then the operands that it loads for them."""
        tall = len(layout.row_tiles(rows)) * TILE_ROWS
        wide = layout.warp_columns(columns)
        return tall * wide, tall + wide

    downs = [down for down in range(1, warps + 1) if warps % down == 0]
    return min((Layout(down, warps // down) for down in downs), key=cost)
