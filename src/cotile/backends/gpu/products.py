"""`mma` without matrix instructions: any types, any shape, any team."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ...ir import F32, TF32, U64, ScalarType, Value
from ..accumulators import compute_type
from ..addressing import pointee
from .fragments import Fragment
from .machine import Machine
from .registers import origin_of
from .teams import Team
from .views import View

Reader = Callable[[Sequence[Value]], Value]


@dataclass(frozen=True)
class Metadata:
    elem: ScalarType
    read: Reader


@dataclass(frozen=True)
class Factors:
    """The operands of an `mma`. `depth` bounds the rows of `b`, if anything does."""

    a: View | Fragment
    b: View
    meta: Metadata | None
    tf32: bool
    depth: int | None
    # The author's wishes: an instruction's M, N and K, and an order of steps along K.
    atom: tuple[int, ...]
    k_order: tuple[int, ...]

    def ordered(self, steps: int) -> list[int]:
        """The steps along K. The wished order repeats, if the loop was fused."""
        order = self.k_order
        if not order or steps % len(order) or sorted(order) != list(range(len(order))):
            return list(range(steps))
        return [first + n for first in range(0, steps, len(order)) for n in order]

    def widened(self, m: Machine, value: Value, compute: ScalarType) -> Value:
        if self.tf32 and value.elem is F32:
            value = m.b.cast(value, TF32)
        return m.b.cast(value, compute)

    def row_of_b(self, m: Machine, row: Value, column: Value) -> Value:
        """The row of B that an element of A multiplies."""
        if self.meta is None:
            return column
        b, per_word = m.b, 4 * self.meta.elem.size
        word = b.cast(self.meta.read([row, column // per_word]), U64)
        position = word >> b.cast(column % per_word * 2, U64) & 3
        return column // 2 * 4 + b.index(position)


def multiply_add(m: Machine, left: Value, right: Value, total: Value) -> Value:
    return m.b.fma(left, right, total) if total.elem.is_float else left * right + total


def emit_in_registers(m: Machine, acc: Fragment, f: Factors) -> None:
    """For each step of K, a thread multiplies its rows of A by its columns of B."""
    b, (top, left) = m.b, origin_of(m, acc)
    a, columns = f.a, acc.offsets(1)
    assert isinstance(a, View)

    def row_of_b(k: Value) -> list[Value]:
        values = (m.viewer.read(f.b, [k, left + column]) for column in columns)
        return [f.widened(m, value, acc.stored) for value in values]

    with m.loop(0, a.extents[1]) as k:
        factors = [] if f.meta else row_of_b(k)
        for row in acc.offsets(0):
            scale = f.widened(m, m.viewer.read(a, [top + row, k]), acc.stored)
            if f.meta:
                factors = row_of_b(f.row_of_b(m, top + row, k))
            for column, factor in zip(columns, factors, strict=True):
                cell = m.register(acc, (row, column))
                b.set(cell, multiply_add(m, scale, factor, b.get(cell)))


def emit_in_memory(m: Machine, team: Team, acc: View, f: Factors) -> None:
    """Each thread takes whole elements of an accumulator in shared memory."""
    b, a, compute = m.b, f.a, compute_type(acc.elem)
    assert isinstance(a, View)

    def visit(at: list[Value]) -> None:
        place = m.viewer.locate(acc, at)
        total = b.var(b.cast(m.load(pointee(place[0]), place), compute))
        with m.loop(0, a.extents[1]) as k:
            left = m.viewer.read(a, [at[0], k])
            right = m.viewer.read(f.b, [f.row_of_b(m, at[0], k), at[1]])
            factors = (f.widened(m, value, compute) for value in (left, right))
            b.set(total, multiply_add(m, next(factors), next(factors), b.get(total)))
        m.store(place, b.get(total))

    m.share(team, acc.extents, visit)
