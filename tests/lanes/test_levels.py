"""Lane ops inside the levels of a tile kernel."""

import numpy as np
import pytest

import cotile
from cotile import F32, F64, I32, I64, IRBuilder


def test_ids_and_wave_ops_in_a_thread_level(run):
    b = IRBuilder("k")
    x, out = b.tensor("x", F64, [2, 40]), b.tensor("out", I64, [2, 40])
    with b.parallel("block", 2), b.parallel("thread", 40):
        place = [b.block_id_x(), b.thread_id_x()]
        value = b.load(x, place)
        votes = b.wave_ballot(value > 50.0) + b.index(b.readfirstlane(place[1]))
        b.store(out, place, votes + b.index(b.lane_id() * b.block_dim_x()))
        b.store(x, place, b.warp_shuffle_xor(value, 1))
    data, got = np.arange(80.0).reshape(2, 40), np.zeros((2, 40), np.int64)
    run(b)(data, got)
    np.testing.assert_array_equal(data.ravel(), np.arange(80) ^ 1)
    votes = np.repeat([[0, 32], [(1 << 32) - (1 << 11), 255 + 32]], [32, 8], axis=1)
    np.testing.assert_array_equal(got, votes + np.arange(40) % 32 * 40)


def test_a_sum_in_each_group(run):
    b = IRBuilder("k")
    x = b.tensor("x", F32, [3, 32])
    with (
        b.parallel("block", 1),
        b.parallel("group", 3) as (g,),
        b.parallel("thread", 32) as (t,),
        b.scf_if(g > 0),
    ):
        total = b.var(b.load(x, [g, t]))
        with b.scf_for(0, 5) as bit:
            mask = b.cast(b.index(1) << bit, I32)
            b.set(total, b.get(total) + b.warp_shuffle_xor(b.get(total), mask))
        b.store(x, [g, t], b.get(total))
    data = np.arange(96, dtype=np.float32).reshape(3, 32)
    want = [data[0].tolist(), [data[1].sum()] * 32, [data[2].sum()] * 32]
    run(b)(data)
    assert data.tolist() == want


def diverged(b, x, t):
    with b.scf_if(t < 3):
        b.store(x, [t], b.readfirstlane(b.load(x, [t])))


def shared_array(b, x, t):
    b.store(x, [t], b.smem_load(b.smem_alloc(F32, [4]), 0))


def vendor_op(b, x, t):
    b.s_waitcnt(vmcnt=0)


def two_axes(b, x, t):
    b.store(x, [b.block_id_x()], 0.0)


@pytest.mark.parametrize("body", [diverged, shared_array, vendor_op, two_axes])
def test_what_has_no_clear_meaning(run, body):
    b = IRBuilder("k")
    x = b.tensor("x", F32, [32])
    with b.parallel("block", 1, 1), b.parallel("thread", 32) as (t,):
        body(b, x, t)
    with pytest.raises(cotile.CompileError, match="no clear meaning") as caught:
        run(b)
    assert caught.value.diagnostics[0].location.file == __file__
