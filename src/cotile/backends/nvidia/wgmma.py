"""`mma` as `wgmma`: four warps multiply 64 rows, straight from shared memory."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ...ir import I64, TF32, U32, Value, as_int
from ..gpu.fragments import Fragment
from ..gpu.machine import Machine
from ..gpu.memory import Buffer
from ..gpu.products import Factors
from ..gpu.swizzle import SWIZZLE_ROWS
from ..gpu.views import Frame, View
from .atoms import Atom, fragment_words, metadata_word
from .matrices import Loader
from .ptx import placeholders, ptx
from .tiling import LANES, TILE_COLUMNS, TILE_ROWS, WARPGROUP

ROWS = WARPGROUP * TILE_ROWS
_MAX_COLUMNS = 256
_SWIZZLE_MODES = {128: 1, 64: 2, 32: 3}


def suits(acc: Fragment, atom: Atom, wish: Sequence[int]) -> bool:
    """Whether the layout and the types allow `wgmma`, and `wish` is not `mma.sync`."""
    layout, together = acc.layout, WARPGROUP * LANES
    whole = list(map(layout.padded, acc.roles, acc.shape)) == list(acc.shape)
    width = _columns(acc, wish)
    return (
        whole
        and tuple(wish) != (TILE_ROWS, TILE_COLUMNS, atom.depth)
        and layout.warps_down % WARPGROUP == acc.phase % together == 0
        and atom.a is not TF32
        and (atom.a.is_float or width <= 32 or width % 16 == 0)
    )


def _columns(acc: Fragment, wish: Sequence[int]) -> int:
    """Those of one instruction: all of a warp's, or an equal part, as wished."""
    total = acc.layout.warp_columns(acc.shape[1])
    sizes = [n for n in range(_MAX_COLUMNS, 0, -TILE_COLUMNS) if total % n == 0]
    return wish[1] if wish and wish[0] == ROWS and wish[1] in sizes else sizes[0]


@dataclass(frozen=True)
class _Operand:
    """A tile in shared memory, with K along its second axis.

    It is `transposed` if K runs down the rows of its buffer.
    """

    frame: Frame
    buffer: Buffer
    transposed: bool

    @property
    def high_word(self) -> int:
        """Of its descriptor: the pitch of groups of 8 rows, and the swizzle."""
        swizzle = self.buffer.swizzle
        return SWIZZLE_ROWS * swizzle >> 4 | _SWIZZLE_MODES[swizzle] << 30

    def low_word(self, m: Machine, at: Sequence[Value | int]) -> Value:
        """The address of a corner, and the pitch of panels, in units of 16 bytes."""
        b, buffer = m.b, self.buffer
        offset, constant = m.viewer.panel_offset(self.frame, at, swizzle=False)
        address = b.cast(b.bitcast(b.ptr_add(self.frame.base, offset), I64), U32)
        panel = buffer.rows * buffer.swizzle >> 4 if self.transposed else 1
        start = (address & 0x3FFFF) >> 4
        return start + ((constant * buffer.stored.size >> 4) + (panel << 16))


def _operand(
    m: Machine, view: View, shape: Sequence[int], part: int, step: int
) -> _Operand | None:
    """`view`, if a descriptor can point at each `part` by `step` tile of its corner."""
    frame = view.swizzled
    if frame is None or frame.buffer is None or not m.viewer.covers(view, shape):
        return None
    buffer, last = frame.buffer, len(frame.origin) - 1
    transposed = frame.axes == (last, last - 1)
    if not (frame.axes == (last - 1, last) or (transposed and view.elem.size == 2)):
        return None
    rows, columns = (
        m.viewer.divisor(sum(terms[1:], terms[0]))
        for terms in m.viewer.terms(frame, (0, 0))
    )
    width = buffer.panel_columns
    fits = (
        part % width == columns % width == 0
        if transposed
        else width % step == columns % step == 0
    )
    return (
        _Operand(frame, buffer, transposed)
        if fits and rows % SWIZZLE_ROWS == 0
        else None
    )


