"""Memory that lasts for a call, and the scratch that workers keep."""

from __future__ import annotations

from ....arch import CACHE_LINE
from ....ir import I64, PTR, IRBuilder, Value
from ..abi import ARG, CALL, WORKER
from ..structs import Struct
from . import libc
from .function import break_if, is_set, is_zero, native, return_if
from .messages import cotile_out_of_memory, emit_push

_PAGE = 4096
_HUGE_PAGE = 2 << 20
# Scratch of this size would otherwise spread over more pages than a first-level TLB
# holds, and unevenly over the sets of the second-level cache.
_HUGE_SCRATCH = 256 << 10
_LARGEST = 1 << 56

_SLOT = Struct(data=PTR, bytes=I64)


def _emit_allocate(b: IRBuilder, size: Value, alignment: Value) -> Value:
    """Aligned memory or null. It asks for huge pages if it spans a whole one."""
    cell = b.stack(8)
    b.ptr_store(cell, b.const(0, PTR))
    libc.posix_memalign.run(b, cell, alignment, size)
    data = b.ptr_load(cell, PTR)
    with b.scf_if(is_set(b, data) & (size >= _HUGE_PAGE)):
        skipped = -b.bitcast(data, I64) & (_PAGE - 1)
        libc.madvise.run(
            b, b.ptr_add(data, skipped), size - skipped, libc.MADV_HUGEPAGE
        )
    return data


def _fail_if(b: IRBuilder, cond: Value, call: Value, size: Value) -> None:
    with b.scf_if(cond):
        cotile_out_of_memory.run(b, call, size)
        b.ret(b.const(0, PTR))


@native(I64, I64, result=I64)
def cotile_product(b: IRBuilder, x: Value, y: Value) -> None:
    """The product of two sizes, or -1 if either is negative or it overflows."""
    return_if(b, (x | y) < 0, b.index(-1))
    return_if(b, (x | y) < 1 << 31, x * y)
    b.ret(b.select(x > b.index((1 << 63) - 1) // b.max(y, 1), -1, x * y))


@native(PTR, I64, result=PTR)
def cotile_alloc(b: IRBuilder, call: Value, size: Value) -> None:
    """The cache line before the memory links it to the call's other allocations."""
    _fail_if(b, (size < 0) | (size > _LARGEST), call, size)
    block = _emit_allocate(b, size + CACHE_LINE, b.index(CACHE_LINE))
    _fail_if(b, is_zero(b, block), call, size)
    emit_push(b, CALL.address(b, call, "allocations"), block)
    b.ret(b.ptr_add(block, CACHE_LINE))


@native(PTR)
def cotile_free(b: IRBuilder, data: Value) -> None:
    """Free a returned buffer."""
    libc.free.run(b, b.ptr_add(data, -CACHE_LINE))


@native(PTR, inline=True)
def free_allocations(b: IRBuilder, call: Value) -> None:
    """Free what `cotile_alloc` gave during a call, except its result."""
    result = ARG.load(b, CALL.address(b, call, "result"), "data")
    following = b.var(CALL.load(b, call, "allocations"))
    with b.loop():
        block = b.get(following)
        break_if(b, is_zero(b, block))
        b.set(following, b.ptr_load(block, PTR))
        with b.scf_if(b.cmp_ne(b.ptr_add(block, CACHE_LINE), result)):
            libc.free.run(b, block)


@native(PTR, PTR, I64, I64, result=PTR)
def grow_scratch(
    b: IRBuilder, call: Value, worker: Value, slot: Value, size: Value
) -> None:
    _fail_if(b, (size < 0) | (size > _LARGEST), call, size)
    count = WORKER.load(b, worker, "slot_count")
    with b.scf_if(slot >= count):
        wanted = 2 * slot + 4
        slots = libc.realloc(b, WORKER.load(b, worker, "slots"), wanted * _SLOT.size)
        _fail_if(b, is_zero(b, slots), call, size)
        libc.memset.run(b, _SLOT.at(b, slots, count), 0, (wanted - count) * _SLOT.size)
        WORKER.store(b, worker, "slots", slots)
        WORKER.store(b, worker, "slot_count", wanted)
    entry = _SLOT.at(b, WORKER.load(b, worker, "slots"), slot)
    libc.free.run(b, _SLOT.load(b, entry, "data"))
    unit = b.select(size >= _HUGE_SCRATCH, _HUGE_PAGE, _PAGE)
    rounded = (b.max(size, 1) + unit - 1) & -unit
    data = _emit_allocate(b, rounded, unit)
    _SLOT.store(b, entry, "data", data)
    _SLOT.store(b, entry, "bytes", b.select(is_set(b, data), rounded, 0))
    _fail_if(b, is_zero(b, data), call, size)
    b.ret(data)


@native(PTR, PTR, I64, I64, result=PTR)
def cotile_scratch(
    b: IRBuilder, call: Value, worker: Value, slot: Value, size: Value
) -> None:
    with b.scf_if(slot < WORKER.load(b, worker, "slot_count")):
        entry = _SLOT.at(b, WORKER.load(b, worker, "slots"), slot)
        fits = (size > 0) & (size <= _SLOT.load(b, entry, "bytes"))
        data = _SLOT.load(b, entry, "data")
        return_if(b, fits | (is_zero(b, size) & is_set(b, data)), data)
    b.ret(grow_scratch(b, call, worker, slot, size))


@native(PTR)
def cotile_worker_release(b: IRBuilder, worker: Value) -> None:
    release_fibers = WORKER.load(b, worker, "release_fibers")
    with b.scf_if(is_set(b, release_fibers)):
        b.invoke_void(release_fibers, worker)
    slots = WORKER.load(b, worker, "slots")
    with b.scf_for(0, WORKER.load(b, worker, "slot_count")) as slot:
        libc.free.run(b, _SLOT.load(b, _SLOT.at(b, slots, slot), "data"))
    libc.free.run(b, slots)
    libc.memset.run(b, worker, 0, WORKER.size)


def _worker_key(b: IRBuilder) -> Value:
    return b.symbol("worker_key", 8)


@native(PTR)
def end_thread(b: IRBuilder, worker: Value) -> None:
    cotile_worker_release.run(b, worker)
    libc.free.run(b, worker)


def emit_worker_setup(b: IRBuilder) -> None:
    """Prepare for `own_worker`, once in a process."""
    libc.key_create.run(b, _worker_key(b), b.symbol(end_thread.name))


@native(PTR, result=PTR, inline=True)
def own_worker(b: IRBuilder, call: Value) -> None:
    """The worker of a calling thread, which is freed when that thread ends."""
    key = b.ptr_load(_worker_key(b), I64)
    known = libc.getspecific(b, key)
    return_if(b, is_set(b, known), known)
    worker = libc.calloc(b, 1, WORKER.size)
    _fail_if(b, is_zero(b, worker), call, b.index(WORKER.size))
    libc.setspecific.run(b, key, worker)
    b.ret(worker)


@native(PTR, result=PTR)
def cotile_worker(b: IRBuilder, call: Value) -> None:
    b.ret(CALL.load(b, call, "worker"))
