"""Which element of a matrix each lane of a wave holds in each of its slots."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

# A Python int, a NumPy array of them or a builder's value: only operators are used.
Coordinate = Any


@dataclass(frozen=True)
class LaneMap:
    """The one formula of every MFMA and WMMA operand.

    Neighbouring lanes lie along an axis of `width`, so the wave falls into `groups` of
    that many lanes. The other axis is dealt out to the groups in turn, `run`
    consecutive elements at a time, until each lane has `slots`. Lanes beyond the last
    group repeat the first. The lanes lie along the rows' index if `lanes_are_rows`.
    """

    width: int
    groups: int
    run: int
    slots: int
    lanes_are_rows: bool = False

    @property
    def shape(self) -> tuple[int, int]:
        """The rows and columns of the matrix."""
        depth = self.groups * self.slots
        return (self.width, depth) if self.lanes_are_rows else (depth, self.width)

    def origin(self, lane: Coordinate) -> tuple[Coordinate, Coordinate]:
        """The row and column of a lane's first slot."""
        return self._ordered(
            lane % self.width, lane // self.width % self.groups * self.run
        )

    def offset(self, slot: Coordinate) -> tuple[Coordinate, Coordinate]:
        """The rows and columns from any lane's first slot to `slot`."""
        return self._ordered(
            0, slot // self.run * (self.run * self.groups) + slot % self.run
        )

    def coord(
        self, b: object, lane: Coordinate, slot: Coordinate
    ) -> tuple[Coordinate, Coordinate]:
        """The row and column that `lane` holds in `slot`.

        A is (m, k), B is (k, n) and C is (m, n). Values emit through the builder that
        made them, which is `b`; with ints and arrays, `b` may be None.
        """
        (row, column), (down, across) = self.origin(lane), self.offset(slot)
        if self.lanes_are_rows:
            return row, column + across
        return row + down, column

    def _ordered(
        self, by_lane: Coordinate, dealt: Coordinate
    ) -> tuple[Coordinate, Coordinate]:
        return (by_lane, dealt) if self.lanes_are_rows else (dealt, by_lane)


def transposed_read_source(
    lane: Coordinate, slot: Coordinate
) -> tuple[Coordinate, Coordinate]:
    """Whose address `ds_read_tr16_b64` reads for `slot`, and which element there.

    Each lane names four 16-bit elements. Sixteen lanes thus name four rows of sixteen,
    four lanes to a row, and each lane receives one column.
    """
    return lane // 16 * 16 + slot * 4 + lane % 16 // 4, lane % 4
