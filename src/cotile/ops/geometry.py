"""The geometry of a convolution: its options, its sizes and its memory format."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from .arrays import Arrays, Tensor
from .call import Call

# One int for every spatial axis, or one for each.
Ints = int | Sequence[int]
# Also "same" or "valid", or a pair (before, after) for each axis.
Padding = int | str | Sequence[int | Sequence[int]]

# `arrays.permute(x, CHANNELS_LAST)` shows NCHW as NHWC.
CHANNELS_LAST = (0, 2, 3, 1)
_LARGEST_OPTION = (1 << 24) - 1


class Axis(NamedTuple):
    """Tap `t` of output `o` reads input `o * stride + t * dilation - before`."""

    size: int
    taps: int
    stride: int
    dilation: int
    before: int
    after: int

    @property
    def reach(self) -> int:
        """The inputs from the first tap to the last."""
        return (self.taps - 1) * self.dilation + 1

    @property
    def outputs(self) -> int:
        return (self.before + self.size + self.after - self.reach) // self.stride + 1


class Geometry(NamedTuple):
    """`channels` of the input and `filters` of the result count all the groups."""

    batch: int
    channels: int
    filters: int
    groups: int
    axes: tuple[Axis, ...]

    @property
    def output_shape(self) -> tuple[int, ...]:
        return (self.batch, self.filters, *(axis.outputs for axis in self.axes))


def ints_of(call: Call, name: str, given: Any, count: int, least: int) -> list[int]:
    items = given if isinstance(given, tuple | list) else [given]
    with suppress(TypeError):
        values = [operator.index(item) for item in items]
        fit = all(least <= value <= _LARGEST_OPTION for value in values)
        if fit and len(values) in (1, count):
            return values * (count // len(values))
    hint = f"pass an int from {least} to {_LARGEST_OPTION}"
    hint += f", or {count} of them" if count > 1 else ""
    raise call.error("argument-range", f"'{name}' is {given!r}", hint)


def _padded(call: Call, axes: Sequence[Axis], padding: Padding) -> list[Axis]:
    if isinstance(padding, str):
        if padding not in ("same", "valid"):
            hint = 'pass "same", "valid" or ints'
            raise call.error("argument-range", f"'padding' is {padding!r}", hint)
        if padding == "same" and any(axis.stride > 1 for axis in axes):
            problem = "the padding \"same\" needs a 'stride' of 1"
            raise call.error("argument-range", problem, "pass the padding as ints")
        totals = [(axis.reach - 1) * (padding == "same") for axis in axes]
        ends = [[total // 2, total - total // 2] for total in totals]
    elif isinstance(padding, tuple | list) and len(padding) == len(axes):
        ends = [ints_of(call, "padding", item, 2, 0) for item in padding]
    else:
        ends = [[n, n] for n in ints_of(call, "padding", padding, len(axes), 0)]
    return [
        axis._replace(before=before, after=after)
        for axis, (before, after) in zip(axes, ends, strict=True)
    ]


def geometry_of(
    call: Call,
    x_shape: Sequence[int],
    w_shape: Sequence[int],
    stride: Ints,
    padding: Padding,
    dilation: Ints,
    groups: int,
    rank: int = 2,
) -> Geometry:
    """Of an input `[N, C, ...]` and weights `[K, C / groups, ...]`, checked.

    `rank` counts the spatial axes.
    """
    shapes = f"the input is {list(x_shape)} and the weights are {list(w_shape)}"
    if len(x_shape) != rank + 2 or len(w_shape) != rank + 2:
        hint = f"pass tensors of rank {rank + 2}"
        raise call.error("argument-shape", shapes, hint)
    (batch, channels, *sizes), (filters, depth, *taps) = x_shape, w_shape
    (groups,) = ints_of(call, "groups", groups, 1, 1)
    if depth * groups != channels or filters % groups:
        hint = (
            f"with groups={groups}, pass weights [K, C / {groups}, ...] "
            f"for C channels, where {groups} divides K and C"
        )
        raise call.error("argument-shape", shapes, hint)
    if 0 in taps:
        raise call.error("argument-shape", shapes, "pass filters of at least one tap")
    strides = ints_of(call, "stride", stride, rank, 1)
    dilations = ints_of(call, "dilation", dilation, rank, 1)
    options = zip(sizes, taps, strides, dilations, strict=True)
    axes = _padded(call, [Axis(*option, 0, 0) for option in options], padding)
    if any(axis.outputs < 1 for axis in axes):
        reach = [axis.reach for axis in axes]
        room = [axis.before + axis.size + axis.after for axis in axes]
        problem = f"the filters span {reach}, but the padded input only {room}"
        raise call.error("argument-shape", problem, "pass more padding")
    return Geometry(batch, channels, filters, groups, tuple(axes))


def is_channels_last(arrays: Arrays, x: Tensor) -> bool:
    """Whether PyTorch takes a tensor of rank 4 to have that memory format.

    Its strides must grow in the order C, W, H, N, each clearing the axis before it.
    Strides that would serve both formats alike count as contiguous.
    """
    strides, shape = arrays.strides(x), x.shape
    least = strides[1]
    if least <= 0:
        return False
    for axis in (1, 3, 2):
        if strides[axis] < least or not shape[axis]:
            return False
        least = strides[axis] * shape[axis]
    return bool(shape[0] and strides[0] >= least > strides[1])
