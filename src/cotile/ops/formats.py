"""Images of either memory format, for kernels that take them channels-last."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from ..kernels.transpose import TransposeSpec
from .arrays import Tensor
from .call import Call
from .geometry import CHANNELS_LAST


def _transpose(call: Call, x: Tensor, y: Tensor, shape: tuple[int, int, int]) -> None:
    count, rows, columns = shape
    views = x.reshape(shape), y.reshape(count, columns, rows)
    call.run(TransposeSpec(call.dtype()), *views)


def pixels_of(call: Call, x: Tensor) -> Tensor:
    """The dense `[N, H, W, C]` of an NCHW tensor: a view, or else a copy."""
    arrays, (batch, channels, height, width) = call.arrays, x.shape
    view = arrays.permute(x, CHANNELS_LAST)
    if arrays.is_contiguous(view) or not arrays.is_contiguous(x):
        return arrays.contiguous(view)
    copy = call.empty(view.shape, call.dtype())
    _transpose(call, x, copy, (batch, channels, height * width))
    return copy


@contextmanager
def pixels_into(call: Call, y: Tensor, any_strides: bool = False) -> Iterator[Tensor]:
    """An `[N, H, W, C]` to write. Then `y`, in either format, has its values."""
    view, (batch, channels, height, width) = (
        call.arrays.permute(y, CHANNELS_LAST),
        y.shape,
    )
    if any_strides or call.arrays.is_contiguous(view):
        yield view
    else:
        yield (pixels := call.empty(view.shape, call.dtype()))
        _transpose(call, pixels, y, (batch, height * width, channels))
