"""How a fiber waits for a word to change, for its team, or just for its next turn.

A native that blocks takes the worker and `site`, the words that name it in the report
of a deadlock. It gives `DEADLOCKED` to the one fiber that must then fail the launch.
"""

from __future__ import annotations

from ....ir import I32, I64, PTR, IRBuilder, Value
from ..abi import DEADLOCKED, LEADS, UNITS, WORKER
from .function import break_if, is_set, is_zero, native, return_if
from .stacks import FIBER, SCHEDULER, State
from .switching import switch

# What a spinning loop has read may take some laps to reach the cell that ends it.
IDLE_LAPS = 16


def emit_is_in(b: IRBuilder, fiber: Value, state: State) -> Value:
    return b.cmp_eq(FIBER.load(b, fiber, "state"), int(state))


def emit_suspend(b: IRBuilder, fiber: Value, state: State, site: Value) -> Value:
    """Hand the thread to the scheduler, and give the status on coming back."""
    FIBER.store(b, fiber, "state", int(state))
    FIBER.store(b, fiber, "site", site)
    FIBER.store(b, fiber, "status", 0)
    switch.run(b, fiber, FIBER.load(b, fiber, "scheduler"))
    return FIBER.load(b, fiber, "status")


def emit_same_unit(b: IRBuilder, one: Value, other: Value, unit: Value) -> Value:
    """Whether two fibers are in the same one of `UNITS`."""
    same = b.cmp_eq(one, one)
    for outer in range(len(UNITS)):
        numbers = (FIBER.load(b, fiber, "units", outer) for fiber in (one, other))
        same &= (unit > outer) | b.cmp_eq(*numbers)
    return same


@native(PTR, I64, I64)
def cotile_join(b: IRBuilder, worker: Value, unit: Value, number: Value) -> None:
    """Say which of its `UNITS[unit]` a fiber is in. Its children start in the same."""
    FIBER.store(b, WORKER.load(b, worker, "fiber"), "units", number, unit)


@native(PTR, PTR, PTR, result=I32)
def cotile_sleep(b: IRBuilder, worker: Value, site: Value, word: Value) -> None:
    """Wait until the i64 at `word` changes."""
    fiber = WORKER.load(b, worker, "fiber")
    return_if(b, is_zero(b, fiber), b.const(DEADLOCKED, I32))
    FIBER.store(b, fiber, "word", word)
    FIBER.store(b, fiber, "seen", b.ptr_load(word, I64))
    b.ret(emit_suspend(b, fiber, State.ASLEEP, site))


@native(PTR, PTR, I64, result=I32)
def cotile_yield(b: IRBuilder, worker: Value, site: Value, laps: Value) -> None:
    """Let others run. The caller has gone round a loop `laps` times to no effect."""
    fiber = WORKER.load(b, worker, "fiber")
    with b.scf_if(is_zero(b, fiber)):
        b.ret(b.select(laps > IDLE_LAPS, b.const(DEADLOCKED, I32), 0))
    with b.scf_if(laps > 1):
        b.ret(emit_suspend(b, fiber, State.SPINNING, site))
    b.ret(emit_suspend(b, fiber, State.READY, site))


@native(PTR, PTR, I64, I64, I64, I64, result=I32)
def cotile_meet(
    b: IRBuilder,
    worker: Value,
    site: Value,
    meeting: Value,
    team: Value,
    threads: Value,
    expected: Value,
) -> None:
    """Bring `threads` of the `expected` of a team of this block to a meeting.

    The fiber that completes it gets `LEADS`, and the others wake once it next blocks.
    """
    leads = b.const(LEADS, I32)
    return_if(b, threads >= expected, leads)
    fiber = WORKER.load(b, worker, "fiber")
    scheduler, block = FIBER.load(b, fiber, "scheduler"), b.index(UNITS.index("block"))
    link = b.var(SCHEDULER.address(b, scheduler, "hosts"))
    with b.loop():
        host = b.ptr_load(b.get(link), PTR)
        with b.scf_if(is_zero(b, host)):
            _emit_host(b, scheduler, fiber, meeting, team, expected)
            b.set(link, SCHEDULER.address(b, scheduler, "hosts"))
            b.break_loop()
        found = b.cmp_eq(FIBER.load(b, host, "meeting"), meeting)
        found &= b.cmp_eq(FIBER.load(b, host, "team"), team)
        break_if(b, found & emit_same_unit(b, fiber, host, block))
        b.set(link, FIBER.address(b, host, "next_host"))
    host = b.ptr_load(b.get(link), PTR)
    missing = FIBER.load(b, host, "missing") - threads
    FIBER.store(b, host, "missing", missing)
    with b.scf_if(missing > 0):
        b.ret(cotile_sleep(b, worker, site, FIBER.address(b, host, "meetings_held")))
    b.ptr_store(b.get(link), FIBER.load(b, host, "next_host"))
    FIBER.store(b, host, "meetings_held", FIBER.load(b, host, "meetings_held") + 1)
    b.ret(leads)


def _emit_host(
    b: IRBuilder,
    scheduler: Value,
    fiber: Value,
    meeting: Value,
    team: Value,
    size: Value,
) -> None:
    FIBER.store(b, fiber, "meeting", meeting)
    FIBER.store(b, fiber, "team", team)
    FIBER.store(b, fiber, "missing", size)
    FIBER.store(b, fiber, "next_host", SCHEDULER.load(b, scheduler, "hosts"))
    SCHEDULER.store(b, scheduler, "hosts", fiber)


@native(PTR, PTR, result=PTR)
def cotile_blocked(b: IRBuilder, worker: Value, site: Value) -> None:
    """After `DEADLOCKED` at `site`: the sites of all that are blocked, as one text."""
    fiber = WORKER.load(b, worker, "fiber")
    with b.scf_if(is_set(b, fiber)):
        b.ret(SCHEDULER.address(b, FIBER.load(b, fiber, "scheduler"), "report"))
    b.ret(site)
