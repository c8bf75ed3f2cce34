"""Dense matrix products, with a fused bias and activation."""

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
    tunable,
)

if TYPE_CHECKING:
    from ..ir import KernelDef

MAX_BATCH_AXES = 2
# The most rows for which `skinny` is the faster choice.
SKINNY_ROWS = 32


@dataclass(frozen=True)
class MatmulSpec(SourceSpec):
    """`matmul(a, b[, bias], c)`: `c = activation(a @ b + bias)`, summed in f32.

    `a` is `[M, K]`, `c` is `[M, N]`, and `b` is `[K, N]`, or `[N, K]` with
    `transpose_b`. Each has `batch_axes` more axes in front. `bias` is `[N]`. `skinny`
    only chooses default tiles that suit few rows.
    """

    dtype: str = "f32"
    batch_axes: int = 0
    transpose_b: bool = False
    bias: bool = False
    activation: str | None = None
    skinny: bool = False
    tile_m: int | None = tunable()
    tile_n: int | None = tunable()
    tile_k: int | None = tunable()

    def defaults(self, arch: str) -> Mapping[str, int]:
        if not is_gpu(arch):
            rows, columns = (SKINNY_ROWS, 2048) if self.skinny else (384, 256)
            return {"tile_m": rows, "tile_n": columns, "tile_k": 64}
        depth = 16 if self.dtype == "f32" else 32
        if self.skinny:
            return {"tile_m": 16, "tile_n": 64, "tile_k": 4 * depth}
        return {"tile_m": 128, "tile_n": 128, "tile_k": depth}

    def candidates(self, arch: str) -> Mapping[str, Sequence[int]]:
        if is_gpu(arch):
            rows = (16, 32) if self.skinny else (64, 128, 256)
            return {"tile_m": rows, "tile_n": (64, 128, 256), "tile_k": (16, 32, 64)}
        # A CPU slices K as its caches need, whatever the tile.
        if self.skinny:
            return {"tile_n": (256, 512, 1024, 2048, 4096)}
        return {"tile_m": (96, 192, 384, 768), "tile_n": (128, 256, 512)}

    def check(self, arch: str) -> None:
        require_choice("dtype", self.dtype, FLOATS)
        require_choice("batch_axes", self.batch_axes, range(MAX_BATCH_AXES + 1))
        for name in ("transpose_b", "bias", "skinny"):
            require_choice(name, getattr(self, name), (False, True))
        require_activation(self.activation)

    def recipe(self, arch: str) -> Recipe:
        defines = {
            "T": co_type(self.dtype),
            "BATCH_AXES": int(self.batch_axes),
            "TRANSPOSE_B": int(self.transpose_b),
            "BIAS": int(self.bias),
            "ACTIVATED": int(self.activation is not None),
            "ACTIVATION": activation_macro(self.activation),
            "PIPELINED": int(is_gpu(arch)),
        }
        tiles = {name.upper(): size for name, size in self.tiles.items()}
        return Recipe("matmul.co", {**defines, **tiles})


def build_matmul(spec: MatmulSpec, arch: str = "cpu") -> KernelDef:
    return build_spec(spec, arch)
