"""The IR's data structure: values, ops, regions and kernels."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from numbers import Real
from typing import Protocol, cast

from ..diagnostics import UNKNOWN, Location
from .declare import Attr, OpDef
from .misuse import bad_call, is_author, is_comparing
from .types import ScalarType, TensorType, Type, VectorType, element_of

Number = bool | int | float

# Passes recurse over regions, within Python's default limit of 1,000 frames.
MAX_NESTING = 200

# The `dims` of a tensor of one axis that stands for a pointer. Its argument may have
# any shape, and is taken in the order of its memory, which must have no gaps.
FLAT = ("...",)
STRIDES_HINT = "pass a contiguous copy, or the whole tensor that it is a view of"


class Emitter(Protocol):
    """What a value's operators need from the builder that made it."""

    def arith(self, name: str, *operands: Value | Number) -> Value: ...


class Value:
    """An SSA value: an op's result, a region's argument, a parameter or a `Const`.

    The operators emit ops through the builder that made the value. `//` and `%`
    truncate, as in C, and `/` is `//` on integers. Values are keys by their identity,
    so `==` and `!=` cannot emit: they refuse what an author would mean by `cmp_eq`.
    """

    __slots__ = ("builder", "name", "op", "type")

    def __init__(
        self,
        type: Type,
        op: Op | None = None,
        name: str = "",
        builder: Emitter | None = None,
    ) -> None:
        self.type = type
        self.op = op
        self.name = name
        self.builder = builder

    @property
    def elem(self) -> ScalarType:
        return element_of(self.type)

    @property
    def tensor(self) -> TensorType:
        """The type, for a value that must be a tensor."""
        if not isinstance(self.type, TensorType):
            raise bad_call(f"expected a tensor, got {self.type}")
        return self.type

    def __repr__(self) -> str:
        origin = self.name or (self.op.name if self.op else "argument")
        return f"<{origin}: {self.type}>"

    def __bool__(self) -> bool:
        hint = "branch with `scf_if` or `select`, and join conditions with & and |"
        raise bad_call("an IR value has no truth value in Python", hint)

    def __eq__(self, other: object) -> bool:
        return self._is(other)

    def __ne__(self, other: object) -> bool:
        return not self._is(other)

    __hash__ = object.__hash__

    def _is(self, other: object) -> bool:
        is_same = self is other
        frame = sys._getframe(2)
        # A list of operands may be searched, but `x in (0, 1)` is a slip.
        if is_author(frame) and (is_comparing(frame) or isinstance(other, Real)):
            is_numeric = isinstance(self.type, (ScalarType, VectorType))
            # Of a float and itself, the author asks whether it is NaN.
            if is_numeric and (
                self.elem.is_float if is_same else isinstance(other, (Value, Real))
            ):
                hint = "the op is `cmp_eq` or `cmp_ne`; `is` compares the objects"
                raise bad_call("`==` and `!=` cannot compare a kernel's values", hint)
        return is_same

    def __getstate__(self) -> tuple[None, dict[str, object]]:
        return None, {"type": self.type, "op": self.op, "name": self.name}

    def _emit(self, name: str, *operands: Value | Number) -> Value:
        for operand in operands:
            builder: Emitter | None = getattr(operand, "builder", None)
            if builder is not None:
                return builder.arith(name, *operands)
        raise TypeError(f"{self!r} belongs to no builder: call a builder's method")

    def __add__(self, other: Value | Number) -> Value:
        return self._emit("add", self, other)

    def __radd__(self, other: Number) -> Value:
        return self._emit("add", other, self)

    def __sub__(self, other: Value | Number) -> Value:
        return self._emit("sub", self, other)

    def __rsub__(self, other: Number) -> Value:
        return self._emit("sub", other, self)

    def __mul__(self, other: Value | Number) -> Value:
        return self._emit("mul", self, other)

    def __rmul__(self, other: Number) -> Value:
        return self._emit("mul", other, self)

    def __truediv__(self, other: Value | Number) -> Value:
        return self._emit("div", self, other)

    def __rtruediv__(self, other: Number) -> Value:
        return self._emit("div", other, self)

    def __floordiv__(self, other: Value | Number) -> Value:
        return self._whole() / other

    def __rfloordiv__(self, other: Number) -> Value:
        return other / self._whole()

    def _whole(self) -> Value:
        if self.elem.is_float:
            hint = 'use `/`, and `math("floor", ...)` to round'
            raise bad_call(f"`//` is not defined on {self.type}", hint)
        return self

    def __mod__(self, other: Value | Number) -> Value:
        return self._emit("mod", self, other)

    def __rmod__(self, other: Number) -> Value:
        return self._emit("mod", other, self)

    def __and__(self, other: Value | Number) -> Value:
        return self._emit("and", self, other)

    def __or__(self, other: Value | Number) -> Value:
        return self._emit("or", self, other)

    def __xor__(self, other: Value | Number) -> Value:
        return self._emit("xor", self, other)

    __rand__, __ror__, __rxor__ = __and__, __or__, __xor__

    def __rlshift__(self, other: Number) -> Value:
        return self._emit("shl", other, self)

    def __rrshift__(self, other: Number) -> Value:
        return self._emit("shr", other, self)

    def __lshift__(self, other: Value | Number) -> Value:
        return self._emit("shl", self, other)

    def __rshift__(self, other: Value | Number) -> Value:
        return self._emit("shr", self, other)

    def __neg__(self) -> Value:
        return self._emit("neg", self)

    def __invert__(self) -> Value:
        return self._emit("not", self)

    def __lt__(self, other: Value | Number) -> Value:
        return self._emit("lt", self, other)

    def __le__(self, other: Value | Number) -> Value:
        return self._emit("le", self, other)

    def __gt__(self, other: Value | Number) -> Value:
        return self._emit("gt", self, other)

    def __ge__(self, other: Value | Number) -> Value:
        return self._emit("ge", self, other)


