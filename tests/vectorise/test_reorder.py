"""`apply : reorder`, in the lanes of a CPU and among the threads of a GPU."""

import re

import numpy as np
import pytest
from support.loops import Function

import cotile
from cotile.arch.cpu import CPUS
from cotile.ir import I64

STATISTICS = """
__co__ void k(global f32 [N] x, global f64 [4] y) {
  parallel by 1 : block {
    f32 sum = 0.5f, top = -inf, bottom = inf;
    s32 odd = 1;
    apply j in N : reorder {
      sum += x.at(j);
      top = __max(x.at(j), top);
      if (x.at(j) != 3.0f) bottom = __min(bottom, x.at(j));
      odd ^= __to<s32>(j);
    }
    y.at(0) = sum; y.at(1) = top; y.at(2) = bottom; y.at(3) = odd;
  }
}
"""
TEAMS = """
__co__ void k(global f32 [3, N] x, global f32 [3, 2] y) {
  parallel by 1 : block parallel g by 3 : LEVEL {
    f32 product = 3.0f, seen = 0.0f, weighted = 0.0f;
    apply {i, j} in [2, N] : reorder product *= x.at(g, j);
    // The second variable sees the first as it grows, so this one keeps its order.
    apply j in N : reorder {
      seen += x.at(g, j);
      weighted += seen;
    }
    y.at(g, 0) = product; y.at(g, 1) = weighted;
  }
}
"""


def check_statistics(kernel, sizes):
    y = np.zeros(4)
    for size in sizes:
        values = (np.arange(size) * 7 % 11 - 4).astype(np.float32)
        zeros, spoilt = np.full(size, -0.0, np.float32), values.copy()
        zeros[size // 2 :][:1], spoilt[-1:] = 0.0, np.nan
        for x in (values, zeros, spoilt):
            kernel(x, y)
            odd = np.bitwise_xor.reduce(np.arange(size), initial=1)
            ends = x.max(initial=-np.inf), x.min(initial=np.inf)
            np.testing.assert_array_equal(y, [x.sum() + 0.5, *ends, odd])
        kernel(zeros, y)
        assert size < 2 or list(np.signbit(y[1:3])) == [False, True]


def test_in_lanes(cpu):
    kernel = cotile.compile(STATISTICS, cpu=cpu.name).k
    assert re.search(r"fadd contract <\d+ x float", kernel.llvm)
    check_statistics(kernel, (0, 1, 7, 16, 49, 200, 9001))
    x, y = np.full(300_000, 0.1, np.float32), np.zeros(4)
    kernel(x, y)
    assert y[0] == pytest.approx(30_000.5, rel=2e-5)


@pytest.mark.parametrize("target", ["sm_80", "gfx942"])
def test_among_threads(target):
    kernel = cotile.compile(STATISTICS, target=target, emulate=True).k
    assert re.search(r"shfl|dpp|ds\.(swizzle|bpermute)", kernel.llvm)
    check_statistics(kernel, (0, 300))


@pytest.mark.parametrize(
    ("target", "level"),
    [("sm_80", "group"), ("gfx942", "group"), ("gfx1100", "group-4"), ("cpu", "group")],
)
def test_each_team_has_its_own_result(target, level):
    options = {"target": target, "emulate": target != "cpu"}
    kernel = cotile.compile(TEAMS.replace("LEVEL", level), **options).k
    x, y = np.ones((3, 70), np.float32), np.zeros((3, 2), np.float32)
    x[0, 69], x[1, :3], x[2, 40] = 2, -2, 5
    kernel(x, y)
    expected = [3 * x.prod(1) ** 2, x.cumsum(1).sum(1)]
    np.testing.assert_array_equal(y.T, expected)


def test_a_division_that_does_not_change_leaves_its_loops(cpu):
    f = Function(I64)
    with f.b.scf_for(0, 2) as i, f.b.scf_for(0, f.m, independent=True) as j:
        f.store(f.arrays[0], i * f.m + j, (f.n + 1) % f.m + j)
    loops = (op for op in f.vectorised(CPUS["avx2"]).body.ops if op.name == "for")
    assert "mod" not in {op.name for loop in loops for op in loop.walk()}
    run, y = f.compile(cpu), np.zeros(6, np.int64)
    run(7, 0, y)
    run(7, 3, y)
    assert list(y) == [2, 3, 4] * 2
