"""A dense `mma` into registers: a wave reads a slab of K and multiplies its tiles."""

from __future__ import annotations

from ....ir import Op, ScalarType, Value
from ...gpu.fragments import Fragment
from ...gpu.machine import Machine
from ...gpu.products import Factors, multiply_add
from .feeds import plan_product
from .reader import Reader, cut, join, read_registers
from .tiling import AmdTiling

_MAX_UNROLLED_STEPS = 8


def multiply(m: Machine, op: Op, acc: Fragment, f: Factors) -> bool:
    """Emit the product, unless it is sparse."""
    if f.meta is not None:
        return False
    _Multiplication(m, op, acc, f).emit()
    return True


class _Multiplication:
    def __init__(self, m: Machine, op: Op, acc: Fragment, f: Factors) -> None:
        tiling, layout = m.plan.tiling, acc.layout
        assert isinstance(tiling, AmdTiling)
        self.m, self.acc, self.f = m, acc, f
        held = f.a if isinstance(f.a, Fragment) else None
        self.product = product = plan_product(tiling.gpu, op, layout.tile, held)
        self.slab = product.a.slab
        self.a = f.a if isinstance(f.a, Fragment) else Reader(m, f.a, product.a)
        self.b = Reader(m, m.viewer.transposed(f.b), product.b)
        readers = [side for side in (self.a, self.b) if isinstance(side, Reader)]
        self.whole_steps = min(r.whole_depth for r in readers) // self.slab.depth
        rank, axes = m.holder_rank(acc), zip(acc.roles, acc.shape, strict=True)
        self.top, self.left = (layout.warp_origin(*axis, rank) for axis in axes)

    def emit(self) -> None:
        m, f, depth = self.m, self.f, self.slab.depth
        if f.depth is not None and (f.k_order or isinstance(f.a, Fragment)):
            for step in f.ordered(-(-f.depth // depth)):
                self._step(step, whole=step < self.whole_steps)
            return
        if self.product.atom and self.whole_steps <= _MAX_UNROLLED_STEPS:
            for step in range(self.whole_steps):
                self._step(step, whole=True)
        elif self.whole_steps:
            with m.loop(0, self.whole_steps) as counter:
                self._step(counter, whole=True)
        steps = m.b.cdiv(f.b.extents[0], depth)
        if not m.bounds.at_most(steps, self.whole_steps):
            with m.loop(self.whole_steps, steps) as counter:
                self._step(counter, whole=False)

    def _step(self, step: Value | int, *, whole: bool) -> None:
        m, acc, atom = self.m, self.acc, self.product.atom
        k = m.b.index(step) * self.slab.depth
        # The instruction's own A is our B.
        types = (atom.b_dtype, atom.a_dtype) if atom else (acc.stored, acc.stored)
        lefts = {
            row: self._pieces(self._left(row, step, whole=whole), types[0])
            for row in acc.offsets(0)
        }
        for tile in acc.layout.column_tiles(acc.shape[1]):
            parts = self.b.read(self.left + tile, k, whole=whole)
            for part, columns in zip(parts, self.product.sums, strict=True):
                rights = self._pieces(part, types[1])
                for row, left in lefts.items():
                    cells = [m.register(acc, (row, tile + n)) for n in columns]
                    self._accumulate(cells, left, rights)

    def _left(self, row: int, step: Value | int, *, whole: bool) -> Value:
        m, depth = self.m, self.slab.depth
        if isinstance(self.a, Reader):
            return self.a.read(self.top + row, m.b.index(step) * depth, whole=whole)[0]
        assert isinstance(step, int)
        return read_registers(m, self.a, self.slab, row, step * depth)

    def _pieces(self, elements: Value, elem: ScalarType) -> list[Value]:
        """A lane's elements of a slab, as the operands of successive instructions."""
        atom = self.product.atom
        widened = self.f.widened(self.m, elements, elem)
        return cut(self.m.b, widened, atom.a_frag_len if atom else 1)

    def _accumulate(
        self, cells: list[Value], lefts: list[Value], rights: list[Value]
    ) -> None:
        b, atom = self.m.b, self.product.atom
        total = join(b, [b.get(cell) for cell in cells])
        for left, right in zip(lefts, rights, strict=True):
            if atom is None:
                total = multiply_add(self.m, left, right, total)
            else:
                total = b.mma(atom, right, left, total)
        for cell, value in zip(cells, cut(b, total, 1), strict=True):
            b.set(cell, value)
