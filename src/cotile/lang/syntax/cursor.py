"""The parser's position in a kernel's tokens."""

from __future__ import annotations

from collections.abc import Callable, Collection
from typing import NoReturn, TypeVar

from ..errors import Findings, give_up, refuse
from ..limits import MAX_NESTING
from ..text.tokens import Token
from .words import RESERVED

T = TypeVar("T")


class Cursor:
    """`token` is the next to read. The last one, of kind "end", is never passed."""

    def __init__(self, tokens: list[Token], findings: Findings) -> None:
        self.tokens = tokens
        self.findings = findings
        self.index = 0
        self.token = tokens[0]
        self.depth = 0

    def seek(self, index: int) -> None:
        self.index = min(index, len(self.tokens) - 1)
        self.token = self.tokens[self.index]

    def peek(self, distance: int = 1) -> str:
        return self.tokens[min(self.index + distance, len(self.tokens) - 1)].text

    def advance(self) -> Token:
        token = self.token
        if token.kind != "end":
            self.index += 1
            self.token = self.tokens[self.index]
        return token

    def accept(self, text: str) -> Token | None:
        return self.advance() if self.token.text == text else None

    def expect(self, text: str, hint: str = "") -> Token:
        if self.token.text == text:
            return self.advance()
        if text == ";" and self.index:
            # The line that lacks it is more telling than the one that follows.
            previous = self.tokens[self.index - 1]
            if previous.location.line != self.token.location.line:
                refuse(previous, "syntax", f"expected ';' after {previous!r}", "add it")
        self.unexpected(
            f"'{text}'", hint or f"add '{text}', or correct what precedes it"
        )

    def unexpected(self, wanted: str, hint: str) -> NoReturn:
        if not self.token.text.isascii() and self.token.kind == "punct":
            hint = "replace this character with its ASCII form"
        refuse(self.token, "syntax", f"expected {wanted}, found {self.token!r}", hint)

    def one_of(self, words: Collection[str], what: str) -> Token:
        if self.token.text not in words:
            self.unexpected(what, f"write one of {', '.join(words)}")
        return self.advance()

    @property
    def at_name(self) -> bool:
        return self.token.kind == "name" and self.token.text not in RESERVED

    def name(self, what: str = "a name") -> Token:
        if self.token.text in RESERVED:
            self.unexpected(what, f"{self.token!r} is a keyword: choose another name")
        if not self.at_name:
            self.unexpected(what, "a name is a letter or '_', then letters and digits")
        return self.advance()

    def commas(self, rule: Callable[[Cursor], T]) -> list[T]:
        """rule ("," rule)*"""
        items = [rule(self)]
        while self.accept(","):
            items.append(rule(self))
        return items

    def enclosed(self, marks: str, rule: Callable[[Cursor], T]) -> list[T]:
        """A list, perhaps empty, between the two `marks`."""
        self.expect(marks[0])
        items = [] if self.token.text == marks[1] else self.commas(rule)
        self.expect(marks[1], f"separate the items with ',' and end with '{marks[1]}'")
        return items

    def descend(self) -> None:
        """Count a level of nesting. The caller restores `depth`."""
        self.depth += 1
        if self.depth > MAX_NESTING:
            message = f"the code nests more than {MAX_NESTING} deep"
            hint = "name the inner parts with variables, or flatten the statements"
            give_up(self.token.location, "limit", message, hint)
