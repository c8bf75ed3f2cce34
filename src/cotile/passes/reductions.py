"""The cells that a loop only accumulates into, and so may do in any order."""

from __future__ import annotations

from collections import Counter

from ..ir.core import Op, Value
from ..ir.types import E8M0, ScalarType, VarType

_COMBINING = {name: name for name in ("add", "mul", "min", "max", "and", "or", "xor")}
_COMBINING |= {"sub": "add", "fma": "add"}
# Where the running value must stand, in the ops that do not commute.
_RUNNING_OPERAND = {"sub": 0, "fma": 2}

# What a partial result starts from. Adding -0.0 changes nothing, not even a zero's
# sign. The other kinds may take the cell's own value in any number of times.
NEUTRAL = {"add": -0.0, "mul": 1, "xor": 0}


def count_uses(loop: Op) -> Counter[Value]:
    return Counter(value for op in loop.body.walk() for value in op.operands)


def reduction_kind(cell: Value, steps: list[Op]) -> str | None:
    """The one op that combines partial results, given the cell's `updates`."""
    kinds = {_COMBINING[step.name] for step in steps}
    content = cell.type.content if isinstance(cell.type, VarType) else None
    # A partial sum starts from zero, which E8M0 lacks.
    if len(kinds) != 1 or not isinstance(content, ScalarType) or content is E8M0:
        return None
    return kinds.pop()


def updates(loop: Op, cell: Value, uses: Counter[Value]) -> list[Op]:
    """The ops that lead from each `get` of a cell to the `set` that follows it.

    There are none if anything else sees the running value.
    """
    steps = []
    for region in (region for op in loop.walk() for region in op.regions):
        running: Value | None = None
        for op in region.ops:
            if running is None and op.name == "get" and op.arg("var") is cell:
                running = op.value
            elif running is not None and running in op.operands:
                if uses[running] > 1:
                    return []
                if op.name == "set" and op.arg("var") is cell:
                    running = None
                elif _combines(op, running):
                    steps.append(op)
                    running = op.value
                else:
                    return []
            elif any(
                cell in o.operands for o in ([op] if running is None else op.walk())
            ):
                return []
        if running is not None:
            return []
    return steps


def _combines(op: Op, running: Value) -> bool:
    position = op.operands.index(running)
    return op.name in _COMBINING and position == _RUNNING_OPERAND.get(op.name, position)
