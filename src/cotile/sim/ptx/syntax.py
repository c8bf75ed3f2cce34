"""Reads PTX text into routines, scopes and statements. Operands stay text."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass, field
from typing import NamedTuple

from ...diagnostics import Location
from ..gpu.faults import Fault
from .faults import malformed, unsupported
from .formats import TYPES, Type

_COMMENT = re.compile(r'"[^"\n]*"|//[^\n]*|/\*.*?\*/', re.S)
_ITEM = re.compile(
    r"""\s*(?:
      (?P<brace>[{}])
    | (?P<table>[\w$%]+\s*:\s*\.branchtargets[^;]*);
    | (?P<prototype>[\w$%]+\s*:\s*\.callprototype[^;]*);
    | (?P<label>[\w$%]+)\s*:(?!:)
    | (?P<statement>[@a-z][^;]*);
    | \.target\s+(?P<target>\w+)[^\n]*
    | (?P<ignored>\.(?:version|address_size|loc|file)\b[^\n]* | \.pragma[^;]*; | ;
        | \.section[^{]*\{[^}]*\})
    | (?:\.(?:visible|weak|extern)\s+)*\.(?P<routine>(?:entry|func)\b[^{;]*[{;])
    | (?P<declaration>\.[^;]*);
    | (?P<junk>\S)
    )""",
    re.X,
)
_STATEMENT = re.compile(r"(?:@\s*(!?\s*[\w$%]+)\s+)?([\w.:]+)\s*(.*)", re.S)
_OPERAND = re.compile(r"\{[^}]*\}|\[[^\]]*\]|\([^)]*\)|[^,]+")
_HEADER = re.compile(
    r"(entry|func)\s*(?:\(([^)]*)\))?\s*([\w$%]+)\s*(?:\(([^)]*)\))?(.*)([{;])", re.S
)
_DECLARATION = re.compile(
    r"((?:\s*\.align\s+\d+|\s*\.[\w:]+)+)\s*([^=]+)(?:=(.*))?", re.S
)
_DECLARATOR = re.compile(r"([\w$%]+)(?:<(\d+)>|((?:\[\d*\])*))")
_NUMBERED = re.compile(r"(.*?)(0|[1-9]\d*)")
_SPACES = ("reg", "param", "shared", "local", "global", "const")


@dataclass(eq=False)
class Variable:
    """A register, or `size` bytes in a state space."""

    name: str
    space: str
    type: Type
    size: int
    align: int
    location: Location
    extern: bool = False
    initialiser: list[str] = field(default_factory=list)


@dataclass(eq=False)
class Scope:
    """`families` are declarations such as `%r<8>`. Labels give statement numbers."""

    parent: Scope | None = None
    variables: dict[str, Variable] = field(default_factory=dict)
    families: dict[str, tuple[Variable, int]] = field(default_factory=dict)
    labels: dict[str, int] = field(default_factory=dict)
    tables: dict[str, list[str]] = field(default_factory=dict)

    def variable(self, name: str) -> Variable | None:
        if found := self.variables.get(name):
            return found
        if self.families and (parts := _NUMBERED.fullmatch(name)):
            model, count = self.families.get(parts[1], (None, 0))
            if model and int(parts[2]) < count:
                self.variables[name] = Variable(
                    name, "reg", model.type, model.size, model.align, model.location
                )
                return self.variables[name]
        return self.parent.variable(name) if self.parent else None

    def label(self, name: str) -> int:
        if name in self.labels:
            return self.labels[name]
        if self.parent is None:
            raise malformed(f"there is no label {name}")
        return self.parent.label(name)

    def table(self, name: str) -> list[str]:
        """The labels of a `.branchtargets` list."""
        if name in self.tables:
            return self.tables[name]
        if self.parent is None:
            raise malformed(f"there is no list of branch targets {name}")
        return self.parent.table(name)


class Statement(NamedTuple):
    guard: str | None
    opcode: str
    operands: list[str]
    scope: Scope
    location: Location


@dataclass(eq=False)
class Routine:
    """A kernel or a device function. `directives` are such as `.maxntid 128, 1, 1`."""

    name: str
    is_kernel: bool
    params: list[Variable]
    results: list[Variable]
    directives: dict[str, tuple[int, ...]]
    location: Location
    statements: list[Statement] = field(default_factory=list)


@dataclass
class Source:
    """`variables` are those of every scope that live in global or constant memory."""

    target: str = ""
    routines: dict[str, Routine] = field(default_factory=dict)
    variables: list[Variable] = field(default_factory=list)


def split(operand: str) -> list[str]:
    """The parts of a list in brackets of any kind, or else the operand alone."""
    if operand[0] in "{[(":
        return _OPERAND.findall(operand[1:-1])
    return [operand]


def parse(text: str, file: str) -> Source:
    lines = text.split("\n")
    text = _COMMENT.sub(lambda found: "\n" * found[0].count("\n") or " ", text)
    reader, line, position = _Reader(), 1, 0
    location = Location(file)
    for item in _ITEM.finditer(text):
        kind = str(item.lastgroup)
        line += text.count("\n", position, item.start(kind))
        position = item.start(kind)
        location = Location(file, line, 0, lines[line - 1].strip())
        try:
            reader.take(kind, item[kind], location)
        except Fault as fault:
            raise fault.at(location) from None
    if reader.routine:
        raise malformed(f"{reader.routine.name} lacks a closing brace").at(location)
    return reader.source


class _Reader:
    def __init__(self) -> None:
        self.source = Source()
        self.routine: Routine | None = None
        self._module = self._scope = Scope()

    def take(self, kind: str, text: str, location: Location) -> None:
        if kind == "target":
            self.source.target = text
        elif kind == "declaration":
            self._declare(text, location)
        elif kind == "table":
            name, _, *labels = re.findall(r"[\w$%]+", text)
            self._scope.tables[name] = labels
        elif kind == "prototype":
            raise unsupported("indirect calls")
        elif kind == "routine" and not self.routine:
            self._begin_routine(text, location)
        elif kind in ("statement", "label", "brace") and self.routine:
            self._take_code(self.routine, kind, text, location)
        elif kind != "ignored":
            raise malformed("this is not PTX, or is out of place")

    def _take_code(
        self, routine: Routine, kind: str, text: str, location: Location
    ) -> None:
        scope, statements = self._scope, routine.statements
        if kind == "label":
            if text in scope.labels:
                raise malformed(f"the label {text} is defined twice")
            scope.labels[text] = len(statements)
        elif text == "{":
            self._scope = Scope(scope)
        elif text == "}":
            self._scope = scope.parent or scope
            if self._scope is self._module:
                statements.append(Statement(None, "ret", [], scope, location))
                self.routine = None
        elif parts := _STATEMENT.fullmatch(text):
            operands = _OPERAND.findall("".join(parts[3].split()))
            guard = parts[1] and "".join(parts[1].split())
            statements.append(Statement(guard, parts[2], operands, scope, location))
        else:
            raise malformed("this is not an instruction")

    def _begin_routine(self, text: str, location: Location) -> None:
        if not (parts := _HEADER.fullmatch(text)):
            raise malformed("this is not the head of a function")
        if parts[6] == ";":
            return
        self._scope = Scope(self._module)
        results, params = (
            [self._declare(p, location) for p in (group or "").split(",") if p.strip()]
            for group in (parts[2], parts[4])
        )
        directives = {
            name: tuple(map(int, re.findall(r"\d+", numbers)))
            for name, numbers in re.findall(r"\.(\w+)([\s\d,]*)", parts[5])
        }
        name, is_kernel = parts[3], parts[1] == "entry"
        self.routine = Routine(name, is_kernel, params, results, directives, location)
        self.source.routines[name] = self.routine

    def _declare(self, text: str, location: Location) -> Variable:
        """Declare each name of a declaration, and give the last."""
        parts = _DECLARATION.fullmatch(text)
        words = parts[1].replace(".", " ").split() if parts else []
        space = next((word for word in words if word in _SPACES), None)
        type_ = next((TYPES[word] for word in words if word in TYPES), None)
        if not parts or not space or not type_ or {"v2", "v4"} & {*words}:
            raise unsupported("this declaration")
        align = type_.size
        # After `.ptr`, an alignment is that of what the parameter points to.
        if "align" in words and "ptr" not in words:
            align = int(words[words.index("align") + 1])
        values = re.findall(r"[^{},\s]+", parts[3] or "")
        for declarator in "".join(parts[2].split()).split(","):
            if not (named := _DECLARATOR.fullmatch(declarator)):
                raise malformed(f"cannot read the name {declarator}")
            extents = re.findall(r"\[(\d*)\]", named[3] or "")
            size = type_.size * math.prod(int(n or len(values)) for n in extents)
            extern = "extern" in words
            variable = Variable(
                named[1], space, type_, size, align, location, extern, values
            )
            if named[2]:
                self._scope.families[named[1]] = variable, int(named[2])
            else:
                self._scope.variables[named[1]] = variable
            if space in ("global", "const"):
                self.source.variables.append(variable)
        return variable
