"""How an op is declared. Builder, verifier, text form and passes read only this."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import Enum
from functools import cached_property
from typing import TYPE_CHECKING, Literal

from .types import (
    BUFFER,
    EVENT,
    FUTURE,
    I1,
    I32,
    I64,
    STREAM,
    PtrType,
    ScalarType,
    TensorType,
    Type,
    VarType,
    VectorType,
)

if TYPE_CHECKING:
    from .core import Op

Attr = bool | int | str | tuple[int, ...] | tuple[str, ...]


class Effect(Enum):
    """What keeps an op in its place."""

    PURE = "depends on its operands alone"
    READ = "reads or reserves memory, and may go when its result is unused"
    WRITE = "changes memory, control flow or the world"


CONSTRAINTS: Mapping[str, Callable[[Type], bool]] = {
    "any": lambda t: True,
    "index": lambda t: t is I64,
    "i32": lambda t: t is I32,
    "bool": lambda t: t is I1,
    "int": lambda t: isinstance(t, ScalarType) and t.is_integer,
    "scalar": lambda t: isinstance(t, ScalarType),
    "vector": lambda t: isinstance(t, VectorType),
    "number": lambda t: isinstance(t, (ScalarType, VectorType)),
    "register": lambda t: isinstance(t, (ScalarType, VectorType, PtrType)),
    "ptr": lambda t: isinstance(t, PtrType),
    "tensor": lambda t: isinstance(t, TensorType),
    "var": lambda t: isinstance(t, VarType),
    "event": lambda t: t == EVENT,
    "future": lambda t: t == FUTURE,
    "stream": lambda t: t == STREAM,
    "buffer": lambda t: t is BUFFER,
}


@dataclass(frozen=True)
class Operand:
    """A named group of operands: exactly one (""), at most one ("?") or any ("*")."""

    name: str
    constraint: str
    arity: str


@dataclass(frozen=True)
class AttrDef:
    """An attribute. `kind` is bool, int, str, ints or strs; no default: required."""

    kind: Literal["bool", "int", "str", "ints", "strs"]
    default: Attr | None = None
    choices: tuple[Attr, ...] = ()


@dataclass(frozen=True, eq=False)
class OpDef:
    """The one declaration of an op.

    `result` is None for no result, "given" where the author states the type (or
    omits it, if "optional"), or a function that derives it. `rule` returns why an op
    whose operands meet their constraints is still ill-formed, or None. `reads` and
    `writes` name the operand groups whose storage the op touches. A `convergent` op
    depends on which lanes of a wave reach it together, so it stays in its region.
    """

    name: str
    doc: str
    signature: str = ""
    result: Callable[[Op], Type | None] | Literal["given", "optional"] | None = None
    attrs: Mapping[str, AttrDef] = field(default_factory=dict)
    regions: tuple[str, ...] = ()
    effect: Effect = Effect.WRITE
    reads: tuple[str, ...] = ()
    writes: tuple[str, ...] = ()
    collective: bool = False
    convergent: bool = False
    terminator: bool = False
    rule: Callable[[Op], str | None] | None = None

    @cached_property
    def operands(self) -> tuple[Operand, ...]:
        """`signature`, a list of `name:constraint` with an optional `?` or `*`."""
        groups = []
        for word in self.signature.split():
            bare = word.rstrip("?*")
            name, constraint = bare.split(":")
            groups.append(Operand(name, constraint, word[len(bare) :]))
        return tuple(groups)

    @cached_property
    def is_pure(self) -> bool:
        return self.effect is Effect.PURE

    @cached_property
    def positions(self) -> Mapping[str, int]:
        return {operand.name: i for i, operand in enumerate(self.operands)}

    @cached_property
    def defaults(self) -> Mapping[str, Attr]:
        known = self.attrs.items()
        return {name: a.default for name, a in known if a.default is not None}

    def __reduce__(self) -> tuple[object, ...]:
        return _declared, (self.name,)


OPS: dict[str, OpDef] = {}


def _declared(name: str) -> OpDef:
    return OPS[name]


def declare(*definitions: OpDef) -> None:
    """Add ops to the registry. A back end declares its own ops the same way."""
    for definition in definitions:
        if OPS.setdefault(definition.name, definition) is not definition:
            raise ValueError(f"op '{definition.name}' is declared twice")


def flag() -> AttrDef:
    """A boolean attribute that is off unless given."""
    return AttrDef("bool", False)


def choice(*names: str, default: str | None = None) -> AttrDef:
    """A string attribute that is one of `names`."""
    return AttrDef("str", default, names)
