"""Fibers: tasks that take turns on one thread, each on a stack of its own.

The scheduler goes round one list, in which children stand in order before their parent.
A fiber starts only when those before it are blocked or have ended, so fibers that never
block all use one stack. After a failure the others are dropped where they stand.
"""

from __future__ import annotations

from ....ir import I1, I32, I64, PTR, IRBuilder, Value
from ..abi import DEADLOCKED, UNITS, WORKER, emit_failed
from . import libc, switching
from .barriers import open_barriers
from .function import break_if, continue_if, is_set, is_zero, native, return_if
from .stacks import (
    FIBER,
    REPORT_BYTES,
    SCHEDULER,
    State,
    emit_give_back,
    emit_trim,
    scheduler_of,
    take_fiber,
)
from .waiting import IDLE_LAPS, emit_is_in, emit_suspend


@native(PTR)
def run_fiber(b: IRBuilder, fiber: Value) -> None:
    parent, worker = FIBER.load(b, fiber, "parent"), FIBER.address(b, fiber, "worker")
    call = SCHEDULER.load(b, FIBER.load(b, fiber, "scheduler"), "call")
    task, env = FIBER.load(b, parent, "task"), FIBER.load(b, parent, "env")
    b.invoke_void(task, call, env, worker, FIBER.load(b, fiber, "index"))
    emit_suspend(b, fiber, State.ENDED, b.const(0, PTR))


@native(PTR, PTR, result=PTR, inline=True)
def start_child(b: IRBuilder, scheduler: Value, parent: Value) -> None:
    """The next child of `parent`, linked to it; null after failing the launch."""
    child = take_fiber(b, scheduler)
    return_if(b, is_zero(b, child), child)
    switching.prepare.run(b, child, child, b.symbol(run_fiber.name))
    index = FIBER.load(b, parent, "started")
    FIBER.store(b, parent, "started", index + 1)
    FIBER.store(b, parent, "alive", FIBER.load(b, parent, "alive") + 1)
    FIBER.store(b, child, "index", index)
    FIBER.store(b, child, "parent", parent)
    FIBER.store(b, child, "next", parent)
    FIBER.store(b, child, "state", int(State.READY))
    WORKER.store(b, FIBER.address(b, child, "worker"), "visits", 0)
    for unit in range(len(UNITS)):
        FIBER.store(b, child, "units", FIBER.load(b, parent, "units", unit), unit)
    b.ret(child)


@native(PTR, result=I1, inline=True)
def can_run(b: IRBuilder, fiber: Value) -> None:
    with b.scf_if(emit_is_in(b, fiber, State.ASLEEP)):
        now = b.ptr_load(FIBER.load(b, fiber, "word"), I64)
        b.ret(b.cmp_ne(now, FIBER.load(b, fiber, "seen")))
    with b.scf_if(emit_is_in(b, fiber, State.SPAWNING)):
        b.ret(is_zero(b, FIBER.load(b, fiber, "alive")))
    b.ret(~emit_is_in(b, fiber, State.AT_BARRIER))


@native(PTR, result=I1)
def run_round(b: IRBuilder, scheduler: Value) -> None:
    """Give each fiber that can run a turn. False if none got anywhere."""
    call, root = SCHEDULER.load(b, scheduler, "call"), scheduler
    link = b.var(SCHEDULER.address(b, scheduler, "first"))
    moved = b.var(b.const(False, I1))
    with b.loop():
        fiber = b.ptr_load(b.get(link), PTR)
        with b.scf_if(emit_is_in(b, fiber, State.SPAWNING)):
            with b.scf_if(
                FIBER.load(b, fiber, "started") < FIBER.load(b, fiber, "count")
            ):
                child = start_child(b, scheduler, fiber)
                break_if(b, is_zero(b, child))
                b.ptr_store(b.get(link), child)
                b.continue_loop()
            break_if(b, b.cmp_eq(fiber, root))
        with b.scf_if(can_run(b, fiber)):
            switching.switch.run(b, root, fiber)
            break_if(b, emit_failed(b, call))
            b.set(moved, b.get(moved) | ~emit_is_in(b, fiber, State.SPINNING))
            with b.scf_if(emit_is_in(b, fiber, State.ENDED)):
                parent = FIBER.load(b, fiber, "parent")
                FIBER.store(b, parent, "alive", FIBER.load(b, parent, "alive") - 1)
                b.ptr_store(b.get(link), FIBER.load(b, fiber, "next"))
                emit_give_back(b, scheduler, fiber)
                b.continue_loop()
            continue_if(b, emit_is_in(b, fiber, State.SPAWNING))
        b.set(link, FIBER.address(b, fiber, "next"))
    b.ret(b.get(moved))


