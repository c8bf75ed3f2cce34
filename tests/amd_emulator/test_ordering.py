"""Each way to order two accesses is accepted, and each planted omission reported."""

import numpy as np
import pytest
from support.amd_device import (
    GENERATIONS,
    finding,
    line_of,
    run,
    run_function,
    start,
    wave_of,
    zeros,
)

from cotile.ir import I16, I32, IRBuilder, PtrType


def wait_then_bare_barrier(b):
    b.s_waitcnt(lgkmcnt=0)
    b.s_barrier_bare()


def partial_wait(b):
    b.s_waitcnt(lgkmcnt=1)
    b.s_barrier_bare()


def late_wait(b):
    b.s_barrier_bare()
    b.s_waitcnt(lgkmcnt=0)


def nothing(b):
    pass


def exchange(between, partner, *, in_lds=True):
    b, t, out, scratch = start("out", "scratch")
    memory = b.smem_alloc(I32, [128]) if in_lds else scratch
    b.ptr_store(b.ptr_add(memory, t), t)
    between(b)
    found = b.ptr_load(b.ptr_add(memory, t ^ partner), I32)
    b.global_store(out, t, found)
    return b


@pytest.mark.parametrize("chip", GENERATIONS)
@pytest.mark.parametrize(
    "between", [IRBuilder.sync, IRBuilder.sync_lds_only, wait_then_bare_barrier]
)
def test_a_barrier_after_a_release_orders_lds(chip, between):
    out = zeros(128)
    run(exchange(between, 64), chip, 1, 128, out, zeros(128))
    assert (out == np.arange(128) ^ 64).all()


@pytest.mark.parametrize("chip", GENERATIONS)
@pytest.mark.parametrize(
    "between",
    [
        nothing,
        IRBuilder.s_barrier_bare,
        IRBuilder.wave_barrier,
        partial_wait,
        late_wait,
    ],
)
def test_less_is_a_race_between_waves(chip, between):
    b = exchange(between, 64)
    found = finding("race", run, b, chip, 1, 128, zeros(128), zeros(128))
    assert "thread 0 of block 0 reads byte 256 of LDS, which thread 64" in found.message
    assert line_of(found).startswith("found = b.ptr_load")
    assert line_of(found.notes[0]).startswith("b.ptr_store")


@pytest.mark.parametrize("in_lds", [True, False])
def test_lanes_of_a_wave_need_a_wave_barrier(in_lds):
    out, shape = zeros(128), ("gfx942", 1, 128)
    run(exchange(IRBuilder.wave_barrier, 1, in_lds=in_lds), *shape, out, zeros(128))
    assert (out == np.arange(128) ^ 1).all()
    finding("race", run, exchange(nothing, 1, in_lds=in_lds), *shape, out, zeros(128))


@pytest.mark.parametrize("chip", GENERATIONS)
def test_a_barrier_for_lds_does_not_order_global_memory(chip):
    args = chip, 1, 128, zeros(128), zeros(128)
    run(exchange(IRBuilder.sync, 64, in_lds=False), *args)
    finding("race", run, exchange(IRBuilder.sync_lds_only, 64, in_lds=False), *args)


def test_a_write_races_with_an_earlier_read_of_what_seemed_an_input():
    b, t, data = start("data")
    b.global_store(data, t, b.global_load(data, t ^ 64, I32))
    finding("race", run, b, "gfx942", 1, 128, zeros(128))


def test_an_update_in_place_is_made_once():
    b, t, data = start("data")
    at = b.block_id_x() * 256 + t
    b.global_store(data, at, b.global_load(data, at, I32) + 1)
    data = np.arange(256 * 20, dtype=np.int32)
    run(b, "gfx942", 20, 256, data)
    assert (data == np.arange(256 * 20) + 1).all()


@pytest.mark.parametrize("blocks", [2, 40])
def test_the_first_and_the_last_block_race(blocks):
    b, t, out = start("out")
    block = b.block_id_x()
    with b.scf_if(b.cmp_eq(block % (blocks - 1), 0)):
        b.global_store(out, t, block)
    found = finding("race", run, b, "gfx942", blocks, 64, zeros(64))
    assert f"block {blocks - 1}" in found.message


