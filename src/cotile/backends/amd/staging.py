"""Copies from global memory to LDS, in two halves: into registers, and out of them."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from math import gcd, prod

from ...ir import E8M0, PtrType, Value, VectorType, as_int
from ..addressing import Box
from ..gpu.copies import best_run, room_in
from ..gpu.machine import Machine
from ..gpu.teams import Team
from ..gpu.views import View

_REGISTER_BYTES = 4


def _box(view: View) -> Box:
    assert view.box is not None
    return view.box


def can_stage(team: Team, dst: View, src: View) -> bool:
    """Whether each thread has a constant number of runs, at addresses it can find."""
    return (
        dst.is_regular
        and src.is_regular
        and bool(dst.extents)
        and all(as_int(extent) for extent in dst.extents)
        and not team.open
        and {len(group) for group in team.groups} == {team.size}
        and E8M0 not in (dst.elem, src.elem)  # Its zero is not all zero bits.
    )


class Stage:
    """The registers, called `key`, in which a team's threads hold runs of a tile.

    A tile that needs more `registers` than a thread can spare goes in batches.
    """

    def __init__(
        self, m: Machine, key: Hashable, team: Team, dst: View, src: View
    ) -> None:
        self.m, self.key, self.team = m, key, team
        shape = [as_int(extent) or 0 for extent in dst.extents]
        self.axis, run = best_run(m, (dst, src))
        self.run = gcd(run, shape[self.axis])
        self.order = [*(n for n in range(len(shape)) if n != self.axis), self.axis]
        self.counts = [shape[n] for n in self.order]
        self.counts[-1] //= self.run
        self.type = VectorType(_box(src).stored, self.run)
        self.conversions = src.elem, dst.elem, _box(dst).stored
        self.steps = range(0, prod(self.counts), team.size)
        self._run_registers = -(-self.run * self.type.elem.size // _REGISTER_BYTES)

    @property
    def registers(self) -> int:
        return len(self.steps) * self._run_registers

    def suits(self, dst: View, src: View) -> Value:
        """Whether `dst` is whole, and no edge of `src` cuts through a run."""
        m, edge = self.m, _box(src).high[self.axis]
        conds = [m.views.is_whole(_box(dst))]
        if self.run > 1 and not m.bounds.at_most(dst.extents[self.axis], edge):
            conds.append(m.b.cmp_eq(m.views.most(edge, 0) % self.run, 0))
        return m.views.all_of(*conds)

    def _each(
        self, first: Value | None, visit: Callable[[int, list[Value]], object]
    ) -> None:
        m, order = self.m, self.order

        def place(step: int, indices: list[Value]) -> None:
            indices[-1] *= self.run
            visit(step, [indices[order.index(n)] for n in range(len(order))])

        first = m.rank(self.team) if first is None else first
        m.visit_shares(first, self.steps, m.b.indices(self.counts), place)

    def _data(self, step: int) -> Value:
        return self.m.cell((self.key, "data", step), self.type)

    def _address(self, step: int) -> Value:
        type = PtrType(self.conversions[-1], "shared")
        return self.m.cell((self.key, "address", step), type)

    def load(self, src: View, first: Value | None = None) -> None:
        """A run that is not all there reads as zeros."""
        m, b, run = self.m, self.m.b, self.run

        def visit(step: int, at: Sequence[Value]) -> None:
            def read() -> None:
                ptr, size = m.viewer.address(src, at), run * self.type.elem.size
                b.set(self._data(step), b.ptr_load(ptr, self.type, align=size))

            b.set(self._data(step), b.const(0, self.type))
            m.branch(room_in(m, _box(src), at, self.axis, run) >= run, read)

        self._each(first, visit)

    def aim(self, dst: View) -> None:
        """Keep the addresses for a `store` at a place that cannot see `dst`."""
        b, address = self.m.b, self.m.viewer.address
        self._each(None, lambda step, at: b.set(self._address(step), address(dst, at)))

    def store(self, dst: View | None = None, first: Value | None = None) -> None:
        m, b = self.m, self.m.b

        def visit(step: int, at: Sequence[Value]) -> None:
            value = b.get(self._data(step))
            for elem in self.conversions:
                value = b.cast(value, elem)
            ptr = m.viewer.address(dst, at) if dst else b.get(self._address(step))
            b.ptr_store(ptr, value, align=self.run * value.elem.size)

        self._each(first, visit)

    def copy_in_batches(self, dst: View, src: View, registers: int) -> None:
        m, total = self.m, self.steps.stop
        self.steps = self.steps[: max(registers // self._run_registers, 1)]
        with m.loop(m.rank(self.team), total, self.steps.stop) as first:
            self.load(src, first)
            self.store(dst, first)
