"""Moving 8 rows of 16 bytes at a time between memory and a warp's registers.

In such a matrix, lane `l` holds bytes `4 * (l % 4)` and on of row `l // 4`.
"""

from __future__ import annotations

from collections.abc import Sequence

from ...ir import F32, TF32, U32, PtrType, ScalarType, Value
from ..gpu import registers
from ..gpu.fragments import Fragment
from ..gpu.machine import Machine
from ..gpu.swizzle import CHUNK
from ..gpu.views import View, plus
from .ptx import pack, placeholders, ptx
from .tiling import LANES, QUAD, TILE_COLUMNS

ROWS = 8


def _contiguous_axis(m: Machine, view: View, shape: Sequence[int]) -> int | None:
    """The axis along which `ldmatrix` or `stmatrix` can take a corner of the view."""
    box = view.box
    if box is None or box.stored is not view.elem or not m.viewer.covers(view, shape):
        return None
    assert isinstance(box.ptr.type, PtrType)
    if box.ptr.type.space != "shared":
        return None
    # Only 16-bit elements can be transposed on the way.
    axes = (1, 0) if view.elem.size == 2 else (1,)
    run = CHUNK // view.elem.size
    return next((axis for axis in axes if m.viewer.run_length(view, axis) == run), None)


def _lane_address(
    m: Machine, view: View, axis: int, corner: Sequence[Value], down: int, across: int
) -> Value:
    """Matrix `n` of `down` by `across` is number `n % down` in its column."""
    lane, run = m.thread % LANES, CHUNK // view.elem.size
    number = lane // ROWS % (down * across)
    steps = [number % down * ROWS, number // down * run]
    steps[1 - axis] += lane % ROWS
    return m.viewer.address(
        view, [plus(a, b) for a, b in zip(corner, steps, strict=True)]
    )


def store_fragment(m: Machine, fragment: Fragment, dst: View) -> bool:
    """Store with `stmatrix`, if `dst` is a whole, aligned tile of 16-bit elements."""
    layout, shape = fragment.layout, fragment.shape
    if len(shape) != 2 or dst.elem.size != 2 or None in fragment.root.tensor.shape:
        return False
    axis = _contiguous_axis(m, dst, list(map(layout.padded, fragment.roles, shape)))
    if axis is None:
        return False
    b, rank = m.b, m.holder_rank(fragment)
    origin = [
        layout.warp_origin(*pair, rank)
        for pair in zip(fragment.roles, shape, strict=True)
    ]
    columns = layout.warp_columns(shape[1])
    for row in layout.row_tiles(shape[0]):
        for column in range(0, columns, 2 * TILE_COLUMNS):
            across = min(2, (columns - column) // TILE_COLUMNS)
            slots = [
                (row + r, column + c * TILE_COLUMNS)
                for c in range(across)
                for r in (0, ROWS)
            ]
            words = [
                pack(
                    b,
                    [
                        b.cast(registers.read(m, fragment, (r, c + n)), dst.elem)
                        for n in (0, 1)
                    ],
                )
                for r, c in slots
            ]
            ptr = _lane_address(
                m, dst, axis, registers.moved(origin, slots[0]), 2, across
            )
            form = f"x{len(words)}{'' if axis else '.trans'}"
            name = f"stmatrix.sync.aligned.m8n8.{form}.shared.b16"
            ptx(b, f"{name} [$0], {placeholders(1, len(words))};", ptr, *words)
    return True


class Loader:
    """Reads an operand, with K along its second axis, as `elem` for a tensor core."""

    def __init__(
        self, m: Machine, view: View, elem: ScalarType, shape: Sequence[int]
    ) -> None:
        self.m, self.view, self.elem = m, view, elem
        alike = view.elem is elem or (view.elem, elem) == (F32, TF32)
        self.axis = _contiguous_axis(m, view, shape) if alike else None
        self.in_words = (
            alike
            and m.viewer.covers(view, shape)
            and m.viewer.run_length(view, 1) * elem.size >= 4
        )

    def load(self, row: Value, k: Value, down: int) -> list[Value]:
        """`down` by two matrices from this corner, column by column."""
        m, run = self.m, CHUNK // self.elem.size
        if self.axis is None:
            corners = [(r * ROWS, c * run) for c in (0, 1) for r in range(down)]
            return [self._gather(row + r, k + c) for r, c in corners]
        cells = [m.b.var(U32) for _ in range(2 * down)]
        form = f"x{len(cells)}{'' if self.axis else '.trans'}"
        ptr = _lane_address(m, self.view, self.axis, (row, k), down, 2)
        ptx(
            m.b,
            f"ldmatrix.sync.aligned.m8n8.{form}.shared.b16 {{$cells}}, [$0];",
            ptr,
            outputs=cells,
        )
        return [self._rounded(m.b.get(cell)) for cell in cells]

    def _gather(self, row: Value, k: Value) -> Value:
        m, b, count = self.m, self.m.b, 4 // self.elem.size
        lane = m.thread % LANES
        row, k = plus(row, lane // QUAD), plus(k, lane % QUAD * count)
        if self.in_words:
            return self._rounded(b.ptr_load(m.viewer.address(self.view, (row, k)), U32))
        values = [m.viewer.read(self.view, (row, k + n)) for n in range(count)]
        if self.elem is TF32:
            return self._rounded(pack(b, [b.cast(values[0], F32)]))
        return pack(b, [b.cast(value, self.elem) for value in values])

    def _rounded(self, word: Value) -> Value:
        """A tensor core would cut off the low bits of a tf32, not round them."""
        b = self.m.b
        if self.elem is not TF32:
            return word
        return b.bitcast(b.cast(b.bitcast(word, F32), TF32), U32)
