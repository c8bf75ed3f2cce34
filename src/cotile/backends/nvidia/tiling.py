"""The layouts that tensor cores and TMA expect.

A tile has 16 rows and 8 columns: lane `l` has rows `l // 4` and `l // 4 + 8`, and
columns `2 * (l % 4)` and the next.
"""

from __future__ import annotations

from collections.abc import Sequence
from math import gcd

from ...arch.nvidia import NvidiaTarget
from ...ir import Op, Value
from ..accumulators import compute_type
from ..gpu.fragments import FragmentPlan
from ..gpu.layout import Layout, WarpTile, arrangements
from ..gpu.swizzle import Swizzle
from ..gpu.tiling import Family, Tiling

LANES = 32
TILE_ROWS = 16
TILE_COLUMNS = 8
# The lanes that hold one row.
QUAD = 4
WARPGROUP = 4

_TILE = WarpTile(LANES, TILE_ROWS, QUAD, TILE_COLUMNS // QUAD, rows_first=False)
_SWIZZLES = (128, 64, 32)


class NvidiaTiling(Tiling):
    lanes = LANES
    run_bytes = 8

    def __init__(self, gpu: NvidiaTarget) -> None:
        self._gpu = gpu

    def lay_out(self, family: Family) -> Layout:
        warps, (rows, columns) = family.warps, family.shapes[family.largest]
        tall = WARPGROUP * TILE_ROWS
        if self._suits_warpgroups(family) and rows % tall == 0:
            down = WARPGROUP * gcd(warps // WARPGROUP, rows // tall)
            if columns % (TILE_COLUMNS * (warps // down)) == 0:
                return Layout(_TILE, down, warps // down)
        layouts = arrangements(_TILE, warps, whole_rows=family.whole_rows)
        return min(layouts, key=lambda layout: layout.cost(rows, columns))

    def _suits_warpgroups(self, family: Family) -> bool:
        """Whether four warps may multiply 64 rows together."""
        return (
            self._gpu.is_hopper
            and not family.whole_rows
            and family.warps % WARPGROUP == family.phase % (WARPGROUP * LANES) == 0
            and any(
                op.arg("acc") is family.largest and op.arg("b").elem.size <= 2
                for op in family.products
            )
        )

    def takes_registers(self, product: Op) -> bool:
        acc, a, b = (view.elem for view in product.operands)
        return a.size == 2 and a.is_float and a is b and compute_type(acc).size == 4

    def swizzle(
        self,
        root: Value,
        width: int,
        accesses: Sequence[tuple[Op, Value]],
        fragments: FragmentPlan,
    ) -> Swizzle | None:
        fitting = (Swizzle.by_lines(size) for size in _SWIZZLES if width % size == 0)
        return next(fitting, None)
