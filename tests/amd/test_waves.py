"""Groups on waves, and lanes that wait for each other although they run in lockstep."""

import numpy as np
import pytest
from support.blocks import check, kernel
from support.emulation import emulated
from support.thread_programs import DATA, SUMS, THREADS, build_program

import cotile
from cotile.runtime import Kernel, open_backend

pytestmark = pytest.mark.filterwarnings("ignore::cotile.KernelWarning")

either_width = pytest.mark.parametrize("target", ["gfx950", "gfx1201"])


def takes_turns(kernel):
    """Only the loop that gives lanes their turns takes a ballot."""
    return "amdgcn.ballot" in kernel.llvm


@pytest.mark.parametrize(
    ("levels", "target", "threads"),
    [
        ("g by 3 : group, t by 32 : thread", "gfx942", 192),
        ("g by 3 : group, t by 5 : thread", "gfx942", 192),
        ("g by 3 : group, t by 64 : thread", "gfx942", 192),
        ("g by 2 : group-4, t by 128 : thread", "gfx942", 512),
        ("g by 2 : group-4, t by 128 : thread", "gfx1100", 256),
        ("g by 20 : group, t by 8 : thread", "gfx942", 640),
        ("{g, t} by [3, 32] : thread", "gfx942", 96),
    ],
)
def test_a_group_is_a_wave_where_that_fits(levels, target, threads):
    body = f"parallel {levels} y.at(g # t) = __atomic_add(x.at(g # t), 1.0f) + g;"
    assert check(body, target).report[0].threads == threads


WAITING = {
    "the lane that waits comes first": """
        shared event e;
        parallel t by 2 : thread {
          inthreads.async (t == 0) { wait e; y.at(0) = s.at(0); }
          inthreads.async (t == 1) { s.at(0) = x.at(3); trigger e; }
        }""",
    "a token goes down the lanes": """
        shared event<1> e[8];
        s.at(8) = 1.0f;
        parallel t by 8 : thread {
          if (t < 7) wait e[t + 1];
          s.at(t) = s.at(t + 1) * 2.0f + x.at(t);
          trigger e[t];
          y.at(t) = s.at(t);
        }""",
    "three lanes feed five, round after round": """
        shared event full;
        shared event empty = ready;
        parallel t by 8 : thread {
          inthreads.async (t >= 3) foreach i in 7 {
            wait full;
            y.at(i * 8 + t) = s.at(t % 3);
            trigger empty;
          }
          inthreads.async (t < 3) foreach i in 7 {
            wait empty;
            s.at(t) = x.at(i * 3 + t);
            trigger full;
          }
        }""",
    "a lane polls": """
        shared event e;
        parallel t by 2 : thread {
          inthreads.async (t == 0) { while (!e) {} wait e; y.at(0) = s.at(0); }
          inthreads.async (t == 1) { s.at(0) = x.at(3); trigger e; }
        }""",
    "a lock": """
        shared s32 [1] lock {0};
        s.at(0) = 0.0f;
        parallel t by 6 : thread {
          while (__atomic_cas(lock.at(0), 0, 1) != 0) {}
          sync.fence : thread;
          s.at(0) += t;
          sync.fence : thread;
          __atomic_exch(lock.at(0), 0);
        }
        y.at(0) = s.at(0);""",
    "barriers on two paths": """
        parallel t by 70 : thread {
          if (t % 3 == 0) { s.at(t) = x.at(t); sync.shared; y.at(t) = s.at(69 - t); }
          else { s.at(t) = 5.0f; sync.shared; y.at(t) = -s.at(69 - t); }
        }""",
    "a lane that is held back would end another wave's wait": """
        shared event e;
        parallel t by 128 : thread {
          inthreads.async (t >= 64) wait e;
          inthreads.async (t % 64 < 16) { dma.copy x => s; y.at(t) = s.at(255 - t); }
          inthreads.async (t == 20) trigger e;
        }""",
    "a product after lanes have parted": """
        shared event e;
        shared f16 [16, 16] a;
        parallel g by 1 : group, t by 32 : thread {
          inthreads.async (t < 31) wait e;
          inthreads.async (t == 31) {
            foreach {i, j} in [16, 16] a.at(i, j) = x.at(i # j);
            trigger e;
          }
          acc = mma.fill.f32 0.0f;
          mma.op.row.row acc, a, a;
          mma.store acc, y.span_as(16, 16);
        }""",
}


