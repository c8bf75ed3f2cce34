"""A file of low IR: modules that are ready to print, and constants left open."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from .core import KernelDef
from .types import I8, I16, I32, I64, U8, U16, U32, U64, ScalarType, integer_range

OPEN_TYPES = (I8, I16, I32, I64, U8, U16, U32, U64)


class OpenConstant(NamedTuple):
    """An integer that gets its value when LLVM text is written. A `size` is >= 0."""

    name: str
    type: ScalarType
    size: bool = False

    @property
    def range(self) -> tuple[int, int]:
        """The least and the greatest value. A host passes one as an `int64_t`."""
        least, most = integer_range(self.type)
        return 0 if self.size else least, min(most, integer_range(I64)[1])


class Machine(NamedTuple):
    """What LLVM needs to compile a module. `options` are its command line's."""

    triple: str = ""
    cpu: str = ""
    features: str = ""
    options: str = ""


class LowModule(NamedTuple):
    """The functions of one LLVM module."""

    name: str
    machine: Machine
    functions: Sequence[KernelDef]


@dataclass(frozen=True)
class LowFile:
    """A text without `module` lines is one module, `host`, with an empty triple."""

    modules: Sequence[LowModule]
    constants: Sequence[OpenConstant] = ()

    @property
    def open(self) -> Mapping[str, OpenConstant]:
        return {constant.name: constant for constant in self.constants}