class Wgmma:
    """One `mma`. It needs `b` to be set, and takes A in registers unless `a` is."""

    def __init__(self, m: Machine, atom: Atom, acc: Fragment, f: Factors) -> None:
        self.m, self.atom, self.acc, self.f = m, atom, acc, f
        self.a: _Operand | None = None
        self.b: _Operand | None = None
        depth, self.width = as_int(f.b.extents[0]), _columns(acc, f.atom)
        self.steps = (depth or 0) // atom.depth
        if not depth or depth % atom.depth or f.b.elem is not atom.b:
            return
        right = m.viewer.transposed(f.b)
        self.b = _operand(m, right, (acc.shape[1], depth), self.width, atom.depth)
        self._a_shape = acc.shape[0], self.steps * atom.a_depth
        if isinstance(f.a, View) and f.a.elem is atom.a:
            self.a = _operand(m, f.a, self._a_shape, ROWS, atom.a_depth)

    @property
    def takes_registers(self) -> bool:
        return self.a is None or self.atom.sparse

    def emit(self, *, zeroed: bool) -> None:
        """Start one group. If `zeroed`, the accumulator's old values are not read."""
        m, acc, width = self.m, self.acc, self.width
        steps = self.f.ordered(self.steps)
        layout, rank = acc.layout, m.holder_warp_rank(acc)
        left = layout.warp_origin("column", acc.shape[1], rank)
        top = layout.warp_origin("row", acc.shape[0], rank)
        first_row = rank // LANES % layout.warps_down // WARPGROUP * ROWS
        parts = []
        for row in layout.row_tiles(acc.shape[0]):
            lefts = [self._left(first_row, top, row, step) for step in steps]
            for column in range(0, layout.warp_columns(acc.shape[1]), width):
                sums = [
                    m.register(acc, (row + r, tile + c))
                    for tile in range(column, column + width, TILE_COLUMNS)
                    for r in (0, 8)
                    for c in (0, 1)
                ]
                parts.append((sums, lefts, left + column))
        for number, (sums, lefts, start) in enumerate(parts):
            lines = ["{ .reg .b64 a, b;", "wgmma.fence.sync.aligned;"]
            args: list[Value] = []
            for step, words in zip(steps, lefts, strict=True):
                assert self.b is not None
                lines += self._instruction(
                    len(args), len(words), adds=not zeroed or bool(args)
                )
                args += [*words, self.b.low_word(m, (start, step * self.atom.depth))]
            lines += ["wgmma.commit_group.sync.aligned;"] * (number == len(parts) - 1)
            cells = {"outputs" if zeroed else "updates": sums}
            ptx(m.b, "\n\t".join([*lines, "}"]), *args, **cells)

    def _left(self, first_row: Value, top: Value, row: int, step: int) -> list[Value]:
        m, atom, a = self.m, self.atom, self.f.a
        k = step * atom.a_depth
        if self.a is not None:
            words = [self.a.low_word(m, (first_row + row, k))]
        elif isinstance(a, Fragment):
            words = fragment_words(m, a, row, k)
        else:
            words = Loader(m, a, atom.a, self._a_shape).load(top + row, m.b.index(k), 2)
        if self.f.meta is not None:
            start = m.b.index(step * atom.depth)
            words.append(metadata_word(m, atom, self.f.meta, top + row, start))
        return words

    def _instruction(self, first: int, count: int, *, adds: bool) -> list[str]:
        """`count` arguments from `first` on are for A, and the next is for B."""
        atom, a, b = self.atom, self.a, self.b
        assert b is not None
        lines = [f"mov.b64 b, {{${first + count}, {b.high_word}}};"]
        if a is not None:
            lines.append(f"mov.b64 a, {{${first}, {a.high_word}}};")
        operands = ["{$cells}", placeholders(first, 4) if a is None else "a", "b"]
        operands += [f"${first + count - 1}", "0"] * atom.sparse
        operands += [str(int(adds))] + ["1", "1"] * atom.a.is_float
        if atom.a.size == 2:
            operands += [str(int(side.transposed)) for side in (a, b) if side]
        shape = f"m{ROWS}n{self.width}k{atom.depth}"
        name = f"wgmma.mma_async{'.sp' * atom.sparse}.sync.aligned.{shape}.{atom.types}"
        return [*lines, f"{name} {', '.join(operands)};"]
