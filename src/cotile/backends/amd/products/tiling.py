"""The layouts of fragments and of LDS tiles on an AMD GPU.

A lane holds consecutive columns of one row of a tile, so rows are reduced and stored
with few instructions, and a result is already laid out as the next product's A.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from math import gcd

import numpy as np

from ....arch import ArchTarget
from ....ir import Op, Value
from ....ir.arithmetic import Array
from ...gpu.fragments import FragmentPlan
from ...gpu.layout import ROLES, Layout, WarpTile, arrangements
from ...gpu.swizzle import CHUNK, Swizzle
from ...gpu.tiling import Family, Tiling
from .banks import Pattern, choose_swizzle
from .choice import USUAL_SIZE, choose_atom
from .feeds import contiguous_axis, plan_product, style_of

# How many instructions may share the reads of a B whose rows are contiguous.
_INTERLEAVES = (4, 2, 1)
# FMAs reuse their operands most in a tile that is nearly square for each lane.
_FMA_ROWS, _FMA_RUN = 8, 4


class AmdTiling(Tiling):
    run_bytes = CHUNK

    def __init__(self, gpu: ArchTarget) -> None:
        self.gpu, self.lanes = gpu, gpu.wave_size

    def lay_out(self, family: Family) -> Layout:
        def cost(layout: Layout) -> tuple[int, int, int]:
            registers = sum(layout.cost(*shape)[0] for shape in family.shapes.values())
            loads = layout.cost(*family.shapes[family.largest])[1]
            return registers, loads, -layout.tile.run

        layouts = [
            layout
            for tile in self._tiles(family.products)
            for layout in arrangements(tile, family.warps, whole_rows=family.whole_rows)
        ]
        return min(layouts, key=cost)

    def _tiles(self, products: Sequence[Op]) -> list[WarpTile]:
        gpu, lanes, size = self.gpu, self.lanes, self._size(products)
        atoms = {op: atom for op in products if (atom := choose_atom(gpu, op, size))}
        if products and not atoms:
            groups = lanes // _FMA_ROWS
            return [WarpTile(lanes, _FMA_ROWS, groups, _FMA_RUN, rows_first=True)]
        across = any(style_of(gpu, op, "b", atoms[op]) == "across" for op in atoms)
        return [
            WarpTile(lanes, size, lanes // size, size**2 // lanes * n, rows_first=True)
            for n in (_INTERLEAVES if across else (1,))
        ]

    def _size(self, products: Sequence[Op]) -> int:
        """The rows of an instruction: those wished for, if every product has one."""
        wishes = (op.numbers("atom") for op in products)
        for size in sorted({wish[0] for wish in wishes if wish and wish[0] == wish[1]}):
            if size > USUAL_SIZE and all(
                choose_atom(self.gpu, op, size) for op in products
            ):
                return size
        return USUAL_SIZE

    def takes_registers(self, product: Op) -> bool:
        return choose_atom(self.gpu, product, USUAL_SIZE) is not None

    def swizzle(
        self,
        root: Value,
        width: int,
        accesses: Sequence[tuple[Op, Value]],
        fragments: FragmentPlan,
    ) -> Swizzle | None:
        patterns = (p for op, view in accesses for p in self._of(op, view, fragments))
        return choose_swizzle(self.gpu, width, tuple(dict.fromkeys(patterns)))

    def _of(self, op: Op, view: Value, fragments: FragmentPlan) -> Iterator[Pattern]:
        """The accesses across rows that `op` makes of `view`."""
        held, lanes = fragments.registers, np.arange(self.lanes)
        if (
            op.name == "copy"
            and (src := held.get(op.arg("src")))
            and src.roles == ROLES
        ):
            tile = src.layout.tile
            at = lanes % tile.rows, lanes // tile.rows * tile.run
            run = tile.run if contiguous_axis(view) == 1 else 1
            yield _pattern(view, at, run, write=True)
        if op.name != "mma" or op.args("meta") or op.arg("acc") not in held:
            return
        tile = held[op.arg("acc")].layout.tile
        product = plan_product(self.gpu, op, tile, held.get(op.arg("a")))
        if view is op.arg("a"):
            yield _pattern(view, product.a.named_by(lanes), product.a.run)
        if view is op.arg("b"):
            yield _pattern(view, product.b.named_by(lanes)[::-1], product.b.run)


def _pattern(
    view: Value, at: Sequence[Array], run: int, *, write: bool = False
) -> Pattern:
    """Each lane touches `run` elements from its indices `at` of a matrix."""
    size, axis = view.elem.size, contiguous_axis(view)
    rows, columns = at[1 - axis].tolist(), (at[axis] * size).tolist()
    return Pattern(tuple(rows), tuple(columns), gcd(run * size, CHUNK), write)
