"""Renaming the symbols of 64-bit ELF objects, and making an archive of objects.

An export thus holds the very code that runs in process, and needs no `ar` or `objcopy`.
"""

from __future__ import annotations

import struct
from collections.abc import Iterator, Mapping
from typing import NamedTuple

_TABLE = struct.Struct(
    "<40xQ12xH"
)  # Of the file: where its sections are, and how many.
_SECTION = struct.Struct("<4xI16xQQI20x")
_EXTENT = struct.Struct(
    "<QQ"
)  # A section's offset and size, from its byte `_EXTENT_AT`.
_EXTENT_AT = 24
_SYMBOL = struct.Struct("<IBBH16x")
_SYMBOL_TABLE = 2
_VISIBILITY_AT, _HIDDEN = 5, 2


class _Symbol(NamedTuple):
    position: int
    name: str
    is_defined: bool


class _Tables:
    def __init__(self, code: bytes) -> None:
        start, count = _TABLE.unpack_from(code)
        places = [start + n * _SECTION.size for n in range(count)]
        sections = [_SECTION.unpack_from(code, place) for place in places]
        _, offset, size, link = next(s for s in sections if s[0] == _SYMBOL_TABLE)
        self._code, self._positions = code, range(offset, offset + size, _SYMBOL.size)
        _, offset, size, _ = sections[link]
        self.names, self.names_header = code[offset : offset + size], places[link]

    def globals(self) -> Iterator[_Symbol]:
        for position in self._positions:
            start, info, _, section = _SYMBOL.unpack_from(self._code, position)
            if info >> 4:
                name = self.names[start : self.names.index(0, start)]
                yield _Symbol(position, name.decode(), section != 0)


def defined_symbols(code: bytes) -> list[str]:
    return [symbol.name for symbol in _Tables(code).globals() if symbol.is_defined]


def make_private(code: bytes, names: Mapping[str, str]) -> bytes:
    """Rename global symbols, defined or not, and keep them out of dynamic tables."""
    tables, changed = _Tables(code), bytearray(code)
    texts = bytearray(tables.names)
    for position, name, _ in tables.globals():
        if name in names:
            struct.pack_into("<I", changed, position, len(texts))
            changed[position + _VISIBILITY_AT] = _HIDDEN
            texts += names[name].encode() + b"\0"
    _EXTENT.pack_into(changed, tables.names_header + _EXTENT_AT, len(code), len(texts))
    return bytes(changed + texts)


def _member(name: str, content: bytes) -> bytes:
    header = f"{name + '/':16}{0:<12}{0:<6}{0:<6}{644:<8}{len(content):<10}`\n"
    return header.encode() + content + b"\n" * (len(content) % 2)


def make_archive(objects: Mapping[str, bytes]) -> bytes:
    """A static library with an index and no dates. Names have up to 15 characters."""
    magic = b"!<arch>\n"
    defined = [defined_symbols(code) for code in objects.values()]
    members = [_member(*pair) for pair in objects.items()]
    names = b"".join(name.encode() + b"\0" for each in defined for name in each)
    count = sum(map(len, defined))
    offset = len(magic) + len(_member("", bytes(4 + 4 * count) + names))
    index = struct.pack(">I", count)
    for symbols, member in zip(defined, members, strict=True):
        index += struct.pack(">I", offset) * len(symbols)
        offset += len(member)
    return b"".join([magic, _member("", index + names), *members])
