"""Batch norm against float64."""

import numpy as np
import pytest
from support.cpus import num_threads
from support.library import assert_close, everywhere, normal, on, poisoned

import cotile
from cotile import LaunchError, kernels, ops

both_formats = pytest.mark.parametrize("last", [False, True], ids=["planes", "last"])
AXES = (0, 2, 3)


def batch(last, shape=(2, 5, 3, 7), dtype="f32", seed=0):
    """A view of `shape` among NaN, which the kernels read in place."""
    n, c, h, w = shape
    if last:
        x = poisoned(normal(n * h * w, c, dtype=dtype, seed=seed))
        return x.reshape(n, h, w, c).transpose(0, 3, 1, 2)
    return poisoned(normal(n * c, h * w, dtype=dtype, seed=seed)).reshape(shape)


def wide(tensor):
    tensor = np.asarray(tensor, np.float64)
    return tensor[:, None, None] if tensor.ndim == 1 else tensor


def statistics(x, eps=1e-5):
    with np.errstate(invalid="ignore"):
        return wide(x).mean(AXES), 1 / np.sqrt(wide(x).var(AXES) + eps)


def normalised(x, mean, invstd, weight=1.0, bias=0.0):
    with np.errstate(invalid="ignore"):
        return (wide(x) - wide(mean)) * wide(invstd) * wide(weight) + wide(bias)


def gradients(dy, x, weight):
    mean, invstd = statistics(x)
    dy, unit = wide(dy), normalised(x, mean, invstd)
    slope = wide((dy * unit).mean(AXES))
    dx = (dy - wide(dy.mean(AXES)) - unit * slope) * wide(invstd) * wide(weight)
    return dx, (dy * unit).sum(AXES), dy.sum(AXES)


def check_training(x):
    mean, variance, weight, bias = np.abs(normal(4, x.shape[1]))
    running = mean.copy(), variance.copy()
    y, *saved = ops.batch_norm_training(x, *running, weight, bias, 0.25)
    stats = statistics(x)
    assert_close(y, normalised(x, saved[0], stats[1], weight, bias))
    for found, expected in zip(saved, stats, strict=True):
        assert_close(found, expected, 2e-6)
    assert_close(running[0], 0.75 * mean + 0.25 * stats[0])
    with np.errstate(invalid="ignore"):
        assert_close(running[1], 0.75 * variance + 0.25 * wide(x).var(AXES, ddof=1))
    return y


def check_backward(dy, x):
    weight = normal(x.shape[1])
    saved = (stat.astype(np.float32) for stat in statistics(x))
    found = ops.batch_norm_backward(dy, x, weight, *saved)
    for result, expected in zip(found, gradients(dy, x, weight), strict=True):
        assert_close(result, expected)


def formats_for(place):
    """Each GPU takes one memory format, as the two share all but their macros."""
    return {"sm_90a": [True], "sm_80": [False], "gfx942": [True]}.get(
        place, [False, True]
    )


@everywhere
def test_training(place):
    for last in formats_for(place):
        x = batch(last)
        x[1, 1, 2, 6], x[0, 2, 0, 0] = np.nan, np.inf
        with on(place):
            y = check_training(x)
        assert (y.strides[1] == y.itemsize) == last


@everywhere
def test_backward(place):
    for last in formats_for(place):
        with on(place):
            check_backward(batch(not last, seed=1), batch(last))


@pytest.mark.parametrize(("place", "side"), [("cpu", 131), ("sim", 12)])
def test_backward_by_channel_has_the_same_bits(place, side):
    """One thread takes whole channels, and two have too few each for that."""
    x, dy = (batch(False, (3, 5, side, side), seed=seed) for seed in (0, 1))
    results = []
    for count in (1, 2):
        with num_threads(count), on(place):
            check_backward(dy, x)
            results.append(ops.batch_norm_backward(dy, x))
    for first, second in zip(*results, strict=True):
        np.testing.assert_array_equal(first, second)


