"""Collects diagnostics, so that one run reports every fault of its input."""

from __future__ import annotations

import difflib
from collections.abc import Iterable, Mapping
from typing import TypeVar

from ..diagnostics import UNKNOWN, Diagnostic, Error, Location, Note

_Value = TypeVar("_Value")
_LISTED_CHOICES = 12


class Text(str):
    """A string that remembers where it was written."""

    location: Location

    def __new__(cls, text: str, location: Location = UNKNOWN) -> Text:
        self = super().__new__(cls, text)
        self.location = location
        return self


def location_of(thing: object) -> Location:
    """The position of a `Location`, a `Text` or a section of a config."""
    if isinstance(thing, Location):
        return thing
    location: Location = getattr(thing, "location", UNKNOWN)
    return location


def suggest(name: str, choices: Iterable[str]) -> str:
    """A hint with the choice nearest to `name`, or else with the choices."""
    by_lower = {choice.lower(): choice for choice in choices}
    nearest = difflib.get_close_matches(name.lower(), by_lower, n=1)
    if nearest:
        return f"did you mean '{by_lower[nearest[0]]}'?"
    if not by_lower:
        return "there is none to choose from; remove it"
    listed = list(by_lower.values())
    more = ", ..." if len(listed) > _LISTED_CHOICES else ""
    return f"choose from {', '.join(listed[:_LISTED_CHOICES])}{more}"


def failure(code: str, message: str, at: object, hint: str) -> Error:
    """An error to raise where going on makes no sense."""
    return Error(Diagnostic(code, message, location_of(at), hint))


class Findings:
    """The errors and warnings of one run. `at` is anything `location_of` takes."""

    def __init__(self) -> None:
        self._found: dict[Diagnostic, None] = {}

    def add(self, *diagnostics: Diagnostic) -> None:
        self._found.update(dict.fromkeys(diagnostics))

    def error(self, code: str, message: str, at: object, hint: str) -> None:
        self.add(Diagnostic(code, message, location_of(at), hint))

    def warn(self, code: str, message: str, at: object, hint: str) -> None:
        self.add(Diagnostic(code, message, location_of(at), hint, "warning"))

    @property
    def diagnostics(self) -> list[Diagnostic]:
        return list(self._found)

    @property
    def errors(self) -> list[Diagnostic]:
        return [found for found in self._found if found.severity == "error"]

    def stop_on_errors(self) -> None:
        if self.errors:
            raise Error(self.errors)

    def look_up(
        self, name: str, known: Mapping[str, _Value], what: str
    ) -> _Value | None:
        """`known[name]`, or None after an error that suggests the nearest name."""
        if name not in known:
            message = f"'{name}' is not {what}"
            self.error("unresolved-name", message, name, suggest(name, known))
        return known.get(name)

    def require_unique(self, what: str, uses: Iterable[tuple[object, object]]) -> None:
        """Report each value that repeats in `uses`, which holds (value, at) pairs."""
        first: dict[object, Location] = {}
        for value, at in uses:
            if value not in first:
                first[value] = location_of(at)
                continue
            known = first[value] != UNKNOWN
            notes = (Note("first used here", first[value]),) if known else ()
            message = f"{what} '{value}' is used twice"
            hint = "give each its own"
            self.add(
                Diagnostic("duplicate", message, location_of(at), hint, notes=notes)
            )
