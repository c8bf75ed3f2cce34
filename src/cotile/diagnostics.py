"""Source locations, diagnostics and the errors that carry them."""

from __future__ import annotations

import json
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple

Severity = Literal["error", "warning"]

_EXCERPT_WIDTH = 160


class Location(NamedTuple):
    """A position in a file. Lines and columns count from 1; 0 means unknown.

    `text` is the whole source line where the reader had it at hand. `via` explains
    how the position was reached, such as the macro or `#include` behind it.
    """

    file: str
    line: int = 0
    column: int = 0
    text: str = ""
    via: Note | None = None

    def __str__(self) -> str:
        known = [str(number) for number in (self.line, self.column) if number]
        return ":".join([self.file, *known])

    def excerpt(self) -> list[str]:
        """The source line and a caret under the column, or nothing without a line."""
        if not self.text.strip():
            return []
        start = max(0, self.column - _EXCERPT_WIDTH)
        line = self.text[start : start + 2 * _EXCERPT_WIDTH].rstrip()
        if not self.column:
            return [f"    {line}"]
        before = line[: self.column - 1 - start]
        indent = "".join(char if char == "\t" else " " for char in before)
        return [f"    {line}", f"    {indent}^"]


class Note(NamedTuple):
    """A second place that helps to explain a diagnostic."""

    message: str
    location: Location


UNKNOWN = Location("<unknown>")


@dataclass(frozen=True)
class Diagnostic:
    """One finding. `message` names the values that broke a rule, `hint` the fix."""

    code: str
    message: str
    location: Location = UNKNOWN
    hint: str = ""
    severity: Severity = "error"
    notes: tuple[Note, ...] = ()

    def __str__(self) -> str:
        where = "" if self.location == UNKNOWN else f"{self.location}: "
        lines = [f"{where}{self.severity}: {self.message} [{self.code}]"]
        lines += self.location.excerpt()
        for note in (*_trail(self.location), *self.notes):
            lines.append(f"{note.location}: note: {note.message}")
            lines += note.location.excerpt()
        if self.hint:
            lines.append(f"  hint: {self.hint}")
        return "\n".join(lines)

    def to_json(self) -> str:
        """The one-line form that `--json` prints."""
        return json.dumps(
            {
                "file": self.location.file,
                "line": self.location.line,
                "column": self.location.column,
                "severity": self.severity,
                "code": self.code,
                "message": self.message,
                "hint": self.hint,
            }
        )


def _trail(location: Location) -> list[Note]:
    notes = []
    while location.via is not None:
        notes.append(location.via)
        location = location.via.location
    return notes


class Error(Exception):
    """The user's program or input is wrong. Every cotile error derives from this."""

    def __init__(self, diagnostics: Diagnostic | Iterable[Diagnostic]) -> None:
        found = [diagnostics] if isinstance(diagnostics, Diagnostic) else diagnostics
        self.diagnostics: tuple[Diagnostic, ...] = tuple(found)
        super().__init__(self.diagnostics)

    def __str__(self) -> str:
        return "\n".join(map(str, self.diagnostics))


class CompileError(Error):
    """A source file, a kernel or an option cannot be compiled."""


class LaunchError(Error):
    """A kernel refused its arguments, or one of its run-time checks failed."""


class SimulationError(Error):
    """The simulator found a race, a deadlock or an invalid access."""


class KernelWarning(UserWarning):
    """The category under which Python callers see a warning diagnostic."""
