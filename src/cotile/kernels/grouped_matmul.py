"""Products over ragged groups, as in a mixture of experts."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from .spec import FLOATS, Recipe, build_spec, co_type, require_choice
from .tiled_product import TiledProductSpec

if TYPE_CHECKING:
    from ..ir import KernelDef

_SOURCES = {"m": "grouped_rows.co", "k": "grouped_depths.co"}


@dataclass(frozen=True)
class GroupedMatmulSpec(TiledProductSpec):
    """`kernel(a, b, ends, c)`, where `ends` divides the axis `ragged` into groups.

    With "m", `b` has a matrix for each group. With "k", `c` has.
    """

    dtype: str = "f32"
    out_dtype: str | None = None
    ragged: str = "m"

    @property
    def operand_dtype(self) -> str:
        require_choice("dtype", self.dtype, FLOATS)
        return self.dtype

    def check(self, arch: str) -> None:
        super().check(arch)
        require_choice("out_dtype", self.out_dtype, (None, *FLOATS))
        require_choice("ragged", self.ragged, _SOURCES)

    def recipe(self, arch: str) -> Recipe:
        out = co_type(self.out_dtype or self.dtype)
        return self.recipe_of(_SOURCES[self.ragged], T=co_type(self.dtype), OUT=out)


def build_grouped_matmul(spec: GroupedMatmulSpec, arch: str = "cpu") -> KernelDef:
    return build_spec(spec, arch)
