import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from support.library import assert_close, everywhere, normal, on, poisoned

import cotile
from cotile import kernels, ops


def windows(x, fill):
    """Of 3 by 3, with the stride 2 and the padding 1."""
    padded = np.pad(x.astype(float), [(0,), (0,), (1,), (1,)], constant_values=fill)
    return sliding_window_view(padded, (3, 3), (2, 3))[:, :, ::2, ::2]


@everywhere
def test_maximum_of_channels_last(place):
    pixels = normal(2, 5, 6, 19) - 3
    pixels[0, 1, 1, :3] = np.nan, np.inf, -np.inf
    x = poisoned(pixels).transpose(0, 3, 1, 2)
    with on(place):
        y = ops.max_pool2d(x, 3, 2, 1)
    assert y.strides[1] == y.itemsize
    np.testing.assert_array_equal(y, windows(x, -np.inf).max((4, 5)))


@everywhere
def test_mean_of_planes(place):
    x = normal(2, 3, 4, 71, dtype="f16")
    x[0, 1, 1, [0, 40]] = np.nan, np.inf
    with on(place):
        y = ops.avg_pool2d(poisoned(x), 3, 2, 1)
    assert_close(y, windows(x, 0).mean((4, 5)))


@pytest.mark.parametrize(
    ("name", "options", "channels_last"),
    [
        ("max_pool2d", [3, 2, 1, 1, True], False),
        ("max_pool2d", [(2, 3), (1, 3), (1, 0), (2, 3)], False),
        ("avg_pool2d", [3, 2, 1, True], True),
        ("avg_pool2d", [(8, 101)], True),
        ("max_pool2d", [(8, 101)], False),
        ("avg_pool2d", [2, None, 1, True, False], False),
        ("avg_pool2d", [(8, 101), None, 0, False, True, 5], True),
    ],
)
def test_options_are_pytorchs(name, options, channels_last):
    import torch

    x = torch.from_numpy(normal(2, 5, 8, 101))
    if channels_last:
        x = x.to(memory_format=torch.channels_last)
    expected = getattr(torch.nn.functional, name)(x.double(), *options)
    assert_close(getattr(ops, name)(x, *options).numpy(), expected.numpy())


@pytest.mark.parametrize("shape", [(1, 1, 3, 4200), (1, 2, 90, 71), (9, 9, 6, 6)])
def test_blocks_split_lines_planes_and_batches(shape):
    x = normal(*shape, dtype="f16")
    assert_close(ops.avg_pool2d(x, 3, 2, 1), windows(x, 0).mean((4, 5)))


def test_one_image_no_image_and_out():
    x, out = normal(1, 3, 4, 71, dtype="f16"), np.empty((36, 2, 3), "e").T
    assert ops.avg_pool2d(x[0], 3, 2, 1, out=out) is out
    assert_close(out, windows(x, 0).mean((4, 5))[0])
    assert ops.avg_pool2d(x[:0], 3, 2, 1).shape == (0, 3, 2, 36)


def test_an_empty_stride_is_the_window():
    x = np.arange(16, dtype=np.float32).reshape(1, 4, 4)
    with on("sim"):
        assert ops.max_pool2d(x, 2, []).tolist() == [[[5, 7], [13, 15]]]


@pytest.mark.parametrize(
    ("shape", "options", "code"),
    [
        ((4, 4), [2], "argument-rank"),
        ((1, 4, 4), [5], "argument-shape"),
        ((1, 0, 4), [2, 1, 1], "argument-shape"),
        ((1, 4, 4), [2, 0], "argument-range"),
        ((1, 4, 4), [2, 2, 2], "argument-range"),
        ((1, 4, 4), [2**23, 1, 2**22], "argument-range"),
        ((1, 4, 4), [2.5], "argument-range"),
    ],
)
def test_bad_arguments(shape, options, code):
    with pytest.raises(cotile.LaunchError) as caught:
        ops.max_pool2d(normal(*shape), *options)
    assert caught.value.diagnostics[0].code == code


@pytest.mark.parametrize(
    "fields", [{"window": 2}, {"stride": (0, 1)}, {"mode": "mean", "dilation": (2, 2)}]
)
def test_bad_specs(fields):
    assert not kernels.is_valid_spec(kernels.Pool2dSpec(**fields))[0]