def test_backward_by_channel_suits_a_gpu_too():
    """An export gives a GPU the kernel that the operator chose for the CPU."""
    x, dy = (batch(False, (3, 5, 6, 6), seed=seed).copy() for seed in (0, 1))
    spec = kernels.BatchNormBackwardSpec(by_channel=True, length=20)
    definition = kernels.build_batch_norm_backward(spec, "sm_80")
    (kernel,) = cotile.compile(definition, "sm_80", emulate=True)
    saved, weight = (stat.astype(np.float32) for stat in statistics(x)), normal(5)
    dx, *rest = found = np.zeros_like(x), np.zeros_like(weight), np.zeros_like(weight)
    rows = (tensor.reshape(15, 36) for tensor in (dy, x))
    kernel(*rows, *saved, weight, dx.reshape(15, 36), *rest)
    for result, expected in zip(found, gradients(dy, x, weight), strict=True):
        assert_close(result, expected)


@both_formats
@pytest.mark.parametrize("shape", [(3, 2, 95, 101), (130, 1030, 1, 2), (6, 3, 1, 1)])
def test_several_pieces_and_a_large_mean(last, shape):
    x = batch(last, shape)
    check_backward(batch(last, shape, seed=1), x)
    x += 1e4
    x[0, 0, 0, 0] += 100
    check_training(x)


@pytest.mark.parametrize("place", ["cpu", "sim"])
@both_formats
def test_short_rows_are_folded(place, last):
    x = batch(last, (9, 3, 2, 3)).copy(order="K") + 100
    x[4, 1, 1, 2] = np.nan
    with on(place):
        check_training(x)


@pytest.mark.parametrize(
    ("last", "dtype", "beside"), [(False, "f16", "f32"), (True, "bf16", "bf16")]
)
def test_inference_from_a_variance_with_an_activation(last, dtype, beside):
    x = batch(last, dtype=dtype)
    x[0, 0, 0, 0], x[1, 1, 1, 1] = np.nan, np.inf
    mean, variance, weight, bias = np.abs(normal(4, 5, dtype=beside))
    y = ops.batch_norm(x, mean, variance, weight, bias, eps=0.5, activation="relu")
    invstd = 1 / np.sqrt(variance.astype(np.float64) + 0.5)
    assert_close(y, np.maximum(normalised(x, mean, invstd, weight, bias), 0))


def test_optional_tensors():
    x, dy = batch(False), batch(False, seed=1)
    mean, invstd = normal(2, 5)
    assert_close(ops.batch_norm_inference(x, mean, invstd), normalised(x, mean, invstd))
    y = ops.batch_norm(x, None, None, training=True)
    assert_close(y, normalised(x, *statistics(x)))
    assert_close(ops.batch_norm_backward(dy, x)[0], gradients(dy, x, 1.0)[0])


@pytest.mark.parametrize("shape", [(0, 3, 2, 2), (2, 3, 0, 2), (2, 0, 2, 2)])
def test_an_empty_batch_leaves_the_running_statistics(shape):
    x, (mean, variance) = normal(*shape), np.ones((2, shape[1]), np.float32)
    assert ops.batch_norm(x, mean, variance, training=True).shape == shape
    assert (mean == 1).all()
    assert not ops.batch_norm_backward(x, x)[2].any()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"x": normal(3)}, r"pass one of \[N, C"),
        ({"x": normal(1, 3)}, "one value for each channel"),
        ({"bias": normal(4)}, "'bias' has the shape"),
        ({"weight": normal(3, dtype="f16")}, "'weight' holds f16"),
        ({"running_var": None}, "'running_var' is None"),
        ({"running_var": None, "training": False}, "training=True"),
        ({"activation": "cube"}, "no activation 'cube'"),
        ({"momentum": None}, "momentum is None"),
        ({"out": normal(3, 2)}, "'out' has the shape"),
    ],
)
def test_refusals_write_nothing(changes, message):
    mean, variance = np.ones((2, 3), np.float32)
    given = {"x": normal(2, 3), "running_var": variance, "training": True}
    with pytest.raises(LaunchError, match=message):
        ops.batch_norm(running_mean=mean, **given | changes)
    assert (mean == 1).all()
