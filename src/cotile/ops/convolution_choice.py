"""Which kernel a forward convolution takes."""

from __future__ import annotations

import math
from dataclasses import replace
from functools import lru_cache
from typing import Any

from ..kernels.convolution import (
    Conv2dSpec,
    DepthwiseConv2dSpec,
    DilatedConv2dSpec,
    DirectConv2dSpec,
    ShallowConv2dSpec,
)
from ..kernels.spec import SourceSpec
from .geometry import Axis, Geometry

# Up to this many channels and filters a group, a sum tap by tap beats a product.
_DIRECT_WIDTH = 8
# Channels-last, that sum has a group in each lane, and wastes too many below this.
_DIRECT_GROUPS = 8
# It copies all that a filter spans, also between taps and between pixels.
_DIRECT_AREA, _DIRECT_STRIDE = 1 << 14, 4
# The fewest channels of a depthwise convolution that has one in each lane.
_DEPTHWISE_CHANNELS = 32
# With more taps, a channels-last one gains by copying x into a padded buffer.
_IN_PLACE_TAPS = 9
# Channels-first planes of up to so many pixels are too small for a pixel in each lane.
_SMALL_PLANE = 256
# A shallow convolution's most channels a group, fewest filters, and longest filter row.
_SHALLOW_CHANNELS, _SHALLOW_FILTERS, _SHALLOW_TAPS = 32, 6, 7
# The most weights of a group, which each block transposes, and the channels of a block.
_SHALLOW_WEIGHTS, _SHALLOW_BLOCK = 20_000, 64
# The least side of its result, and the most that its filter spans.
_SHALLOW_SIDE, _SHALLOW_REACH = 6, 17
# Products tap by tap pay where so few taps meet x, given the channels and the pixels.
_DILATED_SHARE, _DILATED_CHANNELS, _DILATED_PIXELS = 0.85, 64, 128
# With so few, they also pay for a change of the memory format.
_TRANSPOSED_SHARE = 0.6
# A channels-last product of up to so many filters gets a tile of just their vectors.
_FEW_FILTERS, _VECTOR = 96, 16
# Channels-first, a patch of so few rows makes small copies, which a wide tile enlarges.
_FEW_ROWS, _WIDE_TILE = 12, 256


@lru_cache(1024)
def choose_spec(
    geometry: Geometry, on_gpu: bool, dtype: str, last: bool, **fused: Any
) -> SourceSpec:
    _, taps, stride, dilation, before, after = zip(*geometry.axes, strict=True)
    common: dict[str, Any] = {"taps": taps, "stride": stride, "dilation": dilation}
    common |= {"dtype": dtype, "channels_last": last, **fused}
    groups = geometry.groups
    channels, filters = group = _group(geometry)
    in_lanes = last and not on_gpu
    if not on_gpu and _is_depthwise(geometry, last):
        columns = None if last else _strip(geometry)
        return DepthwiseConv2dSpec(**common, tile_columns=columns)
    if not on_gpu and _is_shallow(geometry, last):
        together = min(max(_SHALLOW_BLOCK // max(group), 1), groups)
        return ShallowConv2dSpec(
            **common, group=group, tile_groups=together, tile_columns=_strip(geometry)
        )
    narrow = 0 < channels <= _DIRECT_WIDTH and filters <= _DIRECT_WIDTH
    if (
        narrow
        and _is_compact(geometry)
        and groups >= (_DIRECT_GROUPS if in_lanes else 2)
    ):
        rows = None if last or on_gpu else _rows_at_once(geometry, channels)
        return DirectConv2dSpec(**common, group=group, tile_rows=rows)
    if in_lanes and _is_mostly_padding(geometry):
        return DilatedConv2dSpec(**common)
    pointwise = taps == stride == (1, 1) and before == after == (0, 0)
    spec = Conv2dSpec(**common, grouped=groups > 1, pointwise=pointwise)
    if in_lanes and filters <= _FEW_FILTERS:
        return replace(spec, tile_filters=filters + -filters % _VECTOR)
    if not (last or on_gpu) and channels * taps[0] <= _FEW_ROWS:
        return replace(spec, tile_pixels=_WIDE_TILE)
    return spec


def is_worth_transposing(geometry: Geometry) -> bool:
    """Whether a CPU is done sooner with channels-last copies of the tensors."""
    return _is_mostly_padding(geometry, _TRANSPOSED_SHARE)


def _group(geometry: Geometry) -> tuple[int, int]:
    return geometry.channels // geometry.groups, geometry.filters // geometry.groups


def _taps(geometry: Geometry) -> int:
    return math.prod(axis.taps for axis in geometry.axes)


def _pixels(geometry: Geometry) -> int:
    return math.prod(axis.outputs for axis in geometry.axes)


def _strip(geometry: Geometry) -> int:
    """Enough sums to hide their latency, of which few lie beyond the end of a row."""
    return min((7, 8), key=lambda width: -geometry.axes[1].outputs % width)


def _is_compact(geometry: Geometry) -> bool:
    area = math.prod(axis.reach for axis in geometry.axes)
    return area <= _DIRECT_AREA and all(
        a.stride <= _DIRECT_STRIDE for a in geometry.axes
    )


def _is_small(geometry: Geometry) -> bool:
    return _pixels(geometry) <= _SMALL_PLANE and _is_compact(geometry)


def _is_depthwise(geometry: Geometry, last: bool) -> bool:
    if _group(geometry) != (1, 1) or geometry.groups < _DEPTHWISE_CHANNELS:
        return False
    return _taps(geometry) <= _IN_PLACE_TAPS if last else _is_small(geometry)


def _is_shallow(geometry: Geometry, last: bool) -> bool:
    (channels, filters), across = _group(geometry), geometry.axes[1]
    fits = (
        0 < channels <= _SHALLOW_CHANNELS
        and filters >= _SHALLOW_FILTERS
        and channels * filters * _taps(geometry) <= _SHALLOW_WEIGHTS
        and 1 < across.taps <= _SHALLOW_TAPS
        and all(axis.outputs >= _SHALLOW_SIDE for axis in geometry.axes)
        and all(axis.reach <= _SHALLOW_REACH for axis in geometry.axes)
        and _is_compact(geometry)
    )
    if last or not fits:
        return fits
    # Its results are then stored one by one, which only a deep sum makes up for.
    strided = across.stride > 1 and channels >= _DIRECT_WIDTH
    small = _is_small(geometry) and channels > _DIRECT_WIDTH
    return geometry.groups > 1 and (strided or small)


def _is_mostly_padding(geometry: Geometry, share: float = _DILATED_SHARE) -> bool:
    return (
        any(axis.dilation > 1 for axis in geometry.axes)
        and _group(geometry)[0] >= _DILATED_CHANNELS
        and _pixels(geometry) >= _DILATED_PIXELS
        and math.prod(map(_share_inside, geometry.axes)) <= share
    )


def _share_inside(axis: Axis) -> float:
    """Roughly, the share of all the taps of all the outputs that are not padding."""
    span = axis.outputs * axis.stride
    starts = (tap * axis.dilation - axis.before for tap in range(axis.taps))
    inside = sum(max(min(at + span, axis.size) - max(at, 0), 0) for at in starts)
    return inside / (span * axis.taps)


def _rows_at_once(geometry: Geometry, channels: int) -> int:
    """More rows share more loads, but make more and shorter copies."""
    down, across = geometry.axes
    if down.taps == 1 or down.outputs == 1:
        return 1
    return 4 if down.outputs >= 24 and channels * down.taps * across.taps >= 24 else 2
