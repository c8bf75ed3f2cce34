"""Any strides and any alignment work, whatever layout the compiled code wants."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.lib.stride_tricks import as_strided
from support.cpus import PLAIN_CPUS
from support.kernels import ADD, DUPLICATE, kernel_of
from support.paths import EXAMPLES
from support.tensors import guards_intact, misaligned, poisoned, random, sparse_zeros

import cotile
from cotile.ir import I16, IRBuilder


def padded_rows(array):
    """Rows whose stride is not a multiple of the element's size."""
    pitch = array.shape[1] * array.itemsize + 1
    memory = bytearray(len(array) * pitch)
    copy = np.ndarray(array.shape, array.dtype, memory, strides=(pitch, array.itemsize))
    copy[...] = array
    return copy


LAYOUTS = {
    "dense": np.array,
    "transposed": np.asfortranarray,
    "reversed": lambda x: x[::-1, ::-1].copy()[::-1, ::-1],
    "stepped": lambda x: np.repeat(np.repeat(x, 2, 0), 3, 1)[::2, ::3],
    "misaligned": misaligned,
    "padded_rows": padded_rows,
}
layouts = pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)


@pytest.fixture(scope="module", params=PLAIN_CPUS, ids=lambda cpu: cpu.name)
def matmul(request):
    return cotile.load(EXAMPLES / "matmul.co", cpu=request.param.name).matmul


@layouts
@pytest.mark.parametrize("shape", [(1, 1), (1, 70), (70, 1), (37, 67)])
def test_elementwise(layout, shape):
    a, b, c = random(*shape), random(*shape, seed=1), layout(poisoned(*shape))
    kernel_of(ADD)(layout(a), layout(b), c)
    np.testing.assert_array_equal(c, a + b)


@layouts
def test_matmul(matmul, layout):
    a, b, c = random(67, 45), random(45, 39), layout(poisoned(67, 39))
    matmul(layout(a), layout(b), c)
    np.testing.assert_allclose(c, a.astype(float) @ b, atol=1e-5)


@pytest.mark.parametrize(
    ("name", "dtype"), [("s8", np.int8), ("f16", np.float16), ("f64", np.float64)]
)
@layouts
def test_every_element_size(layout, name, dtype):
    x = random(35, 41, dtype=dtype)
    np.testing.assert_array_equal(kernel_of(DUPLICATE, T=name)(layout(x)), x)


def test_broadcast_inputs(matmul):
    a = np.broadcast_to(random(1, 20), (9, 20))
    b = np.broadcast_to(random(20, 1), (20, 33))
    c = poisoned(9, 33)
    matmul(a, b, c)
    np.testing.assert_allclose(c, a.astype(float) @ b, atol=1e-5)
    assert guards_intact(c)


def test_gaps_in_an_output_are_left_alone(matmul):
    a, b, whole = random(9, 5), random(5, 7), np.full((18, 21), 7, np.float32)
    expected = whole.copy()
    expected[::2, ::3] = a @ b
    matmul(a, b, whole[::2, ::3])
    np.testing.assert_allclose(whole, expected, atol=1e-5)


@pytest.mark.parametrize("sizes", [(0, 4, 5), (3, 0, 5), (3, 4, 0), (0, 0, 0)])
def test_empty_tensors(matmul, sizes):
    m, n, k = sizes
    c = poisoned(m, n)
    matmul(random(m, k), random(k, n), c)
    np.testing.assert_array_equal(c, np.zeros((m, n)))
    assert guards_intact(c)


@pytest.mark.parametrize("direction", [1, -1])
def test_offsets_beyond_32_bits(matmul, direction):
    pitch = 2**31 + 64
    rows = as_strided(sparse_zeros(pitch + 64), (2, 12), (4 * pitch, 4))[::direction]
    a, b, c = rows[:, :2], rows[:, 4:6], rows[:, 8:10]
    a[...], b[...] = random(2, 2), random(2, 2, seed=1)
    kernel_of(ADD)(a, b, c)
    np.testing.assert_array_equal(c, a + b)
    matmul(a, b, c)
    np.testing.assert_allclose(c, a @ b, atol=1e-6)


@pytest.mark.parametrize("transposed", [False, True])
def test_packed_tiles_beyond_32_bits(matmul, transposed):
    pitch = 2**31 // 39 + 64
    rows = as_strided(sparse_zeros(40 * pitch), (40, 160), (4 * pitch, 4))
    a, b, c, beyond = (x.T if transposed else x for x in np.hsplit(rows, 4))
    a[...], b[...], c[...] = random(40, 40), random(40, 40, seed=1), np.nan
    matmul(a, b, c)
    np.testing.assert_allclose(c, a.astype(float) @ b, atol=1e-5)
    assert not beyond.any()


def test_an_extent_beyond_32_bits():
    last = kernel_of("""
        __co__ void last(global u8 [N] x) {
          parallel i by 1 : block x.at(N - 1) = x.at(N - 2) + 1;
        }""")
    x = sparse_zeros(2**32 + 5, np.uint8)
    x[-2] = 41
    last(x)
    assert (x[-1], x[4]) == (42, 0)


@pytest.fixture(scope="module")
def increment():
    b = IRBuilder("increment")
    x = b.tensor("x", I16, list("ABCD"))
    with b.parallel("block", *b.shape(x)) as index:
        b.store(x, index, b.load(x, index) + 1)
    return cotile.compile(b.kernel).increment


@settings(max_examples=300, deadline=None, derandomize=True, database=None)
@given(
    shape=st.tuples(*[st.integers(1, 3)] * 4),
    strides=st.tuples(*[st.integers(-40, 40)] * 4),
    offset=st.integers(400, 401),
)
def test_an_output_is_refused_exactly_when_it_overlaps(
    increment, shape, strides, offset
):
    memory = np.zeros(800, np.uint8)
    x = np.ndarray(shape, np.int16, memory, offset, strides)
    starts = np.sort([offset + np.dot(index, strides) for index in np.ndindex(shape)])
    if (np.diff(starts) < 2).any():
        with pytest.raises(cotile.LaunchError, match="'x' overlaps itself"):
            increment(x)
        assert not memory.any()
    else:
        increment(x)
        np.testing.assert_array_equal(np.flatnonzero(memory), starts)
