"""Levels, teams, barriers and asynchronous copies, emulated with race detection."""

import re

import numpy as np
import pytest
from support.emulation import TARGETS, check_against_sim, emulated, integers, unwritten
from support.paths import ROOT

import cotile

PRINTING = sorted((ROOT / "tests" / "lang" / "printing").glob("*.co"))


def kernel(body, launch="b by 1 : block", params=""):
    return f"""
    __co__ void k(global f32 [256] x, global f32 [256] y{params}) {{
      parallel {launch} {{ {body} }}
    }}"""


def check(body, target="sm_90a", *scalars, **parts):
    arguments = integers(256), unwritten(256), *scalars
    return check_against_sim(kernel(body, **parts), target, *arguments)


@pytest.mark.parametrize("path", PRINTING, ids=lambda path: path.stem)
def test_the_language(path, capfd):
    text = path.read_text()
    for function in cotile.compile(text, target="sm_90a", emulate=True):
        if not function.definition.params:
            function()
    printed = [line.rstrip() for line in capfd.readouterr().out.splitlines()]
    assert printed == re.findall(r"// prints: ?(.*)", text)


BODIES = {
    "code between levels": """
        shared f32 [64] s;
        s.at(0) = x.at(5);
        parallel t by 63 : thread s.at(t + 1) = s.at(0) + t;
        s.at(0) += s.at(63);
        parallel t by 64 : thread y.at(t) = s.at(63 - t);""",
    "the first thread's variable": """
        mutable f32 v = 1.0f;
        parallel t by 40 : thread v = x.at(t + 1);
        f32 first = v;
        parallel t by 40 : thread y.at(t) = first + v;""",
    "an apply reads the first thread's variables and buffers": """
        mutable f32 v = 0.0f;
        mutable f32 sum = 0.0f;
        local f32 [1] own;
        parallel t by 64 : thread { v = t + 1; own.at(0) = t + 2; }
        apply i in 64 x.at(i) = v;
        apply i in 3 sum += own.at(0);
        parallel t by 64 : thread y.at(t) = v + sum;""",
    "an atomic's result reaches every thread": """
        f32 old = __atomic_add(x.at(0), 5.0f);
        parallel t by 64 : thread y.at(t) = old;""",
    "threads that leave before a barrier": """
        shared f32 [64] s;
        parallel t by 64 : thread {
          s.at(t) = x.at(t);
          if (x.at(t) > 0.0f) yield;
          sync.shared;
          y.at(t) = s.at(63 - t);
        }
        y.at(100) = s.at(7);""",
    "idle threads in each group": """
        shared f32 [16] s;
        parallel g by 2 : group {
          parallel t by 8 : thread {
            s.at(g # t) = x.at(g # t);
            if (x.at(t) > 1.0f) yield;
            sync.shared;
            y.at(g # t) = s.at(15 - g # t);
          }
          y.at(100 + g) = s.at(8 * g + 3);
        }""",
    "a team of parts of warps": """
        shared f32 [256] s;
        parallel t by 96 : thread inthreads (t % 3 == 1) {
          dma.copy x => s;
          y.at(t) = s.at(255 - t);
        }""",
    "teams that interleave": """
        shared f32 [256] s;
        parallel {i, j} by [2, 2] : group {
          dma.copy x.chunkat(j) => s.chunkat(j);
          parallel t by 32 : thread y.at(i # j # t) = s.chunkat(j).at(127 - t - i);
        }""",
    "an apply that must keep its order": """
        shared f32 [256] s;
        dma.copy x => s;
        mutable f32 sum = 0.0f;
        apply i in 255 { s.at(i + 1) += s.at(i); sum += s.at(i); }
        parallel t by 64 : thread y.at(t) = s.at(4 * t) + sum;""",
    "a copy within one buffer": """
        shared f32 [256] s;
        dma.copy x => s;
        dma.copy s.view(100).from(0) => s.view(100).from(107);
        dma.copy s => y;""",
    "buffers that take turns": """
        one = dma.copy x => shared;
        parallel t by 256 : thread y.at(t) = one.data.at(255 - t);
        other = tma.copy x => shared;
        parallel t by 256 : thread y.at(t) += other.data.at(t);""",
    "more loads in flight than barriers": """
        shared f32 [256] s;
        f = tma.any;
        foreach i in 20 {
          f = tma.copy.async x.subspan(32).at(i % 8) => s.subspan(32).at(i % 2);
          wait f;
          parallel t by 32 : thread y.at(t) += s.at(i % 2 * 32 + 31 - t);
        }""",
    "a barrier in a level that is narrower than the block": """
        shared f32 [128] s;
        parallel t by 128 : thread s.at(t) = x.at(t);
        parallel t by 64 : thread { sync.shared; y.at(t) = s.at(127 - t); }""",
    "the first thread does not overtake those that wait": """
        shared event e;
        foreach i in 4 { trigger e; wait e; }
        parallel t by 128 : thread y.at(t) = 1.0f;""",
    "a copy that signals an event": """
        shared f32 [256] s;
        shared event full;
        parallel g by 2 : group {
          inthreads.async (g == 0) { tma.copy.async<full> x => s; trigger full; }
          inthreads.async (g == 1) { wait full; dma.copy s => y; }
        }""",
}


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("name", BODIES)
def test_agrees_with_the_simulator(name, target):
    check(BODIES[name], target)