class Const(Value):
    """A literal operand, valid everywhere. Equal literals compare equal.

    `value` is exactly representable in `type`. A vector holds a tuple, and a pointer
    holds 0.
    """

    __slots__ = ("_key", "value")

    def __init__(
        self,
        type: Type,
        value: Number | tuple[Number, ...],
        builder: Emitter | None = None,
    ) -> None:
        self.type, self.op, self.name, self.builder = type, None, "", builder
        self.value = value
        # The text tells -0.0 from 0.0 and makes NaN equal to itself.
        self._key = (type, value if isinstance(value, int) else repr(value))

    def __repr__(self) -> str:
        return f"<{self.value}: {self.type}>"

    def __eq__(self, other: object) -> bool:
        return self._key == other._key if isinstance(other, Const) else self._is(other)

    def __ne__(self, other: object) -> bool:
        if isinstance(other, Const):
            return self._key != other._key
        return not self._is(other)

    def __hash__(self) -> int:
        return hash(self._key)

    def __reduce__(self) -> tuple[object, ...]:
        return Const, (self.type, self.value)


def as_int(value: Value | int) -> int | None:
    """The integer or truth value that `value` is known to hold, or None."""
    if isinstance(value, int):
        return value
    if isinstance(value, Const) and isinstance(value.value, int):
        return value.value
    return None


@dataclass(eq=False)
class Region:
    """Ops that run in order. `args` are bound by the op that owns the region."""

    args: tuple[Value, ...] = ()
    ops: list[Op] = field(default_factory=list)

    def walk(self) -> Iterator[Op]:
        """Every op in the region, each before those nested in it."""
        pending = self.ops[::-1]
        while pending:
            op = pending.pop()
            yield op
            for region in reversed(op.regions):
                pending += region.ops[::-1]


class Op:
    """One operation. `groups` has a tuple of values per declared operand group."""

    __slots__ = (
        *("attrs", "definition", "groups", "is_pure"),
        *("loc", "name", "regions", "result"),
    )

    def __init__(
        self,
        definition: OpDef,
        groups: tuple[tuple[Value, ...], ...],
        attrs: dict[str, Attr],
        loc: Location = UNKNOWN,
        regions: tuple[Region, ...] = (),
    ) -> None:
        self.definition = definition
        self.name = definition.name
        self.is_pure = definition.is_pure
        self.groups = groups
        self.attrs = attrs
        self.loc = loc
        self.regions = regions
        self.result: Value | None = None

    @property
    def operands(self) -> list[Value]:
        return list(sum(self.groups, ()))

    @property
    def value(self) -> Value:
        """The result, for an op that must have one."""
        if self.result is None:
            raise TypeError(f"'{self.name}' has no result")
        return self.result

    @property
    def body(self) -> Region:
        return self.regions[0]

    def args(self, group: str) -> tuple[Value, ...]:
        return self.groups[self.definition.positions[group]]

    def arg(self, group: str) -> Value:
        return self.groups[self.definition.positions[group]][0]

    def optional(self, group: str) -> Value | None:
        values = self.groups[self.definition.positions[group]]
        return values[0] if values else None

    def number(self, attr: str) -> int:
        return cast(int, self.attrs[attr])

    def text(self, attr: str) -> str:
        return cast(str, self.attrs[attr])

    def numbers(self, attr: str) -> tuple[int, ...]:
        return cast("tuple[int, ...]", self.attrs[attr])

    def texts(self, attr: str) -> tuple[str, ...]:
        return cast("tuple[str, ...]", self.attrs[attr])

    def walk(self) -> Iterator[Op]:
        """This op, and then every op nested in it."""
        return Region(ops=[self]).walk()

    def __repr__(self) -> str:
        return f"<op {self.name} at {self.loc}>"


@dataclass(frozen=True, eq=False)
class Param:
    """A kernel parameter.

    `dims` spells a tensor's extents as its author did: a number, a size's name, or
    an expression in C syntax over names ("" where it is anonymous). A `host` tensor
    lives in host memory, and a GPU target copies it for the caller. `attrs` are the
    author's promises about a pointer: `noalias`, `readonly`, `writeonly`, `align`.
    """

    name: str
    value: Value
    dims: tuple[int | str, ...] = ()
    host: bool = False
    loc: Location = UNKNOWN
    attrs: Mapping[str, Attr] = field(default_factory=dict)

    @property
    def type(self) -> Type:
        return self.value.type


@dataclass(eq=False)
class KernelDef:
    """A kernel in tile IR, or one function of a low IR module."""

    name: str
    params: list[Param] = field(default_factory=list)
    body: Region = field(default_factory=Region)
    result_type: Type | None = None
    attrs: dict[str, Attr] = field(default_factory=dict)
    loc: Location = UNKNOWN

    @property
    def max_workgroup_size(self) -> int:
        """The most threads that a block of a lane kernel may have."""
        return cast(int, self.attrs.get("max_workgroup_size", 256))
