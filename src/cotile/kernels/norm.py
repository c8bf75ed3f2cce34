"""Layer norm and RMS norm."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from .rows import RowsSpec, require_beside
from .spec import Recipe, build_spec, co_type

if TYPE_CHECKING:
    from ..ir import KernelDef


@dataclass(frozen=True)
class NormSpec(RowsSpec):
    """`norm(x, [weight], [bias], y, eps)` on `[M, N]`: RMS norm unless `centred`."""

    centred: bool = True
    weight: bool = True
    bias: bool = True
    param_dtype: str | None = None

    def check(self, arch: str) -> None:
        super().check(arch)
        require_beside("param_dtype", self.param_dtype, self.dtype)

    def recipe(self, arch: str) -> Recipe:
        macros = {
            "P": co_type(self.param_dtype or self.dtype),
            "CENTRED": int(self.centred),
            "WEIGHT": int(self.weight),
            "BIAS": int(self.bias),
        }
        return Recipe("norm.co", self.macros() | macros)


def build_norm(spec: NormSpec, arch: str = "cpu") -> KernelDef:
    return build_spec(spec, arch)
