"""Matmul whose blocks share out K as well as the result."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from .activations import activation_macro, require_activation
from .spec import FLOATS, Recipe, build_spec, co_type, is_gpu, require_choice
from .tiled_product import TiledProductSpec

if TYPE_CHECKING:
    from ..ir import KernelDef


@dataclass(frozen=True)
class SplitKSpec(TiledProductSpec):
    """`split_k(a, b, [bias,] parts, c)`. `parts` has a matrix for each part of K."""

    dtype: str = "f32"
    bias: bool = False
    activation: str | None = None

    @property
    def operand_dtype(self) -> str:
        require_choice("dtype", self.dtype, FLOATS)
        return self.dtype

    def check(self, arch: str) -> None:
        super().check(arch)
        require_activation(self.activation)

    def defaults(self, arch: str) -> Mapping[str, int]:
        tiles = super().defaults(arch)
        if is_gpu(arch) and not self.few_rows:
            return {**tiles, "tile_m": 64, "tile_n": 64}
        return tiles

    def recipe(self, arch: str) -> Recipe:
        return self.recipe_of(
            "split_k.co",
            T=co_type(self.dtype),
            HAS_BIAS=int(self.bias),
            ACTIVATION=activation_macro(self.activation),
        )


def build_split_k(spec: SplitKSpec, arch: str = "cpu") -> KernelDef:
    return build_spec(spec, arch)
