"""Levels, teams, barriers and copies on every kind of GPU, with race detection."""

import re

import numpy as np
import pytest
from support.blocks import check, kernel
from support.emulation import TARGETS, check_against_sim, emulated, integers, unwritten
from support.paths import ROOT

import cotile

pytestmark = pytest.mark.filterwarnings("ignore::cotile.KernelWarning")

PRINTING = sorted((ROOT / "tests" / "lang" / "printing").glob("*.co"))
# Waves of 64 lanes and of 32.
AMD = ("gfx942", "gfx1100")


def on(*targets):
    return pytest.mark.parametrize("target", targets)


@on("sm_90a", *AMD)
@pytest.mark.parametrize("path", PRINTING, ids=lambda path: path.stem)
def test_the_language(path, target, capfd):
    text = path.read_text()
    for function in cotile.compile(text, target=target, emulate=True):
        if not function.definition.params:
            function()
    printed = [line.rstrip() for line in capfd.readouterr().out.splitlines()]
    assert printed == re.findall(r"// prints: ?(.*)", text)


@on("sm_90a", *AMD)
@pytest.mark.parametrize(
    "name", ["barrier", "event_handoff", "range_stride", "tile_copy", "transpose"]
)
def test_shared_cases_print_what_they_say(name, target, shared, capfd):
    path = shared / "cases" / f"ok_{name}.co"
    cotile.load(path, target, emulate=True).k()
    expected = re.match("// prints (.*)", path.read_text())[1]
    assert capfd.readouterr().out.split() == expected.split()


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
    "a variable that idle threads never set": """
        mutable f32 v = 1.0f;
        parallel t by 40 : thread v = 2.0f;
        apply i in 256 y.at(i) = v;""",
    "a buffer that idle threads never write": """
        parallel g by 2 : group {
          local f32 [64] own {1.0f};
          parallel t by 1 : thread foreach i in 64 own.at(i) = x.at(i);
          dma.copy own => y.subspan(64).at(g);
        }""",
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


@on(*TARGETS, *AMD)
@pytest.mark.parametrize("name", BODIES)
def test_agrees_with_the_simulator(name, target):
    check(BODIES[name], target)


@on("sm_80", *AMD)
@pytest.mark.parametrize("n", [1, 33, 64])
def test_a_team_that_a_size_decides(n, target):
    body = """
    shared f32 [256] s;
    parallel t by 64 : thread if (t < n) {
      dma.copy x => s;
      y.at(t) = s.at(255 - t);
    }"""
    check(body, target, n, params=", int n")
    check("parallel t by n : thread y.at(t) = x.at(t);", target, n, params=", int n")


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


@on("sm_80", *AMD)
@pytest.mark.parametrize("name", OPEN_TEAMS)
def test_open_teams(name, target):
    check(f"shared f32 [256] s; {OPEN_TEAMS[name]}", target, 20, params=", int n")


@on("sm_90a", *AMD)
@pytest.mark.parametrize("engine", ["tma", "dma"])
def test_a_multicast_lands_where_the_first_block_says(engine, target):
    body = f"""
    shared f32 [128] s {{0.0f}};
    sync.barrier : cluster;
    {engine}.copy.multicast x.subspan(64).at(c) => s.subspan(64).at(c);
    dma.copy s => y.subspan(128).at(c);"""
    check(body, target, launch="c by 2 : cluster, b by 2 : block")


@on("sm_90a", *AMD)
def test_a_grid_barrier(target):
    body = """
    parallel t by 64 : thread x.at(b # t) += 1.0f;
    sync.global;
    parallel t by 64 : thread y.at(b # t) = x.at(255 - b # t);"""
    check(body, target, launch="b by 4 : block<cooperative>")


@pytest.mark.parametrize(("target", "n"), [("sm_86", 20000), ("gfx90a", 12000)])
def test_buffers_that_do_not_live_together_share_memory(target, n):
    source = f"""
    __co__ void k(global f32 [{n}] x, global f32 [{n}] y) {{
      parallel by 1 : block {{
        one = dma.copy x => shared;
        dma.copy one.data => y;
        other = dma.copy y.view({n - 1}).from(1) => shared;
        dma.copy other.data => x;
      }}
    }}"""
    check_against_sim(source, target, integers(n), unwritten(n))


@on("sm_80", *AMD)
def test_a_failed_check_touches_no_memory_and_hangs_nothing(target):
    body = """
    parallel t by 64 : thread {
      y.at(t + __to<s32>(x.at(t))) = 1.0f;
      sync.shared;
    }"""
    x = np.zeros(256, np.float32)
    x[3] = 1e6
    with pytest.raises(cotile.LaunchError, match="index 1000003 is outside"):
        emulated(kernel(body), target)(x, unwritten(256))
