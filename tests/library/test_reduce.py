"""Reductions against float64."""

import itertools
import math
from functools import partial

import numpy as np
import pytest
from support.library import assert_close, everywhere, normal, on, poisoned

from cotile import LaunchError, ops
from cotile.kernels import ReduceSpec, is_valid_spec

MODES = {
    "sum": (ops.sum, np.sum),
    "mean": (ops.mean, np.mean),
    "prod": (ops.prod, np.prod),
    "prod_nonzero": (
        partial(ops.prod, skip_zeros=True),
        lambda x, axis: np.prod(x, axis, where=x != 0),
    ),
    "amax": (ops.amax, np.max),
    "amin": (ops.amin, np.min),
    "norm1": (partial(ops.vector_norm, ord=1), lambda x, axis: np.abs(x).sum(axis)),
    "norm2": (ops.vector_norm, lambda x, axis: np.sqrt((x * x).sum(axis))),
    "norm_inf": (
        partial(ops.vector_norm, ord=math.inf),
        lambda x, axis: np.abs(x).max(axis),
    ),
}


def check(mode, x, axis):
    operator, reference = MODES[mode]
    result = operator(x, axis=axis)
    assert result.dtype == x.dtype
    assert result.flags.c_contiguous
    with np.errstate(all="ignore"):
        assert_close(result, reference(x.astype(np.float64), axis=axis))


def awkward(dtype="f32"):
    """Near 1 in magnitude, so that products stay in range."""
    x = normal(5, 7, 139)
    x = (np.sign(x) + x / 16).astype(normal(1, dtype=dtype).dtype)
    x[0, 0, -1], x[1, 1, 0], x[2, 2, 5], x[3, 3, 9] = np.nan, np.inf, -np.inf, 0
    return poisoned(x)


@pytest.mark.parametrize("mode", MODES)
def test_modes(mode):
    check(mode, awkward(), 2)


@everywhere
@pytest.mark.parametrize(("mode", "dtype"), [("norm2", "f16"), ("amin", "bf16")])
def test_two_stages(place, mode, dtype):
    x = awkward(dtype)[:3, :5]
    with on(place):
        check(mode, x if mode == "norm2" else x.swapaxes(0, 2).copy(), (0, 2))


@pytest.mark.parametrize("order", [(0, 1, 2, 3), (0, 3, 1, 2), (3, 2, 1, 0)])
def test_every_set_of_axes(order):
    x = normal(3, 1, 19, 6, 4)[:, 0].transpose(order)
    for count in range(1, 5):
        for axes in itertools.combinations(range(4), count):
            check("sum", x, axes)
            kept = x.sum(axes, np.float64, keepdims=True)
            assert_close(ops.sum(x, list(axes), keepdim=True), kept)


@pytest.mark.parametrize(
    ("shape", "axis"), [((5_000_003,), None), ((300_001, 3), 0), ((1300, 1030), 0)]
)
def test_long_sums_are_accurate(shape, axis):
    x = np.full(shape, 0.1, np.float32)
    np.testing.assert_allclose(ops.sum(x, axis), x.sum(axis, np.float64), rtol=2e-6)


def test_a_mean_whose_sum_would_overflow_f16():
    assert ops.mean(np.full(100_000, 60000, np.float16)) == 60000


def test_scalars_and_empty_tensors():
    assert ops.sum(np.array(3, np.float32), -1) == 3
    assert ops.argmax(np.array(3, np.float32), 0) == 0
    check("sum", normal(2, 1, 3), 1)
    check("sum", np.broadcast_to(normal(3), (4, 3)), 0)
    for axis in (0, 1, 2, (0, 2), None):
        check("sum", normal(2, 0, 3), axis)
    assert (ops.prod(normal(2, 0), 1) == 1).all()
    assert np.isnan(ops.mean(normal(0)))
    assert ops.amax(normal(0, 3), 1).shape == ops.argmax(normal(0, 3), 1).shape == (0,)


def test_out_with_other_strides():
    x, out = normal(3, 4, 5), np.zeros((5, 3), np.float32).T
    assert ops.sum(x, 1, out=out) is out
    assert_close(out, x.sum(1, np.float64))


@everywhere
@pytest.mark.parametrize("axis", [1, 2])
def test_argmax_takes_the_first_nan_or_tie(place, axis):
    x = awkward()[:3].round()
    x[0, 3, 70], x[0, 5, -1], x[1, 4], x[2, :, 7] = np.nan, np.nan, -np.inf, -np.inf
    with on(place):
        found = ops.argmax(poisoned(x), axis)
    np.testing.assert_array_equal(found, x.argmax(axis), strict=True)


def test_argmax_and_argmin_of_long_lines():
    x = normal(5, 7001).round()
    x[0, [2047, 6000]], x[1, [4096, 7000]], x[2, -1], x[3] = 9, np.nan, 9, 0
    x[3, :3000] = -0.0
    for data in (x, x.T, x.T.copy(), x[2:].T):
        for axis in (0, 1, None):
            expected = data.argmax(axis, keepdims=True)
            np.testing.assert_array_equal(ops.argmax(data, axis, True), expected)
    np.testing.assert_array_equal(ops.argmin(-x, 1), x.argmax(1))


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: ops.sum(normal(2, 3), (1, -1)), "names an axis twice"),
        (lambda: ops.sum(normal(2, 3), 1.5), "there is no axis 1.5"),
        (lambda: ops.amax(normal(2, 0), 1), "no value to pick"),
        (lambda: ops.argmin(normal(0)), "no value to pick"),
        (lambda: ops.argmax(normal(2, 3), (0, 1)), "there is no axis"),
        (lambda: ops.vector_norm(normal(3), 3), "ord is 3"),
        (lambda: ops.sum(np.arange(3)), "'x' holds i64"),
    ],
)
def test_refusals(attempt, message):
    with pytest.raises(LaunchError, match=message):
        attempt()


def test_a_bad_spec():
    assert "choose one of sum" in is_valid_spec(ReduceSpec(mode="median"))[1]
