"""The author's own PTX. It is checked first, since LLVM aborts on a bad constraint."""

from __future__ import annotations

import re
from collections.abc import Sequence

from ...ir import F32, F64, I64, U16, U32, U64, IRBuilder, Op, PtrType, Value, as_int
from ..gpu.refusal import refusal
from ..numerics.atomics import WORDS

_CLASSES = {"h": U16, "r": U32, "l": U64, "f": F32, "d": F64}
_HINT = 'use "h", "r", "l", "f" or "d" for a value of that size, or "n" for a constant'
_TOGETHER = re.compile(r"\.(aligned|sync)\b|\b(bar|barrier|fence|membar)\.")


def needs_every_thread(op: Op) -> bool:
    """Whether the text waits for other threads, or orders each thread's accesses."""
    return _TOGETHER.search(op.text("text")) is not None


def _as_register(b: IRBuilder, op: Op, value: Value, letter: str) -> Value:
    wanted = _CLASSES.get(letter)
    if isinstance(value.type, PtrType):
        value = b.bitcast(b.bitcast(value, PtrType(value.type.pointee)), I64)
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
    if op.text("language") != "asm":
        raise refusal(
            op,
            f"an NVIDIA target cannot run this inline C++: {op.text('text')}",
            "write it in the kernel language, or in a function reached by `call`",
        )
    constraints, names = op.texts("constraints"), []
    args: list[Value] = []
    temporaries: list[Value] = []
    ties = []
    for cell, constraint in zip(cells, constraints, strict=False):
        start = _as_register(b, op, b.get(cell), constraint.lstrip("=+&"))
        names.append(f"${len(temporaries)}")
        ties.append(str(len(temporaries)))
        temporaries.append(b.var(start))
    # Early clobbers, or LLVM gives an input of the same value the same register.
    letters = [
        f"=&{constraint.lstrip('=+&')}" for constraint in constraints[: len(cells)]
    ]
    for value, letter in zip(inputs, constraints[len(cells) :], strict=True):
        if letter in ("n", "i") and as_int(value) is not None:
            names.append(str(as_int(value)))
        else:
            names.append(f"${len(temporaries) + len(args)}")
            args.append(_as_register(b, op, value, letter))
            letters.append(letter)

    def operand(match: re.Match[str]) -> str:
        if match[0] in ("%%", "$"):
            return {"%%": "%", "$": "$$"}[match[0]]
        if int(match[1]) >= len(names):
            raise refusal(
                op, f"the assembly has no operand {match[0]}", "add it after a `:`"
            )
        return names[int(match[1])]

    text = re.sub(r"%%|\$|%(\d+)", operand, op.text("text"))
    b.emit(
        "asm",
        args,
        temporaries,
        text=text,
        constraints=",".join([*letters, *ties, "~{memory}"]),
    )
    for cell, temporary in zip(cells, temporaries, strict=True):
        old, new = b.get(cell), b.get(temporary)
        bits = b.cast(b.bitcast(new, WORDS[new.elem.size]), WORDS[old.elem.size])
        b.set(cell, b.bitcast(bits, old.type))
