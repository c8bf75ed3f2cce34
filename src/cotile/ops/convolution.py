"""Forward convolution."""

from __future__ import annotations

from typing import Any, NamedTuple

from ..kernels.activations import ACTIVATIONS
from ..kernels.convolution import Conv2dSpec, DepthwiseConv2dSpec
from ..kernels.spec import SourceSpec, is_gpu
from ..runtime.cpu.threads import get_num_threads
from .arrays import Tensor
from .call import Call
from .geometry import (
    CHANNELS_LAST,
    Axis,
    Ints,
    Padding,
    geometry_of,
    is_channels_last,
)

_MAX_PLANS = 1024


class _Options(NamedTuple):
    rank: int
    stride: Ints
    padding: Padding
    dilation: Ints
    groups: int
    activation: str | None
    flip: bool


class _Plan(NamedTuple):
    """`view` indexes a tensor like x as NCHW, and `order` is that of y in memory."""

    spec: SourceSpec
    shape: tuple[int, ...]
    view: tuple[Any, ...] | None
    order: tuple[int, ...] | None
    scalars: tuple[int, ...]


_PLANS: dict[object, _Plan] = {}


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
    options = _Options(2, stride, padding, dilation, groups, activation, bool(flip))
    return _convolve(call, options)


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
    options = _Options(1, stride, padding, dilation, groups, activation, bool(flip))
    return _convolve(call, options)


def _convolve(call: Call, options: _Options) -> Tensor:
    x, w, bias, residual = call.tensors
    if w is None:
        raise call.error("argument-type", "'w' is None", "pass the filters")
    arrays, dtype = call.arrays, call.dtype()
    spec, shape, view, order, scalars = _known_plan(call, dtype, options)
    call.require_shape("bias", w.shape[:1])
    call.require_shape("residual", shape)
    result = call.output(shape, dtype, order)

    def prepared(tensor: Tensor, view: tuple[Any, ...] | None) -> Tensor:
        tensor = tensor if view is None else tensor[view]
        is_last = order is not None
        return arrays.permute(tensor, CHANNELS_LAST) if is_last else tensor

    inputs = [prepared(x, view), prepared(w, None if w.ndim == 4 else _AS_IMAGES)]
    if bias is not None:
        inputs.append(bias)
    if residual is not None:
        inputs.append(prepared(residual, view))
    if type(spec) is Conv2dSpec and not is_gpu(call.target):
        scalars += (get_num_threads(),)
    if 0 not in shape:
        y = prepared(result, view)
        call.run(spec, *map(arrays.contiguous, inputs), y, *scalars)
    return call.finish(result)


_AS_IMAGES = (slice(None), slice(None), None)


def _known_plan(call: Call, dtype: str, options: _Options) -> _Plan:
    x, w, bias, residual = call.tensors
    layouts = x.shape, w.shape, call.arrays.strides(x), call.arrays.strides(w)
    key = layouts, options, dtype, bias is None, residual is None, call.target
    try:
        return _PLANS[key]
    except TypeError:  # An option is a list.
        return _plan(call, dtype, options)
    except KeyError:
        if len(_PLANS) >= _MAX_PLANS:
            _PLANS.clear()
    return _PLANS.setdefault(key, _plan(call, dtype, options))


def _plan(call: Call, dtype: str, options: _Options) -> _Plan:
    x, w, bias, residual = call.tensors
    rank, stride, padding, dilation, groups, activation, flip = options
    if activation is not None and activation not in ACTIVATIONS:
        hint = f"pass None or one of {', '.join(ACTIVATIONS)}"
        problem = f"there is no activation {activation!r}"
        raise call.error("argument-range", problem, hint)
    batched = x.ndim != rank + 1
    x_shape = x.shape if batched else (1, *x.shape)
    geometry = geometry_of(
        call, x_shape, w.shape, stride, padding, dilation, groups, rank
    )
    view = (slice(None) if batched else None, slice(None), *[None] * (2 - rank))
    last = rank == 2 and any(is_channels_last(call.arrays, t) for t in (x[view], w))
    order = (CHANNELS_LAST if batched else (1, 2, 0)) if last else None
    axes = (Axis(1, 1, 1, 1, 0, 0), *geometry.axes)[-2:]
    _, taps, strides, dilations, before, after = zip(*axes, strict=True)
    group = w.shape[1], geometry.filters // geometry.groups
    spec = Conv2dSpec(
        dtype,
        taps,
        strides,
        dilations,
        channels_last=last,
        flip=flip,
        bias=bias is not None,
        residual=residual is not None,
        activation=activation,
        tile_filters=next((n for n in (16, 32) if last and group[1] <= n), None),
        grouped=geometry.groups > 1,
        pointwise=taps == strides == (1, 1) and before == after == (0, 0),
    )
    if (geometry.groups >= 8 and max(group) <= 8) if last else group[1] <= 4:
        spec = DepthwiseConv2dSpec(
            dtype,
            taps,
            strides,
            dilations,
            last,
            flip,
            bias is not None,
            residual is not None,
            activation,
            group,
        )
    shape = geometry.output_shape[0 if batched else 1 :]
    scalars = geometry.groups, *before
    return _Plan(spec, shape, None if x.ndim == 4 else view, order, scalars)
