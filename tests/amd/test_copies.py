"""Copies from global memory to LDS: their edges, and what they overlap with."""

import re

import numpy as np
import pytest
from support.emulation import check_against_sim, integers, unwritten

import cotile

pytestmark = pytest.mark.filterwarnings("ignore::cotile.KernelWarning")


def run(body, target, rows, columns, dtype=np.float16):
    elem = {np.float16: "f16", np.float32: "f32", np.int8: "s8"}[dtype]
    source = f"""
    __co__ void k(global {elem} [M, N] x, global f32 [M, N] y) {{
      parallel b by 1 : block {{ {body} }}
    }}"""
    x = integers(rows, columns, dtype=dtype)
    return check_against_sim(source, target, x, unwritten(rows, columns))


def events_in(kernel):
    """The order of wide loads, stores to LDS, barriers and products in the code."""
    marks = {
        "L": r"= load <\d+ x \w+>, ptr addrspace\(1\)",
        "S": r"store <\d+ x \w+> \S+, ptr addrspace\(3\)",
        "B": r"call .* @llvm.amdgcn.s.barrier",
        "M": r"call .* @llvm.amdgcn.mfma",
    }
    found = re.finditer(
        "|".join(f"(?P<{k}>{v})" for k, v in marks.items()), kernel.llvm
    )
    return re.sub(r"(.)\1+", r"\1", "".join(match.lastgroup for match in found))


TILES = {
    "plain": "s = dma.copy x.view(32, 64).from(0, 0) => shared;",
    "before the start": "s = dma.copy x.view(32, 64).from(b - 3, b - 8) => shared;",
    "unaligned": "s = dma.copy x.view(32, 64).from(1, 3) => shared;",
    "transposed": "s = dma.transp<1, 0> x.view(32, 32).from(0, 0) => shared;",
}


@pytest.mark.parametrize("dtype", [np.float16, np.int8])
@pytest.mark.parametrize("name", TILES)
def test_the_edges_of_a_tile(name, dtype):
    body = f"{TILES[name]} apply {{i, j}} in [21, 27] y.at(i, j) = s.data.at(i, j);"
    run(body, "gfx942", 21, 27, dtype)


@pytest.mark.parametrize("target", ["gfx90a", "gfx1030"])
def test_a_small_team_copies_in_batches(target):
    body = """
    shared f32 [50, 96] s;
    parallel t by 7 : thread dma.copy x.view(50, 96).from(0, 0) => s;
    dma.copy s => y;"""
    kernel = run(body, target, 47, 93, np.float32)
    assert kernel.report[0].spill_bytes == 0


def test_a_destination_that_crosses_an_edge_drops_its_stores():
    body = """
    shared f16 [16, 64] s {1.0};
    shared f16 [16, 64] next {2.0};
    dma.copy x.view(16, 32).from(0, 0) => s.view(16, 32).from(M / 4, 32);
    apply {i, j} in [16, 64] y.at(i, j) = s.at(i, j) + next.at(i, j);"""
    run(body, "gfx1100", 16, 64)


PRODUCT = """
    acc = mma.fill.f32 0.0f;
    %s
    mma.store acc, y.view(64, 64).from(0, 0);"""
TILE = "x.subspan(64, 32).at(0, %s)"
LOOPS = {
    "synchronous": f"""
        foreach k in [cdiv(N, 32)] {{
          s = dma.copy {TILE % "k"} => shared;
          mma.op.row.row acc, s.data, s.data;
        }}""",
    "double buffer": f"""
        now = dma.any;
        next = dma.any;
        now = dma.copy.async {TILE % "0"} => shared;
        foreach k in [cdiv(N, 32)] {{
          if (k + 1 < #k) next = dma.copy.async {TILE % "k + 1"} => shared;
          wait now;
          mma.op.row.row acc, now.data, now.data;
          swap(now, next);
        }}
        wait now;""",
    "waited for in the same round": f"""
        first = dma.copy {TILE % "0"} => shared;
        foreach k in [cdiv(N, 32)] if (k %% 3 != 1) {{
          f = dma.copy.async {TILE % "k"} => shared;
          mma.op.row.row acc, first.data, first.data;
          wait f;
          mma.op.row.row acc, f.data, first.data;
        }}""".replace("%%", "%"),
    "left early": f"""
        foreach k in [cdiv(N, 32)] {{
          s = dma.copy {TILE % "k"} => shared;
          if (k == 2) break;
          mma.op.row.row acc, s.data, s.data;
        }}""",
    "over memory that it changes": f"""
        foreach k in [cdiv(N, 32)] {{
          s = dma.copy {TILE % "0"} => shared;
          mma.op.row.row acc, s.data, s.data;
          if (N > 0) x.at(0, 0) = k;
        }}""",
}


