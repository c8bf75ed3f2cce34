"""Dense matrix products, with a fused bias and activation."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from .activations import activation_macro, require_activation
from .spec import FLOATS, Recipe, build_spec, co_type, is_gpu, require_choice
from .tiled_product import FEW_ROWS, TiledProductSpec

if TYPE_CHECKING:
    from ..ir import KernelDef

MAX_BATCH_AXES = 2


@dataclass(frozen=True)
class MatmulSpec(TiledProductSpec):
    """`matmul(a, b[, bias], c)`: `c = activation(a @ b + bias)`, summed in f32.

    `a` is `[M, K]`, `b` is `[K, N]` and `c` is `[M, N]`, each with `batch_axes` more
    axes in front. `bias` is `[N]`.
    """

    dtype: str = "f32"
    batch_axes: int = 0
    bias: bool = False
    activation: str | None = None

    @property
    def operand_dtype(self) -> str:
        require_choice("dtype", self.dtype, FLOATS)
        return self.dtype

    def defaults(self, arch: str) -> Mapping[str, int]:
        tiles = super().defaults(arch)
        if is_gpu(arch):
            return tiles
        # Few rows read B straight from memory, which is fastest in long runs.
        rows, columns = (FEW_ROWS, 2048) if self.few_rows else (384, 256)
        return {**tiles, "tile_m": rows, "tile_n": columns}

    def candidates(self, arch: str) -> Mapping[str, Sequence[int]]:
        if is_gpu(arch):
            return super().candidates(arch)
        if self.few_rows:
            return {"tile_n": (256, 512, 1024, 2048, 4096)}
        return {"tile_m": (96, 192, 384, 768), "tile_n": (128, 256, 512)}

    def check(self, arch: str) -> None:
        super().check(arch)
        require_choice("batch_axes", self.batch_axes, range(MAX_BATCH_AXES + 1))
        require_activation(self.activation)

    def recipe(self, arch: str) -> Recipe:
        return self.recipe_of(
            "matmul.co",
            T=co_type(self.dtype),
            BATCH_AXES=int(self.batch_axes),
            BIAS=int(self.bias),
            ACTIVATED=int(self.activation is not None),
            ACTIVATION=activation_macro(self.activation),
        )


def build_matmul(spec: MatmulSpec, arch: str = "cpu") -> KernelDef:
    return build_spec(spec, arch)
