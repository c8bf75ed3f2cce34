from itertools import product

import numpy as np
import pytest
from support.library import assert_close, everywhere, normal, on, poisoned

from cotile import LaunchError, ops


def pruned(x):
    """With up to two of each four elements left, in every pattern."""
    patterns = [p for p in product((False, True), repeat=4) if sum(p) <= 2]
    kept = np.random.default_rng(0).choice(patterns, x.size // 4).reshape(x.shape)
    return np.where(kept, x, np.zeros_like(x))


@everywhere
def test_a_compressed_matrix_multiplies_as_the_dense_one(place):
    a, b = pruned(normal(37, 140, dtype="f16")), normal(21, 140, dtype="f16")
    a[1, 136:], a[2, :4] = (0, np.nan, 0, 0), (0, 0, 0, np.inf)
    with on(place):
        values, positions = ops.compress_sparse(poisoned(a))
        result = ops.sparse_matmul(poisoned(values), poisoned(positions), poisoned(b).T)
        assert_close(result, a.astype(float) @ b.astype(float).T)
        a[30, 8:12] = 1, np.nan, 0, 1
        with pytest.raises(LaunchError, match=r"x\[30, 8:12\] has 3 elements"):
            ops.compress_sparse(a)
        positions[35, 17] = 0x54
        out = np.zeros_like(result)
        with pytest.raises(LaunchError, match=r"positions\[35, 17\] is 0x54"):
            ops.sparse_matmul(values, positions, b.T, out=out)
        assert not out.any()


def test_every_byte_of_positions_is_judged():
    values, b = np.ones((1, 4), np.float16), np.ones((8, 1), np.float16)
    nibbles = [first | second << 2 for second in range(4) for first in range(second)]
    for byte in range(256):
        positions = np.array([[byte]], np.uint8)
        if byte % 16 in nibbles and byte // 16 in nibbles:
            assert ops.sparse_matmul(values, positions, b) == 4
        else:
            with pytest.raises(LaunchError, match=f"is {byte:#04x}"):
                ops.sparse_matmul(values, positions, b)
    assert ops.sparse_matmul(values, positions, b, check=False).shape == (1, 1)


def test_the_stored_format_is_fixed():
    x = np.array([[0, 1, 0, 2, 0, 0, 3, 0, -0.0, 0, 0, 0]], np.float16)
    values, positions = ops.compress_sparse(x)
    assert values.tolist() == [[1, 2, 0, 3, 0, 0]]
    assert positions.tolist() == [[0b1000_1101, 0b0100_0100]]


@pytest.mark.parametrize("place", ["cpu", "sm_80"])
def test_sparse_int8_is_exact(place):
    rng = np.random.default_rng(0)
    a, b = (rng.integers(-128, 128, s, dtype=np.int8) for s in ((18, 200), (200, 3)))
    a = pruned(a)
    compressed = ops.compress_sparse(a)
    with on(place):
        result = ops.sparse_matmul(*compressed, b)
    assert result.dtype == np.int32
    np.testing.assert_array_equal(result, a.astype(int) @ b.astype(int))


@pytest.mark.parametrize("sizes", [(0, 3, 8), (3, 0, 8), (3, 2, 0), (270, 260, 1100)])
def test_empty_and_large_shapes(sizes):
    m, n, k = sizes
    a, b = pruned(normal(m, k, dtype="f16")), normal(k, n, dtype="f16")
    result = ops.sparse_matmul(*ops.compress_sparse(a), b)
    assert_close(result, a.astype(float) @ b.astype(float))


def test_bad_arguments_are_refused():
    with pytest.raises(LaunchError, match="has 6 columns"):
        ops.compress_sparse(np.zeros((2, 6), np.float16))
    values, positions = ops.compress_sparse(np.zeros((2, 16), np.float16))
    b = normal(16, 3, dtype="f16")
    for args, message in (
        ((values, positions[:, :1], b), r"'positions' has the shape \[2, 1\]"),
        ((values, positions.view(np.int8), b), "'positions' holds i8"),
        ((values, positions, b[:8]), "16 columns, but 'b' has 8 rows"),
        ((values, positions, normal(16, 3)), "'b' holds f32"),
    ):
        with pytest.raises(LaunchError, match=message):
            ops.sparse_matmul(*args)
