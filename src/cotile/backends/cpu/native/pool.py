"""The persistent thread pool.

One caller at a time owns the pool and works as its member 0. It deals the blocks out
in equal shares and opens a job. Members wake each other along a binary tree, and one
that runs out of blocks takes from the others. A job ends when all who joined it have
left, so the caller never waits for a thread that is slow to wake.
"""

from __future__ import annotations

from ....arch import CACHE_LINE
from ....ir import I1, I32, I64, PTR, U8, IRBuilder, Value
from ..abi import CALL, MAX_THREADS, WORKER, emit_failed
from ..structs import Array, Struct
from . import libc, shares
from .function import (
    break_if,
    is_set,
    is_zero,
    native,
    return_if,
    try_update,
    updating,
)
from .signals import SIGNAL, await_change, init_signal, post
from .thread_state import blocking_signals, load_float_mode, save_float_mode

_STACK_BYTES = 8 << 20
_GAP = Array(U8, CACHE_LINE)

# `attendance` holds the job's number above the count of members that are inside it.
_COUNT_BITS = 16
_COUNT_MASK = (1 << _COUNT_BITS) - 1

_JOB = Struct(call=PTR, task=PTR, env=PTR, first=I64, members=I64, float_mode=I64)
_MEMBER = Struct(
    before=_GAP,
    share=I64,
    between=_GAP,
    invitation=SIGNAL,  # The number of the latest job that wants this member.
    rank=I64,
    worker=WORKER,
    after=_GAP,
)
_POOL = Struct(
    attendance=I64,
    job=_JOB,
    gap=_GAP,
    finished=SIGNAL,  # The number of the latest job that a helper was last to leave.
    threads=I64,
    started=I64,
    owner=I32,  # The id of the process whose thread holds the pool, or 0.
    process=I32,  # The id of the process that started the members.
    members=Array(PTR, MAX_THREADS),
)


def _pool(b: IRBuilder) -> Value:
    return b.symbol("pool", _POOL.size)


def _field(b: IRBuilder, name: str) -> Value:
    return _POOL.address(b, _pool(b), name)


def _member_field(b: IRBuilder, rank: Value, name: str) -> Value:
    return _MEMBER.address(b, _POOL.load(b, _pool(b), "members", rank), name)


@native(I64)
def cotile_set_threads(b: IRBuilder, count: Value) -> None:
    _POOL.store(b, _pool(b), "threads", b.clamp(count, 1, MAX_THREADS), atomic=True)


@native(result=I64, inline=True)
def cotile_threads(b: IRBuilder) -> None:
    b.ret(_POOL.load(b, _pool(b), "threads", atomic=True))


@native(I64, I64, result=I1, inline=True)
def refill(b: IRBuilder, rank: Value, members: Value) -> None:
    """Move blocks from another member to the empty share of `rank`, if any has some."""
    with b.scf_for(1, members) as distance:
        victim = _member_field(b, (rank + distance) % members, "share")
        taken = shares.take_back(b, victim)
        with b.scf_if(is_set(b, taken)):
            b.ptr_store(_member_field(b, rank, "share"), taken, atomic=True)
            b.ret(b.const(True, I1))
    b.ret(b.const(False, I1))


@native(I64, I64, PTR)
def work(b: IRBuilder, number: Value, rank: Value, worker: Value) -> None:
    """Invite two more members, and run blocks until none is left or one fails."""
    call, task, env, first, members = (
        _JOB.load(b, _field(b, "job"), name)
        for name in ("call", "task", "env", "first", "members")
    )
    with b.scf_for(2 * rank + 1, b.min(2 * rank + 3, members)) as child:
        post.run(b, _member_field(b, child, "invitation"), number)
    own = _member_field(b, rank, "share")
    with b.loop():
        blocks = shares.take_front(b, own)
        with b.scf_if(is_zero(b, blocks)):
            return_if(b, ~refill(b, rank, members))
        with b.scf_for(*shares.unpack(blocks)) as index:
            return_if(b, emit_failed(b, call))
            b.invoke_void(task, call, env, worker, first + index)


@native(I64, result=I1, inline=True)
def join(b: IRBuilder, number: Value) -> None:
    """Enter the job `number`, unless it is over."""
    word = _field(b, "attendance")
    with updating(b, word, I64) as attendance:
        other = b.cmp_ne(attendance >> _COUNT_BITS, number)
        return_if(b, other | is_zero(b, attendance & _COUNT_MASK), b.const(False, I1))
        return_if(b, try_update(b, word, attendance, attendance + 1), b.const(True, I1))


def _emit_leave(b: IRBuilder) -> Value:
    """Leave the job, and give whether that ended it."""
    before = b.ptr_atomic("sub", _field(b, "attendance"), b.index(1))
    return b.cmp_eq(before & _COUNT_MASK, 1)


