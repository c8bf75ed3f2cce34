import numpy as np
import pytest
from support.convolution import channels_last, conv2d
from support.library import assert_close, everywhere, normal, on, poisoned

import cotile
from cotile import kernels, ops


def gradients(dy, x, w, stride=1, padding=0, dilation=1, groups=1, flip=False):
    """Scatters each tap, in float64."""
    dy, x, w = (tensor.astype(float) for tensor in (dy, x, w))
    steps, gaps = np.broadcast_to(stride, 2), np.broadcast_to(dilation, 2)
    ends = np.broadcast_to(padding, (2, 2))
    padded = np.pad(x, [(0, 0), (0, 0), *ends])
    images = padded.reshape(len(x), groups, w.shape[1], *padded.shape[2:])
    slopes = dy.reshape(len(x), groups, len(w) // groups, *dy.shape[2:])
    filters = w.reshape(groups, len(w) // groups, *w.shape[1:])
    dx, dw = np.zeros_like(images), np.zeros_like(filters)
    for tap in np.ndindex(w.shape[2:]):
        starts = gaps * (np.subtract(w.shape[2:], tap) - 1 if flip else tap)
        met = ..., *map(slice, starts, starts + steps * dy.shape[2:], steps)
        dx[met] += np.einsum("ngkhw,gkc->ngchw", slopes, filters[(..., *tap)])
        dw[(..., *tap)] = np.einsum("ngkhw,ngchw->gkc", slopes, images[met])
    inside = ..., *map(slice, ends[:, 0], ends[:, 0] + x.shape[2:])
    return dx.reshape(padded.shape)[inside], dw.reshape(w.shape)


def problem(x_shape, w_shape, dtype="f32", flip=False, **options):
    x, w = normal(*x_shape, dtype=dtype), normal(*w_shape, dtype=dtype)
    return normal(*conv2d(x, w, **options).shape, dtype=dtype, seed=1), x, w


def check(dy, x, w, **options):
    dx = ops.conv2d_backward_data(dy, w, x.shape, **options)
    dw = ops.conv2d_backward_weights(dy, x, w.shape, **options)
    for result, expected in zip((dx, dw), gradients(dy, x, w, **options), strict=True):
        assert result.dtype == dy.dtype
        assert_close(result, expected)
    return dx, dw


def test_the_reference_is_the_adjoint_of_convolution():
    options = {
        "stride": (2, 1),
        "padding": [(0, 1), (2, 1)],
        "dilation": 2,
        "groups": 2,
    }
    dy, x, w = problem((2, 4, 9, 7), (6, 2, 3, 2), **options)
    dx, dw = gradients(dy, x, w, **options)
    loss = np.vdot(dy, conv2d(x, w, **options))
    np.testing.assert_allclose([np.vdot(dx, x), np.vdot(dw, w)], loss)


@everywhere
@pytest.mark.parametrize(
    ("dtype", "w_shape", "groups"),
    [("f16", (10, 3, 2, 2), 2), ("f32", (6, 1, 3, 3), 6)],
)
def test_targets_agree(place, dtype, w_shape, groups):
    options = {"stride": (2, 1), "padding": 1, "groups": groups}
    dy, x, w = problem((2, 6, 4, 5), w_shape, dtype, **options)
    dy[0, 1, 1, 2], x[1, 5, 1, 2] = np.nan, np.inf
    with on(place), np.errstate(invalid="ignore"):
        check(poisoned(dy), x, w, **options)


@pytest.mark.parametrize(
    ("x_shape", "w_shape", "options"),
    [
        ((2, 20, 9, 8), (24, 20, 3, 3), {"padding": 1}),
        ((1, 20, 11, 10), (30, 20, 3, 3), {"stride": (3, 2), "dilation": 2}),
        ((1, 20, 6, 7), (30, 20, 3, 3), {"padding": [(0, 4), (2, 1)], "flip": True}),
        ((2, 130, 5, 5), (270, 130, 1, 1), {"stride": 2}),
        ((3, 40, 20, 19), (40, 20, 3, 3), {"padding": 1, "groups": 2}),
        (
            (3, 150, 23, 22),
            (150, 1, 2, 3),
            {"dilation": 2, "groups": 150, "flip": True},
        ),
    ],
)
@pytest.mark.parametrize("last", [False, True])
def test_geometries(x_shape, w_shape, options, last):
    tensors = problem(x_shape, w_shape, **options)
    dx, _ = check(*(map(channels_last, tensors) if last else tensors), **options)
    assert dx.flags.c_contiguous != last


@pytest.mark.parametrize("place", ["cpu", "sim"])
def test_parts_of_a_narrow_type_add_up_in_f32(place):
    with on(place):
        check(*problem((1, 3, 33, 32), (5, 3, 1, 1), "f16"))


def test_the_threads_do_not_change_a_bit():
    dy, x, w = problem((3, 20, 20, 19), (20, 20, 3, 3), padding=1)
    before, results = cotile.get_num_threads(), []
    try:
        for threads in 1, 3:
            cotile.set_num_threads(threads)
            results.append(check(dy, x, w, padding=1))
    finally:
        cotile.set_num_threads(before)
    np.testing.assert_equal(*results)


def test_no_images_give_zeros():
    out = np.ones((24, 20, 3, 3), "f")
    dy, x = normal(0, 24, 3, 3), normal(0, 20, 5, 5)
    assert ops.conv2d_backward_weights(dy, x, out.shape, out=out) is out
    assert not out.any()
    assert ops.conv2d_backward_data(dy, out, x.shape).shape == x.shape


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        ([normal(4, 3, 3, 3), (1, 3, 6, 5)], "argument-shape"),
        ([normal(4, 3, 3, 3), (5, 5)], "argument-shape"),
        ([normal(4, 3, 3, 3), (1, 3, 5, 5), 0], "argument-range"),
        ([normal(4, 3, 3, 3, dtype="f16"), (1, 3, 5, 5)], "argument-dtype"),
        ([None, (1, 3, 5, 5)], "argument-type"),
    ],
)
def test_bad_arguments(arguments, code):
    with pytest.raises(cotile.LaunchError) as caught:
        ops.conv2d_backward_data(normal(1, 4, 3, 3), *arguments)
    assert caught.value.diagnostics[0].code == code


def test_a_bad_spec():
    ok, why = kernels.is_valid_spec(kernels.DepthwiseBackwardDataSpec(stride=(0, 1)))
    assert not ok
    assert "stride" in why
