"""Barriers and warp shuffles among fibers.

A fiber only notes that it has arrived. Between rounds the scheduler opens each barrier
at which nobody is missing, so threads that have ended need no accounting.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from ....ir import I1, I32, I64, PTR, U32, U64, IRBuilder, Value
from ..abi import DEADLOCKED, UNITS, WORKER, Refusal
from .function import break_if, continue_if, is_set, is_zero, native, return_if
from .messages import emit_failure
from .stacks import FIBER, SCHEDULER, State
from .waiting import cotile_blocked, emit_is_in, emit_same_unit, emit_suspend

_LANES = 32
_EVERY_LANE = (1 << _LANES) - 1
_NO_SOURCE = -1
_GROUP, _BLOCK = UNITS.index("group"), UNITS.index("block")


@contextmanager
def _each(b: IRBuilder, first: Value, end: Value) -> Iterator[Value]:
    """A loop over the fibers from `first` up to `end`, less those that stand aside for
    their children."""
    cursor = b.var(first)
    with b.loop():
        fiber = b.get(cursor)
        break_if(b, b.cmp_eq(fiber, end))
        b.set(cursor, FIBER.load(b, fiber, "next"))
        continue_if(b, emit_is_in(b, fiber, State.SPAWNING))
        yield fiber


def _lane(b: IRBuilder, fiber: Value) -> Value:
    return FIBER.load(b, fiber, "units", UNITS.index("thread")) & (_LANES - 1)


def _is_at(b: IRBuilder, fiber: Value, scope: Value) -> Value:
    arrived = emit_is_in(b, fiber, State.AT_BARRIER)
    return arrived & b.cmp_eq(FIBER.load(b, fiber, "scope"), scope)


@native(PTR, PTR, I64, I64, result=I1)
def open_barrier(
    b: IRBuilder, first: Value, end: Value, scope: Value, lanes: Value
) -> None:
    """Let the fibers of one unit pass that wait for `lanes`, unless one is missing.

    One that waits at a wider barrier will never come, and is not missed.
    """

    def takes_part(fiber: Value) -> Value:
        return _is_at(b, fiber, scope) & b.cmp_eq(FIBER.load(b, fiber, "lanes"), lanes)

    offers, offered = b.stack(8 * _LANES), b.var(b.index(0))
    with _each(b, first, end) as fiber:
        lane = _lane(b, fiber)
        with b.scf_if(takes_part(fiber)):
            b.ptr_store(b.ptr_add(offers, 8 * lane), FIBER.load(b, fiber, "value"))
            b.set(offered, b.get(offered) | b.index(1) << lane)
            b.continue_loop()
        beyond = emit_is_in(b, fiber, State.AT_BARRIER)
        beyond &= FIBER.load(b, fiber, "scope") > scope
        return_if(b, is_set(b, lanes >> lane & 1) & ~beyond, b.const(False, I1))
    with _each(b, first, end) as fiber, b.scf_if(takes_part(fiber)):
        FIBER.store(b, fiber, "state", int(State.READY))
        source = FIBER.load(b, fiber, "source")
        with b.scf_if((source >= 0) & is_set(b, b.get(offered) >> source & 1)):
            value = b.ptr_load(b.ptr_add(offers, 8 * source), U64)
            FIBER.store(b, fiber, "value", value)
    b.ret(b.const(True, I1))


@native(PTR, PTR, I64, result=I1)
def open_in_unit(b: IRBuilder, first: Value, end: Value, scope: Value) -> None:
    opened, tried = b.var(b.const(False, I1)), b.var(b.index(-1))
    with _each(b, first, end) as fiber:
        lanes = FIBER.load(b, fiber, "lanes")
        with b.scf_if(_is_at(b, fiber, scope) & b.cmp_ne(lanes, b.get(tried))):
            b.set(tried, lanes)
            b.set(opened, b.get(opened) | open_barrier(b, first, end, scope, lanes))
    b.ret(b.get(opened))


@native(PTR, result=I1)
def open_barriers(b: IRBuilder, scheduler: Value) -> None:
    """Whether any barrier opened. The fibers of a unit are neighbours in the list."""
    opened = b.var(b.const(False, I1))

    def try_unit(first: Value, end: Value, scope: Value) -> None:
        b.set(opened, b.get(opened) | open_in_unit(b, first, end, scope))

    head, scopes = (SCHEDULER.load(b, scheduler, name) for name in ("first", "scopes"))
    with b.scf_for(0, len(UNITS)) as scope, b.scf_if(is_set(b, scopes >> scope & 1)):
        first = b.var(head)
        with _each(b, head, scheduler) as fiber:
            continue_if(b, emit_same_unit(b, b.get(first), fiber, scope))
            try_unit(b.get(first), fiber, scope)
            b.set(first, fiber)
        try_unit(b.get(first), scheduler, scope)
    b.ret(b.get(opened))


@native(PTR, PTR, I64, I64, I64, result=I32, inline=True)
def arrive(
    b: IRBuilder, worker: Value, site: Value, scope: Value, lanes: Value, source: Value
) -> None:
    fiber = WORKER.load(b, worker, "fiber")
    return_if(b, is_zero(b, fiber), b.const(0, I32))
    scheduler = FIBER.load(b, fiber, "scheduler")
    scopes = SCHEDULER.load(b, scheduler, "scopes")
    SCHEDULER.store(b, scheduler, "scopes", scopes | b.index(1) << scope)
    FIBER.store(b, fiber, "scope", scope)
    FIBER.store(b, fiber, "lanes", lanes)
    FIBER.store(b, fiber, "source", source)
    b.ret(emit_suspend(b, fiber, State.AT_BARRIER, site))


@native(PTR, PTR, I64, result=I32)
def cotile_barrier(b: IRBuilder, worker: Value, site: Value, scope: Value) -> None:
    """Wait for the fibers of this one's `UNITS[scope]`."""
    b.ret(arrive(b, worker, site, scope, _EVERY_LANE, _NO_SOURCE))