def hand_over(signal, receive, scope, *, in_lds):
    """The last wave of the grid writes, and one of its lanes tells the first."""
    b, t, out, data, flag = start("out", "data", "flag")
    lane, writes = b.lane_id(), b.cmp_eq(b.block_id_x(), 1)
    if in_lds:
        data, flag = b.smem_alloc(I32, [64]), b.smem_alloc(I32, [1])
        writes = t >= b.wave_size()
        with b.scf_if(b.cmp_eq(t, 0)):
            b.smem_store(flag, [0], 0)
        b.sync()
    with b.scf_if_else(~writes) as (consumer, producer):
        with consumer:
            with b.loop():
                seen = b.ptr_load(flag, I32, atomic=True, ordering=receive, scope=scope)
                with b.scf_if(seen > 0):
                    b.break_loop()
            b.global_store(out, lane, b.ptr_load(b.ptr_add(data, lane ^ 1), I32))
        with producer:
            b.ptr_store(b.ptr_add(data, lane), lane + 100)
            with b.scf_if(b.cmp_eq(lane, 0)):
                b.ptr_atomic("add", flag, b.const_i32(1), ordering=signal, scope=scope)
    return b


def run_hand_over(chip, *how, in_lds, cooperative=True):
    wave = wave_of(chip)
    out, shape = zeros(wave), (1, 2 * wave) if in_lds else (2, wave)
    b = hand_over(*how, in_lds=in_lds)
    run(b, chip, *shape, out, zeros(64), zeros(1), cooperative=cooperative)
    assert (out == (np.arange(wave) ^ 1) + 100).all()


@pytest.mark.parametrize("chip", ["gfx942", "gfx1201"])
@pytest.mark.parametrize(("in_lds", "scope"), [(True, "block"), (False, "device")])
def test_a_flag_needs_both_a_release_and_an_acquire(chip, in_lds, scope):
    run_hand_over(chip, "release", "acquire", scope, in_lds=in_lds)
    for weaker in [("monotonic", "acquire"), ("release", "monotonic")]:
        finding("race", run_hand_over, chip, *weaker, scope, in_lds=in_lds)


def test_the_scope_of_a_block_does_not_reach_another():
    how = "release", "acquire", "block"
    found = finding("race", run_hand_over, "gfx942", *how, in_lds=False)
    assert "whose scope is only that block" in found.message


def test_only_a_cooperative_grid_may_wait_for_a_later_block():
    how = "gfx942", "release", "acquire", "device"
    found = finding("deadlock", run_hand_over, *how, in_lds=False, cooperative=False)
    assert "cooperative" in found.hint


@pytest.mark.parametrize("ordering", ["acq_rel", "monotonic"])
def test_the_last_block_to_arrive_reads_what_all_wrote(ordering):
    b, t, out, parts, counter = start("out", "parts", "counter")
    with b.scf_if(b.cmp_eq(t, 0)):
        b.global_store(parts, b.block_id_x(), b.block_id_x())
        before = b.global_atomic_add(counter, 0, 1, ordering=ordering)
        with b.scf_if(b.cmp_eq(before, 19)):
            b.global_store(out, 0, b.global_load(parts, 3, I32))
    args = b, "gfx942", 20, 256, (out := zeros(1)), zeros(20), (counter := zeros(1))
    if ordering == "monotonic":
        finding("race", run, *args)
    else:
        run(*args)
        assert (out[0], counter[0]) == (3, 20)


@pytest.mark.parametrize(
    ("before", "after", "is_sound"),
    [
        ("grid", "grid", True),
        ("block", "grid", False),
        ("grid", "block", False),
        ("grid", "group", False),
    ],
)
def test_fences_around_relaxed_atomics_reach_as_far_as_their_scope(
    before, after, is_sound
):
    b, t, out, data, flag = start("out", "data", "flag")
    with b.scf_if(b.cmp_eq(b.block_id_x(), 0)):
        b.global_store(data, t, t)
        b.emit("fence", scope=before)
        b.global_atomic_add(flag, 0, 1)
        b.ret()
    with b.loop(), b.scf_if(b.global_atomic_add(flag, 0, 0) > 63):
        b.break_loop()
    b.emit("fence", scope=after)
    b.global_store(out, t, b.global_load(data, 63 - t, I32))
    args = b, "gfx942", 2, 64, (out := zeros(64)), zeros(64), zeros(1)
    if is_sound:
        run(*args)
        assert (out == 63 - np.arange(64)).all()
    else:
        finding("race", run, *args)


