"""The value of a `#if` condition, by C's rules."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import NoReturn

from ..errors import refuse
from ..limits import MAX_NESTING
from .literals import number_of
from .macros import Macros
from .tokens import Token


def _quotient(a: int, b: int) -> int:
    return abs(a) // abs(b) * (-1 if (a < 0) != (b < 0) else 1)


_Binary = Callable[[int, int], int]
# Loosest first.
_LEVELS: tuple[dict[str, _Binary], ...] = (
    {"||": lambda a, b: bool(a or b)},
    {"&&": lambda a, b: bool(a and b)},
    {"|": operator.or_},
    {"^": operator.xor},
    {"&": operator.and_},
    {"==": operator.eq, "!=": operator.ne},
    {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge},
    {"<<": lambda a, b: a << b % 64, ">>": lambda a, b: a >> b % 64},
    {"+": operator.add, "-": operator.sub},
    {"*": operator.mul, "/": _quotient, "%": lambda a, b: a - _quotient(a, b) * b},
)
_BINARY = {
    text: (level, function)
    for level, operators in enumerate(_LEVELS)
    for text, function in operators.items()
}
_UNARY: dict[str, Callable[[int], int]] = {
    "!": operator.not_,
    "-": operator.neg,
    "+": operator.pos,
    "~": operator.invert,
}


def holds(directive: Token, words: Sequence[Token], macros: Macros) -> bool:
    """Whether the condition is true. A name that is no macro counts as 0."""
    tokens = macros.expand_all(_resolve_defined(words, macros))
    reader = _Reader([*tokens, directive.respelled("end", "")])
    value = reader.conditional(live=True)
    reader.expect("")
    return bool(value)


def _resolve_defined(words: Sequence[Token], macros: Macros) -> list[Token]:
    resolved, index = [], 0
    while index < len(words):
        word, width = words[index], 1
        if word.text == "defined":
            after = [token.text for token in words[index + 1 : index + 4]]
            width = 4 if after[::2] == ["(", ")"] else 2
            name = after[width // 2 - 1] if after else ""
            if not name.isidentifier():
                hint = "write defined(NAME)"
                refuse(word, "directive", "'defined' needs a macro name", hint)
            word = word.respelled("number", str(int(name in macros.defined)))
        resolved.append(word)
        index += width
    return resolved


class _Reader:
    """Evaluates as it parses. What is not `live` may divide by zero, as in C."""

    def __init__(self, tokens: list[Token]) -> None:
        self._tokens = tokens[::-1]
        self._depth = 0

    def _unexpected(self) -> NoReturn:
        token = self._tokens[-1]
        found = "ends too early" if token.kind == "end" else f"cannot hold {token!r}"
        hint = "a condition is an integer expression over numbers and macros"
        refuse(token, "directive", f"the condition {found}", hint)

    def expect(self, text: str) -> None:
        if self._tokens[-1].text != text:
            self._unexpected()
        self._tokens.pop()

    def _nested(self, read: Callable[[bool], int], live: bool) -> int:
        self._depth += 1
        if self._depth > MAX_NESTING:
            message = f"the condition nests more than {MAX_NESTING} deep"
            refuse(self._tokens[-1], "limit", message, "split the condition")
        value = read(live)
        self._depth -= 1
        return value

    def conditional(self, live: bool) -> int:
        value = self._binary(0, live)
        if self._tokens[-1].text != "?":
            return value
        self._tokens.pop()
        then = self._nested(self.conditional, live and bool(value))
        self.expect(":")
        otherwise = self._nested(self.conditional, live and not value)
        return then if value else otherwise

    def _binary(self, lowest: int, live: bool) -> int:
        left = self._unary(live)
        while (found := _BINARY.get(self._tokens[-1].text)) and found[0] >= lowest:
            token = self._tokens.pop()
            decided = token.text == ("||" if left else "&&")
            right = self._binary(found[0] + 1, live and not decided)
            if token.text in ("/", "%") and not right:
                if live:
                    message, hint = "the condition divides by 0", "define the divisor"
                    refuse(token, "division-by-zero", message, hint)
                right = 1
            left = (found[1](left, right) + (1 << 63)) % (1 << 64) - (1 << 63)
        return left

    def _unary(self, live: bool) -> int:
        token = self._tokens[-1]
        if token.text in _UNARY:
            self._tokens.pop()
            return _UNARY[token.text](self._nested(self._unary, live))
        if token.text == "(":
            self._tokens.pop()
            value = self._nested(self.conditional, live)
            self.expect(")")
            return value
        if token.kind == "name":
            return self._tokens.pop().text == "true"
        number = number_of(token)[0] if token.kind == "number" else None
        if not isinstance(number, int):
            self._unexpected()
        self._tokens.pop()
        return number
