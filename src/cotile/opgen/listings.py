"""Adds single lines to the lists of a shared file: includes, sources, union members."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Protocol

from .cpp import code_of, mentions
from .places import InList, NotFoundError

_INCLUDE = re.compile(
    r'(?m)^[ \t]*#?include[ \t]*(?P<entry>["<](?P<path>[^">\n]+)[">])[^\n]*\n'
)


class Listing(Protocol):
    """`str()` describes the list to a person."""

    def add(self, text: str, line: str) -> str:
        """`text` with `line` in the list, if it was not there."""


def _insert_sorted(
    text: str, entries: Sequence[re.Match[str]], entry: str, line: str
) -> str:
    """Put `line` after the last of `entries` that sorts before it."""
    earlier = [found.end() for found in entries if found["entry"] < entry]
    offset = max(earlier, default=entries[0].start())
    return f"{text[:offset]}{line}\n{text[offset:]}"


def _conditions_around(code: str, offset: int) -> int:
    directives = re.findall(r"(?m)^[ \t]*#\s*(if|endif)", code[:offset])
    return 2 * directives.count("if") - len(directives)


class Includes:
    """The includes of C++ or of a schema, beside those of the same folder."""

    def __str__(self) -> str:
        return "among the includes"

    def add(self, text: str, line: str) -> str:
        new = _INCLUDE.match(f"{line}\n")
        assert new is not None
        code, path = code_of(text), PurePosixPath(new["path"])
        live = [
            m for m in _INCLUDE.finditer(text) if "include" in code[m.start() : m.end()]
        ]
        if not live:
            raise NotFoundError
        if any(PurePosixPath(found["path"]).name == path.name for found in live):
            return text
        least = min(_conditions_around(code, found.start()) for found in live)
        live = [m for m in live if _conditions_around(code, m.start()) == least]
        start = new["entry"][: -len(path.name) - 1]
        alike = [found for found in live if found["entry"].startswith(start)]
        return _insert_sorted(text, alike or live, new["entry"], line)


@dataclass(frozen=True)
class Sources:
    """The CMake command with the most lines that are one file matching `pattern`."""

    pattern: str

    def __str__(self) -> str:
        return "in the list of sources"

    def add(self, text: str, line: str) -> str:
        if re.search(rf"(?m)^[^#\n]*(?<![\w/]){re.escape(line)}\b", text):
            return text
        commands: dict[int, list[re.Match[str]]] = {}
        entry = rf"(?m)^(?P<indent>[ \t]*)(?P<entry>{self.pattern})[ \t]*\r?\n"
        for found in re.finditer(entry, text):
            commands.setdefault(text.rfind("(", 0, found.start()), []).append(found)
        if not commands:
            raise NotFoundError
        entries = max(commands.values(), key=len)
        return _insert_sorted(text, entries, line, entries[0]["indent"] + line)


@dataclass(frozen=True)
class Union:
    """A union of a schema. Its order is its wire format, so members go last."""

    name: str

    def __str__(self) -> str:
        return f"at the end of the union {self.name}"

    def add(self, text: str, line: str) -> str:
        if mentions(text, line.partition(":")[0]):
            return text
        text, offset = InList(self.name).make_room(text)
        previous = text[:offset].splitlines()[-1]
        indent = previous[: len(previous) - len(previous.lstrip())]
        return f"{text[:offset]}{indent}{line}\n{text[offset:]}"


def without_file(text: str, name: str) -> str:
    """`text` less the lines that only include, or list, a file called `name`."""
    line = (
        rf'(?m)^[ \t]*(#include[ \t]*["<])?([\w/]+/)?{re.escape(name)}[">]?[ \t]*\r?\n'
    )
    return re.sub(line, "", text)
