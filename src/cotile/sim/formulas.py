"""Values worked out ahead of their turn, or for threads other than those running."""

from __future__ import annotations

from collections.abc import Callable

from ..ir import Const, Op, TensorType, Value
from .pure import Function, function_of
from .values import Register, constant


class Formula:
    """The arithmetic that leads to `value` from its `leaves`.

    A leaf is a value that `is_leaf` accepts, or one that no arithmetic op makes.
    """

    def __init__(self, value: Value, is_leaf: Callable[[Value], bool]) -> None:
        self._value = value
        self.leaves: list[Value] = []
        self._constants: dict[Value, Register] = {}
        self._steps: dict[Op, Function] = {}
        pending, seen = [(value, False)], set()
        while pending:
            part, expanded = pending.pop()
            function = None if is_leaf(part) else _function_behind(part)
            if expanded:
                assert part.op is not None and function is not None
                self._steps[part.op] = function
            elif part not in seen:
                seen.add(part)
                if isinstance(part, Const):
                    self._constants[part] = constant(part)
                elif part.op is None or function is None:
                    self.leaves.append(part)
                else:
                    pending += [(part, True), *((v, False) for v in part.op.operands)]

    def evaluate(self, read: Callable[[Value], Register]) -> Register:
        known = self._constants | {leaf: read(leaf) for leaf in self.leaves}
        for op, function in self._steps.items():
            known[op.value] = function(*(known[value] for value in op.operands))
        return known[self._value]


def _function_behind(value: Value) -> Function | None:
    if value.op is None or isinstance(value.type, TensorType):
        return None
    return function_of(value.op)
