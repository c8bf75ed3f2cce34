"""Transposing matrices, as a change of memory format does."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from .pointwise_modes import ELEMENTS
from .spec import (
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


@dataclass(frozen=True)
class TransposeSpec(SourceSpec):
    """`transpose(x, y)`, from `[B, M, N]` to `[B, N, M]`."""

    dtype: str = "f32"
    tile: int | None = tunable()

    def defaults(self, arch: str) -> Mapping[str, int]:
        return {"tile": 32 if is_gpu(arch) else 128}

    def candidates(self, arch: str) -> Mapping[str, Sequence[int]]:
        return {"tile": (32, 64, 128, 256)}

    def check(self, arch: str) -> None:
        require_choice("dtype", self.dtype, ELEMENTS)

    def recipe(self, arch: str) -> Recipe:
        macros = {"T": co_type(self.dtype), "TILE": self.tile}
        return Recipe("transpose.co", macros | {"STAGED": int(is_gpu(arch))})


def build_transpose(spec: TransposeSpec, arch: str = "cpu") -> KernelDef:
    return build_spec(spec, arch)
