"""The extents of a kernel's results, as functions of its arguments.

The functions use only Python's operators, so they take torch's symbolic sizes too.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Collection, Mapping
from typing import Any

from ..ir import KernelDef, Param, ScalarType, Value, as_int
from ..runtime.tensors.pytorch import loaded_torch

# From the arguments by name.
Extent = Callable[[Mapping[str, Any]], Any]


def _divide(a: Any, b: Any) -> Any:
    """As C does. A kernel refuses a divisor of 0 itself."""
    if a >= 0 and b > 0:
        return a // b
    return 0 if b == 0 else abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


_OPERATORS: dict[str, Callable[..., Any]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "neg": operator.neg,
    "div": _divide,
    "mod": lambda a, b: a - _divide(a, b) * b,
    "shl": operator.lshift,
    "shr": operator.rshift,
    "min": lambda a, b: loaded_torch().sym_min(a, b),
    "max": lambda a, b: loaded_torch().sym_max(a, b),
    "cast": lambda a: a,
}


def _is_wide_integer(value: Value) -> bool:
    """Arithmetic in any other type may wrap at the sizes that tensors have."""
    type = value.type
    return isinstance(type, ScalarType) and type.is_integer and type.bits >= 32


class Extents:
    """`absent` names the tensor parameters for which there is no argument yet."""

    def __init__(self, kernel: KernelDef, absent: Collection[str]) -> None:
        self._kernel = kernel
        self._names = {p.value: p.name for p in kernel.params if p.name not in absent}
        self._absent = {p.value for p in kernel.params if p.name in absent}
        checks = (op for op in kernel.body.ops if op.name == "assert")
        conditions = (check.operands[0].op for check in checks)
        equal = [op.operands for op in conditions if op and op.name == "eq"]
        self._equal = [*equal, *(pair[::-1] for pair in equal)]

    def of_param(self, param: Param) -> list[Extent | None]:
        """None stands for an extent that the arguments do not decide."""
        axes = range(param.value.tensor.rank)
        return [self._axis(param.value, axis, frozenset()) for axis in axes]

    def of_result(self, rank: int) -> list[Extent | None]:
        returns = (op for op in self._kernel.body.walk() if op.name == "return")
        results = {value for op in returns for value in op.operands}
        if len(results) != 1:
            return [None] * rank
        (result,) = results
        return [self._axis(result, axis, frozenset()) for axis in range(rank)]

    def _axis(
        self, tensor: Value, axis: int, asked: frozenset[tuple[Value, int]]
    ) -> Extent | None:
        fixed = tensor.tensor.shape[axis]
        if fixed is not None:
            return lambda args: fixed
        if name := self._names.get(tensor):
            return lambda args: args[name].shape[axis]
        if tensor.op is not None and tensor.op.name == "alloc":
            return self._number(tensor.op.operands[axis], asked)
        if tensor not in self._absent or (tensor, axis) in asked:
            return None
        for one, other in self._equal:
            op = one.op
            if op is None or op.name != "dim" or op.operands[0] is not tensor:
                continue
            if op.number("axis") == axis:
                found = self._number(other, asked | {(tensor, axis)})
                if found is not None:
                    return found
        return None

    def _number(
        self, value: Value, asked: frozenset[tuple[Value, int]]
    ) -> Extent | None:
        if (constant := as_int(value)) is not None:
            return lambda args: constant
        if not _is_wide_integer(value):
            return None
        if name := self._names.get(value):
            return operator.itemgetter(name)
        op = value.op
        if op is not None and op.name == "dim":
            return self._axis(op.operands[0], op.number("axis"), asked)
        if op is None or op.name not in _OPERATORS:
            return None
        operands = [self._number(operand, asked) for operand in op.operands]
        known = [operand for operand in operands if operand is not None]
        if len(known) < len(operands):
            return None
        function = _OPERATORS[op.name]
        return lambda args: function(*(operand(args) for operand in known))
