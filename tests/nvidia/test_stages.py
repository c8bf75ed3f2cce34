"""The copies of a plain loop of products start early, where that changes no result."""

import numpy as np
import pytest
from support.emulation import (
    assert_agree,
    check_against_sim,
    emulated,
    integers,
    unwritten,
)

import cotile

SOURCE = """
__co__ void twice(global f16 [M, K] a, global f16 [N, K] b, global f32 [2, M, N] c) {
  parallel by 1 : block foreach round in 2 {
    acc = mma.fill.f32 0.0f;
    with k in [cdiv(K, DEPTH)] foreach k(round:) {
      a_tile = dma.copy LEFT.subspan(64, DEPTH).at(0, k) => shared;
      b_tile = dma.copy b.subspan(32, DEPTH).at(0, k) => shared;
      BETWEEN
      mma.op.row.row acc, a_tile.data, b_tile.data;
    }
    mma.store acc, c.subspan(1, 64, 32).at(round, 0, 0).sqz();
  }
}
"""
TILES = (64 + 32) * 2


def check(target, trips, depth=32, left="a", between=""):
    source = SOURCE.replace("DEPTH", str(depth)).replace("LEFT", left)
    source = source.replace("BETWEEN", between)
    kernel, oracle = emulated(source, target), cotile.compile(source, "sim").twice
    for count in trips:
        k = max(count * depth - 8, 0)
        a, b = (integers(rows, k, dtype=np.float16) for rows in (50, 30))
        assert_agree(kernel, oracle, [a, b, unwritten(2, 50, 30)])
    return kernel


@pytest.mark.parametrize(
    ("target", "left", "instruction"),
    [
        ("sm_80", "a", "cp.async.commit_group"),
        ("sm_90a", "a", "cp.async.bulk.tensor"),
        # TMA knows only the edges of a whole tensor.
        ("sm_90a", "a.view(M - 3, K).from(2, 0)", "cp.async.commit_group"),
    ],
)
def test_any_count_of_rounds_goes_through_three_stages(target, left, instruction):
    kernel = check(target, range(5), left=left)
    assert instruction in kernel.asm
    assert kernel.report[0].shared_bytes // (32 * TILES) == 3


@pytest.mark.parametrize(("depth", "stages"), [(128, 2), (320, 1)])
def test_larger_tiles_get_fewer_stages(depth, stages):
    kernel = check("sm_86", (3,), depth)
    assert kernel.report[0].shared_bytes // (depth * TILES) == stages


@pytest.mark.parametrize(
    "between",
    [
        "if (k + 1 < #k) a.at(0, (k + 1) * 32) = 2;",
        "a_tile.data.at(0, 0) = 2;",
        "if (k == 1) break;",
    ],
)
def test_a_round_sees_what_the_one_before_did(between):
    check("sm_80", (3,), between=between)


@pytest.mark.parametrize("target", ["sm_80", "sm_90a"])
def test_groups_inside_the_loop_share_the_stages(target):
    source = """
    __co__ void k(global f16 [M, K] a, global f16 [N, K] b, global f32 [M, N] c) {
      parallel by 1 : block {
        acc = mma.fill.f32 0.0f;
        foreach k in [cdiv(K, 32)] {
          a_tile = dma.copy a.subspan(32, 32).at(0, k) => shared;
          b_tile = dma.copy b.subspan(16, 32).at(0, k) => shared;
          parallel g by 2 : group
            mma.op.row.row acc, a_tile.data.subspan(16, 32).at(g, 0), b_tile.data;
        }
        parallel g by 2 : group mma.store acc, c.subspan(16, 16).at(g, 0);
      }
    }
    """
    a, b = (integers(rows, 136, dtype=np.float16) for rows in (30, 15))
    kernel = check_against_sim(source, target, a, b, unwritten(30, 15))
    assert kernel.report[0].shared_bytes >= 3 * (32 + 16) * 32 * 2
