"""Layer norm and RMS norm against float64."""

import numpy as np
import pytest
from support.library import assert_close, everywhere, normal, on, poisoned

from cotile import LaunchError, ops
from cotile.kernels import NormSpec, is_valid_spec


def reference(x, weight=1.0, bias=0.0, eps=1e-5, axes=-1, centred=True):
    x, weight, bias = (np.asarray(t, np.float64) for t in (x, weight, bias))
    with np.errstate(all="ignore"):
        x = x - x.mean(axes, keepdims=True) if centred else x
        return x / np.sqrt((x * x).mean(axes, keepdims=True) + eps) * weight + bias


def awkward(dtype):
    x = normal(2, 3, 139, dtype=dtype)
    x[0, 0, -1], x[0, 1, 0], x[0, 2] = np.nan, np.inf, 0
    return poisoned(x)


@everywhere
def test_layer_norm(place):
    x, (weight, bias) = awkward("f32"), poisoned(normal(2, 139))
    with on(place):
        assert_close(ops.layer_norm(x, weight, bias), reference(x, weight, bias))


@everywhere
def test_rms_norm(place):
    x, weight = awkward("bf16"), poisoned(normal(139, dtype="bf16"))
    with on(place):
        y = ops.rms_norm(x, weight, 0.25)
    assert_close(y, reference(x, weight, eps=0.25, centred=False))


@pytest.mark.parametrize("shape", [(600, 1), (300, 64), (5, 769), (1, 1_000_003)])
@pytest.mark.parametrize("mean", [0, 1e4])
def test_a_large_mean_costs_no_accuracy(shape, mean):
    x = normal(*shape) + np.float32(mean)
    assert_close(ops.layer_norm(x), reference(x), 2e-6)


def test_constant_rows_give_the_bias():
    x, (weight, bias) = np.full((2, 777), 12345.678, np.float32), normal(2, 777)
    np.testing.assert_allclose(ops.layer_norm(x, weight, bias)[1], bias, atol=1e-6)


def test_narrow_data_is_rounded_once_and_takes_f32_parameters():
    x, bias = normal(4, 300, dtype="f16") * np.float16(1000), normal(300)
    exact = reference(x, bias=bias)
    ulp = np.spacing(np.abs(exact).astype(np.float16)).astype(np.float64)
    assert (np.abs(ops.layer_norm(x, None, bias) - exact) <= 0.5 * ulp + 1e-6).all()


def test_several_axes():
    x, (weight, bias) = normal(3, 5, 4).swapaxes(1, 2), normal(2, 4, 5)
    expected = reference(x, weight, bias, axes=(1, 2))
    assert_close(ops.layer_norm(x, weight, bias), expected)
    whole = ops.layer_norm(x, normalized_shape=(3, 4, 5))
    assert_close(whole, reference(x, axes=(0, 1, 2)))


def test_the_default_epsilon_of_rms_norm():
    x = normal(2, 9) * np.float32(3e-4)
    expected = reference(x, eps=np.finfo(np.float32).eps, centred=False)
    assert_close(ops.rms_norm(x), expected)


@pytest.mark.parametrize("shape", [(0, 3), (3, 0)])
def test_empty(shape):
    assert ops.layer_norm(normal(*shape)).shape == shape


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"weight": normal(4)}, r"does not end in \[4\]"),
        ({"weight": normal(3), "bias": normal(2, 3)}, "'bias' has the shape"),
        ({"weight": normal(3), "normalized_shape": (2, 3)}, "'weight' has the shape"),
        ({"normalized_shape": ()}, r"does not end in \[\]"),
        ({"weight": normal(3, dtype="f16")}, "'weight' holds f16"),
        ({"eps": -1}, "eps is -1"),
        ({"eps": "small"}, "eps is 'small'"),
    ],
)
def test_refusals(arguments, message):
    with pytest.raises(LaunchError, match=message):
        ops.layer_norm(normal(2, 3), **arguments)


def test_a_bad_spec():
    assert "param_dtype" in is_valid_spec(NormSpec("f16", param_dtype="bf16"))[1]


def test_a_large_mean_on_a_gpu():
    x, (weight, bias) = normal(2, 139) + np.float32(1e4), normal(2, 139)
    with on("sm_80"):
        y = ops.layer_norm(x, weight, bias)
    assert_close(y, reference(x, weight, bias), 2e-6)
