"""Forward convolution, against float64."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
from support import convolution as reference
from support.convolution import channels_last
from support.cpus import num_threads
from support.library import assert_close, everywhere, normal, on, poisoned

import cotile
from cotile import kernels, ops
from cotile.kernels import (
    Conv2dSpec,
    DepthwiseConv2dSpec,
    DilatedConv2dSpec,
    DirectConv2dSpec,
    ShallowConv2dSpec,
)
from cotile.ops.dispatch import REHEARSED

formats = pytest.mark.parametrize("last", [False, True], ids=["nchw", "nhwc"])


@dataclass(frozen=True)
class Layer:
    """`fused` has a bias, a residual and a ReLU."""

    x: tuple
    w: tuple
    stride: object = 1
    padding: object = 0
    dilation: object = 1
    dtype: str = "f32"
    flip: bool = False
    fused: bool = False

    def tensors(self, last):
        arrange = channels_last if last else np.asarray
        return [arrange(normal(*s, dtype=self.dtype)) for s in (self.x, self.w)]

    def check(self, x, w):
        options = self.stride, self.padding, self.dilation, self.x[1] // self.w[1]
        bias = normal(len(w), dtype=self.dtype) if self.fused else None
        mirrored = w[:, :, ::-1, ::-1] if self.flip else w
        expected, fused = reference.conv2d(x, mirrored, bias, *options), {}
        if self.fused:
            residual = normal(*expected.shape, dtype=self.dtype, seed=1)
            expected = np.maximum(expected + residual.astype(np.float64), 0)
            fused = {"residual": residual, "activation": "relu"}
        y = ops.conv2d(x, w, bias, *options, flip=self.flip, **fused)
        assert y.dtype == x.dtype
        assert_close(y, expected)
        return y

    def chosen(self, x, w):
        """The spec that the operator takes."""
        options = self.stride, self.padding, self.dilation, self.x[1] // self.w[1]
        token = REHEARSED.set(launches := [])
        try:
            ops.conv2d(x, w, None, *options)
        finally:
            REHEARSED.reset(token)
        return next(spec for spec, _ in launches if hasattr(spec, "taps"))


PLAIN = Layer((2, 3, 6, 7), (5, 3, 3, 3), padding=1)
UNEVEN = {"stride": (1, 2), "padding": ((2, 0), (1, 3)), "dilation": (2, 1)}
GROUPED = Layer((2, 18, 6, 7), (6, 9, 2, 3), **UNEVEN, flip=True, fused=True)
NARROW = Layer((1, 16, 4, 5), (24, 2, 2, 2), **UNEVEN, flip=True, fused=True)
DEPTHWISE = Layer((1, 33, 3, 4), (33, 1, 2, 2), **UNEVEN, flip=True, fused=True)
POINTWISE = Layer((2, 20, 3, 5), (40, 20, 1, 1), fused=True)
LAYERS = {
    "plain": PLAIN,
    "grouped": replace(GROUPED, dtype="f16"),
    "narrow": replace(NARROW, dtype="bf16"),
    "depthwise": DEPTHWISE,
    "pointwise": replace(POINTWISE, dtype="bf16"),
}


@pytest.fixture(params=[1, 3])
def threads(request):
    with num_threads(request.param):
        yield


def spoil(x, w):
    x[0, 0, 0, -1], x[-1, -1, -1, 0], w[1, 0, 0, 0] = np.nan, np.inf, -np.inf
    return x, w


@everywhere
@formats
@pytest.mark.parametrize("name", ["grouped", "narrow"])
def test_nan_and_infinity_reach_only_their_own_sums(place, last, name):
    layer = LAYERS[name]
    with on(place):
        y = layer.check(*spoil(*layer.tensors(last)))
    assert 0.5 < np.isfinite(y).mean() < 1


@pytest.mark.parametrize("place", ["cpu", "sim"])
@formats
@pytest.mark.parametrize("name", ["plain", "depthwise", "pointwise"])
def test_the_other_paths_of_a_cpu(place, last, name):
    layer = LAYERS[name]
    with on(place):
        layer.check(*spoil(*layer.tensors(last)))


@pytest.mark.parametrize("place", ["sm_80", "gfx942"])
def test_f32_over_several_blocks_of_a_gpu(place):
    layer = replace(PLAIN, x=(2, 5, 6, 7), w=(66, 5, 3, 3))
    with on(place):
        layer.check(*layer.tensors(last=place == "sm_80"))


@formats
@pytest.mark.parametrize("name", LAYERS)
@pytest.mark.parametrize("size", [(1, 4, 3), (3, 31, 75), (1, 70, 40)])
def test_sizes_across_blocks(threads, last, name, size):
    batch, height, width = size
    layer = replace(LAYERS[name], x=(batch, LAYERS[name].x[1], height, width))
    layer.check(*layer.tensors(last))


@formats
@pytest.mark.parametrize("channels, filters", [(70, 40), (5, 530)])
def test_many_channels_and_filters(threads, last, channels, filters):
    layer = Layer((2, channels, 5, 9), (filters, channels, 3, 3), padding=(3, 1))
    layer.check(*layer.tensors(last))


@formats
@pytest.mark.parametrize(
    "layer",
    [
        Layer((2, 3, 30, 45), (20, 3, 7, 7), stride=2, padding=3),
        Layer((1, 9, 30, 17), (9, 1, 5, 5), stride=(2, 1), padding=4, dilation=(1, 2)),
        Layer((3, 20, 1, 1), (7, 20, 1, 1)),
    ],
    ids=["stem", "large depthwise", "one pixel"],
)
def test_filters_with_paths_of_their_own(last, layer):
    layer.check(*layer.tensors(last))


# Each has several blocks or tiles on every axis, the last of them ragged.
SHALLOW = Layer((2, 45, 17, 67), (100, 9, 2, 3), **UNEVEN, flip=True, fused=True)
PLANES = replace(DEPTHWISE, x=(9, 33, 9, 17))
DILATED = Layer(
    (2, 128, 21, 39), (260, 64, 2, 3), (1, 2), ((9, 8), 12), (17, 12), "f32", True, True
)


@pytest.mark.parametrize(
    "kind, layer, last",
    [
        (ShallowConv2dSpec, SHALLOW, False),
        (ShallowConv2dSpec, replace(SHALLOW, dtype="f16"), True),
        (DepthwiseConv2dSpec, PLANES, False),
        (DilatedConv2dSpec, DILATED, True),
    ],
)
def test_the_kernels_for_particular_layers(kind, layer, last):
    """Infinite weights over the padding give NaN, even where its taps are left out."""
    x, w = spoil(*layer.tensors(last))
    assert isinstance(layer.chosen(x, w), kind)
    for count in (1, 2, 3, 7):
        with num_threads(count):
            y = layer.check(x, w)
    assert 0.5 < np.isfinite(y).mean() < 1


@pytest.mark.parametrize(
    "kind, layer, last",
    [
        (ShallowConv2dSpec, Layer((1, 2, 6, 9), (6, 2, 1, 2), fused=True), True),
        (DilatedConv2dSpec, Layer((1, 64, 8, 16), (2, 64, 1, 2), 1, (0, 9), 18), True),
    ],
)
def test_those_kernels_are_clean_in_the_simulator(kind, layer, last):
    x, w = layer.tensors(last)
    assert isinstance(layer.chosen(x, w), kind)
    with on("sim"):
        layer.check(x, w)


@formats
def test_rows_wider_than_a_tile_of_the_dilated_kernel(last):
    layer = replace(DILATED, x=(1, 128, 2, 801), w=(4, 64, 2, 3))
    x, w = layer.tensors(last)
    assert isinstance(layer.chosen(x, w), DilatedConv2dSpec)
    layer.check(x, w)


@formats
def test_the_memory_around_a_tensor_is_not_read(last):
    """These are dense, and so read in place, with NaN before and after them."""
    for layer in (PLAIN, DEPTHWISE):
        order, back = ((0, 2, 3, 1), (0, 3, 1, 2)) if last else ((0, 1, 2, 3),) * 2
        tensors = (tensor.transpose(order) for tensor in layer.tensors(last))
        flat = [(poisoned(tensor.ravel()), tensor.shape) for tensor in tensors]
        layer.check(*(view.reshape(shape).transpose(back) for view, shape in flat))


def test_any_strides():
    x, w = PLAIN.tensors(last=False)
    PLAIN.check(poisoned(x)[:, :, ::-1], np.broadcast_to(w[:1], w.shape))


@formats
def test_the_largest_options(last):
    most = (1 << 24) - 1
    x, w = PLAIN.tensors(last)
    with on("sim"):
        y = ops.conv2d(x, w, stride=(most, 1), padding=(1, most), dilation=(1, most))
    assert_close(y, reference.conv2d(x, w[..., 1:2], padding=(1, 0))[:, :, :1])


@formats
def test_empty_tensors(last):
    for x, w in [((0, 3), (5, 3)), ((2, 3), (0, 3)), ((2, 0), (5, 0))]:
        tensors = np.ones((*x, 6, 7), np.float32), np.ones((*w, 3, 3), np.float32)
        y = ops.conv2d(*map(channels_last if last else np.asarray, tensors), padding=1)
        np.testing.assert_array_equal(y, np.zeros((x[0], w[0], 6, 7)))


def test_out_may_be_an_input_or_have_the_other_format():
    x, w = normal(2, 3, 6, 7), normal(3, 3, 3, 3)
    expected = reference.conv2d(x, w, padding=1)
    for out in (channels_last(x), x):
        assert ops.conv2d(x, w, padding=1, out=out) is out
        assert_close(out, expected)


@pytest.mark.filterwarnings("ignore:Using padding='same'")
def test_pytorchs_conventions():
    torch = pytest.importorskip("torch")
    x, w = map(torch.from_numpy, PLAIN.tensors(last=False))
    x_last, w_last = map(torch.from_numpy, PLAIN.tensors(last=True))
    calls = [
        ("conv2d", (x, w), {"padding": "same"}),
        ("conv2d", (x_last, w), {"padding": [1, 0]}),
        ("conv2d", (x, w_last), {"padding": "valid", "stride": (1,)}),
        ("conv2d", (x_last[:, :, 1:, ::2], w), {}),
        ("conv2d", (x[0], w), {}),
        ("conv2d", (x[0], w_last), {}),
        ("conv1d", (x[:, :, 0], w[:, :, 0, :2]), {"padding": "same"}),
        ("conv1d", (x[0, :, 0], w[:, :, 0, :2]), {"padding": 2}),
    ]
    for name, args, options in calls:
        expected = getattr(torch.nn.functional, name)(*args, **options)
        # The third call is replayed.
        for _ in range(3):
            y = getattr(ops, name)(*args, **options)
            torch.testing.assert_close(y, expected, check_stride=True)


@pytest.mark.parametrize(
    "changes, code, text",
    [
        ({"x": normal(6, 7)}, "argument-shape", "rank 4"),
        ({"w": normal(5, 2, 3, 3)}, "argument-shape", "groups=1"),
        ({"w": normal(5, 1, 3, 3), "groups": 3}, "argument-shape", "3 divides K"),
        ({"w": normal(5, 3, 0, 3)}, "argument-shape", "one tap"),
        ({"w": None}, "argument-type", "'w'"),
        ({"dilation": 3}, "argument-shape", r"span \[7, 7\].* \[6, 7\]"),
        ({"bias": normal(4)}, "argument-shape", "'bias'"),
        ({"residual": normal(2, 5, 6, 7)}, "argument-shape", "'residual'"),
        ({"bias": normal(5, dtype="f16")}, "argument-dtype", "'bias'"),
        ({"stride": 0}, "argument-range", "'stride' is 0"),
        ({"stride": 1.5}, "argument-range", "'stride' is 1.5"),
        ({"groups": 0}, "argument-range", "'groups' is 0"),
        ({"padding": (1, 1, 1)}, "argument-range", "'padding'"),
        ({"padding": ((1, -1), 0)}, "argument-range", "'padding'"),
        ({"padding": "full"}, "argument-range", "'full'"),
        ({"padding": "same", "stride": 2}, "argument-range", "same"),
        ({"activation": "swish"}, "argument-range", "'swish'"),
    ],
)
def test_bad_arguments_are_refused(changes, code, text):
    x, w = PLAIN.tensors(last=False)
    with pytest.raises(cotile.LaunchError, match=f"(?s){text}") as refusal:
        ops.conv2d(**{"x": x, "w": w, **changes})
    assert refusal.value.diagnostics[0].code == code


@pytest.mark.parametrize(
    "spec, arch, text",
    [
        (Conv2dSpec(taps=3), "cpu", "taps is 3"),
        (Conv2dSpec(stride=(1, 0)), "cpu", "stride[1] is 0"),
        (Conv2dSpec(pointwise=True), "cpu", "leave out pointwise"),
        (Conv2dSpec(tile_depth=32), "cpu", "no tile_depth"),
        (DirectConv2dSpec(group=(0, 1)), "sm_80", "group[0] is 0"),
        (DepthwiseConv2dSpec(), "sm_80", "use DirectConv2dSpec"),
        (ShallowConv2dSpec(), "gfx942", "use Conv2dSpec"),
        (DilatedConv2dSpec(channels_last=False), "cpu", "use Conv2dSpec"),
    ],
)
def test_bad_specs_say_why(spec, arch, text):
    ok, reason = kernels.is_valid_spec(spec, arch)
    assert not ok and text in reason


@formats
def test_a_kernel_refuses_groups_that_its_spec_rules_out(last):
    spec = Conv2dSpec(channels_last=last)
    conv2d = cotile.compile(kernels.build_conv2d(spec), target="sim").conv2d
    x, w, y = normal(1, 3, 3, 4), normal(2, 3, 3, 2), normal(1, 1, 1, 2)
    if not last:
        x, w, y = (tensor.transpose(0, 3, 1, 2) for tensor in (x, w, y))
    with pytest.raises(cotile.Error, match="not grouped"):
        conv2d(x, w, y, 2, 0, 0, 1)


@pytest.mark.parametrize("arch, mnemonic", [("sm_80", "mma.sync"), ("gfx942", "mfma")])
def test_a_gpu_uses_its_matrix_units(arch, mnemonic):
    kernel = kernels.build_conv2d(Conv2dSpec("f16", channels_last=True), arch)
    assert mnemonic in cotile.compile(kernel, target=arch).conv2d.asm


def test_the_direct_sum_reads_whole_vectors():
    """A reshape that is not proved dense would divide for each element, and gather."""
    spec = DirectConv2dSpec(stride=(2, 2), group=(2, 2), bias=True)
    assert "gather" not in cotile.compile(kernels.build_conv2d(spec)).conv2d.llvm
