"""The gradients of a convolution's input and of its filters."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from ..kernels.convolution_backward import (
    Conv2dBackwardDataSpec,
    Conv2dBackwardWeightsSpec,
    DepthwiseBackwardDataSpec,
    DepthwiseBackwardWeightsSpec,
)
from ..kernels.reduce import ReduceSpec
from ..kernels.spec import SourceSpec, is_gpu
from .arrays import Tensor
from .call import Call
from .formats import pixels_into, pixels_of
from .geometry import (
    CHANNELS_LAST,
    Geometry,
    Ints,
    Padding,
    geometry_of,
    is_channels_last,
)
from .parameters import flag

# The pixels of a filter's gradient are split until there are about this many blocks.
# The number of threads has no part in it, so it does not change the result.
_CPU_BLOCKS, _GPU_BLOCKS = 32, 512
_LEAST_PIXELS = 512
_BLOCK_WEIGHTS = 1 << 14


def _shape(call: Call, name: str, given: Any) -> tuple[int, ...]:
    with suppress(TypeError):
        shape = tuple(map(operator.index, given))
        if len(shape) == 4 and min(shape) >= 0:
            return shape
    raise call.error("argument-shape", f"'{name}' is {given!r}", "pass four extents")


def _operands(call: Call, name: str) -> tuple[Tensor, Tensor]:
    dy, other = call.tensors
    if other is None:
        raise call.error("argument-type", f"'{name}' is None", "pass a tensor")
    return dy, other


@contextmanager
def _parts_of(call: Call, total: Tensor, count: int) -> Iterator[Tensor]:
    """A tensor to write, with a first axis of `count`. Then `total` is its sum."""
    if count == 1:
        yield total[None]
    else:
        yield (parts := call.empty((count, *total.shape), "f32"))
        spec = ReduceSpec(call.dtype(), columns=True, first=False)
        call.run(spec, parts.reshape(1, count, -1), total.reshape(1, 1, -1), 1.0)


def _result(call: Call, shape: Sequence[int]) -> Tensor:
    last = any(is_channels_last(call.arrays, x) for x in call.tensors)
    return call.output(shape, call.dtype(), CHANNELS_LAST if last else None)


def _scalars(geometry: Geometry, flip: bool) -> list[int]:
    """Mirrored filters start at their far end, and have a negative dilation."""
    axes = geometry.axes
    return [
        *(axis.stride for axis in axes),
        *(-axis.dilation if flip else axis.dilation for axis in axes),
        *(axis.before - (axis.reach - 1 if flip else 0) for axis in axes),
    ]


def _depthwise(geometry: Geometry, flip: bool) -> dict[str, Any] | None:
    """The fields of a depthwise spec, if that serves."""
    if not geometry.channels == geometry.filters == geometry.groups > 1:
        return None
    _, taps, stride, dilation, _, _ = zip(*geometry.axes, strict=True)
    return {"taps": taps, "stride": stride, "dilation": dilation, "flip": bool(flip)}


def _grouped(pixels: Tensor, groups: int) -> Tensor:
    return pixels.reshape(*pixels.shape[:3], groups, pixels.shape[3] // groups)


def _tile(call: Call, extent: int, choices: Sequence[int]) -> int | None:
    """For a CPU: the cheapest cover, where a tile costs as much as 16 more elements."""
    if is_gpu(call.target):
        return None
    return min(choices, key=lambda tile: -(-extent // tile) * (tile + 16))


def conv2d_backward_data(
    dy: Tensor,
    w: Tensor,
    input_size: Sequence[int],
    stride: Ints = 1,
    padding: Padding = 0,
    dilation: Ints = 1,
    groups: int = 1,
    *,
    flip: bool = False,
    out: Tensor = None,
) -> Tensor:
    """The gradient of the `x` of `conv2d(x, w, ...)`, whose shape is `input_size`.

    The result is channels-last if `dy` or `w` is.
    """
    call = Call("conv2d_backward_data", out, dy=dy, w=w)
    (dy, w), dtype = _operands(call, "w"), call.dtype()
    shape = _shape(call, "input_size", input_size)
    geometry = geometry_of(call, shape, w.shape, stride, padding, dilation, groups)
    call.require_shape("dy", geometry.output_shape)
    dx, scalars, groups = (
        _result(call, shape),
        _scalars(geometry, flag(call, "flip", flip)),
        geometry.groups,
    )
    if 0 in shape:
        return call.finish(dx)
    slopes, (filters, depth, *taps) = pixels_of(call, dy), w.shape
    spec: SourceSpec
    fields = _depthwise(geometry, flip)
    # A CPU transposes each run of adjacent pixels as it stores them.
    direct = not fields and not is_gpu(call.target) and geometry.axes[1].stride == 1
    with pixels_into(call, dx, direct) as pixels:
        if fields:
            weights = pixels_of(call, w.swapaxes(0, 1))[0]
            spec = DepthwiseBackwardDataSpec(dtype, **fields)
            call.run(spec, slopes, weights, pixels, *scalars[4:])
        else:
            weights = pixels_of(call, w).reshape(
                groups, filters // groups, *taps, depth
            )
            tile = _tile(call, depth, (16, 32, 64, 128))
            spec = Conv2dBackwardDataSpec(dtype, tile_channels=tile)
            slopes, pixels = _grouped(slopes, groups), _grouped(pixels, groups)
            call.run(spec, slopes, weights, pixels, *scalars)
    return call.finish(dx)


def _splits(call: Call, dy: Tensor, dw: Tensor) -> int:
    wanted = _GPU_BLOCKS if is_gpu(call.target) else _CPU_BLOCKS
    blocks = -(-math.prod(dw.shape) // _BLOCK_WEIGHTS)
    batch, _, height, width = dy.shape
    return max(min(wanted // blocks, int(batch * height * width) // _LEAST_PIXELS), 1)


def conv2d_backward_weights(
    dy: Tensor,
    x: Tensor,
    weight_size: Sequence[int],
    stride: Ints = 1,
    padding: Padding = 0,
    dilation: Ints = 1,
    groups: int = 1,
    *,
    flip: bool = False,
    out: Tensor = None,
) -> Tensor:
    """The gradient of the `w` of `conv2d(x, w, ...)`, whose shape is `weight_size`.

    The result is channels-last if `dy` or `x` is.
    """
    call = Call("conv2d_backward_weights", out, dy=dy, x=x)
    (dy, x), dtype = _operands(call, "x"), call.dtype()
    filters, depth, *taps = shape = _shape(call, "weight_size", weight_size)
    geometry = geometry_of(call, x.shape, shape, stride, padding, dilation, groups)
    call.require_shape("dy", geometry.output_shape)
    dw, scalars, groups = (
        _result(call, shape),
        _scalars(geometry, flag(call, "flip", flip)),
        geometry.groups,
    )
    if 0 in shape:
        return call.finish(dw)
    slopes, pixels, splits = (
        pixels_of(call, dy),
        pixels_of(call, x),
        _splits(call, dy, dw),
    )
    partial = splits > 1 and dtype != "f32"
    spec: SourceSpec
    if fields := _depthwise(geometry, flip):
        spec = DepthwiseBackwardWeightsSpec(dtype, partial, **fields)
        with (
            pixels_into(call, dw.swapaxes(0, 1)) as total,
            _parts_of(call, total[0], splits) as parts,
        ):
            call.run(spec, slopes, pixels, parts, *scalars[4:])
        return call.finish(dw)
    spec = Conv2dBackwardWeightsSpec(
        dtype,
        partial,
        tile_filters=_tile(call, filters // groups, (8, 32, 64, 128)),
        tile_depth=_tile(call, depth * math.prod(taps), (32, 64, 128, 192, 256)),
    )
    with pixels_into(call, dw) as total, _parts_of(call, total, splits) as parts:
        batch, height, width, channels = pixels.shape
        views = (
            slopes.reshape(-1, groups, filters // groups),
            pixels.reshape(batch, height, width * channels),
            parts.reshape(splits, groups, filters // groups, -1),
        )
        call.run(spec, *views, *dy.shape[2:], taps[1], depth, *scalars)
    return call.finish(dw)
