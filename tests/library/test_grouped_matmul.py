from itertools import pairwise

import numpy as np
import pytest
from support.library import assert_close, everywhere, normal, on, poisoned

from cotile import LaunchError, ops


def ends(*values):
    return np.array(values, np.int32)


def by_rows(a, b, offs):
    c = np.zeros((len(a), b.shape[2]))
    for matrix, (start, end) in zip(b, pairwise([0, *offs]), strict=True):
        c[start:end] = a[start:end].astype(float) @ matrix.astype(float)
    return c


@everywhere
def test_each_group_of_rows_meets_its_own_matrix(place):
    offs = ends(0, 3, 3, 134, 135, 135)
    a, b = normal(140, 72, dtype="bf16"), normal(6, 24, 72, dtype="bf16")
    a[2, 5], a[3, 71] = np.nan, np.inf
    # Neither rows after the last group nor the matrix of an empty group count.
    a[135:], b[[0, 2, 5]] = np.nan, np.nan
    a, b = poisoned(a), poisoned(b).swapaxes(1, 2)
    with on(place):
        assert_close(ops.grouped_matmul(a, b, offs), by_rows(a, b, offs))
        out = np.ones((140, 24), a.dtype)
        with pytest.raises(LaunchError, match=r"offs\[5\] is 141, and not from 135"):
            ops.grouped_matmul(a, b, ends(0, 3, 3, 134, 135, 141), out=out)
    assert (out == 1).all()


@everywhere
def test_each_group_of_depths_gives_its_own_matrix(place):
    offs = ends(3, 3, 140)
    a, b = normal(150, 24, dtype="f16"), normal(150, 40, dtype="f16")
    a[2, 1], b[3, 2], a[140:], b[140:] = np.nan, np.inf, np.nan, np.nan
    with on(place):
        result = ops.grouped_matmul(poisoned(a).T, poisoned(b), offs, out_dtype="f32")
    groups = [slice(*pair) for pair in pairwise([0, *offs])]
    assert result.dtype == np.float32
    assert_close(result, [a[g].T.astype(float) @ b[g].astype(float) for g in groups])


@pytest.mark.parametrize(
    "sizes", [(), (0,), (256, 256), (255, 1, 257, 0, 513), (1,) * 40, (0, 0, 700)]
)
def test_every_tile_finds_its_group(sizes):
    offs = np.cumsum(sizes, dtype=np.int32)
    for spare in (0, 1, 300):
        a = normal(sum(sizes) + spare, 9, dtype="bf16")
        b = normal(len(sizes), 9, 5, dtype="bf16")
        out = np.full((len(a), 5), np.nan, a.dtype)
        assert ops.grouped_matmul(a, b, offs, out=out) is out
        assert_close(out, by_rows(a, b, offs))


def test_the_three_forms_are_those_of_torch():
    import torch

    offs = torch.tensor([8, 8, 32], dtype=torch.int32)
    for left, right in ((32, 16), (3, 16, 24)), ((3, 8, 16), (16, 32)):
        a, b = (torch.randn(shape).bfloat16() for shape in (left, right))
        ours = ops.grouped_matmul(a, b, offs)
        torch.testing.assert_close(ours, torch._grouped_mm(a, b, offs))
    a, b = torch.randn(8, 32).half(), torch.randn(32, 16).half()
    ours = ops.grouped_matmul(a, b, offs, out_dtype=torch.float32)
    torch.testing.assert_close(ours.half(), torch._grouped_mm(a, b, offs))


@pytest.mark.parametrize(
    ("shape", "offs", "message"),
    [
        ((2, 4, 3), ends(-1, 4), r"offs\[0\] is -1"),
        ((2, 4, 3), ends(4, 3), r"offs\[1\] is 3, and not from 4 to 6"),
        ((2, 4, 3), ends(2, 2**31 - 1), r"offs\[1\] is 2147483647"),
        ((2, 4, 3), ends(6), r"'offs' has the shape \[1\]"),
        ((2, 4, 3), np.array([2, 6]), "'offs' holds i64"),
        ((2, 4, 3), None, "'offs' is None"),
        ((2, 5, 3), ends(2, 6), "4 columns, but 'b' has 5 rows"),
        ((4,), ends(2, 6), r"'b' has the shape \[4\]"),
    ],
)
def test_bad_arguments_are_refused(shape, offs, message):
    with pytest.raises(LaunchError, match=message):
        ops.grouped_matmul(
            normal(6, 4, dtype="bf16"), normal(*shape, dtype="bf16"), offs
        )