@native(PTR)
def report_deadlock(b: IRBuilder, scheduler: Value) -> None:
    """List where fibers are blocked, and have one fail the launch: not one at a barrier
    if there is another, as it is likely to be waiting for that other."""
    report = SCHEDULER.address(b, scheduler, "report")
    libc.memset.run(b, report, 0, REPORT_BYTES)
    cursor, chosen = b.var(SCHEDULER.load(b, scheduler, "first")), b.var(scheduler)
    with b.loop():
        fiber = b.get(cursor)
        break_if(b, b.cmp_eq(fiber, scheduler))
        b.set(cursor, FIBER.load(b, fiber, "next"))
        continue_if(b, emit_is_in(b, fiber, State.SPAWNING))
        better = emit_is_in(b, b.get(chosen), State.AT_BARRIER)
        better &= ~emit_is_in(b, fiber, State.AT_BARRIER)
        with b.scf_if(better | b.cmp_eq(b.get(chosen), scheduler)):
            b.set(chosen, fiber)
        site, used = FIBER.load(b, fiber, "site"), libc.strlen(b, report)
        continue_if(b, is_set(b, libc.strstr(b, report, site)))
        format = b.select(used > 0, b.data("; %s"), b.data("%s"))
        arguments = [b.ptr_add(report, used), REPORT_BYTES - used, format, site]
        b.invoke("snprintf", arguments, I32, fixed=3)
    FIBER.store(b, b.get(chosen), "status", DEADLOCKED)
    switching.switch.run(b, scheduler, b.get(chosen))


@native(PTR, PTR)
def schedule(b: IRBuilder, call: Value, scheduler: Value) -> None:
    """Run the root's children until all have ended or the launch has failed."""
    idle = b.var(b.index(0))
    with b.loop():
        moved = run_round(b, scheduler)
        break_if(
            b, emit_failed(b, call) | is_zero(b, FIBER.load(b, scheduler, "alive"))
        )
        b.set(idle, b.select(moved | open_barriers(b, scheduler), 0, b.get(idle) + 1))
        with b.scf_if(b.get(idle) > IDLE_LAPS):
            report_deadlock.run(b, scheduler)
            b.break_loop()
    with b.loop():
        fiber = SCHEDULER.load(b, scheduler, "first")
        break_if(b, b.cmp_eq(fiber, scheduler))
        SCHEDULER.store(b, scheduler, "first", FIBER.load(b, fiber, "next"))
        emit_give_back(b, scheduler, fiber)
    emit_trim(b, scheduler)


@native(PTR, PTR, PTR, PTR, I64, result=I32)
def cotile_fibers(
    b: IRBuilder, call: Value, worker: Value, task: Value, env: Value, count: Value
) -> None:
    """Run a task for each index below `count`. Nonzero means that the launch failed."""

    def plan_children(parent: Value) -> None:
        for name, value in (("task", task), ("env", env), ("count", count)):
            FIBER.store(b, parent, name, value)
        FIBER.store(b, parent, "started", 0)
        FIBER.store(b, parent, "alive", 0)

    fiber = WORKER.load(b, worker, "fiber")
    with b.scf_if(is_set(b, fiber)):
        plan_children(fiber)
        b.ret(emit_suspend(b, fiber, State.SPAWNING, b.const(0, PTR)))
    scheduler = scheduler_of(b, call, worker)
    with b.scf_if(is_set(b, scheduler)):
        plan_children(scheduler)
        FIBER.store(b, scheduler, "state", int(State.SPAWNING))
        SCHEDULER.store(b, scheduler, "first", scheduler)
        SCHEDULER.store(b, scheduler, "call", call)
        SCHEDULER.store(b, scheduler, "hosts", 0)
        SCHEDULER.store(b, scheduler, "scopes", 0)
        schedule.run(b, call, scheduler)
    b.ret(b.cast(emit_failed(b, call), I32))
