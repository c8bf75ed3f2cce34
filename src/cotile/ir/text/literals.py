"""Reading the parts of a line that need no context: types, constants, attributes."""

from __future__ import annotations

import re
from typing import Any

from ..core import Const, Number
from ..declare import Attr
from ..types import (
    BUFFER,
    EVENT,
    FUTURE,
    MAX_LANES,
    SCALAR_TYPES,
    SPACES,
    STREAM,
    PtrType,
    ScalarType,
    SmemType,
    Space,
    TensorType,
    Type,
    VarType,
    VectorType,
    element_of,
)
from .tokens import Line

_SCALARS = {type.name: type for type in SCALAR_TYPES}
_HANDLES = {type.name: type for type in (BUFFER, EVENT, FUTURE, STREAM)}
_FLOAT = re.compile(r"-?(inf|[0-9]+(\.[0-9]+)?(e[-+]?[0-9]+)?)|nan")
_TRUTH = re.compile("true|false")
_NAME = re.compile(r"[A-Za-z_][\w.]*", re.ASCII)


def _scalar_type(line: Line) -> ScalarType:
    if line.peek() not in _SCALARS:
        line.expected("a type")
    return _SCALARS[line.take()]


def _space(line: Line) -> Space:
    for space in SPACES:
        if line.accept(space):
            return space
    line.expected("a memory space")


def _compound_type(line: Line, kind: str) -> Type:
    elem = _scalar_type(line)
    line.expect(",")
    if kind == "ptr":
        return PtrType(elem, _space(line))
    if kind == "vec":
        if not 1 <= (count := line.integer()) <= MAX_LANES:
            line.fail(f"a vector has 1 to {MAX_LANES} lanes, not {count}")
        return VectorType(elem, count)
    if kind == "smem":
        return SmemType(elem, line.listed("[]", line.integer))
    shape = line.listed("[]", lambda: None if line.accept("?") else line.integer())
    line.expect(",")
    return TensorType(elem, shape, _space(line))


def _value_type(line: Line) -> Type:
    if line.peek() in _HANDLES:
        return _HANDLES[line.take()]
    if line.peek() not in ("vec", "ptr", "smem", "tensor"):
        return _scalar_type(line)
    kind = line.take()
    line.expect("<")
    type = _compound_type(line, kind)
    line.expect(">")
    return type


# type = "var" "<" value-type ">" | value-type
def read_type(line: Line) -> Type:
    if not line.accept("var"):
        return _value_type(line)
    line.expect("<")
    content = _value_type(line)
    line.expect(">")
    return VarType(content)


def _number(line: Line, type: ScalarType) -> Number:
    if type.kind == "bool":
        return line.match(_TRUTH, "true or false") == "true"
    return float(line.match(_FLOAT, "a number")) if type.is_float else line.integer()


# constant = type (number | "(" number, ... ")")
def read_constant(line: Line) -> Const:
    type = read_type(line)
    if isinstance(type, PtrType):
        return Const(type, line.integer())
    if not isinstance(type, ScalarType | VectorType):
        line.fail(f"there are no constants of {type}")
    elem = element_of(type)
    if isinstance(type, ScalarType):
        return Const(type, _number(line, elem))
    if line.peek() == "(":
        return Const(type, line.listed("()", lambda: _number(line, elem)))
    return Const(type, (_number(line, elem),) * type.count)


def _integer_or_string(line: Line) -> Any:
    return line.string() if line.peek().startswith('"') else line.integer()


def _attribute(line: Line) -> tuple[str, Attr]:
    name = line.match(_NAME, "an attribute")
    line.expect("=")
    if _TRUTH.fullmatch(line.peek()):
        return name, line.take() == "true"
    if line.peek() == "(":
        return name, line.listed("()", lambda: _integer_or_string(line))
    return name, _integer_or_string(line)


# attributes = ["[" name "=" literal, ... "]"]
def read_attributes(line: Line) -> dict[str, Attr]:
    pairs = line.listed("[]", lambda: _attribute(line)) if line.peek() == "[" else ()
    if len(dict(pairs)) != len(pairs):
        line.fail("an attribute is given twice")
    return dict(pairs)
