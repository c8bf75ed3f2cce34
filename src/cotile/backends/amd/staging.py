"""Copies from global memory to LDS, in two halves: into registers, and out of them."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from functools import reduce
from math import gcd, prod

from ...ir import E8M0, I1, PtrType, Value, VectorType, as_int
from ..addressing import Box
from ..gpu.copies import best_run, room_in
from ..gpu.machine import Machine
from ..gpu.teams import Team
from ..gpu.views import View, split_constant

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
        self.shape = shape = [as_int(extent) or 0 for extent in dst.extents]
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

    def is_cut(self, src: View) -> Value:
        """Whether an edge of `src` may go through a run."""
        m, edge = self.m, _box(src).high[self.axis]
        if self.run == 1 or m.bounds.at_most(self.shape[self.axis], edge):
            return m.b.const(False, I1)
        return m.b.cmp_ne(m.views.most(edge, 0) % self.run, 0)

    def _element(self, indices: Sequence[Value]) -> list[Value]:
        """Where the run with these indices, in `order`, starts."""
        at = [indices[self.order.index(n)] for n in range(len(indices))]
        at[self.axis] *= self.run
        return at

    def _each(
        self, first: Value | None, visit: Callable[[int, list[Value]], object]
    ) -> None:
        m = self.m
        m.visit_shares(
            m.rank(self.team) if first is None else first,
            self.steps,
            m.b.indices(self.counts),
            lambda step, indices: visit(step, self._element(indices)),
        )

    def _data(self, step: int) -> Value:
        return self.m.cell((self.key, "data", step), self.type)

    def _address(self, step: int) -> Value:
        type = PtrType(self.conversions[-1], "shared")
        return self.m.cell((self.key, "address", step), type)

    def load(self, src: View, first: Value | None = None) -> None:
        """A run that is not all there reads as zeros."""
        m, b, box, run = self.m, self.m.b, _box(src), self.run

        def read(step: int, ptr: Value) -> None:
            size = run * self.type.elem.size
            b.set(self._data(step), b.ptr_load(ptr, self.type, align=size))

        def read_if_there(step: int, at: Sequence[Value]) -> None:
            ptr, room = self._source(box, at), room_in(m, box, at, self.axis, run)
            b.set(self._data(step), b.const(0, self.type))
            m.branch(room >= run, lambda: read(step, ptr))

        m.branch(
            m.views.is_whole(m.views.crop(box, [0] * len(self.shape), self.shape)),
            lambda: self._each(first, lambda n, at: read(n, self._source(box, at))),
            lambda: self._each(first, read_if_there),
        )

    def _source(self, box: Box, at: Sequence[Value]) -> Value:
        """A lane's own part of an address, plus one that scalar registers can hold."""
        b, dot = self.m.b, self.m.views.dot
        parts = list(map(split_constant, at))
        own = b.indices([0 if varying is None else varying for varying, _ in parts])
        common = b.indices([constant for _, constant in parts])
        return b.ptr_add(
            b.ptr_add(box.ptr, dot(own, box.strides)), dot(common, box.strides)
        )

    def aim(self, dst: View) -> None:
        """Keep the addresses for a `store` at a place that cannot see `dst`."""
        b, address = self.m.b, self.m.viewer.address
        self._each(None, lambda step, at: b.set(self._address(step), address(dst, at)))

    def store(self, dst: View | None = None, first: Value | None = None) -> None:
        m, b = self.m, self.m.b

        def visit(step: int, at: Sequence[Value]) -> None:
            value = self._converted(b.get(self._data(step)))
            ptr = m.viewer.address(dst, at) if dst else b.get(self._address(step))
            b.ptr_store(ptr, value, align=self.run * value.elem.size)

        self._each(first, visit)

    def mend(self, dst: View, src: View) -> None:
        """After the stores, copy the elements of the runs that an edge has cut."""
        m, axis = self.m, self.axis

        def visit(indices: list[Value]) -> None:
            at = self._element(indices)
            room = room_in(m, _box(src), at, axis, self.run)
            with m.loop(at[axis], at[axis] + room % self.run) as index:
                at[axis] = index
                value = m.b.ptr_load(m.viewer.address(src, at), self.type.elem)
                m.b.ptr_store(m.viewer.address(dst, at), self._converted(value))

        m.branch(self.is_cut(src), lambda: m.share(self.team, self.counts, visit))

    def _converted(self, value: Value) -> Value:
        return reduce(self.m.b.cast, self.conversions, value)

    def copy_in_batches(self, dst: View, src: View, registers: int) -> None:
        m, total = self.m, self.steps.stop
        self.steps = self.steps[: max(registers // self._run_registers, 1)]
        with m.loop(m.rank(self.team), total, self.steps.stop) as first:
            self.load(src, first)
            self.store(dst, first)
