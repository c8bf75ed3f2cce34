"""Powers of two that divide integer values. They survive any wrapping."""

from __future__ import annotations

from math import gcd, prod

from ..ir.core import Value, as_int

_MAX_DEPTH = 64
_SUMS = ("add", "sub", "neg", "min", "max", "mod", "select", "cast")


class Multiples:
    def __init__(self) -> None:
        self._known: dict[Value, int] = {}

    def power_dividing(self, value: Value, depth: int = 0) -> int:
        """A power of two that provably divides `value`, or 0 if `value` is 0."""
        if (constant := as_int(value)) is not None:
            return constant & -constant
        op = value.op
        if op is None or op.name not in (*_SUMS, "mul") or depth > _MAX_DEPTH:
            return 1
        if value not in self._known:
            parts = [
                self.power_dividing(part, depth + 1) if part.elem.is_integer else 1
                for part in op.operands[-2:]
            ]
            self._known[value] = prod(parts) if op.name == "mul" else gcd(*parts)
        return self._known[value]
