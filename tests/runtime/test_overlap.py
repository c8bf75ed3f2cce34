"""Arguments that share memory."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.kernels import ADD, kernel_of
from support.paths import EXAMPLES
from support.tensors import random

import cotile

MARK = """
__co__ void mark(global s16 [A, B] x, global s16 [C, D] y) {
  parallel {i, j} by [A, B] : block x.at(i, j) = 1;
  parallel {i, j} by [C, D] : block y.at(i, j) = 2;
}"""


def test_an_input_is_read_as_it_was_before_the_call():
    x = random(40, 40)
    expected = x.T + x[::-1]
    kernel_of(ADD)(x.T, x[::-1], x)
    np.testing.assert_array_equal(x, expected)


def test_a_shifted_input():
    x = random(1, 1001)
    expected = x[:, :-1] * 2
    kernel_of(ADD)(x[:, :-1], x[:, :-1], x[:, 1:])
    np.testing.assert_array_equal(x[:, 1:], expected)


def test_matmul_in_place():
    x = random(300, 300)
    expected = x.astype(float) @ x
    cotile.load(EXAMPLES / "matmul.co").matmul(x, x, x)
    np.testing.assert_allclose(x, expected, atol=1e-4)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (np.s_[:, :3], np.s_[:, 3:]),
        (np.s_[:, ::2], np.s_[:, 1::2]),
        (np.s_[::2], np.s_[::-2]),
    ],
)
def test_interleaved_outputs(first, second):
    whole = np.zeros((4, 7), np.int16)
    kernel_of(MARK)(whole[first], whole[second])
    assert (whole[first] == 1).all()
    assert (whole[second] == 2).all()


def test_one_tensor_as_two_outputs():
    x = np.zeros((2, 2), np.int16)
    with pytest.raises(cotile.LaunchError, match="'y' overlaps 'x'"):
        kernel_of(MARK)(x, x)
    assert not x.any()


views = st.tuples(st.slices(5), st.slices(6), st.booleans(), st.integers(0, 3))


def take(memory, view):
    rows, columns, transposed, offset = view
    part = np.ndarray((5, 6), np.int16, memory, offset)[rows, columns]
    return part.T if transposed else part


@settings(max_examples=400, deadline=None, derandomize=True, database=None)
@given(views, views)
def test_two_outputs_are_refused_exactly_when_they_overlap(first, second):
    memory = np.zeros(64, np.uint8)
    x, y = take(memory, first), take(memory, second)
    if np.shares_memory(x, y):
        with pytest.raises(cotile.LaunchError, match="writes both"):
            kernel_of(MARK)(x, y)
        assert not memory.any()
    else:
        kernel_of(MARK)(x, y)
        assert (x == 1).all()
        assert (y == 2).all()
        assert np.count_nonzero(memory) == x.size + y.size
