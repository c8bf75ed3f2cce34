"""Softmax and its logarithm."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from .rows import AxisSpec
from .spec import Recipe, build_spec, is_gpu

if TYPE_CHECKING:
    from ..ir import KernelDef


@dataclass(frozen=True)
class SoftmaxSpec(AxisSpec):
    """`softmax(x, y)`, on tensors of one shape."""

    log: bool = False

    def recipe(self, arch: str) -> Recipe:
        macros = {**self.macros(), "LOG": int(self.log)}
        if self.columns:
            return Recipe("softmax_columns.co", macros)
        # A GPU has no room for a row of any length, and computes its powers twice.
        keeps = not self.log and not is_gpu(arch)
        macros |= {"KEEP": int(keeps), "NARROW": int(self.dtype != "f32")}
        return Recipe("softmax.co", macros)


def build_softmax(spec: SoftmaxSpec, arch: str = "cpu") -> KernelDef:
    return build_spec(spec, arch)
