"""Values and amounts as the words of a message."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from ..ir import KernelDef, Op, Value, as_int

_DEEPEST = 8
_SIGNS = {"mul": "*", "div": "/", "mod": "%", "and": "&", "shl": "<<", "shr": ">>"}


class Speller:
    """Writes an integer as its author might: `N - 1`, and not `(N - 2) + 1`."""

    def __init__(self, kernel: KernelDef) -> None:
        self._dims = {param.value: param.dims for param in kernel.params}

    def spell(self, value: Value, depth: int = _DEEPEST) -> str:
        terms: Counter[str] = Counter()
        self._collect(value, 1, terms, depth)
        constant, words = terms.pop("", 0), []
        for term, factor in sorted(terms.items(), key=lambda item: item[1] < 0):
            if factor:
                scaled = term if abs(factor) == 1 else f"{term} * {abs(factor)}"
                words += ["-" if factor < 0 else "+", scaled]
        if constant or not words:
            words += ["-" if constant < 0 else "+", str(abs(constant))]
        return words[0].strip("+") + " ".join(words[1:])

    def _collect(
        self, value: Value, factor: int, terms: Counter[str], depth: int
    ) -> None:
        """Add `value` times `factor` to a sum, whose constant is the term ""."""
        op, known = value.op, as_int(value)
        if known is not None:
            terms[""] += factor * known
        elif op is None or not op.is_pure or not depth:
            terms[value.name or "?"] += factor
        elif op.name in ("add", "sub", "neg", "cast"):
            signs = {"sub": (1, -1), "neg": (-1,)}.get(op.name, (1, 1))
            for operand, sign in zip(op.operands, signs, strict=False):
                self._collect(operand, factor * sign, terms, depth - 1)
        elif op.name == "mul" and (scale := as_int(op.arg("b"))) is not None:
            self._collect(op.arg("a"), factor * scale, terms, depth - 1)
        else:
            terms[self._term(op, depth - 1)] += factor

    def _term(self, op: Op, depth: int) -> str:
        if op.name == "dim":
            tensor, axis = op.arg("src"), op.number("axis")
            dims = self._dims.get(tensor) or [""] * (axis + 1)
            if str(dims[axis]).isidentifier():
                return str(dims[axis])
            return f"{tensor.name}.span({axis})"
        if op.name not in (*_SIGNS, "min", "max"):
            return op.value.name or "?"
        words = [self.spell(operand, depth) for operand in op.operands]
        if op.name not in _SIGNS:
            return f"{op.name}({', '.join(words)})"
        left, right = (f"({word})" if " " in word else word for word in words)
        term = f"{left} {_SIGNS[op.name]} {right}"
        return term if op.name in ("mul", "div", "mod") else f"({term})"


def spell_shape(shape: Sequence[int | None]) -> str:
    return f"[{', '.join('?' if n is None else str(n) for n in shape)}]"


def spell_bytes(count: int) -> str:
    """Such as "4 MiB", and in bytes where no larger unit divides it."""
    for unit, size in (("MiB", 1 << 20), ("KiB", 1 << 10)):
        if count and count % size == 0:
            return f"{count // size} {unit}"
    return f"{count} bytes"


def spell_event(event: Value) -> str:
    return f"event '{event.name}'" if event.name else "the event"
