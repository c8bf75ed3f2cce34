"""Matrix instructions, by their ids."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import cache
from typing import Protocol, runtime_checkable

from ..core import Value
from ..types import Type
from .base import BaseBuilder


@runtime_checkable
class MatrixInstruction(Protocol):
    """What the builder needs of an `MmaOp`: its id, and one lane's operand types."""

    @property
    def op_id(self) -> str: ...
    @property
    def a_type(self) -> Type: ...
    @property
    def b_type(self) -> Type: ...
    @property
    def c_type(self) -> Type: ...


@cache
def catalogued_id(name: str) -> str:
    """An id in our spelling: no chip in it, and a type for each 8-bit float input."""
    return re.sub(r"(x\d+)(_[bf][fp]8)$", r"\1\2\2", name.replace("_gfx12_", "_"))


class MatrixBuilder(BaseBuilder):
    def mma(
        self, op: MatrixInstruction | str, a: Value, b: Value, c: Value, *extra: Value
    ) -> Value:
        """`a @ b + c` on a wave's fragments, by a matrix instruction or its id."""
        if isinstance(op, str):
            return self.compute("amd.mma", a, b, c, extra, op=catalogued_id(op))
        given, wanted = (a.type, b.type, c.type), (op.a_type, op.b_type, op.c_type)
        if given != wanted:
            self.refuse(f"{op.op_id} takes {wanted} from each lane, not {given}")
        return self.compute("amd.mma", a, b, c, extra, op=op.op_id)


def instruction(op_id: str) -> Callable[[MatrixBuilder, Value, Value, Value], Value]:
    """The method that is `mma` with one id."""

    def method(self: MatrixBuilder, a: Value, b: Value, c: Value) -> Value:
        return self.mma(op_id, a, b, c)

    return method
