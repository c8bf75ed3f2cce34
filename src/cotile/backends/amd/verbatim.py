"""The author's own AMD assembly, in a `.co` kernel."""

from __future__ import annotations

import re
from collections.abc import Sequence

from ...ir import U32, IRBuilder, Op, Value
from ..gpu.refusal import refusal
from ..gpu.verbatim import emit_assembly, refuse_cpp
from ..numerics.atomics import WORDS

_HINT = 'use "v", "s" or "a" for a register of that kind, or "n" for a constant'
# No AMD mnemonic has a dot in it, and nearly every one of PTX has.
_PTX = re.compile(r"^[\s{]*[a-z]\w*\.[a-z]", re.MULTILINE)
_TOGETHER = re.compile(
    r"s_barrier|s_wait|permute|swizzle|dpp|row_|quad_|lane|mfma|wmma"
)


def needs_every_thread(op: Op) -> bool:
    """Whether the text involves other lanes, or orders each thread's accesses."""
    return _TOGETHER.search(op.text("text")) is not None


def _to_register(b: IRBuilder, op: Op, value: Value, letter: str) -> Value:
    if letter not in ("v", "s", "a"):
        raise refusal(op, f'AMD assembly has no constraint "{letter}"', _HINT)
    if not value.elem.is_integer:
        value = b.bitcast(value, WORDS[value.elem.size])
    return b.cast(value, U32) if value.elem.size < U32.size else value


def emit_verbatim(
    b: IRBuilder, op: Op, cells: Sequence[Value], inputs: Sequence[Value]
) -> None:
    refuse_cpp(op, "AMD")
    if _PTX.search(op.text("text")):
        raise refusal(
            op,
            f"an AMD target cannot run this PTX assembly: {op.text('text')}",
            "write it in the kernel language, or compile for an NVIDIA target",
        )
    named = (name for name in op.texts("clobbers") if name != "memory")
    clobbers = ["scc" if name == "cc" else name for name in named]
    emit_assembly(b, op, cells, inputs, _to_register, clobbers)
