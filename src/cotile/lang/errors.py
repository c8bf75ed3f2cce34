"""The front end's diagnostic codes, and how a finding is raised and collected."""

from __future__ import annotations

from typing import Literal, NoReturn, Protocol

from ..diagnostics import CompileError, Diagnostic, Location, Note
from .limits import MAX_ERRORS

ErrorCode = Literal[
    "unreadable-source",
    "source-encoding",
    "limit",
    "directive",
    "error-directive",
    "missing-include",
    "macro-arguments",
    "syntax",
    "literal-range",
    "modifier",
    "undeclared-name",
    "redeclared-name",
    "immutable",
    "type-mismatch",
    "rank-mismatch",
    "shape-mismatch",
    "invalid-extent",
    "not-constant",
    "index-range",
    "division-by-zero",
    "argument-count",
    "misplaced",
    "parallel-level",
    "storage",
    "return-value",
    "future-use",
    "event-use",
    "mma-shape",
    "mma-layout",
    "sparse-layout",
    "static-assertion",
    "unsupported",
]
WarningCode = Literal[
    "warning-directive",
    "bit-precedence",
    "shadowed-name",
    "lossy-conversion",
    "chunk-remainder",
    "chunk-smaller",
    "span-remainder",
    "metadata-shape",
    "compile-time-print",
]


class Located(Protocol):
    """A token or a syntax node."""

    @property
    def location(self) -> Location: ...


class Refusal(Exception):
    """Abandons one statement or directive. Reading goes on with the next.

    It has no diagnostic where it only follows from an error that is already reported.
    """

    def __init__(self, diagnostic: Diagnostic | None = None) -> None:
        self.diagnostic = diagnostic


def refuse(
    at: Located, code: ErrorCode, message: str, hint: str, *notes: Note
) -> NoReturn:
    raise Refusal(Diagnostic(code, message, at.location, hint, notes=notes))


def give_up(location: Location, code: ErrorCode, message: str, hint: str) -> NoReturn:
    """Stop reading the whole source."""
    raise CompileError(Diagnostic(code, message, location, hint))


def counted(count: int, noun: str, plural: str = "") -> str:
    """Words such as "1 axis" and "2 axes"."""
    return f"{count} {noun if count == 1 else plural or noun + 's'}"


class Findings:
    """The errors and warnings of one reading, in order and each once."""

    def __init__(self) -> None:
        self._found: dict[Diagnostic, None] = {}
        self.error_count = 0

    @property
    def diagnostics(self) -> tuple[Diagnostic, ...]:
        return tuple(self._found)

    @property
    def is_full(self) -> bool:
        return self.error_count >= MAX_ERRORS

    def add(self, diagnostic: Diagnostic | None) -> None:
        if diagnostic is None or diagnostic in self._found or self.is_full:
            return
        self._found[diagnostic] = None
        self.error_count += diagnostic.severity == "error"

    def error(self, at: Located, code: ErrorCode, message: str, hint: str) -> None:
        """Report an error after which the current construct can still be read."""
        self.add(Diagnostic(code, message, at.location, hint))

    def warn(self, at: Located, code: WarningCode, message: str, hint: str) -> None:
        self.add(Diagnostic(code, message, at.location, hint, "warning"))
