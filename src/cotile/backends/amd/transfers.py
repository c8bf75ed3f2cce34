"""The lowering of copies, and of the waits for them.

The threads make every copy. One from global memory to LDS passes through registers, and
other work can go between its loads and its stores. A future is the serial number of
such a copy; zero is complete.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from math import prod
from typing import NamedTuple

from ...arch import ArchTarget
from ...ir import I32, Op, Region, Value
from ..gpu.device import DeviceLowering
from ..gpu.plan import Plan
from ..gpu.refusal import refusal
from ..gpu.scalars import ScalarLowering
from ..gpu.views import View
from .machine import AmdMachine
from .overlap import Overlaps, Prefetch, is_load
from .staging import Stage, can_stage

# Copies may hold this many of a lane's registers, if fragments and the rest leave room.
_LEAST_STAGED, _MOST_STAGED = 16, 64
_OTHER_REGISTERS = 64


class _Flight(NamedTuple):
    """`serial` is a cell, which is zero unless the registers hold a copy's data."""

    stage: Stage
    serial: Value
    landing: Op | Region


class _Prefetched(NamedTuple):
    stage: Stage
    prefetch: Prefetch
    loop: Op


def _registers_for(copy: Op, plan: Plan, gpu: ArchTarget) -> int:
    """What the fragments of the threads that make a copy leave for copies."""
    block, fragments = plan.block, plan.fragments.registers
    held = sum(
        prod(fragment.shape) // fragment.layout.threads
        for root, fragment in fragments.items()
        if any(
            block.team(op).mask & block.team(copy).mask
            for op, _ in plan.memory.accesses[root]
        )
    )
    room = min(gpu.registers, gpu.register_file // block.threads)
    return min(max(room - held - _OTHER_REGISTERS, _LEAST_STAGED), _MOST_STAGED)


class TransferLowering(DeviceLowering):
    m: AmdMachine

    def __init__(self, plan: Plan, gpu: ArchTarget) -> None:
        super().__init__(plan)
        self.start(AmdMachine(self.b, plan))
        self._overlaps = Overlaps(plan)
        self.gpu = gpu
        self._flights: dict[Op, _Flight] = {}
        self._prefetched: dict[Op, _Prefetched] = {}
        # The second halves of the unsettled copies, and the registers of each.
        self._stores: list[tuple[Callable[[], None], int]] = []

    def _spare(self, copy: Op) -> int:
        """The registers that `copy` can have, beside those in use for long."""
        taken = sum(flight.stage.registers for flight in self._flights.values())
        taken += sum(ahead.stage.registers for ahead in self._prefetched.values())
        return _registers_for(copy, self.plan, self.gpu) - taken

    def may_overlap(self, op: Op, copy: Op) -> bool:
        return op.name in ("var", "get", "set") or super().may_overlap(op, copy)

    def _stage(self, copy: Op) -> Stage | None:
        if not is_load(copy):
            return None
        team, views = self.plan.block.team(copy), self._views(copy)
        return Stage(self.m, copy, team, *views) if can_stage(team, *views) else None

    def _views(self, copy: Op) -> tuple[View, View]:
        return self.tiles[copy.arg("dst")], self.tiles[copy.arg("src")]

    def _op_copy(self, op: Op) -> None:
        if not self.can_copy_alone(op):
            raise refusal(
                op,
                "an AMD GPU has no multicast, and no block can make this copy alone",
                "compute its source from indices alone, in a tensor that the kernel "
                "does not write",
            )
        if op.result is not None:
            self.values[op.result] = self.b.const(0, I32)
        if op in self._prefetched:
            self._store_later(op, self._prefetched[op].stage, 0)
        elif (stage := self._stage(op)) is not None:
            self._start(op, stage)
        else:
            self.copy_now(op)

    def _start(self, op: Op, stage: Stage) -> None:
        (dst, src), spare = self._views(op), self._spare(op)
        if stage.registers + sum(held for _, held in self._stores) > spare:
            self.settle()
        if stage.registers > spare:
            batch = max(spare, _LEAST_STAGED)
            self._finish(op, stage, lambda: stage.copy_in_batches(dst, src, batch))
            return
        stage.load(src)
        in_flight = self.plan.futures.stays_in_flight(op)
        if in_flight and (landing := self._overlaps.landing(op)) is not None:
            self._take_off(op, stage, landing)
        else:
            self._store_later(op, stage, stage.registers)

    def _has_room(self, op: Op) -> Value:
        box = self._views(op)[0].box
        assert box is not None
        return self.m.views.is_whole(box)

    def _finish(self, op: Op, stage: Stage, store: Callable[[], None]) -> None:
        """Whole runs are stored without a check, which needs a whole destination."""

        def store_and_mend() -> None:
            store()
            stage.mend(*self._views(op))

        self.m.branch(self._has_room(op), store_and_mend, lambda: self.copy_now(op))

    def _store_later(self, op: Op, stage: Stage, registers: int) -> None:
        store = partial(stage.store, self._views(op)[0])
        self._stores.append((partial(self._finish, op, stage, store), registers))
        self.unsettled.append(op)

    def complete(self, copies: Sequence[Op]) -> None:
        for store, _ in self._stores:
            store()
        self._stores = []

    def _take_off(self, op: Op, stage: Stage, landing: Op | Region) -> None:
        m, b, (dst, src) = self.m, self.b, self._views(op)
        started, serial = m.cell("copies", I32, 0), m.cell((op, "serial"), I32, 0)
        b.set(started, b.get(started) + 2)
        future = self.values[op.value] = b.get(started) | 1
        stage.aim(dst)
        m.branch(
            m.views.all_of(self._has_room(op), ~stage.is_cut(src)),
            lambda: b.set(serial, future),
            lambda: self._finish(op, stage, stage.store),
        )
        self._flights[op] = _Flight(stage, serial, landing)

    def _land(self, flight: _Flight, future: Value | None = None) -> None:
        """Store what the registers hold, if anything, and if it is `future`'s."""
        b = self.b
        serial = b.get(flight.serial)
        due = b.cmp_ne(serial, 0)
        with b.scf_if(due if future is None else due & b.cmp_eq(serial, future)):
            flight.stage.store()
            b.set(flight.serial, 0)

    def _land_at(self, place: Op | Region) -> None:
        for copy, flight in list(self._flights.items()):
            if flight.landing is place:
                self._land(self._flights.pop(copy))

    def _op_await(self, op: Op) -> None:
        future = op.arg("future")
        for copy in self.plan.futures.sources(future):
            if copy in self._flights:
                self._land(self._flights[copy], self.value(future))

    _op_bind = _op_await

    def rewrite(self, op: Op) -> None:
        self._land_at(op)
        super().rewrite(op)

    def rewrite_region(self, region: Region) -> None:
        super().rewrite_region(region)
        self._land_at(region)
        self._prefetch_at(region)

    def lower(self, op: Op) -> None:
        self._prefetch_at(op)
        super().lower(op)

    def _prefetch_at(self, place: Op | Region) -> None:
        for stage, prefetch, loop in self._prefetched.values():
            if prefetch.before is place:
                following = self.value(loop.body.args[0]) + self.value(loop.arg("step"))
                with self._round(loop, prefetch, following):
                    stage.load(self.tiles[prefetch.copy.arg("src")])

    def _op_for(self, op: Op) -> None:
        """Each round of a loop stores what the round before it has loaded."""
        b, start, outer = self.b, self.value(op.arg("start")), dict(self._prefetched)
        counts_up = self.m.bounds.at_most(0, start)
        for prefetch in self._overlaps.prefetches(op) if counts_up else ():
            # What is proved of a counter that could be any holds for every round.
            with self._round(op, prefetch, b.get(b.var(start))):
                stage = self._stage(prefetch.copy)
                if stage is not None and stage.registers <= self._spare(prefetch.copy):
                    stage.load(self.tiles[prefetch.copy.arg("src")])
                    self._prefetched[prefetch.copy] = _Prefetched(stage, prefetch, op)
        super()._op_for(op)
        self._prefetched = outer

    @contextmanager
    def _round(self, loop: Op, prefetch: Prefetch, index: Value) -> Iterator[None]:
        """Emit for the round `index` of a loop, if there is one, with its views."""
        b, m, (counter,) = self.b, self.m, loop.body.args
        values, tiles = dict(self.values), dict(self.tiles)
        stop = self.value(loop.arg("stop"))
        with b.scf_if(index < stop), m.bounds.scope():
            self.values[counter] = b.cast(m.bounded(index, stop), counter.elem)
            for op in prefetch.recipe:
                ScalarLowering.rewrite(self, op)
            yield
        self.values, self.tiles = values, tiles
