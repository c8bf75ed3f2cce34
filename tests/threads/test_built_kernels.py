"""Levels, barriers and roles in kernels made with the builder."""

import numpy as np
import pytest
from support.tensors import poisoned, random
from support.thread_sources import ops_named

import cotile
from cotile.backends.cpu.threads import sequentialise
from cotile.ir import F32, I32, I64, PTR, IRBuilder, VectorType, verify


def compiled(b):
    verify(b.kernel)
    verify(sequentialise(b.kernel))
    return getattr(cotile.compile(b.kernel), b.kernel.name)


def test_a_kernel_without_threads_is_returned_as_it_is():
    b = IRBuilder("k")
    x, y = b.tensor("x", F32, ["N"]), b.tensor("y", F32, ["N"])
    with b.parallel("block", 2):
        b.copy(x, y)
        with b.loop(), b.scf_if(b.load(x, [0]) > 0.0):
            b.break_loop()
    assert sequentialise(b.kernel) is b.kernel


def build_reversal(threads):
    b = IRBuilder("k")
    x, y = b.tensor("x", F32, ["N"]), b.tensor("y", F32, ["N"])
    with b.parallel("block", 1):
        count = threads or b.size("N")
        shared = b.alloc(F32, [count], "shared")
        with b.parallel("thread", count) as (t,):
            own = b.load(x, [t]) * 2.0
            b.store(shared, [t], own)
            b.barrier()
            b.store(y, [t], b.load(shared, [count - 1 - t]) + own)
    return b


@pytest.mark.parametrize("size", [0, 1, 7, 100])
def test_a_value_survives_a_barrier(size):
    x, y = random(size), poisoned(size)
    compiled(build_reversal(None))(x, y)
    np.testing.assert_array_equal(y, 2 * x[::-1] + 2 * x)


def test_a_barrier_cuts_a_level_into_independent_loops():
    kernel = sequentialise(build_reversal(64).kernel)
    assert [op.attrs["independent"] for op in ops_named(kernel, "for")] == [True, True]
    assert not ops_named(kernel, "cpu.fibers")


def test_vectors_and_pointers_survive_a_barrier():
    b = IRBuilder("k")
    y = b.tensor("y", I64, [4, 2])
    with b.parallel("block", 1), b.parallel("thread", 4) as (t,):
        lanes = b.var(b.const([1, 2], VectorType(I64, 2)) * t)
        pointer = b.var(b.bitcast(t * 8, PTR))
        b.barrier()
        b.store(y, [t, 0], b.vec_extract(b.get(lanes), 1))
        b.store(y, [t, 1], b.bitcast(b.get(pointer), I64))
    out = poisoned(4, 2, dtype=np.int64)
    compiled(b)(out)
    assert out.tolist() == [[2 * t, 8 * t] for t in range(4)]


def build_pipeline(stages, consumers):
    """Each consumer multiplies its own rows by the tiles that a producer brings."""
    b = IRBuilder("k")
    rows = 8 * consumers
    a, w = b.tensor("a", F32, [rows, "K"]), b.tensor("w", F32, ["K", 8])
    c = b.tensor("c", F32, [rows, 8])
    with b.parallel("block", 1):
        full, empty = b.event(stages), b.event(stages, ready=True)
        tiles = b.alloc(F32, [stages, 4, 8], "shared")
        out = b.alloc(F32, [rows, 8], "shared")
        steps = b.cdiv(b.size("K"), 4)
        with (
            b.parallel("group4", 1 + consumers) as (g,),
            b.parallel("thread", 128) as (t,),
        ):
            producer = b.cmp_eq(g, 0) & b.cmp_eq(t, 0)
            with b.scf_if(producer, role=True), b.scf_for(0, steps) as k:
                b.wait(empty, k, ring=True)
                tile = b.window(w, [4 * k, 0], [4, 8])
                done = b.copy(tile, b.take(tiles, k % stages), asynchronous=True)
                b.trigger(full, k, after=[done], ring=True)
            with b.scf_if(g > 0, role=True):
                acc = b.alloc(F32, [8, 8], "frag")
                b.fill(acc, 0.0)
                with b.scf_for(0, steps) as k:
                    b.wait(full, k, ring=True)
                    own = b.window(a, [8 * (g - 1), 4 * k], [8, 4])
                    b.tile_mma(acc, own, b.take(tiles, k % stages))
                    b.trigger(empty, k, ring=True)
                b.copy(acc, b.window(out, [8 * (g - 1), 0], [8, 8]))
                b.copy(out, c)
    return b


@pytest.mark.parametrize(("stages", "consumers"), [(1, 1), (3, 2)])
def test_a_ring_of_stages_works_at_every_trip_count(stages, consumers):
    kernel = compiled(build_pipeline(stages, consumers))
    for steps in (0, 1, stages - 1, stages, stages + 1, 4 * stages + 1):
        a, w = random(8 * consumers, 4 * steps), random(4 * steps, 8)
        c = poisoned(8 * consumers, 8)
        kernel(a, w, c)
        np.testing.assert_allclose(c, a.astype(float) @ w, atol=1e-5)


def test_roles_cost_a_fiber_a_group_and_no_thread_loop():
    kernel = sequentialise(build_pipeline(3, 2).kernel)
    (fibers,) = ops_named(kernel, "cpu.fibers")
    assert [extent.value for extent in fibers.args("extents")] == [3]
    assert sum(op.name == "for" for op in fibers.walk()) == 2
    assert not any(
        op.name == "alloc" and op.value.tensor.space == "shared" for op in fibers.walk()
    )


def test_a_collective_is_done_once_for_its_team():
    b = IRBuilder("k")
    y = b.tensor("y", I32, [4])
    with (
        b.parallel("block", 1),
        b.parallel("group", 4) as (g,),
        b.parallel("thread", 32),
    ):
        with b.apply(4) as (i,):
            b.store(y, [i], b.load(y, [i]) + 1)
        with b.apply(1):
            b.store(y, [g], b.load(y, [g]) + 10)
    out = np.zeros(4, np.int32)
    compiled(b)(out)
    assert out.tolist() == [11] * 4
