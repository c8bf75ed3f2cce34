"""The records and stacks of fibers, which a thread keeps between launches."""

from __future__ import annotations

import mmap
from enum import IntEnum

from ....arch import CACHE_LINE
from ....ir import I32, I64, PTR, U8, U64, IRBuilder, Value
from ..abi import UNITS, WORKER
from ..structs import Array, Struct
from . import libc
from .function import break_if, is_set, is_zero, native, return_if
from .memory import cotile_worker_release
from .messages import cotile_out_of_memory
from .switching import CONTEXT

STACK_BYTES = 512 << 10
REPORT_BYTES = 768
# A multiple of every page size, and more than a frame is likely to step over.
_GUARD_BYTES = 128 << 10
_MOST_SPARE = 2048
_PAGE = 4096
_MAPPING_BYTES = _GUARD_BYTES + STACK_BYTES


class State(IntEnum):
    READY = 0
    SPAWNING = 1  # Until `started` is `count` and none is `alive`.
    ASLEEP = 2  # Until `word` no longer holds `seen`.
    AT_BARRIER = 3
    SPINNING = 4
    ENDED = 5


FIBER = Struct(
    context=CONTEXT,
    next=PTR,
    state=I64,
    word=PTR,
    seen=I64,
    site=PTR,  # Words for where it is blocked.
    status=I32,  # What the call in which it is blocked will return.
    scheduler=PTR,
    parent=PTR,
    index=I64,
    units=Array(I64, len(UNITS)),  # Which thread, group and so on it is in.
    # Its children.
    task=PTR,
    env=PTR,
    count=I64,
    started=I64,
    alive=I64,
    # The barrier that it is at.
    scope=I64,
    lanes=I64,
    source=I64,
    value=U64,
    # The meeting at which it was the first.
    next_host=PTR,
    meeting=I64,
    team=I64,
    missing=I64,
    meetings_held=I64,
    mapping=PTR,
    worker=WORKER,
)

# `root` stands for the task that started the fibers, and ends the list from `first`.
SCHEDULER = Struct(
    root=FIBER,
    first=PTR,
    call=PTR,
    hosts=PTR,
    scopes=I64,  # A bit for each scope that has had a barrier.
    spare=PTR,
    made=I64,
    report=Array(U8, REPORT_BYTES),
)


@native(PTR, result=PTR)
def take_fiber(b: IRBuilder, scheduler: Value) -> None:
    """A record, which lies at the top of its stack; null after failing the launch."""
    spare = SCHEDULER.load(b, scheduler, "spare")
    with b.scf_if(is_set(b, spare)):
        SCHEDULER.store(b, scheduler, "spare", FIBER.load(b, spare, "next"))
        b.ret(spare)
    size, usable = _MAPPING_BYTES, mmap.PROT_READ | mmap.PROT_WRITE
    mapping = libc.mmap(b, 0, size, usable, mmap.MAP_PRIVATE | mmap.MAP_ANON, -1, 0)
    mapped = b.cmp_ne(b.bitcast(mapping, I64), -1)
    with b.scf_if(mapped):
        with b.scf_if(is_zero(b, libc.mprotect(b, mapping, _GUARD_BYTES, 0))):
            made = SCHEDULER.load(b, scheduler, "made")
            SCHEDULER.store(b, scheduler, "made", made + 1)
            # Stacks that ended alike would all compete for the same few cache sets.
            stagger = made * (7 * CACHE_LINE) % _PAGE
            top = (size - FIBER.size) // CACHE_LINE * CACHE_LINE
            fiber = b.ptr_add(mapping, top - stagger)
            FIBER.store(b, fiber, "mapping", mapping)
            FIBER.store(b, fiber, "scheduler", scheduler)
            WORKER.store(b, FIBER.address(b, fiber, "worker"), "fiber", fiber)
            b.ret(fiber)
        libc.munmap.run(b, mapping, size)
    cotile_out_of_memory.run(b, SCHEDULER.load(b, scheduler, "call"), size)
    b.ret(b.const(0, PTR))


def emit_give_back(b: IRBuilder, scheduler: Value, fiber: Value) -> None:
    FIBER.store(b, fiber, "next", SCHEDULER.load(b, scheduler, "spare"))
    SCHEDULER.store(b, scheduler, "spare", fiber)


@native(PTR, I64)
def trim_spares(b: IRBuilder, scheduler: Value, kept: Value) -> None:
    """Free stacks until `kept` are left. No fiber may be running."""
    with b.loop():
        made = SCHEDULER.load(b, scheduler, "made")
        break_if(b, made <= kept)
        fiber = take_fiber(b, scheduler)
        cotile_worker_release.run(b, FIBER.address(b, fiber, "worker"))
        libc.munmap.run(b, FIBER.load(b, fiber, "mapping"), _MAPPING_BYTES)
        SCHEDULER.store(b, scheduler, "made", made - 1)


def emit_trim(b: IRBuilder, scheduler: Value) -> None:
    trim_spares.run(b, scheduler, _MOST_SPARE)


@native(PTR)
def release_scheduler(b: IRBuilder, worker: Value) -> None:
    scheduler = WORKER.load(b, worker, "fibers")
    trim_spares.run(b, scheduler, 0)
    libc.free.run(b, scheduler)


@native(PTR, PTR, result=PTR, inline=True)
def scheduler_of(b: IRBuilder, call: Value, worker: Value) -> None:
    """The scheduler of a thread's own worker; null after failing the launch."""
    known = WORKER.load(b, worker, "fibers")
    return_if(b, is_set(b, known), known)
    scheduler = libc.calloc(b, 1, SCHEDULER.size)
    with b.scf_if(is_zero(b, scheduler)):
        cotile_out_of_memory.run(b, call, SCHEDULER.size)
        b.ret(scheduler)
    WORKER.store(b, worker, "fibers", scheduler)
    WORKER.store(b, worker, "release_fibers", b.symbol(release_scheduler.name))
    b.ret(scheduler)