@pytest.mark.parametrize(("target", "columns"), [("gfx942", 0), ("gfx1100", 133)])
@pytest.mark.parametrize("name", LOOPS)
def test_loops_of_copies_and_products(name, target, columns):
    run(PRODUCT % LOOPS[name], target, 50, columns)


def test_a_synchronous_loop_loads_the_next_tile_before_it_multiplies():
    kernel = run(PRODUCT % LOOPS["synchronous"], "gfx942", 64, 96)
    assert events_in(kernel).replace("B", "") == "LSLM"


def test_an_asynchronous_copy_is_stored_after_the_product():
    kernel = run(PRODUCT % LOOPS["double buffer"], "gfx942", 64, 96)
    assert re.search("L[SB]*MB?S$", events_in(kernel))


def test_neighbouring_copies_load_before_either_stores():
    body = """
    one = dma.copy x.view(32, 64).from(0, 0) => shared;
    other = dma.copy x.view(32, 64).from(32, 0) => shared;
    apply {i, j} in [32, 64] y.at(i, j) = one.data.at(i, j) * other.data.at(0, j);
    """
    assert events_in(run(body, "gfx942", 64, 64)) == "LSB"


FEED = f"""foreach k in [cdiv(N, 32)] {{
    wait empty.at(k);
    f = tma.copy.async {TILE % "k"} => s[k % 2];
    trigger full.at(k) after f;
}}"""
USE = "wait full.at(k); mma.op.row.row acc, s[k % 2], s[k % 2]; trigger empty.at(k);"
CONSUME = PRODUCT % f"foreach k in [cdiv(N, 32)] {{ {USE} }}"
PRODUCERS = {
    "a thread that a condition elects": f"""
        parallel g by 2 : group, t by 32 : thread {{
          inthreads.async (g == 0 && t == 0) {FEED}
          inthreads.async (g == 1) {{ {CONSUME} }}
        }}""",
    "a level of one thread": f"""
        parallel g by 2 : group-4 {{
          inthreads.async (g == 0) parallel t by 1 : thread {FEED}
          inthreads.async (g == 1) {{ {CONSUME} }}
        }}""",
    "one of the consumers": "parallel g by 1 : group-4, t by 128 : thread {"
    + PRODUCT
    % f"""foreach k in [cdiv(N, 32)] {{
          inthreads.async (t == 0) {{
            wait empty.at(k);
            f = tma.copy.async {TILE % "k"} => s[k % 2];
            trigger full.at(k) after f;
          }}
          {USE}
        }}"""
    + "}",
}
RING = "shared f16 [64, 32] s[2]; shared event full[2]; shared event empty[2] = ready;"


@pytest.mark.parametrize("target", ["gfx942", "gfx1201"])
@pytest.mark.parametrize("name", PRODUCERS)
def test_an_elected_producer_gets_help(name, target):
    """Alone, it would take a load for each 16 bytes, or for each 32 on two lanes."""
    with cotile.record_statistics() as launches:
        kernel = run(RING + PRODUCERS[name], target, 64, 160)
    lines = [line for line in launches[0].lines if line.kind == "global" and line.depth]
    assert 0 < sum(line.executions for line in lines) <= 64 * 160 * 2 // 16 // 32
    assert "amdgcn.ballot" not in kernel.llvm


def test_threads_that_wait_for_the_producer_do_not_help_it():
    body = """
    shared f16 [8, 32] s;
    shared event full;
    parallel t by 32 : thread {
      inthreads.async (t > 0) { wait full; y.at(0, t) = s.at(7, t); }
      inthreads.async (t == 0) { dma.copy x.view(8, 32).from(0, 0) => s; trigger full; }
    }"""
    run(body, "gfx942", 8, 32)
