"""How the elements of a fragment are dealt out to the registers of a team.

A warp holds tiles, as matrix instructions leave their results. Tiles of rows go round
the warps of one column in turn, and each column of warps has a run of the columns. An
element's position is its thread's origin plus the offset of its register, which is a
constant.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from ...ir import Value

Role = Literal["row", "column"]
ROLES: tuple[Role, Role] = ("row", "column")


@dataclass(frozen=True)
class WarpTile:
    """Each row is held by `groups` lanes, with `run` consecutive columns in each.

    The lanes of one row are neighbours if `rows_first` is off. A lane has several rows
    if there are more rows than lanes to a column.
    """

    lanes: int
    rows: int
    groups: int
    run: int
    rows_first: bool

    @property
    def columns(self) -> int:
        return self.groups * self.run

    @property
    def lane_rows(self) -> int:
        return self.lanes // self.groups

    @property
    def row_mates(self) -> list[int]:
        """The bits of a lane's number that do not change its rows."""
        first = self.lane_rows if self.rows_first else 1
        return [first << bit for bit in range(self.groups.bit_length() - 1)]

    def row_of(self, rank: Value) -> Value:
        if self.rows_first:
            return rank % self.lane_rows
        return rank % self.lanes // self.groups

    def group_of(self, rank: Value) -> Value:
        if self.rows_first:
            return rank % self.lanes // self.lane_rows
        return rank % self.groups


@dataclass(frozen=True)
class Layout:
    tile: WarpTile
    warps_down: int
    warps_across: int

    @property
    def threads(self) -> int:
        return self.warps_down * self.warps_across * self.tile.lanes

    def row_tiles(self, rows: int) -> range:
        """The offset of each of a warp's tiles of rows."""
        return range(0, rows, self.tile.rows * self.warps_down)

    def warp_columns(self, columns: int) -> int:
        width = self.tile.columns
        return -(-columns // (width * self.warps_across)) * width

    def column_tiles(self, columns: int) -> range:
        return range(0, self.warp_columns(columns), self.tile.columns)

    def offsets(self, role: Role, extent: int) -> list[int]:
        if role == "row":
            tiles = self.row_tiles(extent)
            within = range(0, self.tile.rows, self.tile.lane_rows)
        else:
            tiles, within = self.column_tiles(extent), range(self.tile.run)
        return [tile + offset for tile in tiles for offset in within]

    def padded(self, role: Role, extent: int) -> int:
        """The extent that the team's registers have room for."""
        if role == "row":
            return len(self.row_tiles(extent)) * self.tile.rows * self.warps_down
        return self.warp_columns(extent) * self.warps_across

    def warp_origin(self, role: Role, extent: int, rank: Value) -> Value:
        warp = rank // self.tile.lanes
        if role == "row":
            return warp % self.warps_down * self.tile.rows
        if self.warps_across == 1:
            return rank * 0
        return warp // self.warps_down * self.warp_columns(extent)

    def lane_origin(self, role: Role, rank: Value) -> Value:
        tile = self.tile
        return tile.row_of(rank) if role == "row" else tile.group_of(rank) * tile.run

    def origin(self, role: Role, extent: int, rank: Value) -> Value:
        return self.warp_origin(role, extent, rank) + self.lane_origin(role, rank)

    def copy_number(self, role: Role, rank: Value) -> Value:
        """Among the threads that hold the same elements of a vector, 0 for one."""
        warp = rank // self.tile.lanes
        if role == "row":
            return warp // self.warps_down + self.tile.group_of(rank)
        return warp % self.warps_down + self.tile.row_of(rank)

    def cost(self, rows: int, columns: int) -> tuple[int, int]:
        """A warp's products, and then the operands that it loads for them."""
        tall = len(self.row_tiles(rows)) * self.tile.rows
        wide = self.warp_columns(columns)
        return tall * wide, tall + wide


def arrangements(tile: WarpTile, warps: int, *, whole_rows: bool) -> list[Layout]:
    """The ways to arrange the warps. With `whole_rows` each row stays in one warp."""
    downs = [warps] if whole_rows else range(1, warps + 1)
    return [Layout(tile, down, warps // down) for down in downs if warps % down == 0]
