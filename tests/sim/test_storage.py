"""Corners of storage in which the simulator and the CPU must agree."""

import ml_dtypes
import numpy as np
import pytest

import cotile

pytestmark = pytest.mark.parametrize("target", ["sim", "cpu"])


@pytest.mark.parametrize(
    ("update", "expected"),
    [
        ("apply {i, j} in x.span x.at(i, j) *= 2.0f;", [2, 6]),
        ("x += 1.0f;", [2, 4]),
        ("copy(x, y);", [1, 3]),
        ("mma.row.col x, y, y;", [2, 12]),
        ("f = mma.op.row.col.async x, y, y; wait f;", [2, 12]),
        ("mma.fill x, 5.0f;", [5, 5]),
    ],
)
def test_an_update_from_outside_a_level_works_on_each_copy(target, update, expected):
    # The block has more threads than the two groups that hold the fragments.
    source = f"""
    __co__ void k(f32 [2, 1] a, f32 [2, 1] o) {{
      parallel by 1 : block {{
        frag f32 [1, 1] x, y;
        parallel t by 128 : thread if (t == 0) o.at(0, 0) = 0.0f;
        parallel g by 2 : group {{ copy(x, a.chunkat(g, _)); copy(y, x); }}
        {update}
        parallel g by 2 : group copy(o.chunkat(g, _), x);
      }}
    }}"""
    output = np.empty((2, 1), np.float32)
    cotile.compile(source, target).k(np.array([[1], [3]], np.float32), output)
    assert output.ravel().tolist() == expected


def test_a_type_without_zero_is_filled_with_zero_bits(target):
    source = """
    __co__ void k(f8_ue8m0 [2] a, f8_ue8m0 [4] o) {
      parallel by 1 : block {
        dma.copy a => o;
        o.at(3) = a.subspan(4).at(0).at(3);
      }
    }"""
    output = np.ones(4, ml_dtypes.float8_e8m0fnu)
    cotile.compile(source, target).k(np.full(2, 4, output.dtype), output)
    assert output.view(np.uint8).tolist() == [129, 129, 0, 0]
