"""Finds where a block of code belongs in a shared file.

Places are found by the structure of the code, so a tree needs no preparation.
"""

from __future__ import annotations

import math
import re
from dataclasses import dataclass
from typing import Protocol

from .cpp import closing, code_of, depth_between, end_of_code

# The rest of a line, and the documentation that still belongs to it.
_TAIL = re.compile(r"([ \t]*///<[^\n]*\n)*(\s*/\*\* @\} \*/[^\n]*\n)?")


class NotFoundError(Exception):
    """The file does not have the shape that a place expects."""


class Place(Protocol):
    """`str()` describes the place to a person."""

    def make_room(self, text: str) -> tuple[str, int]:
        """The text, changed if it has to be, and the start of the line to go before."""


def _body(code: str, head: str, start: int = 0) -> tuple[int, int]:
    """The offsets of the braces that follow `head`, a pattern."""
    found = re.compile(rf"{head}\s*\{{").search(code, start)
    if not found or (end := closing(code, found.end() - 1)) < 0:
        raise NotFoundError
    return found.end() - 1, end


def _after_code(text: str, before: int) -> tuple[str, int]:
    """Room after the last line of code that precedes `before`."""
    code = code_of(text)
    newline = code.find("\n", end_of_code(code, before), before)
    if newline < 0:
        return f"{text[:before]}\n{text[before:]}", before + 1
    tail = _TAIL.match(text, newline + 1)
    return text, tail.end() if tail else newline + 1


def _after_item(text: str, before: int) -> tuple[str, int]:
    """The same in a list, whose last item may lack its comma."""
    code = code_of(text)
    end = end_of_code(code, before)
    if code[end - 1] in ",{" or code[code.rfind("\n", 0, end) + 1] == "#":
        return _after_code(text, before)
    return _after_code(f"{text[:end]},{text[end:]}", before + 1)


@dataclass(frozen=True)
class Member:
    name: str
    value: int
    offset: int


@dataclass(frozen=True)
class InEnum:
    """At the end of an enum, or before its numbers from `limit` on.

    An operation's first number is a multiple of `step`.
    """

    name: str
    limit: float = math.inf
    step: int = 1

    def __str__(self) -> str:
        return f"in the enum {self.name}"

    def _braces(self, code: str) -> tuple[int, int]:
        if plain := re.search(
            rf"typedef\s+enum[^{{;]*(\{{[^{{}}]*\}})\s*{self.name}\b", code
        ):
            return plain.start(1), plain.end(1) - 1
        return _body(code, rf"\benum\s+class\s+{self.name}\b[^{{;]*")

    def members(self, text: str) -> list[Member]:
        code = re.sub(r"(?m)^[ \t]*#.*", lambda line: " " * len(line[0]), code_of(text))
        start, end = self._braces(code)
        members: list[Member] = []
        for item in re.compile(r"(\w+)\s*(?:=([^,]*))?").finditer(code, start, end):
            value = members[-1].value + 1 if members else 0
            if item[2]:
                value = _evaluate(item[2].strip(), members)
            members.append(Member(item[1], value, item.start()))
        return members

    def make_room(self, text: str) -> tuple[str, int]:
        members = self.members(text)
        beyond = [m for m in members if m.value >= self.limit]
        if beyond and beyond == members[-len(beyond) :]:
            return _after_code(text, beyond[0].offset)
        return _after_item(text, self._braces(code_of(text))[1])


def _evaluate(expression: str, earlier: list[Member]) -> int:
    for member in earlier:
        if member.name == expression:
            return member.value
    try:
        return int(expression.rstrip("uUlL"), 0)
    except ValueError:
        raise NotFoundError(f"the value '{expression}' is not a plain number") from None


@dataclass(frozen=True)
class InSwitch:
    """Before the `default` of a function's switch, and the labels that share it."""

    function: str

    def __str__(self) -> str:
        return f"in the switch of {self.function}"

    def make_room(self, text: str) -> tuple[str, int]:
        code = code_of(text)
        first, last = _body(code, rf"\b{self.function}\s*\([^;{{}}()]*\)[\w\s]*")
        start, end = _body(code[:last], r"\bswitch\s*\([^;{}]*\)", first)
        labels = re.compile(r"(\bcase\s[\w:]+\s*:\s*)*\bdefault\s*:")
        for label in labels.finditer(code, start, end):
            if depth_between(code, start, label.start()) == 1:
                return _after_code(text, label.start())
        return _after_code(text, end)


@dataclass(frozen=True)
class InNamespace:
    name: str

    def __str__(self) -> str:
        return f"at the end of namespace {self.name}"

    def make_room(self, text: str) -> tuple[str, int]:
        code = code_of(text)
        head = rf"\bnamespace\s+{self.name}"
        starts = [found.start() for found in re.finditer(rf"{head}\s*\{{", code)]
        return _after_code(text, _body(code, head, max(starts, default=0))[1])


@dataclass(frozen=True)
class InClass:
    """At the end of the last public section."""

    name: str

    def __str__(self) -> str:
        return f"among the public members of class {self.name}"

    def make_room(self, text: str) -> tuple[str, int]:
        code = code_of(text)
        start, end = _body(code, rf"\bclass\s+(\w+\s+)?{self.name}\b[^;{{]*")
        labels = re.compile(r"\b(public|protected|private)\s*:")
        for label in reversed(list(labels.finditer(code, start, end))):
            if depth_between(code, start, label.start()) == 1:
                if label[1] == "public":
                    return _after_code(text, end)
                end = label.start()
        raise NotFoundError


@dataclass(frozen=True)
class InList:
    """At the end of the braces that follow a name: an initialiser, or a union."""

    name: str

    def __str__(self) -> str:
        return f"at the end of {self.name}"

    def make_room(self, text: str) -> tuple[str, int]:
        return _after_item(text, _body(code_of(text), rf"\b{self.name}\s*=?")[1])


@dataclass(frozen=True)
class InListBefore:
    """At the end of the initialiser list that a variable is declared after."""

    variable: str

    def __str__(self) -> str:
        return f"at the end of the list before the variable {self.variable}"

    def make_room(self, text: str) -> tuple[str, int]:
        found = re.search(rf"\}}\s*;[^;{{}}]*\b{self.variable}\s*;", code_of(text))
        if found is None:
            raise NotFoundError
        return _after_item(text, found.start())


@dataclass(frozen=True)
class BeforeFunction:
    name: str

    def __str__(self) -> str:
        return f"before the function {self.name}"

    def make_room(self, text: str) -> tuple[str, int]:
        code = code_of(text)
        start, _ = _body(code, rf"\b{self.name}\s*\([^;{{}}()]*\)")
        return _after_code(text, self._next_code(code, start))

    @staticmethod
    def _next_code(code: str, inside: int) -> int:
        """The start of the declaration that `inside` is part of."""
        end = max(code.rfind(char, 0, inside) for char in "{};") + 1
        return len(code) - len(code[end:].lstrip())


class AtEnd:
    def __str__(self) -> str:
        return "at the end"

    def make_room(self, text: str) -> tuple[str, int]:
        text += "" if text.endswith("\n") else "\n"
        return text, len(text)
