"""What the products over `sources/operand_orders.h` share: orders and tiles."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from ..ir.types import scalar_type
from .spec import Recipe, SourceSpec, is_gpu, tunable

# The rows of a matrix instruction.
FEW_ROWS = 16


@dataclass(frozen=True)
class TiledProductSpec(SourceSpec):
    """`transposed_a` takes A as `[K, M]`, and `transposed_b` takes B as `[N, K]`.

    `few_rows` chooses default tiles for products of up to `FEW_ROWS` rows.
    """

    transposed_a: bool = field(default=False, kw_only=True)
    transposed_b: bool = field(default=False, kw_only=True)
    few_rows: bool = field(default=False, kw_only=True)
    tile_m: int | None = tunable()
    tile_n: int | None = tunable()
    tile_k: int | None = tunable()

    @property
    @abstractmethod
    def operand_dtype(self) -> str:
        """Raises `ValueError` if the family does not take it."""

    def check(self, arch: str) -> None:
        """`defaults` has checked the type of the operands."""

    def defaults(self, arch: str) -> Mapping[str, int]:
        # A row of 128 bytes is a line of a GPU's cache, and the widest swizzle.
        tile_k = 128 // scalar_type(self.operand_dtype).size
        if not is_gpu(arch):
            tile_m = FEW_ROWS if self.few_rows else 256
            return {"tile_m": tile_m, "tile_n": 256, "tile_k": 128}
        if self.few_rows:
            return {"tile_m": FEW_ROWS, "tile_n": 64, "tile_k": 2 * tile_k}
        if arch.startswith("gfx1"):
            # RDNA has too few registers to hold the next tiles of that depth as well.
            tile_k //= 2
        return {"tile_m": 128, "tile_n": 128, "tile_k": tile_k}

    def candidates(self, arch: str) -> Mapping[str, Sequence[int]]:
        if not is_gpu(arch):
            return {"tile_m": (64, 128, 256, 512), "tile_n": (64, 128, 256, 512)}
        tile_m = (FEW_ROWS, 32) if self.few_rows else (64, 128, 256)
        return {"tile_m": tile_m, "tile_n": (64, 128, 256), "tile_k": (32, 64, 128)}

    def recipe_of(self, file: str, **defines: object) -> Recipe:
        shared = {
            "TRANSPOSED_A": int(self.transposed_a),
            "TRANSPOSED_B": int(self.transposed_b),
            **{name.upper(): value for name, value in self.tiles.items()},
        }
        return Recipe(file, {**shared, **defines})