def direct_loads(allowed, read, barrier=True):
    """Two loads are started, and each wave then reads what the other one loaded."""
    b, t, out, data = start("out", "data")
    tiles, resource = b.smem_alloc(I32, [2, 128]), b.buffer_rsrc(data, 1000)
    for n in range(2):
        base = b.smem_ptr(tiles, [n, t // 64 * 64])
        b.async_buffer_load_lds(resource, base, (t + n * 128) * 4, 0, 1)
    b.s_waitcnt(vmcnt=allowed)
    if barrier:
        b.s_barrier_bare()
    b.global_store(out, t, b.smem_load(tiles, read, t ^ 64))
    return b


@pytest.mark.parametrize(("allowed", "read"), [(0, 0), (0, 1), (1, 0)])
def test_a_direct_load_lands_at_the_wait_that_covers_it(allowed, read):
    out, data = zeros(128), np.arange(256, dtype=np.int32)
    run(direct_loads(allowed, read), "gfx942", 1, 128, out, data)
    wanted = (np.arange(128) ^ 64) + read * 128
    assert (out == np.where(wanted < 250, wanted, 0)).all()


@pytest.mark.parametrize(("allowed", "read"), [(1, 1), (2, 0), (-1, 0), (16, 0)])
def test_a_direct_load_that_no_wait_covers_is_in_flight(allowed, read):
    b = direct_loads(allowed, read)
    found = finding("in-flight", run, b, "gfx942", 1, 128, zeros(128), zeros(256))
    assert "async_buffer_load_lds" in line_of(found.notes[0])


def test_a_wait_tells_only_its_own_wave():
    b = direct_loads(0, 0, barrier=False)
    finding("race", run, b, "gfx942", 1, 128, zeros(128), zeros(256))


def test_a_direct_load_may_not_overtake_a_read():
    b, t, out, data = start("out", "data")
    tile = b.smem_alloc(I32, [128])
    b.smem_store(tile, [t], t)
    b.sync()
    b.global_store(out, t, b.smem_load(tile, t ^ 64))
    b.async_global_load_lds(b.ptr_add(data, t), b.smem_ptr(tile, [t // 64 * 64]), 1)
    finding("race", run, b, "gfx942", 1, 128, zeros(128), zeros(128))


def test_a_direct_load_has_one_address_for_its_wave():
    b, t, data = start("data")
    tile = b.smem_alloc(I32, [64])
    b.async_global_load_lds(b.ptr_add(data, t), b.smem_ptr(tile, [t]), 1)
    found = finding("divergent", run, b, "gfx942", 1, 64, zeros(64))
    assert found.message.startswith("thread 1 of block 0 differs")


def split_barrier(steps):
    b = IRBuilder("k")
    out, t = b.param("out", PtrType(I32)), b.intrinsic("amdgcn.workitem.id.x", [], I32)
    tile = b.bitcast(b.compute("shared_base"), PtrType(I32, "shared"))
    actions = {
        "write": lambda: b.ptr_store(b.ptr_add(tile, t), t),
        "count": lambda: b.invoke_void("llvm.amdgcn.s.wait.dscnt", b.const(0, I16)),
        "signal": lambda: b.invoke_void(
            "llvm.amdgcn.s.barrier.signal", b.const_i32(-1)
        ),
        "wait": lambda: b.invoke_void("llvm.amdgcn.s.barrier.wait", b.const(-1, I16)),
        "read": lambda: b.global_store(
            out, t, b.ptr_load(b.ptr_add(tile, t ^ 32), I32)
        ),
    }
    for step in steps.split():
        actions[step]()
    run_function(b.kernel, "gfx1201", 1, 64, out := zeros(64), lds=256)
    return out


def test_a_split_barrier_orders_what_precedes_its_signal_before_its_wait():
    assert (split_barrier("write count signal wait read") == np.arange(64) ^ 32).all()
    finding("race", split_barrier, "signal write count wait read")
    finding("race", split_barrier, "write count signal read wait")
    finding("barrier-misuse", split_barrier, "wait")
    finding("barrier-misuse", split_barrier, "signal signal")
