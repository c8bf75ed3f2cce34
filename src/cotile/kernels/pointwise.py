"""Functions of corresponding elements, with broadcasting."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from .pointwise_modes import ELEMENTS, MODES
from .spec import (
    FLOATS,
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

RANK = 4
FORMS = ("tensor", "column", "exact", "scalar", "result")


@dataclass(frozen=True)
class PointwiseSpec(SourceSpec):
    """`pointwise(*inputs, *parameters, y)`, where `y` is `[K, L, M, N]`.

    `forms` has one of these for each input of the mode:

    - `"tensor"`, the default, has the shape of `y`;
    - `"column"` is `[K, L, M, 1]`;
    - `"exact"` is a column that is not rounded to a narrow `dtype`;
    - `"scalar"` is a number;
    - `"result"` is `y` itself, and takes no argument.

    Inputs are converted to `dtype` from their `input_dtypes`, where those are given.
    Narrow floats compute in f32, and round once.
    """

    mode: str = "add"
    dtype: str = "f32"
    forms: tuple[str, ...] | None = None
    input_dtypes: tuple[str | None, ...] | None = None
    tile: int | None = tunable()

    @property
    def result_dtype(self) -> str:
        return "i1" if MODES[self.mode].predicate else self.dtype

    @property
    def work_dtype(self) -> str:
        return "f32" if self.dtype in FLOATS else self.dtype

    def defaults(self, arch: str) -> Mapping[str, int]:
        return {"tile": 1024 if is_gpu(arch) else 8192}

    def candidates(self, arch: str) -> Mapping[str, Sequence[int]]:
        return {"tile": (256, 1024, 4096) if is_gpu(arch) else (2048, 8192, 32768)}

    def check(self, arch: str) -> None:
        require_choice("mode", self.mode, MODES)
        mode = MODES[self.mode]
        require_choice("dtype", self.dtype, mode.dtypes)
        for name, choices in (("forms", FORMS), ("input_dtypes", (None, *ELEMENTS))):
            if (given := getattr(self, name)) is None:
                continue
            if not isinstance(given, tuple) or len(given) != len(mode.inputs):
                fix = f"give a tuple with an item for each of {mode.inputs}"
                raise ValueError(f"{name} is {given!r}: {fix}")
            for item in given:
                require_choice(f"an item of {name}", item, choices)
        for form, dtype, name in self._inputs():
            if form == "result" and dtype != self.result_dtype:
                problem = f"{name} holds {dtype} and the result {self.result_dtype}"
                raise ValueError(f'{problem}: give it the form "tensor"')

    def _inputs(self) -> list[tuple[str, str, str]]:
        names = MODES[self.mode].inputs
        forms = self.forms or ["tensor" for _ in names]
        dtypes = self.input_dtypes or [None for _ in names]
        return [
            (form, dtype or self._usual_dtype(form, name), name)
            for form, dtype, name in zip(forms, dtypes, names, strict=True)
        ]

    def _usual_dtype(self, form: str, name: str) -> str:
        """A scalar keeps its digits, unless elements are compared with it."""
        if name == "condition":
            return "i1"
        is_exact = form == "scalar" and not MODES[self.mode].predicate
        return self.work_dtype if is_exact else self.dtype

    def recipe(self, arch: str) -> Recipe:
        mode, work = MODES[self.mode], self.work_dtype
        inputs = self._inputs() + [("scalar", work, name) for name in mode.parameters]
        listed = (
            f"INPUT({form.upper()}, {co_type(dtype)}, {name})"
            for form, dtype, name in inputs
        )
        defines = {
            "T": co_type(self.dtype),
            "WORK": co_type(work),
            "Y": co_type(self.result_dtype),
            # A macro with no body would stand for 1.
            "INPUTS": " ".join(listed) or "NO_INPUTS()",
            "FORMULA": mode.formula,
            "TILE": self.tile,
        }
        return Recipe("pointwise.co", defines)


def build_pointwise(spec: PointwiseSpec, arch: str = "cpu") -> KernelDef:
    return build_spec(spec, arch)
