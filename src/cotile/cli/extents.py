"""The extents that a parameter spells: numbers, names, and expressions over names."""

from __future__ import annotations

import ast
import operator
import re
from collections.abc import Callable, Mapping


def _divide(a: int, b: int) -> int:
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


_OPERATORS: dict[type[ast.operator], Callable[[int, int], int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: _divide,
    ast.Mod: lambda a, b: a - _divide(a, b) * b,
    ast.LShift: lambda a, b: a << b % 64,
    ast.RShift: lambda a, b: a >> b % 64,
}
_FUNCTIONS: dict[str, Callable[[int, int], int]] = {
    "cdiv": lambda a, b: _divide(a + b - 1, b),
    "min": min,
    "max": max,
}


def names_in(dim: int | str) -> list[str]:
    return re.findall(r"\b[A-Za-z_]\w*\b(?!\s*\()", str(dim))


def _evaluate(node: ast.expr) -> int:
    match node:
        case ast.Constant(int(number)):
            return number
        case ast.UnaryOp(ast.USub(), operand):
            return -_evaluate(operand)
        case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
            return _OPERATORS[type(op)](_evaluate(left), _evaluate(right))
        case ast.Call(ast.Name(name), [a, b]) if name in _FUNCTIONS:
            return _FUNCTIONS[name](_evaluate(a), _evaluate(b))
    raise ValueError("not an expression of sizes")


def evaluate_extent(dim: int | str, sizes: Mapping[str, int]) -> int | None:
    """The extent under C's rules, or None where it has no value that is at least 0."""
    text = re.sub(r"\w+", lambda word: str(sizes.get(word[0], word[0])), str(dim))
    try:
        extent = _evaluate(ast.parse(text.strip(), mode="eval").body)
    except (SyntaxError, ValueError, ZeroDivisionError, RecursionError):
        return None
    return extent if extent >= 0 else None
