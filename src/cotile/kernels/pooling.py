"""Maximum and average pooling of images."""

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

# The means divide by the taps in the padded image, by those in the image itself, and
# by a given number.
POOLINGS = ("max", "mean", "mean_inside", "divided_sum")


@dataclass(frozen=True)
class Pool2dSpec(SourceSpec):
    """`pool2d(x, y)`, and a last argument `divisor` for `"divided_sum"`.

    With `channels_last`, `x` is `[N, H, W, C]` and `y` is `[N, P, Q, C]`. Otherwise
    they have no last axis, and N counts the channels of all images.
    """

    mode: str = "max"
    dtype: str = "f32"
    window: Pair = (2, 2)
    stride: Pair = (2, 2)
    padding: Pair = (0, 0)
    dilation: Pair = (1, 1)
    channels_last: bool = False
    tile: int | None = tunable()

    def defaults(self, arch: str) -> Mapping[str, int]:
        return {"tile": 512 if is_gpu(arch) else 2048}

    def candidates(self, arch: str) -> Mapping[str, Sequence[int]]:
        return {"tile": (128, 512, 2048, 8192)}

    def check(self, arch: str) -> None:
        require_choice("mode", self.mode, POOLINGS)
        require_choice("dtype", self.dtype, FLOATS)
        for name in ("window", "stride", "padding", "dilation"):
            require_pair(name, getattr(self, name), int(name != "padding"))
        if self.mode != "max" and self.dilation != (1, 1):
            raise ValueError(f"a mean has the dilation {self.dilation}: give (1, 1)")

    def recipe(self, arch: str) -> Recipe:
        pairs = {
            "TAPS": self.window,
            "STRIDE": self.stride,
            "PAD": self.padding,
            "DILATION": self.dilation,
            "COUNTED": self.padding if self.mode == "mean" else (0, 0),
        }
        defines = {
            "T": co_type(self.dtype),
            "MAXIMUM": int(self.mode == "max"),
            "DIVISOR_GIVEN": int(self.mode == "divided_sum"),
            "TILE": self.tile,
        }
        for name, (vertical, horizontal) in pairs.items():
            defines |= {f"{name}_H": vertical, f"{name}_W": horizontal}
        return Recipe(f"pool2d_{'nhwc' if self.channels_last else 'nchw'}.co", defines)


def build_pool2d(spec: Pool2dSpec, arch: str = "cpu") -> KernelDef:
    return build_spec(spec, arch)
