"""2:4 sparsity: compressing a matrix, and multiplying by it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from .spec import FLOATS, Recipe, SourceSpec, build_spec, co_type, require_choice
from .tiled_product import FEW_ROWS, TiledProductSpec

if TYPE_CHECKING:
    from ..ir import KernelDef

# The type of a product, by that of its operands.
SPARSE_RESULTS = {**{dtype: dtype for dtype in FLOATS}, "i8": "i32"}


@dataclass(frozen=True)
class SparseMatmulSpec(TiledProductSpec):
    """`sparse_matmul(values, positions, b, c)`. `tile_k` is a multiple of 8.

    `few_columns` chooses default tiles for up to `FEW_ROWS` columns of B. If
    `checked`, a nibble of `positions` that is not valid fails the call.
    """

    dtype: str = "f16"
    few_columns: bool = False
    checked: bool = True

    @property
    def operand_dtype(self) -> str:
        require_choice("dtype", self.dtype, SPARSE_RESULTS)
        return self.dtype

    def check(self, arch: str) -> None:
        super().check(arch)
        require_choice("transposed_a", self.transposed_a, (False,))
        require_choice("few_rows", self.few_rows, (False,))
        if self.tile_k and self.tile_k % 8:
            raise ValueError(f"tile_k is {self.tile_k}: give a multiple of 8")

    def defaults(self, arch: str) -> Mapping[str, int]:
        tiles = dict(super().defaults(arch))
        if self.few_columns:
            tiles.update(tile_m=64, tile_n=FEW_ROWS, tile_k=2 * tiles["tile_k"])
        if arch.startswith("gfx"):
            # Its shared memory also holds the tile with its zeros.
            tiles["tile_k"] //= 2
        return tiles

    def candidates(self, arch: str) -> Mapping[str, Sequence[int]]:
        tiles = super().candidates(arch)
        return {**tiles, "tile_n": (8, FEW_ROWS)} if self.few_columns else tiles

    def recipe(self, arch: str) -> Recipe:
        out = co_type(SPARSE_RESULTS[self.dtype])
        return self.recipe_of(
            "sparse_matmul.co",
            T=co_type(self.dtype),
            OUT=out,
            CHECKED=int(self.checked),
        )


@dataclass(frozen=True)
class CompressSparseSpec(SourceSpec):
    """`compress_sparse(x, values, positions)`."""

    dtype: str = "f16"

    def check(self, arch: str) -> None:
        require_choice("dtype", self.dtype, SPARSE_RESULTS)

    def recipe(self, arch: str) -> Recipe:
        return Recipe("compress_sparse.co", {"T": co_type(self.dtype)})


def build_sparse_matmul(spec: SparseMatmulSpec, arch: str = "cpu") -> KernelDef:
    return build_spec(spec, arch)


def build_compress_sparse(spec: CompressSparseSpec, arch: str = "cpu") -> KernelDef:
    return build_spec(spec, arch)
