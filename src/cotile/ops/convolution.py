"""Forward convolution."""

from __future__ import annotations

import math
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

from ..kernels.convolution import (
    DEPTHWISE_LANES,
    Conv2dSpec,
    DepthwiseConv2dSpec,
    DirectConv2dSpec,
)
from ..kernels.spec import SourceSpec, is_gpu
from ..runtime.cpu.threads import get_num_threads
from .arrays import Tensor
from .call import Call
from .geometry import (
    CHANNELS_LAST,
    Axis,
    Geometry,
    Ints,
    Padding,
    geometry_of,
    is_channels_last,
)
from .parameters import check_activation, flag

# Up to this many channels and filters a group, a sum tap by tap beats a product.
_DIRECT_WIDTH = 8
# Channels-last, that sum has a group in each lane, and wastes too many below this.
_DIRECT_GROUPS = 8
# It copies all that a filter spans, also between taps and between pixels.
_DIRECT_AREA, _DIRECT_STRIDE = 1 << 14, 4
# With more taps, a depthwise convolution gains by copying x into a padded buffer.
_IN_PLACE_TAPS = 9
# A channels-last product of up to so many filters gets a tile of just their vectors.
_FEW_FILTERS, _VECTOR = 96, 16
# Channels-first, a patch of so few rows makes small copies, which a wide tile enlarges.
_FEW_ROWS, _WIDE_TILE = 12, 256


class _Options(NamedTuple):
    stride: Ints
    padding: Padding
    dilation: Ints
    groups: int
    activation: str | None
    flip: bool


def conv2d(
    x: Tensor,
    w: Tensor,
    bias: Tensor = None,
    stride: Ints = 1,
    padding: Padding = 0,
    dilation: Ints = 1,
    groups: int = 1,
    activation: str | None = None,
    *,
    residual: Tensor = None,
    flip: bool = False,
    out: Tensor = None,
) -> Tensor:
    """`activation(torch.nn.functional.conv2d(x, w, bias, ...) + residual)`.

    The result is channels-last if `x` or `w` is. `padding` may also be a pair (before,
    after) for each axis. `flip` mirrors the filters, as a true convolution does.
    """
    call = Call("conv2d", out, x=x, w=w, bias=bias, residual=residual)
    flip = flag(call, "flip", flip)
    options = _Options(stride, padding, dilation, groups, activation, flip)
    return _convolve(call, 2, options)


def conv1d(
    x: Tensor,
    w: Tensor,
    bias: Tensor = None,
    stride: Ints = 1,
    padding: Padding = 0,
    dilation: Ints = 1,
    groups: int = 1,
    activation: str | None = None,
    *,
    residual: Tensor = None,
    flip: bool = False,
    out: Tensor = None,
) -> Tensor:
    """As `conv2d`, on `[N, C, L]`. The result is contiguous."""
    call = Call("conv1d", out, x=x, w=w, bias=bias, residual=residual)
    flip = flag(call, "flip", flip)
    options = _Options(stride, padding, dilation, groups, activation, flip)
    return _convolve(call, 1, options)


def _convolve(call: Call, rank: int, options: _Options) -> Tensor:
    x, w, bias, residual = call.tensors
    arrays, dtype = call.arrays, call.dtype()
    if w is None:
        raise call.error("argument-type", "'w' is None", "pass the filters")
    check_activation(call, options.activation)
    batched = x.ndim != rank + 1
    x_shape = x.shape if batched else (1, *x.shape)
    geometry = geometry_of(call, x_shape, w.shape, *options[:4], rank)
    shape = geometry.output_shape[0 if batched else 1 :]
    call.require_shape("bias", [geometry.filters])
    call.require_shape("residual", shape)

    def as_images(tensor: Tensor) -> Tensor:
        tensor = tensor[None] if tensor.ndim == rank + 1 else tensor
        return tensor[:, :, None] if rank == 1 else tensor

    def in_memory_order(tensor: Tensor) -> Tensor:
        if tensor is bias:
            return tensor
        images = as_images(tensor)
        return arrays.permute(images, CHANNELS_LAST) if last else images

    last = rank == 2 and any(is_channels_last(arrays, as_images(t)) for t in (x, w))
    order = CHANNELS_LAST if batched else (1, 2, 0)
    y = call.output(shape, dtype, order if last else None)
    if 0 in shape:
        return call.finish(y)
    # With one pixel the two formats are the same, and the lanes go to the filters.
    last = last or all(a.size == a.taps == a.outputs == 1 for a in geometry.axes)
    axes = (Axis(1, 1, 1, 1, 0, 0), *geometry.axes)[-2:]
    on_gpu = is_gpu(call.target)
    spec = _spec(
        geometry._replace(axes=axes),
        on_gpu,
        dtype,
        last,
        flip=options.flip,
        bias=bias is not None,
        residual=residual is not None,
        activation=options.activation,
    )
    inputs = (in_memory_order(tensor) for tensor in call.tensors if tensor is not None)
    scalars = [geometry.groups, *(axis.before for axis in axes)]
    scalars += [] if on_gpu else [get_num_threads()]
    call.run(spec, *map(arrays.contiguous, inputs), in_memory_order(y), *scalars)
    return call.finish(y)


def _rows_at_once(geometry: Geometry, channels: int) -> int:
    """More rows share more loads, but make more and shorter copies."""
    down, across = geometry.axes
    if down.taps == 1 or down.outputs == 1:
        return 1
    return 4 if down.outputs >= 24 and channels * down.taps * across.taps >= 24 else 2


@lru_cache(1024)
def _spec(
    geometry: Geometry, on_gpu: bool, dtype: str, last: bool, **fused: Any
) -> SourceSpec:
    _, taps, stride, dilation, before, after = zip(*geometry.axes, strict=True)
    common: dict[str, Any] = {"taps": taps, "stride": stride, "dilation": dilation}
    common |= {"dtype": dtype, "channels_last": last, **fused}
    groups = geometry.groups
    channels, filters = geometry.channels // groups, geometry.filters // groups
    in_lanes = last and not on_gpu
    depthwise = channels == filters == 1 and groups >= DEPTHWISE_LANES
    if in_lanes and depthwise and math.prod(taps) <= _IN_PLACE_TAPS:
        return DepthwiseConv2dSpec(**common)
    narrow = 0 < channels <= _DIRECT_WIDTH and filters <= _DIRECT_WIDTH
    area = math.prod(axis.reach for axis in geometry.axes)
    compact = area <= _DIRECT_AREA and max(stride) <= _DIRECT_STRIDE
    if narrow and compact and groups >= (_DIRECT_GROUPS if in_lanes else 2):
        rows = None if last or on_gpu else _rows_at_once(geometry, channels)
        return DirectConv2dSpec(**common, group=(channels, filters), tile_rows=rows)
    pointwise = taps == stride == (1, 1) and before == after == (0, 0)
    spec = Conv2dSpec(**common, grouped=groups > 1, pointwise=pointwise)
    if in_lanes and filters <= _FEW_FILTERS:
        return replace(spec, tile_filters=filters + -filters % _VECTOR)
    if not (last or on_gpu) and channels * taps[0] <= _FEW_ROWS:
        return replace(spec, tile_pixels=_WIDE_TILE)
    return spec
