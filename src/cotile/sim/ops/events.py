"""Events: which slot an op means, and how many arrivals it stands for."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...diagnostics import Diagnostic, SimulationError
from ...ir import KernelDef, Op, Value
from ...ir.arithmetic import Array
from ..arrivals import arrival_count
from ..assembler import Assembler, handles
from ..detect import Phases, Waiter
from ..strands import STOP, Strand
from ..unit import Unit
from .scalars import who


class Event:
    """The slots of an `event` op, made as they are first used."""

    def __init__(self, op: Op, *, waited: bool) -> None:
        self._op, self._waited = op, waited
        self._slots: dict[tuple[int, int], Phases] = {}

    def slot(self, unit: Unit, block: int, number: int) -> Phases:
        if (block, number) not in self._slots:
            name = self._op.value.name
            title = name + f"[{number}]" * (self._op.number("slots") > 1)
            title = f"event '{title}'" if name else f"slot {number} of an event"
            ready = bool(self._op.attrs["ready"])
            self._slots[block, number] = Phases(
                unit.order, title, 1, ready=ready, checked=self._waited
            )
        return self._slots[block, number]


class _Target(NamedTuple):
    """The lanes of a strand, at `positions`, that mean one generation of one slot."""

    positions: Array
    lanes: Array
    block: int
    number: int
    lap: int


@handles("event")
def _op_event(asm: Assembler, op: Op) -> None:
    uses = (use for use in asm.kernel.body.walk() if op.value in use.operands)
    waited = any(use.name == "wait" for use in uses)

    def step(strand: Strand) -> None:
        unit = strand.unit
        if unit.launch is None or op.value not in unit.events:
            unit.events[op.value] = Event(op, waited=waited)

    asm.emit(step)


class _Use:
    """An op on an event."""

    def __init__(self, asm: Assembler, op: Op) -> None:
        self.op, self.site, self.ring = op, asm.site(op), bool(op.attrs["ring"])
        self.event: Value = op.arg("event")
        assert self.event.op is not None
        self.declaration, self.slots = self.event.op, self.event.op.number("slots")
        self.per_block = bool(asm.launch and asm.launch.nesting.declared(self.event))

    def phases(self, strand: Strand, block: int, number: int) -> Phases:
        unit = strand.unit
        event = (unit.events if self.per_block else unit.run.events)[self.event]
        phases = event.slot(unit, block, number)
        phases.count = arrival_count(strand, self.event, block, number) or phases.count
        return phases

    def targets(self, strand: Strand, *keys: Array) -> Iterator[_Target]:
        """The lanes, grouped by block, by index and by any further `keys`."""
        lanes, index = strand.lanes, strand.read(self.op.arg("index"))
        blocks = lanes // strand.unit.threads * self.per_block
        indices, left = np.broadcast_to(index, lanes.shape), np.arange(len(lanes))
        while left.size:
            alike = np.ones(len(left), bool)
            for key in (blocks, indices, *keys):
                alike &= key[left] == key[left[0]]
            positions, left = left[alike], left[~alike]
            first = positions[0]
            lap, number = divmod(int(indices[first]), self.slots)
            if lap < 0 or (lap and not self.ring):
                raise self._outside(strand, lanes[first], indices[first])
            yield _Target(positions, lanes[positions], int(blocks[first]), number, lap)

    def _outside(self, strand: Strand, lane: int, index: int) -> SimulationError:
        name = f"event '{self.event.name}'" if self.event.name else "an event"
        message = (
            f"{who(strand, lane, self.site.span)} uses index {index} of {name}, which "
            f"has {self.slots} slots"
        )
        hint = (
            f"keep the index from 0 to {self.slots - 1}, or go round with `.at(i)` and "
            "an `i` of at least 0"
        )
        return SimulationError(Diagnostic("event-index", message, self.op.loc, hint))

    def seen(self, unit: Unit) -> Array:
        """For each slot and thread, the first generation that it has not waited for."""
        event = (unit.events if self.per_block else unit.run.events)[self.event]
        if event not in unit.state:
            unit.state[event] = np.zeros((self.slots, unit.size), np.int64)
        return np.asarray(unit.state[event])

    def wanted(self, strand: Strand) -> Iterator[tuple[_Target, Phases, int]]:
        """Lanes that wait for one generation, its slot and its number."""
        seen = self.seen(strand.unit)
        slots = np.mod(strand.read(self.op.arg("index")), self.slots)
        next_of = seen[slots, strand.lanes]
        for target in self.targets(strand, *([] if self.ring else [next_of])):
            phases = self.phases(strand, target.block, target.number)
            first = int(next_of[target.positions[0]])
            yield target, phases, phases.meant(target.lap) if self.ring else first


@handles("trigger")
def _op_trigger(asm: Assembler, op: Op) -> None:
    use = _Use(asm, op)
    wide = asm.launch and use.per_block and op.attrs["cluster"]
    size = asm.launch.cluster if asm.launch and wide else 1

    def step(strand: Strand) -> None:
        order = strand.unit.order
        strand.unit.run.changes += 1
        for target in use.targets(strand):
            stamps = order.stamp(use.site, target.lanes)
            clock, first = order.release(target.lanes), target.block // size * size
            for block in range(first, first + size):
                phases = use.phases(strand, block, target.number)
                weight = use.site.span or max(phases.count // size, 1)
                phases.arrive(stamps, target.lanes, clock, weight)

    asm.emit(step)


@handles("bind")
def _op_bind(asm: Assembler, op: Op) -> None:
    use = _Use(asm, op)

    def step(strand: Strand) -> None:
        unit = strand.unit
        futures = np.broadcast_to(strand.read(op.arg("future")), strand.lanes.shape)
        for target in use.targets(strand, futures):
            if end := unit.futures.get(futures[target.positions[0]]):
                stamps = unit.order.stamp(use.site, target.lanes)
                use.phases(strand, target.block, target.number).bind(stamps, end)

    asm.emit(step)


@handles("wait")
def _op_wait(asm: Assembler, op: Op) -> None:
    use = _Use(asm, op)

    def excuse(strand: Strand) -> list[Waiter]:
        return [
            Waiter(
                strand.unit.name(target.lanes, use.site.span),
                f"waiting for generation {number} of {phases.name}, which has "
                f"{phases.arrived} of {phases.count} arrivals",
                op.loc,
                _advice(asm.kernel, use, phases, number),
            )
            for target, phases, number in use.wanted(strand)
        ]

    def step(strand: Strand) -> int | None:
        ready = np.zeros(len(strand.lanes), bool)
        for target, phases, number in use.wanted(strand):
            if phases.wait(use.site, target.lanes, number):
                ready[target.positions] = True
                strand.unit.run.changes += 1
                threads = strand.cover(target.lanes)
                use.seen(strand.unit)[target.number, threads] = number + 1
        return None if strand.hold(ready, excuse) else STOP

    asm.emit(step)


def _advice(kernel: KernelDef, use: _Use, phases: Phases, number: int) -> str:
    name = f"'{use.event.name}'" if use.event.name else "the event"
    ops = kernel.body.walk()
    if not any(op.name == "trigger" and op.arg("event") is use.event for op in ops):
        return (
            f"nothing triggers {name}: add a `trigger` where the awaited work is done"
        )
    if phases.arrived >= phases.count:
        return "let every block of the cluster reach the multicast that it is bound to"
    if phases.arrived:
        return (
            f"every thread that triggers {name} anywhere must do so once for each "
            "generation; `event<N>` sets another count"
        )
    if number == 0:
        return (
            f"if {name} stands for a free buffer, declare it `= ready` or trigger it "
            "once before the first wait; else trigger it before waiting for another"
        )
    return f"trigger {name} as often as it is waited for: compare the loops' bounds"


@handles("poll")
def _op_poll(asm: Assembler, op: Op) -> None:
    use, result = _Use(asm, op), asm.define(op.value)

    def step(strand: Strand) -> None:
        ready = np.zeros(len(strand.lanes), bool)
        for target, phases, number in use.wanted(strand):
            if phases.completed > number:
                ready[target.positions] = True
                phases.observe(target.lanes, number)
        strand.regs[result] = strand.spread(ready)

    asm.emit(step)
