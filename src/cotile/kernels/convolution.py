"""Forward convolution in two dimensions: as a matrix product, or tap by tap."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from .activations import activation_macro, require_activation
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
class _Convolution(SourceSpec):
    """`conv2d(x, w, [bias], [residual], y, groups, top, left, [workers])`.

    Tensors have their axes in the order of their memory. Only a CPU takes `workers`.
    """

    dtype: str = "f32"
    taps: Pair = (3, 3)
    stride: Pair = (1, 1)
    dilation: Pair = (1, 1)
    channels_last: bool = False
    flip: bool = False
    bias: bool = False
    residual: bool = False
    activation: str | None = None

    def check(self, arch: str) -> None:
        require_choice("dtype", self.dtype, FLOATS)
        require_activation(self.activation)
        for name in ("taps", "stride", "dilation"):
            require_pair(name, getattr(self, name))

    def candidates(self, arch: str) -> Mapping[str, Sequence[int]]:
        return {name: (n // 2, n, 2 * n) for name, n in self.defaults(arch).items()}

    def _form(self, arch: str) -> str:
        return "gpu" if is_gpu(arch) else "nhwc" if self.channels_last else "nchw"

    def _recipe(self, file: str, arch: str, **own: int) -> Recipe:
        numbers = {
            "R": self.taps[0],
            "S": self.taps[1],
            "STRIDE_H": self.stride[0],
            "STRIDE_W": self.stride[1],
            "DILATION_H": self.dilation[0],
            "DILATION_W": self.dilation[1],
            "ON_GPU": is_gpu(arch),
            "CHANNELS_LAST": self.channels_last,
            "FLIP": self.flip,
            "HAS_BIAS": self.bias,
            "HAS_RESIDUAL": self.residual,
            **{name.upper(): n for name, n in self.tiles.items() if n is not None},
            **own,
        }
        defines = {
            "T": co_type(self.dtype),
            "ACTIVATION": activation_macro(self.activation),
            **{name: int(n) for name, n in numbers.items()},
        }
        return Recipe(file, defines)


@dataclass(frozen=True)
class Conv2dSpec(_Convolution):
    """Any convolution, as a product of the filters and the patches under the pixels.

    `groups` must be 1 unless `grouped`. `pointwise` promises a 1x1 filter, a stride of
    1 and no padding, so that x is its own patches.
    """

    grouped: bool = False
    pointwise: bool = False
    tile_pixels: int | None = tunable()
    tile_filters: int | None = tunable()
    tile_depth: int | None = tunable()

    def check(self, arch: str) -> None:
        super().check(arch)
        if self.pointwise and not self.taps == self.stride == (1, 1):
            raise ValueError(
                f"taps is {self.taps} and stride is {self.stride}: "
                "make both (1, 1), or leave out pointwise"
            )

    def defaults(self, arch: str) -> Mapping[str, int]:
        if is_gpu(arch):
            return {"tile_pixels": 64, "tile_filters": 64, "tile_depth": 32}
        if self.channels_last:
            return {"tile_pixels": 96, "tile_filters": 256}
        return {"tile_pixels": 64, "tile_filters": 512}

    def recipe(self, arch: str) -> Recipe:
        return self._recipe(
            f"conv2d_{self._form(arch)}.co",
            arch,
            GROUPED=self.grouped,
            POINTWISE=self.pointwise,
            NARROW=self.dtype != "f32",
            HAS_EPILOGUE=self.bias or self.residual or bool(self.activation),
        )


@dataclass(frozen=True)
class DirectConv2dSpec(_Convolution):
    """Tap by tap, for groups too narrow for a product.

    `group` has the channels and the filters of one group.
    """

    group: Pair = (1, 1)
    tile_rows: int | None = tunable()
    tile_columns: int | None = tunable()
    tile_groups: int | None = tunable()
    tile_pixels: int | None = tunable()
    threads: int | None = tunable()

    def check(self, arch: str) -> None:
        super().check(arch)
        require_pair("group", self.group)

    def defaults(self, arch: str) -> Mapping[str, int]:
        if is_gpu(arch):
            return {"threads": 128}
        if self.channels_last:
            return {"tile_rows": 14, "tile_columns": 14, "tile_groups": 32}
        return {"tile_pixels": 2048, "tile_rows": 2}

    def recipe(self, arch: str) -> Recipe:
        channels, filters = self.group
        return self._recipe(
            f"conv2d_direct_{self._form(arch)}.co",
            arch,
            GROUP_CHANNELS=channels,
            GROUP_FILTERS=filters,
        )


@dataclass(frozen=True)
class DepthwiseConv2dSpec(_Convolution):
    """One filter for each channel, on a CPU. Channels-first, it is for small images."""

    channels_last: bool = True
    tile_rows: int | None = tunable()
    tile_columns: int | None = tunable()
    tile_channels: int | None = tunable()

    def check(self, arch: str) -> None:
        super().check(arch)
        _require_cpu(arch, "DirectConv2dSpec")

    def defaults(self, arch: str) -> Mapping[str, int]:
        if self.channels_last:
            return {"tile_rows": 28, "tile_columns": 4}
        return {"tile_columns": 7, "tile_channels": 32}

    def recipe(self, arch: str) -> Recipe:
        return self._recipe(f"conv2d_depthwise_{self._form(arch)}.co", arch)


@dataclass(frozen=True)
class ShallowConv2dSpec(_Convolution):
    """Tap by tap on a CPU, for groups of few channels whose filters fill a vector.

    `group` has the channels and the filters of one group.
    """

    group: Pair = (3, 64)
    tile_rows: int | None = tunable()
    tile_columns: int | None = tunable()
    tile_groups: int | None = tunable()

    def check(self, arch: str) -> None:
        super().check(arch)
        _require_cpu(arch, "Conv2dSpec")
        require_pair("group", self.group)

    def defaults(self, arch: str) -> Mapping[str, int]:
        return {"tile_rows": 14, "tile_columns": 7, "tile_groups": 1}

    def candidates(self, arch: str) -> Mapping[str, Sequence[int]]:
        return {
            "tile_rows": (7, 14, 28),
            "tile_columns": (6, 7, 8),
            "tile_groups": (1, 2, 4, 8),
        }

    def recipe(self, arch: str) -> Recipe:
        channels, filters = self.group
        return self._recipe(
            "conv2d_shallow.co", arch, GROUP_CHANNELS=channels, GROUP_FILTERS=filters
        )


@dataclass(frozen=True)
class DilatedConv2dSpec(_Convolution):
    """A product for each tap, which leaves out the padding. Channels-last, on a CPU."""

    channels_last: bool = True
    tile_pixels: int | None = tunable()
    tile_filters: int | None = tunable()

    def check(self, arch: str) -> None:
        super().check(arch)
        _require_cpu(arch, "Conv2dSpec")
        if not self.channels_last:
            raise ValueError("channels_last is False: use Conv2dSpec")

    def defaults(self, arch: str) -> Mapping[str, int]:
        return {"tile_pixels": 384, "tile_filters": 128}

    def recipe(self, arch: str) -> Recipe:
        return self._recipe("conv2d_dilated_nhwc.co", arch)


def _require_cpu(arch: str, instead: str) -> None:
    if is_gpu(arch):
        raise ValueError(f"the target is {arch}, not cpu or sim: use {instead}")


def build_conv2d(spec: _Convolution, arch: str = "cpu") -> KernelDef:
    return build_spec(spec, arch)
