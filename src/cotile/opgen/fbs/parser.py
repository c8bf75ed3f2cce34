"""Reads the tables and enums of a schema. Judging the rest is left to flatc."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from ...diagnostics import Error, Location
from ..config.scalars import parse_int
from ..cpp import COMMENT
from ..findings import Text, failure
from ..inputs import passes, read_text

_TOKEN = re.compile(rf'(?P<comment>{COMMENT})|"(?:\\.|[^"\\\n])*"|[-+\w.]+|\S')
_ALIASES = {"int64": "long", "int32": "int", "float32": "float", "int8": "byte"}
_STATEMENTS = (
    "namespace",
    "attribute",
    "root_type",
    "file_identifier",
    "file_extension",
)


@dataclass(frozen=True)
class Column:
    """A field of a table. `type` has no namespace, and is `[T]` for a vector."""

    name: Text
    type: str
    default: str
    annotations: frozenset[str]

    @property
    def nullable(self) -> bool:
        return self.default == "null"


@dataclass(frozen=True)
class Table:
    name: Text
    columns: tuple[Column, ...]

    @property
    def live(self) -> list[Column]:
        return [each for each in self.columns if "deprecated" not in each.annotations]


@dataclass(frozen=True)
class EnumType:
    name: Text
    storage: str
    members: dict[str, int]

    def default_of(self, column: Column) -> str:
        """The member that `column` starts as. A schema may give its number, or none."""
        number = parse_int(column.default or "0")
        names = (name for name, value in self.members.items() if value == number)
        return next(names, column.default)


def file_of(declaration: Table | EnumType) -> str:
    return Path(declaration.name.location.file).name


@dataclass
class Schema:
    tables: dict[str, Table] = field(default_factory=dict)
    enums: dict[str, EnumType] = field(default_factory=dict)
    includes: list[Text] = field(default_factory=list)

    def update(self, other: Schema) -> None:
        self.tables |= other.tables
        self.enums |= other.enums


def load_schema(path: Path) -> Schema:
    """The declarations of `path` and of all that it includes."""
    schema, waiting, seen = Schema(), [path], {os.path.realpath(path)}
    while waiting:
        file = waiting.pop()
        parsed = parse_schema(file, read_text(file))
        schema.update(parsed)
        for name in parsed.includes:
            included = file.parent / name
            if not passes(included.is_file):
                hint = "put it beside the schema that includes it"
                raise failure("unreadable", f"there is no file {name}", name, hint)
            if (real := os.path.realpath(included)) not in seen:
                seen.add(real)
                waiting.append(included)
    return schema


def parse_schema(path: Path, text: str) -> Schema:
    """The declarations of one file."""
    return _Parser(path, text).schema()


def _tokens(path: Path, text: str) -> Iterator[Text]:
    lines, row, counted, line_start = text.split("\n"), 0, 0, 0
    for found in _TOKEN.finditer(text):
        if newlines := text.count("\n", counted, found.start()):
            row, line_start = row + newlines, text.rfind("\n", 0, found.start()) + 1
        counted = found.start()
        if not found["comment"]:
            column = found.start() - line_start + 1
            yield Text(found[0], Location(str(path), row + 1, column, lines[row]))
    yield Text("", Location(str(path), len(lines)))


class _Parser:
    def __init__(self, path: Path, text: str) -> None:
        self._tokens = _tokens(path, text)
        self._next = next(self._tokens)

    def _expected(self, what: str) -> Error:
        found = f"'{self._next}'" if self._next else "the end of the file"
        message = f"expected {what}, not {found}"
        return failure(
            "schema-syntax", message, self._next, "see that flatc accepts it"
        )

    def _take(self, pattern: str = r"[A-Za-z_][\w.]*", what: str = "a name") -> Text:
        if not re.fullmatch(pattern, self._next):
            raise self._expected(what)
        token, self._next = self._next, next(self._tokens)
        return token

    def _accept(self, token: str) -> bool:
        return self._next == token and bool(self._take(".+"))

    def _require(self, token: str) -> None:
        self._take(re.escape(token), f"'{token}'")

    def _skip_past(self, token: str) -> list[Text]:
        skipped = []
        while not self._accept(token):
            skipped.append(self._take(".+", f"'{token}'"))
        return skipped

    def schema(self) -> Schema:
        schema = Schema()
        while self._next:
            if self._accept("include"):
                name = self._take(r'"[^\0]+"', "a file name in quotes")
                schema.includes.append(Text(name[1:-1], name.location))
                self._require(";")
            elif self._accept("table"):
                table = self._table()
                schema.tables[table.name] = table
            elif self._accept("enum"):
                enum = self._enum()
                schema.enums[enum.name] = enum
            elif self._next in (*_STATEMENTS, "native_include"):
                self._skip_past(";")
            else:
                self._take("struct|union|rpc_service", "a declaration")
                self._skip_past("}")
        return schema

    # table: name annotations '{' (name ':' type ('=' value)? annotations ';')* '}'
    def _table(self) -> Table:
        name, columns = self._take(), []
        self._annotations()
        self._require("{")
        while not self._accept("}"):
            column = self._take()
            self._require(":")
            columns.append(
                Column(column, self._type(), self._default(), self._annotations())
            )
            self._require(";")
        return Table(name, tuple(columns))

    # type: name | '[' name ']'
    def _type(self) -> str:
        is_vector = self._accept("[")
        name = self._take(what="a type").rpartition(".")[2]
        name = _ALIASES.get(name, name)
        if is_vector:
            self._require("]")
        return f"[{name}]" if is_vector else name

    def _default(self) -> str:
        if not self._accept("="):
            return ""
        if self._accept("["):
            self._require("]")
            return ""
        return self._take(r'[-+\w.]+|".*"', "a value").strip('"')

    # annotations: ('(' name (':' value)? (',' ...)* ')')?
    def _annotations(self) -> frozenset[str]:
        return frozenset(self._skip_past(")") if self._accept("(") else ())

    # enum: name ':' type annotations '{' (name ('=' integer)? annotations ','?)* '}'
    def _enum(self) -> EnumType:
        name = self._take()
        self._require(":")
        storage, number = self._type(), -1
        self._annotations()
        self._require("{")
        members: dict[str, int] = {}
        while not self._accept("}"):
            member = self._take()
            number = members[member] = (
                self._integer() if self._accept("=") else number + 1
            )
            self._annotations()
            self._accept(",")
        return EnumType(name, storage, members)

    def _integer(self) -> int:
        text = self._take(r"[-+]?([0-9]{1,20}|0x[0-9a-fA-F]{1,16})", "an integer")
        return int(text, 16 if "x" in text else 10)