@pytest.mark.parametrize("n", [1, 33, 64])
def test_a_team_that_a_size_decides(n):
    body = """
    shared f32 [256] s;
    parallel t by 64 : thread if (t < n) {
      dma.copy x => s;
      y.at(t) = s.at(255 - t);
    }"""
    check(body, "sm_80", n, params=", int n")
    check("parallel t by n : thread y.at(t) = x.at(t);", "sm_80", n, params=", int n")


OPEN_TEAMS = {
    "the others wait at the end of the role": """
        parallel t by 64 : thread {
          inthreads (t < n) dma.copy x => s;
          y.at(t) = s.at(255 - t);
        }""",
    "the others wait at a barrier that threads may skip": """
        parallel t by 64 : thread {
          if (t < n) dma.copy x => s;
          if (x.at(t) > 1.0f) yield;
          sync.shared;
          y.at(t) = s.at(255 - t);
        }""",
    "a team for each index of the open axis": """
        parallel {i, j} by [n, 2] : thread apply k in 4 y.at(i * 4 + k) += 1.0f;""",
    "a role along an axis before the open one": """
        parallel {i, j} by [2, n] : thread inthreads.async (i == 0) {
          dma.copy x => s;
          y.at(j) = s.at(255 - j);
        }""",
}


@pytest.mark.parametrize("name", OPEN_TEAMS)
def test_open_teams(name):
    check(f"shared f32 [256] s; {OPEN_TEAMS[name]}", "sm_80", 20, params=", int n")


def test_a_level_of_one_thread_gives_up_the_registers_of_its_warpgroup():
    body = """
    parallel g by 3 : group-4 {
      inthreads.async (g == 0) parallel t by 1 : thread {
        call croq::cuda::setreg_dec(24);
        y.at(0) = 1.0f;
      }
      inthreads.async (g > 0) {
        call croq::cuda::setreg_inc(240);
        y.at(g) = 2.0f;
      }
    }"""
    assert check(body).asm.count("setmaxnreg") == 2


@pytest.mark.parametrize("engine", ["tma", "dma"])
def test_a_multicast_lands_where_the_first_block_says(engine):
    body = f"""
    shared f32 [128] s {{0.0f}};
    sync.barrier : cluster;
    {engine}.copy.multicast x.subspan(64).at(c) => s.subspan(64).at(c);
    dma.copy s => y.subspan(128).at(c);"""
    check(body, launch="c by 2 : cluster, b by 2 : block")


def test_a_grid_barrier():
    body = """
    parallel t by 64 : thread x.at(b # t) += 1.0f;
    sync.global;
    parallel t by 64 : thread y.at(b # t) = x.at(255 - b # t);"""
    check(body, launch="b by 4 : block<cooperative>")


def test_only_barriers_that_order_something_are_kept():
    body = """
    s = dma.copy x => shared;
    parallel t by 128 : thread y.at(t) = s.data.at(t);
    parallel t by 128 : thread x.at(t + 128) = s.data.at(t + 1);"""
    assert check(body).asm.count("bar.sync") == 1


def test_buffers_that_do_not_live_together_share_memory():
    source = """
    __co__ void k(global f32 [20000] x, global f32 [20000] y) {
      parallel by 1 : block {
        one = dma.copy x => shared;
        dma.copy one.data => y;
        other = dma.copy y.view(19999).from(1) => shared;
        dma.copy other.data => x;
      }
    }"""
    check_against_sim(source, "sm_86", integers(20000), unwritten(20000))


@pytest.mark.parametrize("size", [128, 100])
def test_chunks_that_may_not_be_even(size):
    source = """
    __co__ void k(global f32 [N] x, global f32 [N] y) {
      parallel p by [cdiv(N, 64)] : block {
        s = tma.copy x.chunkat(p) => shared;
        tma.copy s.data => y.chunkat(p);
      }
    }"""
    asm = check_against_sim(source, "sm_90a", integers(size), unwritten(size)).asm
    assert "cp.async.bulk.tensor.1d" in asm


