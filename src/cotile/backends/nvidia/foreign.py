"""The author's own PTX."""

from __future__ import annotations

import re
from collections.abc import Sequence

from ...ir import F32, F64, U16, U32, U64, IRBuilder, Op, Value
from ..gpu.refusal import refusal
from ..gpu.verbatim import emit_assembly, refuse_cpp

_CLASSES = {"h": U16, "r": U32, "l": U64, "f": F32, "d": F64}
_HINT = 'use "h", "r", "l", "f" or "d" for a value of that size, or "n" for a constant'
_TOGETHER = re.compile(r"\.(aligned|sync)\b|\b(bar|barrier|fence|membar)\.")


def needs_every_thread(op: Op) -> bool:
    """Whether the text waits for other threads, or orders each thread's accesses."""
    return _TOGETHER.search(op.text("text")) is not None


def _as_register(b: IRBuilder, op: Op, value: Value, letter: str) -> Value:
    wanted = _CLASSES.get(letter)
    if wanted is not None and value.elem.is_integer and wanted.is_integer:
        return b.cast(value, wanted)
    if wanted is None or wanted.size != value.elem.size:
        raise refusal(
            op, f'the constraint "{letter}" cannot take a {value.type}', _HINT
        )
    return b.bitcast(value, wanted)


def emit_verbatim(
    b: IRBuilder, op: Op, cells: Sequence[Value], inputs: Sequence[Value]
) -> None:
    refuse_cpp(op, "NVIDIA")
    emit_assembly(b, op, cells, inputs, _as_register)
