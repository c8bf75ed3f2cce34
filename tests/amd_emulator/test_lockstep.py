"""Lanes part and meet as a wave's do, and waves wait for each other."""

import numpy as np
import pytest
from support.amd_device import finding, line_of, run, start, wave_of, zeros

from cotile import F16, MfmaAtom, WmmaAtom
from cotile.ir import I32

BOTH_SIZES = pytest.mark.parametrize("chip", ["gfx942", "gfx1100"])


@BOTH_SIZES
def test_lanes_meet_again_after_loops_of_different_lengths(chip):
    b, t, out = start("out")
    total = b.var(b.const_i32(0))
    with b.scf_for(b.const_i32(0), t % 7) as i:
        with b.scf_if(b.cmp_eq(i, 1)):
            b.continue_loop()
        with b.loop():
            b.set(total, b.get(total) + i)
            with b.scf_if(b.get(total) > 8):
                b.break_loop(1)
            b.break_loop()
    b.global_store(out, t, b.warp_shuffle_xor(b.get(total), 17))
    run(b, chip, 1, 128, out := zeros(128))
    totals = np.array([0, 0, 0, 2, 5, 9, 9])
    assert (out == totals[(np.arange(128) ^ 17) % 7]).all()


@BOTH_SIZES
def test_waves_may_reach_the_barrier_at_different_places_and_keep_their_values(chip):
    b, t, out = start("out")
    tile, mine = b.smem_alloc(I32, [128]), b.var(t)
    for _ in range(2):
        with b.scf_if_else(t < 64) as branches:
            for n, branch in enumerate(branches):
                with branch:
                    b.smem_store(tile, [t], b.get(mine) + n * 1000)
                    b.sync()
                    b.set(mine, b.smem_load(tile, t ^ 64))
        b.sync()
    b.global_store(out, b.block_id_x() * 128 + t, b.get(mine))
    run(b, chip, 3, 128, out := zeros(384))
    assert (out == np.arange(384) % 128 + 1000).all()


@BOTH_SIZES
def test_threads_that_have_ended_leave_the_barrier(chip):
    b, t, out = start("out")
    tile = b.smem_alloc(I32, [200])
    b.smem_store(tile, [t], t)
    with b.scf_if(t >= 70):
        b.ret()
    b.sync()
    b.global_store(out, t, b.smem_load(tile, 199 - t))
    run(b, chip, 1, 200, out := zeros(70))
    assert (out == 199 - np.arange(70)).all()


def test_part_of_a_wave_at_a_barrier():
    b, t, out = start("out")
    with b.scf_if(t < 40):
        b.sync()
    b.global_store(out, t, t)
    found = finding("divergent", run, b, "gfx942", 1, 64, zeros(64))
    assert "without threads 40-63 of block 0" in found.message
    assert line_of(found) == "b.sync()"


def locked_increment(competes):
    b, _, out, lock = start("out", "lock")
    with b.scf_if(competes(b)):
        with b.loop():
            held = b.ptr_atomic("cas", lock, b.const_i32(1), 0)
            with b.scf_if(b.cmp_eq(held, 0)):
                b.break_loop()
        b.global_store(out, 0, b.global_load(out, 0, I32) + 1)
        b.ptr_store(lock, b.const_i32(0), atomic=True)
    return b


@BOTH_SIZES
def test_waves_can_share_a_lock_but_lanes_cannot(chip):
    b = locked_increment(lambda b: b.cmp_eq(b.lane_id(), 0))
    run(b, chip, 3, 256, out := zeros(1), zeros(1))
    assert out[0] == 3 * 256 // wave_of(chip)
    b = locked_increment(lambda b: b.thread_id_x() < 2)
    found = finding("deadlock", run, b, chip, 1, 64, zeros(1), zeros(1))
    assert "thread 1 of block 0" in found.message
    assert "lockstep" in found.hint


def test_a_deadlock_lists_the_spinners_and_those_at_the_barrier():
    b, t, flag = start("flag")
    with b.scf_if(t < 64), b.loop():
        with b.scf_if(b.ptr_load(flag, I32, atomic=True) > 0):
            b.break_loop()
        b.s_sleep(1)
    b.sync()
    b.ptr_store(flag, b.const_i32(1), atomic=True)
    found = finding("deadlock", run, b, "gfx942", 1, 128, zeros(1))
    assert "threads 0-63 of block 0, going round this loop" in found.message
    (note,) = found.notes
    assert "waiting at this barrier for threads 0-63" in note.message


def test_a_poll_that_gives_up_is_no_deadlock():
    b, t, out, flag = start("out", "flag")
    tries = b.var(b.const_i32(0))
    with b.loop():
        b.set(tries, b.get(tries) + 1)
        with b.scf_if((b.ptr_load(flag, I32, atomic=True) > 0) | (b.get(tries) > 49)):
            b.break_loop()
    b.global_store(out, t, b.get(tries))
    run(b, "gfx942", 1, 64, out := zeros(64), zeros(1))
    assert (out == 50).all()


def product(atom, is_active, position):
    b, t, out = start("out", elem=F16)
    with b.scf_if(is_active(t)):
        a = b.vector_splat(b.cast(position(t), F16), atom.a_per_lane)
        c = atom.emit(b, a, a, atom.zero_acc(b))
        b.global_store(out, t, b.cast(b.vec_extract(c, 0), F16))
    return b


@pytest.mark.parametrize(("threads", "active"), [(128, 100), (100, 128)])
def test_a_matrix_instruction_needs_its_whole_wave(threads, active):
    b = product(MfmaAtom.f16_16x16x16(), lambda t: t < active, lambda t: t)
    found = finding("divergent", run, b, "gfx942", 1, threads, zeros(128))
    assert "thread 64 of block 0 executes mfma" in found.message
    assert "36 of its wave's 64 lanes" in found.message


def test_both_halves_of_a_wave_hold_the_same_on_gfx11():
    atom = WmmaAtom.f16_16x16x16()
    run(product(atom, lambda t: t < 32, lambda t: t % 16), "gfx1100", 1, 32, zeros(32))
    b = product(atom, lambda t: t < 32, lambda t: t % 20)
    found = finding("divergent", run, b, "gfx1100", 1, 32, zeros(32))
    assert found.message.startswith("thread 16 of block 0 holds another A")
