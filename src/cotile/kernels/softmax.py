"""Softmax along rows."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from .spec import FLOATS, Recipe, SourceSpec, build_spec, co_type, require_choice

if TYPE_CHECKING:
    from ..ir import KernelDef


@dataclass(frozen=True)
class SoftmaxSpec(SourceSpec):
    """`softmax(x, y)` on `[M, N]`."""

    dtype: str = "f32"

    def check(self, arch: str) -> None:
        require_choice("dtype", self.dtype, FLOATS)

    def recipe(self, arch: str) -> Recipe:
        return Recipe("softmax.co", {"T": co_type(self.dtype)})


def build_softmax(spec: SoftmaxSpec, arch: str = "cpu") -> KernelDef:
    return build_spec(spec, arch)
