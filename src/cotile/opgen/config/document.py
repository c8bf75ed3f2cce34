"""Parses YAML into text, lists and mappings that know their positions.

Scalars stay text here. Only the key that holds one knows whether `ON` is a name or a
truth value, and whether `010` is a name or ten.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import yaml

from ...diagnostics import Error, Location
from ..findings import Findings, Text, failure
from ..inputs import locate, read_text

MAX_DEPTH = 32
MAX_VALUES = 200_000
_NULLS = ("", "~", "null", "Null")
_TAGS = re.compile(r"tag:yaml.org,2002:(str|int|float|bool|seq|map)")
_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


@dataclass
class Null:
    location: Location


@dataclass
class Items:
    location: Location
    items: list[Node] = field(default_factory=list)


@dataclass
class Entries:
    location: Location
    entries: dict[Text, Node] = field(default_factory=dict)


Node = Text | Null | Items | Entries


def read_document(path: Path, findings: Findings) -> Node:
    """The one document in `path`, with aliases and `<<` merges resolved."""
    text = read_text(path)
    try:
        return _Builder(path, text, findings).document()
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(path, text, error) from None
    except yaml.reader.ReaderError as error:
        char = chr(error.character)
        where = locate(path, text, max(0, text.find(char)))
        message = f"YAML does not allow the character U+{ord(char):04X}"
        hint = "remove it, or save the file as UTF-8"
        raise failure("yaml-syntax", message, where, hint) from None


def _position(path: Path, lines: list[str], line: int, column: int) -> Location:
    text = lines[line] if line < len(lines) else ""
    return Location(str(path), line + 1, column + 1, text)


def _syntax_error(path: Path, text: str, error: yaml.MarkedYAMLError) -> Error:
    where = Location(str(path))
    if mark := error.problem_mark:
        where = _position(path, text.split("\n"), mark.line, mark.column)
    hint = "check the indentation, and quote text that holds ':', '#' or brackets"
    if "\t" in where.text:
        hint = "YAML is indented with spaces; replace the tab"
    elif where.text.startswith("```"):
        hint = "remove the Markdown fence"
    elif "\xa0" in text:
        hint = "replace the file's no-break spaces (U+00A0) with plain spaces"
    message = " ".join(filter(None, [error.problem, error.context]))
    return failure("yaml-syntax", message, where, hint)


class _Builder:
    def __init__(self, path: Path, text: str, findings: Findings) -> None:
        self._path = path
        self._lines = text.split("\n")
        self._findings = findings
        self._events: Iterator[yaml.Event] = yaml.parse(text, Loader=_LOADER)
        self._anchors: dict[str, tuple[Node, int]] = {}
        self._values = 0

    def document(self) -> Node:
        nodes = [
            self._node(next(self._events), 0)
            for event in self._events
            if isinstance(event, yaml.DocumentStartEvent)
        ]
        filled = [node for node in nodes if not isinstance(node, Null)]
        if len(filled) > 1:
            message = "the file holds a second YAML document"
            raise failure("yaml-syntax", message, filled[1], "give it its own file")
        return filled[0] if filled else Entries(Location(str(self._path), 1, 1))

    def _where(self, event: yaml.Event) -> Location:
        mark = event.start_mark
        assert mark is not None
        return _position(self._path, self._lines, mark.line, mark.column)

    def _node(self, event: yaml.Event, depth: int) -> Node:
        assert isinstance(event, yaml.NodeEvent)
        where = self._where(event)
        if depth > MAX_DEPTH or self._values > MAX_VALUES:
            message = f"more than {MAX_DEPTH} levels or {MAX_VALUES} values"
            raise failure("limit", message, where, "no config needs that many")
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event.anchor or "", where)
        tag = getattr(event, "tag", None)
        if tag and not _TAGS.fullmatch(tag):
            message = f"YAML takes '{tag}' for a tag, which a config cannot have"
            raise failure("yaml-syntax", message, where, "put the text in quotes")
        before = self._values
        self._values += 1
        node: Node
        if isinstance(event, yaml.ScalarEvent):
            is_null = not (event.style or tag) and event.value in _NULLS
            node = Null(where) if is_null else Text(event.value, where)
        elif isinstance(event, yaml.SequenceStartEvent):
            node = Items(where, self._children(depth))
        else:
            node = self._mapping(where, self._children(depth))
        if event.anchor:
            self._anchors[event.anchor] = node, self._values - before
        return node

    def _alias(self, anchor: str, where: Location) -> Node:
        if anchor not in self._anchors:
            message = f"no complete anchor '&{anchor}' comes before this alias"
            raise failure("yaml-syntax", message, where, "define the anchor first")
        node, size = self._anchors[anchor]
        self._values += size
        return node

    def _children(self, depth: int) -> list[Node]:
        children = []
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            children.append(self._node(event, depth + 1))
        return children

    def _mapping(self, where: Location, children: list[Node]) -> Entries:
        own: list[tuple[Text, Node]] = []
        merged: dict[Text, Node] = {}
        for key, value in zip(children[::2], children[1::2], strict=True):
            if not isinstance(key, Text):
                raise failure("wrong-type", "a key must be a name", key, "quote it")
            if key == "<<":
                merged = _merge(value) | merged
            else:
                own.append((key, value))
        self._findings.require_unique("the key", [(key, key) for key, _ in own])
        entries = dict(own)
        for key, value in merged.items():
            entries.setdefault(key, value)
        return Entries(where, entries)


def _merge(value: Node) -> dict[Text, Node]:
    merged: dict[Text, Node] = {}
    for source in value.items if isinstance(value, Items) else [value]:
        if not isinstance(source, Entries):
            message = "'<<' merges mappings only"
            raise failure("wrong-type", message, source, "name a mapping's anchor")
        merged = source.entries | merged
    return merged
