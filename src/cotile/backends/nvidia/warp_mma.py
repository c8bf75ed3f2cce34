"""`mma` as `mma.sync`: each warp loads its operands and multiplies 16 by 8 tiles."""

from __future__ import annotations

from ...ir import Value
from ..gpu.fragments import Fragment
from ..gpu.machine import Machine
from ..gpu.products import Factors
from .atoms import Atom, fragment_words, metadata_word
from .matrices import Loader
from .ptx import placeholders, ptx
from .tiling import TILE_COLUMNS

_MAX_UNROLLED_STEPS = 8


def emit_warp_mma(m: Machine, atom: Atom, acc: Fragment, f: Factors) -> None:
    product = _Product(m, atom, acc, f)
    steps = -(-(f.depth or 0) // atom.depth)
    if f.depth is not None and (
        steps <= _MAX_UNROLLED_STEPS or f.k_order or isinstance(f.a, Fragment)
    ):
        for step in f.ordered(steps):
            product.emit_step(step)
        return
    with m.loop(0, m.b.cdiv(f.b.extents[0], atom.depth)) as counter:
        product.emit_step(counter)


class _Product:
    def __init__(self, m: Machine, atom: Atom, acc: Fragment, f: Factors) -> None:
        self.m, self.atom, self.acc, self.meta = m, atom, acc, f.meta
        layout, rank = acc.layout, m.holder_rank(acc)
        axes = list(zip(acc.roles, acc.shape, strict=True))
        self.top, self.left = (layout.warp_origin(*axis, rank) for axis in axes)
        rows, columns = (layout.padded(*axis) for axis in axes)
        # Without a bound on K no tile is provably whole, and each element is checked.
        steps = 1 << 40 if f.depth is None else -(-f.depth // atom.depth)
        self.a: Loader | Fragment = (
            f.a
            if isinstance(f.a, Fragment)
            else Loader(m, f.a, atom.a, (rows, steps * atom.a_depth))
        )
        self.b = Loader(
            m, m.viewer.transposed(f.b), atom.b, (columns, steps * atom.depth)
        )

    def _left(self, row: int, step: Value | int) -> list[Value]:
        m, atom = self.m, self.atom
        if isinstance(self.a, Fragment):
            assert isinstance(step, int)
            words = fragment_words(m, self.a, row, step * atom.a_depth)
        else:
            words = self.a.load(self.top + row, m.b.index(step) * atom.a_depth, 2)
        if self.meta is not None:
            k = m.b.index(step) * atom.depth
            words.append(metadata_word(m, atom, self.meta, self.top + row, k))
        return words

    def emit_step(self, step: Value | int) -> None:
        m, atom, acc = self.m, self.atom, self.acc
        lefts = {
            row: self._left(row, step) for row in acc.layout.row_tiles(acc.shape[0])
        }
        columns, k = acc.layout.warp_columns(acc.shape[1]), m.b.index(step) * atom.depth
        for column in range(0, columns, 2 * TILE_COLUMNS):
            tiles = min(2, (columns - column) // TILE_COLUMNS)
            words = [
                word
                for half in range(0, atom.depth, atom.a_depth)
                for word in self.b.load(self.left + column, k + half, tiles)
            ]
            for tile in range(tiles):
                for row, left in lefts.items():
                    self._multiply(
                        row, column + tile * TILE_COLUMNS, left, words[tile::tiles]
                    )

    def _multiply(
        self, row: int, column: int, left: list[Value], right: list[Value]
    ) -> None:
        m, atom = self.m, self.atom
        sums = [
            m.register(self.acc, (row + r, column + c)) for r in (0, 8) for c in (0, 1)
        ]
        name = f"mma{'.sp' * atom.sparse}.sync.aligned.m16n8k{atom.depth}.row.col"
        factors = f"{placeholders(0, 4)}, {placeholders(len(left), len(right))}"
        selector = ", $4, 0" * atom.sparse
        operands = f"{{$cells}}, {factors}, {{$cells}}{selector}"
        text = f"{name}.{atom.types}.{atom.acc_name} {operands};"
        ptx(m.b, text, *left, *right, updates=sums)