@either_width
@pytest.mark.parametrize("name", WAITING)
def test_lanes_of_one_wave_wait_for_each_other(name, target):
    assert takes_turns(check(f"shared f32 [256] s; {WAITING[name]}", target))


@either_width
def test_llvm_leaves_the_turns_in_one_loop(target):
    """A loop of its own around the sleep would keep the other lane from its trigger."""
    body = f"shared f32 [256] s; {WAITING['the lane that waits comes first']}"
    loops = cotile.compile(kernel(body), target).k.report[0].loops
    sleeping = [loop for loop in loops if loop.mix.count("s_sleep")]
    assert [loop.mix.count("ds_add") for loop in sleeping] == [1]


def test_groups_that_share_a_wave_wait_for_each_other():
    body = """
    shared f32 [256] s;
    shared event e;
    parallel g by 18 : group {
      inthreads.async (g == 0) { wait e; dma.copy s => y; }
      inthreads.async (g == 1) { dma.copy x => s; trigger e; }
    }"""
    assert takes_turns(check(body, "gfx942"))
    assert not takes_turns(check(body, "gfx1100"))


def test_a_lane_whose_neighbours_are_idle_just_waits():
    body = """
    shared event e;
    parallel g by 2 : group, t by 32 : thread {
      inthreads.async (g == 0 && t == 3) { wait e; y.at(0) = x.at(0); }
      inthreads.async (g == 1 && t == 0) { x.at(0) = 9.0f; trigger e; }
    }"""
    assert not takes_turns(check(body, "gfx942"))


@pytest.mark.parametrize(
    ("target", "seed"), [("gfx942", 2), ("gfx90a", 5), ("gfx1151", 66)]
)
def test_random_programs_of_barriers_and_roles(target, seed):
    definition, results = build_program(seed), []
    for backend in open_backend("sim"), open_backend(target, emulate=True):
        data = np.random.default_rng(seed).integers(0, 50, DATA)
        outputs = np.zeros(THREADS, np.int64), np.zeros(SUMS, np.int64)
        Kernel(definition, backend.compile(definition), backend)(data, *outputs)
        results.append(np.concatenate(outputs))
    np.testing.assert_array_equal(*results)


@pytest.mark.parametrize(
    ("body", "flushes"),
    [
        ("__atomic_add(y.at(0), x.at(b));", False),
        (
            "x.at(b) = 1.0f; if (__atomic_add(y.at(0), 1.0f) > 2.0f) x.at(0) += 1.0f;",
            True,
        ),
    ],
)
def test_only_an_atomic_that_publishes_flushes_the_cache(body, flushes):
    source = kernel(body, launch="b by 4 : block")
    assert ("buffer_wbl2" in emulated(source, "gfx942").asm) == flushes


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ('__asm__ volatile("bar.sync 0;");', "cannot run this PTX assembly"),
        ('__cpp__("printf(1);");', "cannot run this inline C"),
        ("shared event e; trigger.cluster e; wait e;", "cannot trigger another's"),
        (
            "x.at(c) = 1.0f; sync.barrier : cluster; y.at(c) = x.at(1 - c);",
            "blocks cannot wait for each other",
        ),
        (
            "shared f32 [8] s; int i = __to<s32>(x.at(c)); "
            "dma.copy.multicast x.subspan(8).at(i) => s; y.at(c) = s.at(0);",
            "no block can make this copy alone",
        ),
    ],
)
def test_refusals_name_their_line(body, message):
    source = kernel(body, launch="c by 2 : cluster, b by 2 : block")
    with pytest.raises(cotile.CompileError, match=message) as caught:
        cotile.compile(source, "gfx942")
    (found,) = caught.value.diagnostics
    assert found.location.line == 3
    assert found.hint


def test_register_requests_change_nothing():
    body = "parallel g by 2 : group-4 { %s y.at(g) = 1.0f; }"
    asking = emulated(kernel(body % "call croq::cuda::setreg_inc(240);"), "gfx942")
    assert asking.llvm == emulated(kernel(body % ""), "gfx942").llvm