def test_a_failed_check_touches_no_memory_and_hangs_nothing():
    body = """
    parallel t by 64 : thread {
      y.at(t + __to<s32>(x.at(t))) = 1.0f;
      sync.shared;
    }"""
    x = np.zeros(256, np.float32)
    x[3] = 1e6
    with pytest.raises(cotile.LaunchError, match="index 1000003 is outside"):
        emulated(kernel(body), "sm_80")(x, unwritten(256))


def test_inline_assembly():
    body = """
    parallel t by 32 : thread {
      mutable s32 v = 3;
      __asm__ volatile("mad.lo.s32 %0, %0, %1, %2;" : "+r"(v) : "r"(t), "n"(5));
      y.at(t) = v;
    }"""
    y = unwritten(256)
    emulated(kernel(body), "sm_80")(integers(256), y)
    np.testing.assert_array_equal(y[:32], 3 * np.arange(32) + 5)


ASSEMBLY = {
    "an output shares no register with an input": """
        mutable s32 v = __to<s32>(x.at(0));
        __asm__("add.s32 %0, %0, 3; add.s32 %0, %0, %1;" : "+&r"(v) : "r"(v));
        y.at(0) = v;""",
    "a tensor that only assembly writes comes back": """
        __asm__ volatile("st.f32 [%0], %1;" :: "l"(y), "f"(3.0f));""",
    "what it writes is fenced before TMA reads it": """
        shared f32 [32] s;
        parallel t by 32 : thread
          __asm__ volatile("st.f32 [%0], %1;" :: "l"(&s.at(t)), "f"(3.0f));
        tma.copy s => y.subspan(32).at(0);""",
    "it runs once for a block, and all get its result": """
        mutable f32 old = 0.0f;
        __asm__ volatile("atom.add.f32 %0, [%1], %2;"
                         : "=f"(old) : "l"(&x.at(0)), "f"(3.0f));
        parallel t by 64 : thread if (t == 63) y.at(0) = x.at(0) + old;""",
    "all threads run one that waits for the others": """
        __asm__ volatile("bar.sync 0;");
        parallel t by 64 : thread if (t == 63) y.at(0) = 3.0f;""",
}


@pytest.mark.parametrize("name", ASSEMBLY)
def test_assembly_among_other_code(name):
    y = unwritten(256)
    emulated(kernel(ASSEMBLY[name]), "sm_90a")(np.zeros(256, np.float32), y)
    assert y[0] == 3


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ('mutable f32 v = 0.0f; __asm__("" : "+q"(v)); y.at(0) = v;', 'constraint "q"'),
        ('__asm__ volatile("mov.b32 %0, 1;");', "has no operand %0"),
        ('__cpp__("printf(1);");', "cannot run this inline C"),
        ("parallel t by 64 : thread if (x.at(t) > 0.0f) sync.local;", "barrier"),
        (
            "frag f32 [16] f; apply i in 16 { f.at(i) = 1.0f; y.at(i) += 1.0f; } "
            "parallel g by 2 : group apply i in 16 f.at(i) += g;",
            "repeat its other effects for each copy of 'f'",
        ),
        (
            "parallel {i, j} by [2, n] : thread apply k in 4 y.at(4 * i + k) += 1.0f;",
            "only the launch knows which threads",
        ),
    ],
)
def test_refusals_name_their_line(body, message):
    with pytest.raises(cotile.CompileError, match=message) as caught:
        cotile.compile(kernel(body, params=", int n"), target="sm_90a")
    assert caught.value.diagnostics[0].location.line == 3


@pytest.mark.parametrize("n", [0, 3, 9])
def test_a_partly_unrolled_loop(n):
    body = "foreach i in n : unroll(4) y.at(i) = x.at(i) * 3.0f;"
    assert check(body, "sm_80", n, params=", int n").asm.count("0f40400000") == 5


@pytest.mark.parametrize(
    ("target", "options"), [("cpu", {}), ("sm_90a", {"emulate": True})]
)
def test_targets_agree_on_where_a_multicast_lands(target, options):
    body = """
    shared f32 [128] s {0.0f};
    sync.barrier : cluster;
    tma.copy.multicast x.subspan(64).at(0) => s.subspan(64).at(c);
    dma.copy s => y.subspan(128).at(c);"""
    x, y = integers(256), unwritten(256)
    source = kernel(body, launch="c by 2 : cluster, b by 2 : block")
    cotile.compile(source, target=target, **options).k(x, y)
    np.testing.assert_array_equal(y, np.tile(np.pad(x[:64], (0, 64)), 2))
