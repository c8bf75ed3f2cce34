"""Levels, barriers, private storage and teams, where nothing waits for an event."""

import numpy as np
import pytest
from support.tensors import poisoned, random
from support.thread_sources import fiber_counts, ops_named, runner, sequential, source

import cotile

# Barriers on different paths are meant here.
pytestmark = pytest.mark.filterwarnings("ignore::cotile.KernelWarning")


def test_a_loop_around_a_barrier_runs_once_for_all_threads():
    text = source("""
      shared s32 [8] s;
      parallel t by 8 : thread {
        s.at(t) = x.at(t);
        mutable int step = 1;
        while (step < 8) {
          sync.shared;
          mutable int below = 0;
          if (t >= step) below = s.at(t - step);
          sync.shared;
          s.at(t) += below;
          step = step * 2;
        }
        y.at(t) = s.at(t);
      }""")
    assert runner(text)(range(8), 8) == np.cumsum(range(8)).tolist()
    assert fiber_counts(text) == []


def test_threads_that_end_early_are_not_waited_for_and_need_no_fibers():
    text = source("""
      shared s32 [8] s;
      parallel t by 8 : thread {
        s.at(t) = 10 * t;
        if (x.at(t) == 0) { s.at(t) = -1; yield; }
        sync.shared;
        y.at(t) = s.at(7 - t);
      }""")
    assert runner(text)([1, 1, 0, 1, 1, 1, 1, 0], 8) == [-1, 60, 0, 40, 30, -1, 10, 0]
    assert fiber_counts(text) == []


def test_barriers_on_different_paths_match_each_other():
    text = source("""
      shared s32 [4] s;
      parallel t by 4 : thread {
        if (x.at(t) > 0) { s.at(t) = 1 + t; sync.shared; y.at(t) = s.at(3 - t); }
        else { s.at(t) = -1 - t; sync.shared; y.at(t) = 10 * s.at(3 - t); }
      }""")
    assert runner(text)([1, 0, 0, 0], 4) == [-4, -30, -20, 10]
    assert fiber_counts(text) == [4]


def test_threads_may_pass_different_numbers_of_barriers():
    text = source("""
      shared s32 [4] s {0};
      parallel t by 4 : thread {
        mutable int left = x.at(t);
        while (left > 0) { s.at(t) += 1; sync.shared; left = left - 1; }
        if (t == 3) y.at(0) = s.at(0) + s.at(1) + s.at(2) + s.at(3);
      }""")
    assert runner(text)([0, 2, 1, 5], 1) == [8]


def test_code_between_levels_runs_once_for_each_outer_instance():
    text = source("""
      parallel g by 3 : group {
        y.at(g) += 100;
        parallel t by 32 : thread { if (t == 5) y.at(g) += g; }
        y.at(g) *= 2;
      }""")
    assert runner(text)([], 3) == [200, 202, 204]


def test_each_thread_keeps_its_copy_of_an_outer_variable_and_buffer():
    text = source("""
      mutable int v = 5;
      local s32 [2] own {1};
      parallel {i, j} by [2, 3] : thread { v += 3 * i + j; own.at(1) = 10 * v; }
      own.at(0) = 1000;
      parallel t by 7 : thread y.at(t) = v + own.at(0) + own.at(1);
      y.at(7) = v;""")
    assert runner(text)([], 8) == [*(1055 + 11 * t for t in range(6)), 1006, 5]


def test_a_level_of_one_thread_sets_only_that_threads_variable():
    text = source("""
      mutable int v = 1;
      parallel one by 1 : thread v = 2;
      parallel t by 3 : thread y.at(t) = v;""")
    assert runner(text)([], 3) == [2, 1, 1]


def test_a_size_that_the_launch_gives_may_be_zero():
    run = runner(
        source("""
      mutable int v = 0;
      parallel t by N : thread v = x.at(t);
      parallel t by N : thread y.at(t) = v + 1;""")
    )
    assert run([], 2) == [0, 0]
    assert run(range(2000), 2000) == list(range(1, 2001))


def test_a_copy_that_all_threads_share_costs_no_loop():
    text = source("""
      parallel g by 2 : group-4, t by 128 : thread {
        f = dma.copy.async x.view(4).from(0) => shared;
        wait f;
        dma.copy f.data => y.view(4).from(0);
      }""")
    assert runner(text)([4, 3, 2, 1], 4) == [4, 3, 2, 1]
    assert not ops_named(sequential(text), "for")


def test_every_thread_prints_and_adds_whatever_its_operands(capfd):
    text = source("""
      parallel g by 2 : group, t by 3 : thread {
        println("here");
        __atomic_add(y.at(0), 1);
      }""")
    assert runner(text)([], 1) == [6]
    assert capfd.readouterr().out == "here\n" * 6
    assert not any(op.attrs["independent"] for op in ops_named(sequential(text), "for"))


def test_a_fragment_declared_outside_is_private_to_each_group():
    kernel = cotile.compile("""
    __co__ void k(global f32 [32, K] a, global f32 [K, 8] b, global f32 [32, 8] c) {
      parallel block by 1 : block {
        acc = mma.fill.f32 1.0f;
        foreach i in [cdiv(K, 4)] {
          tile = dma.copy b.subspan(4, 8).at(i, 0) => shared;
          parallel g by 2 : group-4
            mma.op.row.col acc, a.subspan(16, 4).at(g, i), tile.data;
        }
        parallel g by 2 : group-4 mma.store acc, c.subspan(16, 8).at(g, 0);
      }
    }""").k
    for depth in (0, 4, 10):
        a, b, c = random(32, depth), random(depth, 8), poisoned(32, 8)
        kernel(a, b, c)
        np.testing.assert_allclose(c, 1 + a.astype(float) @ b, atol=1e-5)


def test_a_fragment_is_shared_by_threads_that_are_fibers():
    text = """
    __co__ void k(global f32 [8, 8] a, global s32 [32] x, global f32 [8, 8] c) {
      parallel b by 1 : block, g by 1 : group, t by 32 : thread {
        acc = mma.fill.f32 0.0f;
        foreach i in 3 {
          if (x.at(t) > 0) sync.shared; else sync.shared;
          mma.op.row.col acc, a, a;
        }
        mma.store acc, c;
      }
    }"""
    a, c = random(8, 8), poisoned(8, 8)
    cotile.compile(text).k(a, np.arange(32, dtype=np.int32) % 2, c)
    np.testing.assert_allclose(c, 3 * a.astype(float) @ a, atol=1e-5)
    assert fiber_counts(text) == [32]


def test_too_many_threads_for_a_group_are_refused_where_they_would_collide():
    run = runner(
        source("""
      mutable int v = 0;
      parallel g by 2 : group, t by N : thread v = x.at(t) + g;
      parallel g by 2 : group, t by N : thread y.at(g * N + t) = v;""")
    )
    assert run([5, 7], 4) == [5, 7, 6, 8]
    with pytest.raises(cotile.LaunchError, match="33 threads"):
        run(range(33), 66)
