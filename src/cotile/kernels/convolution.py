"""Forward convolution in two dimensions."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from .activations import activation_macro, require_activation
from .spec import (
    FLOATS,
    Recipe,
    SourceSpec,
    build_spec,
    co_type,
    is_gpu,
    require_choice,
    require_int,
    tunable,
)

if TYPE_CHECKING:
    from ..ir import KernelDef

_FLAGS = ("channels_last", "flip", "bias", "residual")


@dataclass(frozen=True)
class _Convolution(SourceSpec):
    dtype: str = "f32"
    taps: tuple[int, int] = (3, 3)
    stride: tuple[int, int] = (1, 1)
    dilation: tuple[int, int] = (1, 1)
    channels_last: bool = False
    flip: bool = False
    bias: bool = False
    residual: bool = False
    activation: str | None = None

    def check(self, arch: str) -> None:
        require_choice("dtype", self.dtype, FLOATS)
        require_activation(self.activation)
        for name in _FLAGS:
            require_choice(name, getattr(self, name), (False, True))
        for name in ("taps", "stride", "dilation"):
            pair = getattr(self, name)
            if not isinstance(pair, tuple) or len(pair) != 2:
                raise ValueError(f"{name} is {pair!r}: give a tuple (height, width)")
            for axis, value in enumerate(pair):
                require_int(f"{name}[{axis}]", value)

    def _kind(self, arch: str) -> str:
        return "gpu" if is_gpu(arch) else "nhwc" if self.channels_last else "nchw"

    def _macros(self) -> dict[str, object]:
        return {
            "T": co_type(self.dtype),
            "R": self.taps[0],
            "S": self.taps[1],
            "STRIDE_H": self.stride[0],
            "STRIDE_W": self.stride[1],
            "DILATION_H": self.dilation[0],
            "DILATION_W": self.dilation[1],
            "CHANNELS_LAST": int(self.channels_last),
            "FLIP": int(self.flip),
            "HAS_BIAS": int(self.bias),
            "HAS_RESIDUAL": int(self.residual),
            "HAS_EPILOGUE": int(self.bias or self.residual or bool(self.activation)),
            "ACTIVATION": activation_macro(self.activation),
            **{name.upper(): n for name, n in self.tiles.items() if n is not None},
        }


@dataclass(frozen=True)
class Conv2dSpec(_Convolution):
    """`conv2d(x, w, [bias], [residual], y, groups, top, left)`, as a matrix product."""

    grouped: bool = False
    pointwise: bool = False
    tile_pixels: int | None = tunable()
    tile_filters: int | None = tunable()
    tile_depth: int | None = tunable()

    def defaults(self, arch: str) -> Mapping[str, int]:
        if is_gpu(arch):
            return {"tile_pixels": 128, "tile_filters": 64, "tile_depth": 32}
        if self.channels_last:
            return {"tile_pixels": 96, "tile_filters": 256}
        return {"tile_pixels": 256, "tile_filters": 512}

    def candidates(self, arch: str) -> Mapping[str, Sequence[int]]:
        if is_gpu(arch):
            sides = (64, 128)
            return {"tile_pixels": sides, "tile_filters": sides, "tile_depth": (32, 64)}
        return {"tile_pixels": (64, 96, 192, 256), "tile_filters": (128, 256, 512)}

    def recipe(self, arch: str) -> Recipe:
        flags = {
            "GROUPED": int(self.grouped),
            "POINTWISE": int(self.pointwise),
            "NARROW": int(self.dtype != "f32"),
        }
        return Recipe(f"conv2d_{self._kind(arch)}.co", self._macros() | flags)


@dataclass(frozen=True)
class DepthwiseConv2dSpec(_Convolution):
    """The same convolution summed tap by tap, for groups too narrow for a product."""

    group: tuple[int, int] = (1, 1)
    tile_rows: int | None = tunable()
    tile_columns: int | None = tunable()
    tile_groups: int | None = tunable()
    tile_pixels: int | None = tunable()
    threads: int | None = tunable()

    def defaults(self, arch: str) -> Mapping[str, int]:
        if is_gpu(arch):
            return {"threads": 128}
        if self.channels_last:
            return {"tile_rows": 14, "tile_columns": 14, "tile_groups": 32}
        return {"tile_pixels": 2048}

    def candidates(self, arch: str) -> Mapping[str, Sequence[int]]:
        return {name: (n // 2, n, 2 * n) for name, n in self.defaults(arch).items()}

    def recipe(self, arch: str) -> Recipe:
        return Recipe(
            f"depthwise_{self._kind(arch)}.co",
            self._macros()
            | {"GROUP_CHANNELS": self.group[0], "GROUP_FILTERS": self.group[1]},
        )


def build_depthwise_conv2d(spec: DepthwiseConv2dSpec, arch: str = "cpu") -> KernelDef:
    return build_spec(spec, arch)


def build_conv2d(spec: Conv2dSpec, arch: str = "cpu") -> KernelDef:
    return build_spec(spec, arch)
