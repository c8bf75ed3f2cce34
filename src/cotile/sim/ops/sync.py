"""Barriers, fences and futures."""

from __future__ import annotations

import numpy as np

from ...analysis.nesting import THREADS_IN
from ...ir import SCOPES, Op
from ...ir.arithmetic import Array
from ..assembler import Assembler, handles
from ..detect import Clock, Waiter
from ..strands import STOP, Strand
from ..teams import Teams
from ..unit import Unit
from ..values import Register, pick


def _scope_firsts(unit: Unit, scope: str) -> Array:
    """For each thread, the first of its instance of a barrier's scope."""
    assert unit.launch is not None
    if scope in THREADS_IN:
        return unit.blocks.chunks(THREADS_IN[scope])
    blocks = {"block": 1, "cluster": unit.launch.cluster}
    size = blocks[scope] * unit.threads if scope in blocks else unit.size
    return np.arange(unit.size) // size * size


@handles("barrier")
def _op_barrier(asm: Assembler, op: Op) -> None:
    """The host waits for each launch, so a barrier there has nothing to wait for."""
    scope, span = op.text("scope"), asm.site(op).span
    number = SCOPES.index(scope)
    # Code of a wider level stands for all the threads of the scope.
    if asm.launch is None or (
        scope in THREADS_IN and not 0 < span <= THREADS_IN[scope]
    ):
        return

    def arrive(strand: Strand) -> None:
        strand.unit.barriers.arrive(strand.lanes, number)
        strand.unit.run.changes += 1

    def excuse(strand: Strand) -> list[Waiter]:
        unit = strand.unit
        firsts = _scope_firsts(unit, scope)
        missing = unit.barriers.missing(number) & np.isin(firsts, firsts[strand.lanes])
        others = unit.name(np.flatnonzero(missing), 1)
        reason = f"waiting at this {scope} barrier for {others}"
        hint = "a barrier needs every thread of its scope: between roles, use an event"
        return [Waiter(unit.name(strand.lanes, span), reason, op.loc, hint)]

    def leave(strand: Strand) -> int | None:
        unit = strand.unit
        through = unit.barriers.passed(strand.lanes, number, _scope_firsts(unit, scope))
        return None if strand.hold(through, excuse) else STOP

    asm.emit(arrive)
    asm.emit(leave)


@handles("converge")
def _op_converge(asm: Assembler, op: Op) -> None:
    teams = Teams(asm.launch, op)

    def step(strand: Strand) -> int | None:
        complete = teams.gather(strand)
        for team in complete:
            strand.unit.order.synchronise(team)
        return None if complete else STOP

    asm.emit(step)


def fences_of(unit: Unit, *, wide: bool) -> Array:
    """Each thread's `Moment` at its last fence within, or beyond, the block."""
    if ("fences", wide) not in unit.state:
        unit.state["fences", wide] = np.full(unit.size, None)
    return np.asarray(unit.state["fences", wide])


@handles("fence")
def _op_fence(asm: Assembler, op: Op) -> None:
    """What a thread has done before a fence, its later atomics release."""
    wide = SCOPES.index(op.text("scope")) > SCOPES.index("block")

    def step(strand: Strand) -> None:
        unit = strand.unit
        threads = np.atleast_1d(strand.actors)
        fences_of(unit, wide=wide)[threads] = unit.order.moments(threads)

    if asm.launch is not None and asm.launch.linked:
        asm.emit(step)


def hold_for(strand: Strand, op: Op, futures: Register, span: int) -> bool:
    """Hold the lanes whose future, in the register `futures`, has not even started."""
    numbers, ends = pick(futures, strand.lanes), strand.unit.futures
    pending = [n for n in np.unique(numbers) if n in ends and ends[n].clock is None]

    def excuse(strand: Strand) -> list[Waiter]:
        reason = "waiting for a multicast that the cluster's first block has not issued"
        hint = "let every block of the cluster reach the copy"
        return [Waiter(strand.unit.name(strand.lanes, span), reason, op.loc, hint)]

    if not pending:
        return True
    waiting = np.broadcast_to(np.isin(numbers, pending), strand.lanes.shape)
    return strand.hold(~waiting, excuse)


def clock_of(unit: Unit, future: int) -> list[Clock]:
    """The clock at the end of a started future, unless that lies before the unit."""
    end = unit.futures.get(future)
    return [] if end is None or end.clock is None else [end.clock]


@handles("await")
def _op_await(asm: Assembler, op: Op) -> None:
    slot, span = asm.slot(op.arg("future")), asm.site(op).span

    def step(strand: Strand) -> int | None:
        if not hold_for(strand, op, strand.regs[slot], span):
            return STOP
        unit, lanes = strand.unit, strand.lanes
        numbers = np.broadcast_to(pick(strand.regs[slot], lanes), lanes.shape)
        for number in np.unique(numbers):
            for clock in clock_of(unit, number):
                unit.order.acquire(lanes[numbers == number], clock)
        return None

    asm.emit(step)
