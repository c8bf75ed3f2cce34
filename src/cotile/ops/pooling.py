"""Pooling of images `[N, C, H, W]` or `[C, H, W]`, in either memory format."""

from __future__ import annotations

import math
from functools import cache

from ..kernels.pooling import Pool2dSpec
from ..kernels.spec import Pair
from .arrays import Tensor
from .call import Call
from .geometry import CHANNELS_LAST, Axis, Ints, ints_of, is_channels_last
from .parameters import flag
from .reductions import reduce_axes

# A kernel visits the taps in the padding too.
_MAX_PADDING = 1024

_spec = cache(Pool2dSpec)


def _pair(call: Call, name: str, given: object, least: int = 1) -> Pair:
    vertical, horizontal = ints_of(call, name, given, 2, least)
    return vertical, horizontal


def _outputs(call: Call, axis: Axis, ceil_mode: bool) -> int:
    if axis.before > (most := min(axis.taps // 2, _MAX_PADDING)):
        problem = f"the padding is {axis.before} for a window of {axis.taps}"
        raise call.error("argument-range", problem, f"pass at most {most}")
    count = axis.outputs
    if ceil_mode:
        count = axis._replace(after=axis.after + axis.stride - 1).outputs
        # No window starts after the image.
        count -= (count - 1) * axis.stride >= axis.before + axis.size
    if count < 1 or not axis.size:
        problem = f"a window spans {axis.reach}, but the image only {axis.size}"
        raise call.error("argument-shape", problem, "pass a larger image")
    return count


def _pool(
    call: Call,
    mode: str,
    window: Ints,
    stride: Ints | None,
    padding: Ints,
    dilation: Ints,
    ceil_mode: bool,
    *divisor: int,
) -> Tensor:
    (x,), arrays, dtype = call.tensors, call.arrays, call.dtype()
    if x.ndim not in (3, 4):
        hint = "pass [N, C, H, W] or [C, H, W]"
        raise call.error("argument-rank", f"'x' has the shape {list(x.shape)}", hint)
    taps = _pair(call, "kernel_size", window)
    is_default = stride is None or (isinstance(stride, tuple | list) and not stride)
    strides = taps if is_default else _pair(call, "stride", stride)
    pads = _pair(call, "padding", padding, 0)
    gaps = _pair(call, "dilation", dilation)
    *outer, height, width = x.shape
    axes = map(Axis, (height, width), taps, strides, gaps, pads, pads)
    ceil_mode = flag(call, "ceil_mode", ceil_mode)
    rows, columns = (_outputs(call, axis, ceil_mode) for axis in axes)
    is_global = taps == (height, width) and pads == (0, 0) and gaps == (1, 1)
    if is_global and not divisor:
        return reduce_axes(call, "amax" if mode == "max" else "mean", (-2, -1), True)
    channels_last = x.ndim == 4 and is_channels_last(arrays, x)
    order = CHANNELS_LAST if channels_last else None
    y = call.output((*outer, rows, columns), dtype, order)
    if channels_last:
        views = [arrays.permute(t, CHANNELS_LAST) for t in (x, y)]
    else:
        views = [t.reshape(math.prod(outer), *t.shape[-2:]) for t in (x, y)]
    # A stride that is never taken would only make the kernel's lines longer.
    strides = strides[0], strides[1] if columns > 1 else 1
    spec = _spec(mode, dtype, taps, strides, pads, gaps, channels_last)
    call.run(spec, *views, *divisor)
    return call.finish(y)


def max_pool2d(
    x: Tensor,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Ints = 0,
    dilation: Ints = 1,
    ceil_mode: bool = False,
    *,
    out: Tensor = None,
) -> Tensor:
    """The largest element of each window, or NaN if it holds one."""
    call = Call("max_pool2d", out, x=x)
    return _pool(call, "max", kernel_size, stride, padding, dilation, ceil_mode)


def avg_pool2d(
    x: Tensor,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Ints = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
    *,
    out: Tensor = None,
) -> Tensor:
    """The mean of each window, summed in f32."""
    call = Call("avg_pool2d", out, x=x)
    options = kernel_size, stride, padding, 1, ceil_mode
    with_padding = flag(call, "count_include_pad", count_include_pad)
    if divisor_override is None:
        return _pool(call, "mean" if with_padding else "mean_inside", *options)
    (divisor,) = ints_of(call, "divisor_override", divisor_override, 1, 1)
    return _pool(call, "divided_sum", *options, divisor)
