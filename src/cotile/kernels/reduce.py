"""Reductions along one axis."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from .rows import AxisSpec
from .spec import Recipe, build_spec, co_type, require_choice

if TYPE_CHECKING:
    from ..ir import KernelDef


class _Mode(NamedTuple):
    """Macros of `sources/reduce.h`."""

    combine: str
    term: str = "ITSELF"
    finish: str = "ITSELF"


_MODES = {
    "sum": _Mode("ADD"),
    "mean": _Mode("ADD", finish="AVERAGE"),
    "prod": _Mode("MUL"),
    "prod_nonzero": _Mode("MUL", "NONZERO"),
    "amin": _Mode("MIN"),
    "amax": _Mode("MAX"),
    "norm1": _Mode("ADD", "MAGNITUDE"),
    "norm2": _Mode("ADD", "SQUARE", "ROOT"),
    "norm_inf": _Mode("MAX", "MAGNITUDE"),
}
_STARTS = {"ADD": "0.0f", "MUL": "1.0f", "MIN": "inf", "MAX": "-inf"}


@dataclass(frozen=True)
class ReduceSpec(AxisSpec):
    """`reduce(x, y, count)`, where `y` is `[M, P]` or `[O, P, I]`.

    The axis is cut into `P` pieces, and `count` divides a mean. A reduction may take
    several stages, which pass on f32: only the `first` reads `dtype`, and only the
    `last` writes it.
    """

    mode: str = "sum"
    first: bool = True
    last: bool = True

    def check(self, arch: str) -> None:
        super().check(arch)
        require_choice("mode", self.mode, _MODES)

    def recipe(self, arch: str) -> Recipe:
        mode, data = _MODES[self.mode], co_type(self.dtype)
        macros = {
            "T": data if self.first else "f32",
            "R": data if self.last else "f32",
            "START": _STARTS[mode.combine],
            "TERM": mode.term if self.first else "ITSELF",
            "COMBINE": mode.combine,
            "FINISH": mode.finish if self.last else "ITSELF",
        }
        file = "reduce_columns.co" if self.columns else "reduce.co"
        return Recipe(file, self.macros() | macros)


@dataclass(frozen=True)
class ArgmaxSpec(AxisSpec):
    """`argmax(x, y)`, where `y` is i64 `[M]` or `[O, I]`. With `least` it is argmin."""

    least: bool = False

    def recipe(self, arch: str) -> Recipe:
        sign = "-1.0f" if self.least else "1.0f"
        macros = {"SIGN": sign, "COLUMNS": int(self.columns)}
        return Recipe("argmax.co", self.macros() | macros)


def build_reduce(spec: ReduceSpec, arch: str = "cpu") -> KernelDef:
    return build_spec(spec, arch)


def build_argmax(spec: ArgmaxSpec, arch: str = "cpu") -> KernelDef:
    return build_spec(spec, arch)
