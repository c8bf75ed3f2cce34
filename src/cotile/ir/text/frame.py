"""The first and the last line of a text: its version, its checksum and its end."""

from __future__ import annotations

import re
import zlib
from typing import NoReturn

from ...diagnostics import CompileError, Diagnostic, Location
from .tokens import Line

MAGIC = "cotile-ir"
# Kernels alone are written as version 1, which older readers take too.
KERNELS_VERSION = 1
VERSION = 2

_CHECKSUM = re.compile(r"[0-9a-f]{8}")


def _checksum(rest: str) -> str:
    return f"{zlib.crc32(rest.encode(errors='replace')):08x}"


def seal(rest: str) -> str:
    """`rest` after a first line that holds its checksum."""
    return f"{MAGIC} {VERSION} checksum {_checksum(rest)}\n{rest}"


def _refuse(code: str, message: str, where: Location, hint: str) -> NoReturn:
    raise CompileError(Diagnostic(code, message, where, hint))


def open_frame(text: str, file: str) -> tuple[int, list[Line]]:
    """The version, and the lines after the first that are not blank.

    Refuses a text of another kind or version, and one that is cut short or damaged.
    """
    raw = text.split("\n")
    numbered = enumerate(raw, 1)
    lines = [Line(Location(file, n, 0, line)) for n, line in numbered if line.strip()]
    if not lines or not lines[0].accept(MAGIC):
        message = f"this is not IR text: it does not start with '{MAGIC}'"
        hint = "pass what `cotile compile --emit low-ir` or `to_text` wrote"
        _refuse("ir-syntax", message, Location(file, 1), hint)
    first = lines[0]
    if not 1 <= (version := first.integer()) <= VERSION:
        message = f"the IR has version {version}, and this cotile reads 1 to {VERSION}"
        hint = "upgrade cotile, or write the IR again with this one"
        _refuse("ir-version", message, first.location, hint)
    if lines[-1].location.text.strip() != "end":
        lines[-1].fail("the text is cut short: its last line is not 'end'")
    if version > KERNELS_VERSION and first.accept("checksum"):
        stated = first.match(_CHECKSUM, "eight hexadecimal digits")
        found = _checksum("\n".join(raw[first.location.line :]))
        if found != stated:
            message = f"the text is damaged: its checksum is {found}, not {stated}"
            hint = "write it again; after an edit by hand, delete the checksum"
            _refuse("ir-checksum", message, first.location, hint)
    first.expect("")
    return version, lines[1:]
