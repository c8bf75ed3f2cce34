"""Softmax and log-softmax against float64."""

import numpy as np
import pytest
from support.library import assert_close, everywhere, normal, on, poisoned

from cotile import LaunchError, ops
from cotile.kernels import SoftmaxSpec, is_valid_spec


def log_reference(x, axis):
    with np.errstate(all="ignore"):
        x = x.astype(np.float64)
        x = x - x.max(axis, keepdims=True)
        return x - np.log(np.exp(x).sum(axis, keepdims=True))


def awkward(shape, axis, dtype):
    """Along `axis`, one line each with NaN, infinity, some masking and full masking."""
    x = normal(*shape, dtype=dtype)
    lines = np.moveaxis(x, axis, -1)[0]
    lines[0, -1], lines[1, 0] = np.nan, np.inf
    lines[2, 1:], lines[3] = -np.inf, -np.inf
    lines[4] += 1000
    return poisoned(x)


@everywhere
@pytest.mark.parametrize(
    ("shape", "axis", "dtype"), [((1, 6, 139), 2, "f16"), ((2, 11, 7), 1, "f32")]
)
def test_rows_and_columns(place, shape, axis, dtype):
    x = awkward(shape, axis, dtype)
    with on(place):
        assert_close(ops.softmax(x, axis), np.exp(log_reference(x, axis)))


@pytest.mark.parametrize(("axis", "dtype"), [(2, "f32"), (1, "bf16")])
def test_logarithm(axis, dtype):
    x = awkward((2, 37, 70), axis, dtype)
    assert_close(ops.log_softmax(x, axis), log_reference(x, axis))


@pytest.mark.parametrize(
    "shape", [(5,), (700, 1), (3, 16), (2, 300, 65), (2, 19, 600), (1, 1_000_003)]
)
def test_every_axis_has_a_small_relative_error(shape):
    x = normal(*shape) * 4
    for axis in range(-len(shape), 0):
        y = ops.softmax(x, axis)
        assert y.flags.c_contiguous
        np.testing.assert_allclose(y, np.exp(log_reference(x, axis)), rtol=1e-5)


def test_narrow_results_are_rounded_once():
    x = normal(9, 333, dtype="f16")
    exact = np.exp(log_reference(x, 1))
    ulp = np.spacing(exact.astype(np.float16)).astype(np.float64)
    assert (np.abs(ops.softmax(x) - exact) <= 0.502 * ulp).all()


def test_scalars_empty_tensors_and_any_strides():
    assert ops.softmax(np.array(3, np.float32)) == 1
    for shape in [(0, 3), (3, 0), (2, 0, 3), (2, 3, 0)]:
        assert ops.softmax(normal(*shape), 1).shape == shape
    x = normal(4, 5, 6).transpose(2, 0, 1)[::-1]
    for axis in range(3):
        assert_close(ops.softmax(x, axis), np.exp(log_reference(x, axis)))


def test_in_place():
    x = normal(3, 40)
    expected = np.exp(log_reference(x, 1))
    assert ops.softmax(x, out=x) is x
    assert_close(x, expected)


def test_refusals():
    with pytest.raises(LaunchError, match="there is no axis 2"):
        ops.softmax(normal(2, 3), 2)
    with pytest.raises(LaunchError, match="'x' holds f64"):
        ops.log_softmax(np.ones(3))
    assert "has no tile" in is_valid_spec(SoftmaxSpec(tile=64))[1]
    assert "True or False" in is_valid_spec(SoftmaxSpec(log="yes"))[1]
