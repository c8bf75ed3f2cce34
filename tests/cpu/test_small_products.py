"""Products of a buffer that needs no packing, and of a few rows by an edge tile."""

import numpy as np
import pytest

import cotile

RESIDENT = """
__co__ void k(global T [M, K] a, global f32 [24, 32] b,
              global f32 [2, 19, 32] c, s64 n) {
  parallel by 1 : block {
    shared f32 [24, 32] panel;
    shared f32 [19, 32] part {7.0f};
    apply {i, j} in panel.span panel.at(i, j) = b.at(i, j) + 1;
    first = mma.fill.f32 0.0f;
    mma.op.row.col first, a.subspan(19, 24), panel;
    mma.store first, part.view(n, 32).from(0, 0);
    copy(c.subspan(1, 19, 32).at(0, 0, 0).sqz(), part);

    depth = __min(n, 24);
    second = mma.fill.f32 3.0f;
    mma.op.col.col second, a.subspan(depth, 19), panel.subspan(depth, 32);
    mma.store second, c.subspan(1, 19, 32).at(1, 0, 0).sqz();
  }
}
"""

RAGGED = """
__co__ void k(global f32 [3, 40] a, global f32 [K, N] b, global f32 [2, 3, 48] c) {
  parallel by 1 : block {
    acc = mma.fill.f32 0.0f;
    mma.op.row.col acc, a, b.subspan(40, 48);
    mma.store acc, c.subspan(1, 3, 48).at(0, 0, 0).sqz();
    mma.op.row.row acc, a, b.subspan(48, 40);
    mma.store acc, c.subspan(1, 3, 48).at(1, 0, 0).sqz();
  }
}
"""


def integers(*shape):
    return np.random.default_rng(shape).integers(-3, 4, shape).astype(np.float32)


def tile(x, rows, columns):
    return np.pad(x, [(0, rows), (0, columns)])[:rows, :columns]


@pytest.mark.parametrize(("name", "dtype"), [("f32", np.float32), ("f16", np.float16)])
def test_a_computed_buffer_is_multiplied_in_place(cpu, name, dtype):
    kernel = cotile.compile(RESIDENT, defines={"T": name}, cpu=cpu.name).k
    assert "resident" in kernel.low_ir and "panels" not in kernel.low_ir
    b = integers(24, 32)
    for a in (integers(30, 30), integers(30, 30).T, integers(11, 13), integers(0, 0)):
        for n in (0, 1, 7, 19, 30):
            c, a = np.zeros((2, 19, 32), np.float32), a.astype(dtype)
            kernel(a, b, c, n)
            first = np.where(np.c_[:19] < n, tile(a, 19, 24) @ (b + 1), 7)
            second = 3 + tile(a, min(n, 24), 19).T @ (b + 1)[:n]
            np.testing.assert_array_equal(c, [first, second])


def test_what_an_edge_tile_lacks_is_zero():
    kernel = cotile.compile(RAGGED).k
    for special in (1, np.inf, np.nan):
        for shape in [(50, 50), (33, 21), (17, 48), (2, 3), (0, 20), (20, 0)]:
            a, b, c = integers(3, 40), integers(*shape), np.ones((2, 3, 48), np.float32)
            a[1, 39] = special
            kernel(a, b, c)
            with np.errstate(invalid="ignore"):
                tiles = tile(b, 40, 48), tile(b, 48, 40).T
                products = [(a[:, :, None] * x).sum(1) for x in tiles]
                np.testing.assert_array_equal(c, np.cumsum(products, 0))


def test_a_variable_that_is_set_once_is_its_value():
    source = """
    __co__ void k(global s64 [2] n, global s64 [3] out) {
      parallel by 1 : block {
        once = n.at(0);
        twice = n.at(1);
        n.at(0) = 0;
        foreach i in 3 {
          inner = once + twice;
          twice = inner;
          out.at(i) = inner;
        }
      }
    }"""
    kernel, out = cotile.compile(source).k, np.zeros(3, np.int64)
    kernel(np.array([5, 100]), out)
    assert out.tolist() == [105, 110, 115]
    assert ".once" not in kernel.low_ir and ".twice" in kernel.low_ir