def _emit_outcome(b: IRBuilder, call: Value, worker: Value, status: Value) -> None:
    """C++ has no check of its own that could fail the launch."""
    with b.scf_if(b.cmp_eq(status, DEADLOCKED)):
        blocked = cotile_blocked(b, worker, 0)
        emit_failure(
            b, call, Refusal.DEADLOCK, "deadlock: no thread can go on, as ", blocked
        )
    b.ret(status)


@native(PTR, PTR, I32, result=I32)
def cotile_call_barrier(b: IRBuilder, call: Value, worker: Value, warp: Value) -> None:
    """`__syncthreads`, or `__syncwarp` if `warp`. Nonzero: the launch has failed."""
    scope = b.select(is_set(b, warp), b.index(_GROUP), _BLOCK)
    site = b.data("a C++ function waits at a barrier")
    _emit_outcome(b, call, worker, cotile_barrier(b, worker, site, scope))


@native(PTR, PTR, PTR, I32, U32, result=I32)
def cotile_call_shuffle(
    b: IRBuilder, call: Value, worker: Value, value: Value, source: Value, mask: Value
) -> None:
    """Exchange the u64 at `value` for that of lane `source`, if that takes part."""
    fiber = WORKER.load(b, worker, "fiber")
    return_if(b, is_zero(b, fiber), b.const(0, I32))
    FIBER.store(b, fiber, "value", b.ptr_load(value, U64))
    site, lane = (
        b.data("a C++ function waits in a shuffle"),
        b.index(source) & (_LANES - 1),
    )
    status = arrive(b, worker, site, _GROUP, b.index(mask), lane)
    b.ptr_store(value, FIBER.load(b, fiber, "value"))
    _emit_outcome(b, call, worker, status)