@native(PTR, result=PTR)
def serve(b: IRBuilder, member: Value) -> None:
    """The life of a helper thread."""
    worker = _MEMBER.address(b, member, "worker")
    seen = b.var(b.index(0))
    with b.loop():
        number = await_change(b, _MEMBER.address(b, member, "invitation"), b.get(seen))
        b.set(seen, number)
        with b.scf_if(join(b, number)):
            WORKER.store(b, worker, "visits", 0)
            load_float_mode.run(b, _JOB.address(b, _field(b, "job"), "float_mode"))
            work.run(b, number, _MEMBER.load(b, member, "rank"), worker)
            with b.scf_if(_emit_leave(b)):
                post.run(b, _field(b, "finished"), number)


def _emit_spawn(b: IRBuilder, member: Value) -> Value:
    """Start a helper thread, and give whether the system allowed it."""
    attributes, thread = b.stack(libc.OPAQUE.length * 8), b.stack(8)
    libc.attr_init.run(b, attributes)
    libc.attr_setstacksize.run(b, attributes, _STACK_BYTES)
    with blocking_signals(b):
        status = libc.thread_create(b, thread, attributes, b.symbol(serve.name), member)
    libc.attr_destroy.run(b, attributes)
    return is_zero(b, status)


@native(I64, result=I64, inline=True)
def recruit(b: IRBuilder, wanted: Value) -> None:
    """Start members up to `wanted`, and give how many of those there are."""
    pool = _pool(b)
    with b.scf_for(_POOL.load(b, pool, "started"), wanted) as rank:
        member = libc.calloc(b, 1, _MEMBER.size)
        return_if(b, is_zero(b, member), rank)
        _MEMBER.store(b, member, "rank", rank)
        init_signal.run(b, _MEMBER.address(b, member, "invitation"))
        with b.scf_if(rank > 0), b.scf_if(~_emit_spawn(b, member)):
            libc.free.run(b, member)
            b.ret(rank)
        _POOL.store(b, pool, "members", member, rank)
        _POOL.store(b, pool, "started", rank + 1)
    b.ret(wanted)


@native(I32, result=I1, inline=True)
def acquire(b: IRBuilder, process: Value) -> None:
    """Take the pool if it is free. A forked child inherits no owner or members."""
    pool, word = _pool(b), _field(b, "owner")
    owner = b.ptr_load(word, I32, atomic=True)
    return_if(b, b.cmp_eq(owner, process), b.const(False, I1))
    return_if(b, ~try_update(b, word, owner, process), b.const(False, I1))
    with b.scf_if(b.cmp_ne(_POOL.load(b, pool, "process"), process)):
        _POOL.store(b, pool, "process", process)
        _POOL.store(b, pool, "started", 0)
        init_signal.run(b, _field(b, "finished"))
    b.ret(b.const(True, I1))


def _emit_job(b: IRBuilder, count: Value, worker: Value, **job: Value) -> None:
    """Run `count` blocks on the pool, which the caller owns."""
    for name, value in job.items():
        _JOB.store(b, _field(b, "job"), name, value)
    save_float_mode.run(b, _JOB.address(b, _field(b, "job"), "float_mode"))
    members = job["members"]
    with b.scf_for(0, members) as rank:
        share = shares.pack(count * rank // members, count * (rank + 1) // members)
        b.ptr_store(_member_field(b, rank, "share"), share)
    attendance, finished = _field(b, "attendance"), _field(b, "finished")
    number = (b.ptr_load(attendance, I64, atomic=True) >> _COUNT_BITS) + 1
    earlier = SIGNAL.load(b, finished, "value", atomic=True)
    b.ptr_store(attendance, (number << _COUNT_BITS) + 1, atomic=True)
    work.run(b, number, 0, worker)
    with b.scf_if(~_emit_leave(b)):
        await_change.run(b, finished, earlier)


@native(PTR, PTR, PTR, I64, I32, result=I32)
def cotile_grid(
    b: IRBuilder, call: Value, task: Value, env: Value, count: Value, serial: Value
) -> None:
    """While another caller has the pool, this one runs its blocks itself."""
    worker = CALL.load(b, call, "worker")
    WORKER.store(b, worker, "visits", 0)
    threads = b.select(is_set(b, serial), 1, cotile_threads(b))
    process = b.var(b.const(0, I32))
    with b.scf_if((threads > 1) & (count > 1)):
        b.set(process, libc.getpid(b))
    done = b.var(b.index(0))
    with b.loop():
        first = b.get(done)
        break_if(b, (first >= count) | emit_failed(b, call))
        batch = b.min(count - first, shares.MAX_BLOCKS)
        with (
            b.scf_if((threads > 1) & (batch > 1)),
            b.scf_if(acquire(b, b.get(process))),
        ):
            members = recruit(b, b.min(threads, batch))
            with b.scf_if(members > 0):
                job = {"call": call, "task": task, "env": env, "first": first}
                _emit_job(b, batch, worker, members=members, **job)
                b.set(done, first + batch)
            b.ptr_store(_field(b, "owner"), b.const(0, I32), atomic=True)
        with b.scf_if(b.cmp_eq(b.get(done), first)):
            b.invoke_void(task, call, env, worker, first)
            b.set(done, first + 1)
    b.ret(CALL.load(b, call, "failed", atomic=True))
