"""The author's own assembly. It is checked first: LLVM aborts on a bad constraint."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence

from ...ir import I64, IRBuilder, Op, PtrType, Value, as_int
from ..numerics.atomics import WORDS
from .refusal import refusal

# Gives a scalar in the type that a constraint's letter takes, or refuses it.
ToRegister = Callable[[IRBuilder, Op, Value, str], Value]


def refuse_cpp(op: Op, vendor: str) -> None:
    if op.text("language") != "asm":
        raise refusal(
            op,
            f"an {vendor} target cannot run this inline C++: {op.text('text')}",
            "write it in the kernel language, or in a function reached by `call`",
        )


def _fill_in(op: Op, names: Sequence[str]) -> str:
    """The text, with its operands as LLVM writes them."""

    def operand(match: re.Match[str]) -> str:
        if match[0] in ("%%", "$"):
            return {"%%": "%", "$": "$$"}[match[0]]
        if int(match[1]) >= len(names):
            raise refusal(
                op, f"the assembly has no operand {match[0]}", "add it after a `:`"
            )
        return names[int(match[1])]

    return re.sub(r"%%|\$|%(\d+)", operand, op.text("text"))


def _as_scalar(b: IRBuilder, value: Value) -> Value:
    if isinstance(value.type, PtrType):
        return b.bitcast(b.bitcast(value, PtrType(value.type.pointee)), I64)
    return value


def emit_assembly(
    b: IRBuilder,
    op: Op,
    cells: Sequence[Value],
    inputs: Sequence[Value],
    to_register: ToRegister,
    clobbers: Sequence[str] = (),
) -> None:
    """`cells` take the outputs. It may change memory, and the registers `clobbers`."""
    constraints = op.texts("constraints")
    kinds = [constraint.lstrip("=+&") for constraint in constraints[: len(cells)]]
    temporaries = [
        b.var(to_register(b, op, _as_scalar(b, b.get(cell)), kind))
        for cell, kind in zip(cells, kinds, strict=True)
    ]
    ties = [str(position) for position in range(len(cells))]
    names = [f"${tie}" for tie in ties]
    # Early clobbers, or LLVM gives an input of the same value the same register.
    letters = [f"=&{kind}" for kind in kinds]
    args: list[Value] = []
    for value, letter in zip(inputs, constraints[len(cells) :], strict=True):
        if letter in ("n", "i") and as_int(value) is not None:
            names.append(str(as_int(value)))
        else:
            names.append(f"${len(temporaries) + len(args)}")
            args.append(to_register(b, op, _as_scalar(b, value), letter))
            letters.append(letter)
    changed = [f"~{{{name}}}" for name in (*clobbers, "memory")]
    listed = ",".join([*letters, *ties, *changed])
    b.emit("asm", args, temporaries, text=_fill_in(op, names), constraints=listed)
    for cell, temporary in zip(cells, temporaries, strict=True):
        old, new = b.get(cell), b.get(temporary)
        bits = b.cast(b.bitcast(new, WORDS[new.elem.size]), WORDS[old.elem.size])
        b.set(cell, b.bitcast(bits, old.type))
