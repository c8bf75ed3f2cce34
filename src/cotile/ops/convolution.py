"""Forward convolution."""

from __future__ import annotations

from typing import NamedTuple

from ..kernels.spec import is_gpu
from ..runtime.cpu.threads import get_num_threads
from .arrays import Tensor
from .call import Call
from .convolution_choice import choose_spec, is_worth_transposing
from .formats import pixels_into, pixels_of
from .geometry import (
    CHANNELS_LAST,
    Axis,
    Ints,
    Padding,
    geometry_of,
    is_channels_last,
)
from .parameters import check_activation, flag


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
    geometry = geometry._replace(axes=axes)
    transposed = not (last or on_gpu) and is_worth_transposing(geometry)
    spec = choose_spec(
        geometry,
        on_gpu,
        dtype,
        last or transposed,
        flip=options.flip,
        bias=bias is not None,
        residual=residual is not None,
        activation=options.activation,
    )
    given = [tensor for tensor in call.tensors if tensor is not None]
    scalars = [geometry.groups, *(axis.before for axis in axes)]
    scalars += [] if on_gpu else [get_num_threads()]
    if transposed:
        inputs = [t if t is bias else pixels_of(call, as_images(t)) for t in given]
        with pixels_into(call, as_images(y)) as pixels:
            call.run(spec, *inputs, pixels, *scalars)
    else:
        inputs = [arrays.contiguous(in_memory_order(tensor)) for tensor in given]
        call.run(spec, *inputs, in_memory_order(y), *scalars)
    return call.finish(y)
