"""The gradients of a convolution in two dimensions, on channels-last tensors.

Tap `r` of output row `oh` meets the input row `oh * stride_h + r * dilation_h - top`,
and likewise along columns. The *geometry* of a call is the six ints `stride_h`,
`stride_w`, `dilation_h`, `dilation_w`, `top` and `left`.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from .spec import (
    FLOATS,
    Pair,
    Recipe,
    SourceSpec,
    build_spec,
    co_type,
    is_gpu,
    require_choice,
    require_pair,
    tunable,
)

if TYPE_CHECKING:
    from ..ir import KernelDef


@dataclass(frozen=True)
class _Gradient(SourceSpec):
    dtype: str = "f32"

    def check(self, arch: str) -> None:
        require_choice("dtype", self.dtype, FLOATS)

    def candidates(self, arch: str) -> Mapping[str, Sequence[int]]:
        return {name: (n // 2, n, 2 * n) for name, n in self.defaults(arch).items()}

    def _macros(self, arch: str) -> dict[str, object]:
        tiles = {name.upper(): n for name, n in self.tiles.items()}
        return {"T": co_type(self.dtype), "ON_GPU": int(is_gpu(arch)), **tiles}


@dataclass(frozen=True)
class Conv2dBackwardDataSpec(_Gradient):
    """`conv2d_backward_data(dy, w, dx, *geometry)`, for `G` groups.

    `dy` is `[N, OH, OW, G, KG]`, `w` is `[G, KG, R, S, CG]`, and `dx` is
    `[N, H, W, G, CG]`.
    """

    tile_pixels: int | None = tunable()
    tile_channels: int | None = tunable()
    tile_filters: int | None = tunable()

    def defaults(self, arch: str) -> Mapping[str, int]:
        if is_gpu(arch):
            return {"tile_pixels": 128, "tile_channels": 64, "tile_filters": 32}
        return {"tile_pixels": 48, "tile_channels": 64, "tile_filters": 256}

    def recipe(self, arch: str) -> Recipe:
        return Recipe("conv2d_backward_data.co", self._macros(arch))


@dataclass(frozen=True)
class _WeightGradient(_Gradient):
    """The result has a first axis of parts to add up. They are f32 if `partial`."""

    partial: bool = False

    def _macros(self, arch: str) -> dict[str, object]:
        result = "f32" if self.partial else co_type(self.dtype)
        return super()._macros(arch) | {"RESULT": result}


@dataclass(frozen=True)
class Conv2dBackwardWeightsSpec(_WeightGradient):
    """`conv2d_backward_weights(dy, x, dw, OH, OW, S, CG, *geometry)`, for `G` groups.

    `dy` is `[N * OH * OW, G, KG]`, `x` is `[N, H, W * C]`, and `dw` is
    `[_, G, KG, R * S * CG]`.
    """

    tile_pixels: int | None = tunable()
    tile_filters: int | None = tunable()
    tile_depth: int | None = tunable()

    def defaults(self, arch: str) -> Mapping[str, int]:
        if is_gpu(arch):
            return {"tile_pixels": 32, "tile_filters": 64, "tile_depth": 64}
        return {"tile_pixels": 128, "tile_filters": 128, "tile_depth": 192}

    def recipe(self, arch: str) -> Recipe:
        return Recipe("conv2d_backward_weights.co", self._macros(arch))


@dataclass(frozen=True)
class _Depthwise(_Gradient):
    """Of the geometry, a call gives only `top` and `left`. `flip` negates dilations."""

    taps: Pair = (3, 3)
    stride: Pair = (1, 1)
    dilation: Pair = (1, 1)
    flip: bool = False

    def check(self, arch: str) -> None:
        super().check(arch)
        for name in ("taps", "stride", "dilation"):
            require_pair(name, getattr(self, name))

    def _macros(self, arch: str) -> dict[str, object]:
        names = ("R", "S", "STRIDE_H", "STRIDE_W", "DILATION_H", "DILATION_W")
        dilation = (-n if self.flip else n for n in self.dilation)
        values = (*self.taps, *self.stride, *dilation)
        return super()._macros(arch) | dict(zip(names, values, strict=True))


@dataclass(frozen=True)
class DepthwiseBackwardDataSpec(_Depthwise):
    """`depthwise_backward_data(dy, w, dx, top, left)`, where `w` is `[R, S, C]`."""

    def recipe(self, arch: str) -> Recipe:
        return Recipe("depthwise_backward_data.co", self._macros(arch))


@dataclass(frozen=True)
class DepthwiseBackwardWeightsSpec(_Depthwise, _WeightGradient):
    """`depthwise_backward_weights(dy, x, dw, top, left)`; `dw` is `[_, R, S, C]`."""

    tile_channels: int | None = tunable()

    def defaults(self, arch: str) -> Mapping[str, int]:
        return {"tile_channels": 128}

    def recipe(self, arch: str) -> Recipe:
        return Recipe("depthwise_backward_weights.co", self._macros(arch))


def build_conv2d_backward_data(
    spec: Conv2dBackwardDataSpec | DepthwiseBackwardDataSpec, arch: str = "cpu"
) -> KernelDef:
    return build_spec(spec, arch)


def build_conv2d_backward_weights(
    spec: Conv2dBackwardWeightsSpec | DepthwiseBackwardWeightsSpec, arch: str = "cpu"
) -> KernelDef:
    return build_spec(spec, arch)
