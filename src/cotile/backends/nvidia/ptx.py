"""Inline PTX, and the packing of elements into its registers."""

from __future__ import annotations

import re
from collections.abc import Sequence

from ...ir import (
    F32,
    F64,
    I1,
    IRBuilder,
    PtrType,
    ScalarType,
    Type,
    Value,
    VarType,
    VectorType,
)
from ..numerics.atomics import WORDS

_PLACEHOLDER = re.compile(r"\$(\d+|r|cells)")


def constraint_of(type: Type) -> str:
    """The letter of the class of registers that holds `type`."""
    if isinstance(type, VarType):
        return constraint_of(type.content)
    if isinstance(type, PtrType):
        return "r" if type.space == "shared" else "l"
    assert isinstance(type, ScalarType)
    return {F32: "f", F64: "d", I1: "b"}.get(type) or {2: "h", 4: "r", 8: "l"}[
        type.size
    ]


def _emit(
    b: IRBuilder,
    text: str,
    args: Sequence[Value],
    result: ScalarType | None,
    updates: Sequence[Value],
    outputs: Sequence[Value],
) -> Value | None:
    first = int(result is not None)
    written = [result] * first + [cell.type for cell in (*updates, *outputs)]

    def number(match: re.Match[str]) -> str:
        if match[1] == "cells":
            return ", ".join(f"${n}" for n in range(first, len(written)))
        return "$0" if match[1] == "r" else f"${len(written) + int(match[1])}"

    constraints = [
        *(f"={constraint_of(type)}" for type in written if type is not None),
        *(constraint_of(arg.type) for arg in args),
        *(str(first + n) for n in range(len(updates))),
        "~{memory}",
    ]
    return b.emit(
        "asm",
        args,
        updates,
        outputs,
        type=result,
        text=_PLACEHOLDER.sub(number, text),
        constraints=",".join(constraints),
    ).result


def ptx(
    b: IRBuilder,
    text: str,
    *args: Value,
    updates: Sequence[Value] = (),
    outputs: Sequence[Value] = (),
) -> None:
    """`$0` and so on are `args`, and `$cells` lists `updates` and then `outputs`."""
    _emit(b, text, args, None, updates, outputs)


def ptx_value(b: IRBuilder, result: ScalarType, text: str, *args: Value) -> Value:
    """As `ptx`, with a result `$r`."""
    value = _emit(b, text, args, result, (), ())
    assert value is not None
    return value


def placeholders(start: int, count: int) -> str:
    return "{" + ", ".join(f"${n}" for n in range(start, start + count)) + "}"


def pack(b: IRBuilder, values: Sequence[Value]) -> Value:
    """Elements of one type as an unsigned integer, the first in the low bits."""
    elem = values[0].elem
    word = WORDS[elem.size * len(values)]
    if len(values) == 1:
        return b.bitcast(values[0], word)
    vector = b.const(0, VectorType(elem, len(values)))
    for lane, value in enumerate(values):
        vector = b.vec_insert(vector, value, lane)
    return b.bitcast(vector, word)
