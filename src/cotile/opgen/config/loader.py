"""Reads a YAML file into the typed sections of `keys`, reporting what does not fit."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin

from ..findings import Findings, Text, suggest
from . import keys
from .document import Entries, Items, Node, Null, read_document
from .scalars import Syntax, Values, parse_bool, parse_float, parse_int
from .shapes import alternatives, is_section, key_type

_PARSERS: dict[type, tuple[Callable[[str], object], str]] = {
    bool: (parse_bool, "true or false"),
    int: (parse_int, "a 64-bit integer"),
    float: (parse_float, "a number"),
}


def load_config(path: Path) -> keys.OperationKeys:
    """The `operation` of a config. Raises an `Error` with every misfit in the file."""
    findings = Findings()
    document = read_document(path, findings)
    config: keys.Config = _Reader(findings).value(document, keys.Config, "the file")
    findings.stop_on_errors()
    return config.operation


def _describe(node: Node) -> str:
    if isinstance(node, Text):
        return repr(str(node))
    return {Null: "nothing", Items: "a list", Entries: "a mapping"}[type(node)]


class _Reader:
    """Each method returns the typed value, or None after reporting an error."""

    def __init__(self, findings: Findings) -> None:
        self._findings = findings

    def value(self, node: Node, annotation: Any, name: str) -> Any:
        options = alternatives(annotation)
        # The only union is "a number or a mapping", in that order.
        wanted = options[-1] if isinstance(node, Entries) else options[0]
        origin, arguments = get_origin(wanted), get_args(wanted)
        if is_section(wanted):
            return self._section(node, wanted, name)
        if wanted is Values:
            return self._values(node, name)
        if origin is tuple:
            return self._list(node, arguments[0], name)
        if origin is Mapping:
            return self._mapping(node, arguments[1], name)
        if wanted in _PARSERS:
            parse, expected = _PARSERS[wanted]
            parsed = parse(node) if isinstance(node, Text) else None
            return self._misfit(node, name, expected) if parsed is None else parsed
        if not isinstance(node, Text):
            hint = arguments[1].hint if origin is Annotated else "put it in quotes"
            return self._misfit(node, name, "text", hint)
        if origin is Literal:
            self._findings.look_up(node, dict.fromkeys(arguments), f"a value of {name}")
        elif origin is Annotated:
            self._check_syntax(node, arguments[1], name)
        return node

    def _misfit(self, node: Node, name: str, expected: str, hint: str = "") -> Any:
        message = f"{name} takes {expected}, not {_describe(node)}"
        self._findings.error("wrong-type", message, node, hint or f"write {expected}")

    def _check_syntax(self, text: Text, syntax: Syntax, name: str) -> None:
        if complaint := syntax.complaint(text):
            self._findings.error("bad-name", f"{name}: {complaint}", text, syntax.hint)

    def _list(self, node: Node, item: Any, name: str) -> Any:
        if not isinstance(node, Items):
            hint = "write [a, b], or one '- item' a line"
            return self._misfit(node, name, "a list", hint)
        return tuple(
            self.value(each, item, f"an item of {name}") for each in node.items
        )

    def _values(self, node: Node, name: str) -> Values:
        items = node.items if isinstance(node, Items) else [node]
        for item in items:
            if not isinstance(item, Text):
                self._misfit(item, name, "a value or a list of values")
        values = Values(item for item in items if isinstance(item, Text))
        values.location = node.location
        return values

    def _mapping(self, node: Node, item: Any, name: str) -> Any:
        if not isinstance(node, Entries):
            return self._misfit(node, name, "a mapping")
        return {
            key: self.value(value, item, f"'{key}'")
            for key, value in node.entries.items()
        }

    def _section(self, node: Node, section: type[keys.Section], name: str) -> Any:
        if section is keys.Port and isinstance(node, Text):
            node = Entries(node.location, {Text("name", node.location): node})
        if not isinstance(node, Entries):
            return self._misfit(node, name, "a mapping")
        known = keys.keys_of(section)
        values, given, hints = {}, {}, []
        for key, value in node.entries.items():
            if key not in known:
                hints.append(self._unknown_key(key, section))
            elif not _is_blank(value, key_type(section, key)):
                values[key] = self.value(value, key_type(section, key), f"'{key}'")
                given[str(key)] = key.location
        mandatory = [key for key, field in known.items() if keys.is_mandatory(field)]
        missing = [key for key in mandatory if key not in values]
        for absent in missing:
            # A misspelt key is one mistake, and was reported above.
            if not any(hint == f"did you mean '{absent}'?" for hint in hints):
                message = f"{name} lacks the key '{absent}'"
                hint = f"add it. {known[absent].metadata['doc']}"
                self._findings.error("missing-key", message, node, hint)
        if missing:
            return None
        return section(location=node.location, given=given, **values)

    def _unknown_key(self, key: Text, section: type[keys.Section]) -> str:
        hint = keys.RETIRED.get(key) or suggest(key, keys.keys_of(section))
        self._findings.error("unknown-key", f"unknown key {str(key)!r}", key, hint)
        return hint


def _is_blank(node: Node, annotation: Any) -> bool:
    """No value, or `""` for a name, stands for the key's default."""
    is_name = get_origin(annotation) is Annotated
    return isinstance(node, Null) or (is_name and node == "")
