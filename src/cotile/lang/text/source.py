"""Source text as editors save it, and positions in it."""

from __future__ import annotations

import codecs
import re
from bisect import bisect_right
from functools import cached_property
from pathlib import Path

from ...diagnostics import Location, Note
from ..errors import give_up
from ..limits import MAX_SOURCE_BYTES

# UTF-32 comes first, since its little-endian mark begins with that of UTF-16.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_STRAY_BYTE = re.compile("[\udc80-\udcff]")
_SURROGATE = re.compile("[\ud800-\udfff]")
_END_OF_FILE_MARK = "\x1a"


class Source:
    """One file's text, with line ends as `\\n`. `via` is the `#include` behind it."""

    def __init__(
        self, text: str, name: str, path: Path | None = None, via: Note | None = None
    ) -> None:
        _check_size(len(text), name)
        text = text.replace("\r\n", "\n").replace("\r", "\n")
        text = _SURROGATE.sub("\ufffd", text)
        self.text = text.lstrip("\ufeff").rstrip(_END_OF_FILE_MARK)
        self.name = name
        self.path = path
        self.via = via
        self._renumbered_from = [0]
        self._numberings = [(name, 1)]
        if "\0" in self.text:
            hint = "save the source as text, preferably in UTF-8"
            message = "the file holds a NUL character, so it is not a text file"
            give_up(Location(name, via=via), "source-encoding", message, hint)

    @cached_property
    def _lines(self) -> list[str]:
        return self.text.split("\n")

    @cached_property
    def _starts(self) -> list[int]:
        return [0, *(match.end() for match in re.finditer("\n", self.text))]

    def renumber(self, offset: int, line: int, name: str | None) -> None:
        """Obey a `#line` that ends at `offset`."""
        row = bisect_right(self._starts, offset)
        self._renumbered_from.append(row)
        self._numberings.append((name or self._numberings[-1][0], line - row))

    def locate(self, offset: int) -> Location:
        row = bisect_right(self._starts, offset) - 1
        name, shift = self._numberings[bisect_right(self._renumbered_from, row) - 1]
        column = offset - self._starts[row] + 1
        return Location(name, row + shift, column, self._lines[row], self.via)


def _check_size(size: int, name: str) -> None:
    if size > MAX_SOURCE_BYTES:
        message = f"the source is larger than {MAX_SOURCE_BYTES >> 20} MiB"
        give_up(Location(name), "limit", message, "split it into several files")


def _wide_encoding(data: bytes) -> str | None:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding
    # Without a mark, UTF-16 shows in the zero half of each ASCII character.
    even, odd = data[:512:2], data[1:512:2]
    for half, other, encoding in ((odd, even, "utf-16-le"), (even, odd, "utf-16-be")):
        if 2 * half.count(0) > len(half) and 4 * other.count(0) < len(other):
            return encoding
    return None


def decode(data: bytes, name: str) -> str:
    """UTF-8, UTF-16 or UTF-32 as text. A byte that is not UTF-8 is read as Latin-1."""
    encoding = _wide_encoding(data)
    if encoding is None:
        text = data.decode("utf-8", "surrogateescape")
        return _STRAY_BYTE.sub(lambda match: chr(ord(match[0]) & 0xFF), text)
    try:
        return data.decode(encoding)
    except UnicodeDecodeError as error:
        message = f"the file looks like {encoding}, but byte {error.start} is not"
        give_up(Location(name), "source-encoding", message, "save it again as UTF-8")


def read_source(path: Path, via: Note | None = None) -> Source:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_SOURCE_BYTES + 1)
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        location = via.location if via else Location(str(path))
        message = f"cannot read '{path}': {reason}"
        give_up(location, "unreadable-source", message, "name a readable .co file")
    _check_size(len(data), str(path))
    return Source(decode(data, str(path)), str(path), path, via)
