"""The types of IR values."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, TypeVar

from .misuse import bad_call

MAX_RANK = 12
MAX_LANES = 4096

Kind = Literal["bool", "int", "uint", "float"]
# Only AMD's legaliser makes pointers that are `flat`, into any memory, or `constant`.
Space = Literal["global", "shared", "local", "frag", "flat", "constant"]
SPACES: tuple[Space, ...] = ("global", "shared", "local", "frag", "flat", "constant")


@dataclass(frozen=True, eq=False, repr=False)
class ScalarType:
    """An element type. There is one object per type, so `is` compares them.

    A type narrower than a byte occupies the low bits of one byte, as in `ml_dtypes`.
    `numpy_name` is the NumPy or `ml_dtypes` type that stores it.
    """

    name: str
    kind: Kind
    bits: int
    numpy_name: str

    @cached_property
    def size(self) -> int:
        """Bytes that one element occupies in memory."""
        return (self.bits + 7) // 8

    @cached_property
    def is_float(self) -> bool:
        return self.kind == "float"

    @cached_property
    def is_integer(self) -> bool:
        return self.kind in ("int", "uint")

    def __repr__(self) -> str:
        return self.name

    def __reduce__(self) -> tuple[object, ...]:
        return scalar_type, (self.name,)


I1 = ScalarType("i1", "bool", 1, "bool")
I2 = ScalarType("i2", "int", 2, "int2")
I4 = ScalarType("i4", "int", 4, "int4")
I6 = ScalarType("i6", "int", 6, "int8")
I8 = ScalarType("i8", "int", 8, "int8")
I16 = ScalarType("i16", "int", 16, "int16")
I32 = ScalarType("i32", "int", 32, "int32")
I64 = ScalarType("i64", "int", 64, "int64")
U1 = ScalarType("u1", "uint", 1, "uint8")
U2 = ScalarType("u2", "uint", 2, "uint2")
U4 = ScalarType("u4", "uint", 4, "uint4")
U6 = ScalarType("u6", "uint", 6, "uint8")
U8 = ScalarType("u8", "uint", 8, "uint8")
U16 = ScalarType("u16", "uint", 16, "uint16")
U32 = ScalarType("u32", "uint", 32, "uint32")
U64 = ScalarType("u64", "uint", 64, "uint64")
F16 = ScalarType("f16", "float", 16, "float16")
BF16 = ScalarType("bf16", "float", 16, "bfloat16")
TF32 = ScalarType("tf32", "float", 32, "float32")
F32 = ScalarType("f32", "float", 32, "float32")
F64 = ScalarType("f64", "float", 64, "float64")
FP8E4M3 = ScalarType("f8e4m3", "float", 8, "float8_e4m3fn")
BF8E5M2 = ScalarType("f8e5m2", "float", 8, "float8_e5m2")
FP8E4M3FNUZ = ScalarType("f8e4m3fnuz", "float", 8, "float8_e4m3fnuz")
BF8E5M2FNUZ = ScalarType("f8e5m2fnuz", "float", 8, "float8_e5m2fnuz")
E8M0 = ScalarType("f8e8m0", "float", 8, "float8_e8m0fnu")
FP6E2M3 = ScalarType("f6e2m3", "float", 6, "float6_e2m3fn")
FP6E3M2 = ScalarType("f6e3m2", "float", 6, "float6_e3m2fn")
FP4E2M1 = ScalarType("f4e2m1", "float", 4, "float4_e2m1fn")

# A type's position is its number in the native interface: only ever append.
SCALAR_TYPES = (
    *(I1, I2, I4, I6, I8, I16, I32, I64, U1, U2, U4, U6, U8, U16, U32, U64),
    *(F16, BF16, TF32, F32, F64, FP8E4M3, BF8E5M2, FP8E4M3FNUZ, BF8E5M2FNUZ),
    *(E8M0, FP6E2M3, FP6E3M2, FP4E2M1),
)
_BY_NAME = {scalar.name: scalar for scalar in SCALAR_TYPES}


def scalar_type(name: str) -> ScalarType:
    """The scalar type that prints as `name`. Raises `KeyError` for any other."""
    return _BY_NAME[name]


def integer_type(bits: int, *, signed: bool = True) -> ScalarType:
    """The integer type of a width. Raises `KeyError` if there is none."""
    return _BY_NAME[f"{'i' if signed else 'u'}{bits}"]


_T = TypeVar("_T")
_INSTANCES: dict[tuple[object, ...], Any] = {}


class _Interning(type):
    def __call__(cls: type[_T], *args: Any, **named: Any) -> _T:
        try:
            known: _T | None = None if named else _INSTANCES.get((cls, *args))
        except TypeError:  # A shape may be given as a list.
            known = None
        if known is None:
            made = type.__call__(cls, *args, **named)
            known = _INSTANCES.setdefault((cls, *vars(made).values()), made)
        return known


class _Interned(metaclass=_Interning):
    """A type with one object per value, so that passes hash and compare it cheaply."""

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), tuple(vars(self).values())


def _check_element(elem: object) -> None:
    if not isinstance(elem, ScalarType):
        raise bad_call(f"an element must be a scalar type such as F32, not {elem!r}")


def _as_extent(extent: Any) -> int:
    if not hasattr(extent, "__index__"):
        raise bad_call(f"an extent must be a Python int, not {extent!r}")
    return operator.index(extent)


@dataclass(frozen=True, eq=False, repr=False)
class VectorType(_Interned):
    """`count` lanes of `elem` in a register."""

    elem: ScalarType
    count: int

    def __post_init__(self) -> None:
        _check_element(self.elem)
        vars(self).update(count=_as_extent(self.count))
        if not 1 <= self.count <= MAX_LANES:
            raise bad_call(f"{self} does not have 1 to {MAX_LANES} lanes")

    def __repr__(self) -> str:
        return f"vec<{self.elem}, {self.count}>"


@dataclass(frozen=True, eq=False, repr=False)
class PtrType(_Interned):
    """An address. `ptr_add` counts in units of `pointee`."""

    pointee: ScalarType
    space: Space = "global"

    def __post_init__(self) -> None:
        _check_element(self.pointee)
        if self.space not in SPACES:
            hint = f"use one of {', '.join(SPACES)}"
            raise bad_call(f"{self.space!r} is not a memory space", hint)

    def __repr__(self) -> str:
        return f"ptr<{self.pointee}, {self.space}>"


class SmemType(PtrType):
    """The address of a row-major array in shared memory, which knows its shape."""

    shape: tuple[int, ...]

    def __init__(self, elem: ScalarType, shape: Sequence[int]) -> None:
        _check_element(elem)
        if not isinstance(shape, Sequence):
            raise bad_call(f"a shape must be a sequence of Python ints, not {shape!r}")
        extents = tuple(map(_as_extent, shape))
        vars(self).update(pointee=elem, space="shared", shape=extents)

    @property
    def elem(self) -> ScalarType:
        return self.pointee

    def __repr__(self) -> str:
        return f"smem<{self.elem}, {list(self.shape)}>"

    def __reduce__(self) -> tuple[object, ...]:
        return SmemType, (self.elem, self.shape)


@dataclass(frozen=True, repr=False)
class TensorType:
    """A buffer or a view of one. An extent of `None` is known only at run time."""

    elem: ScalarType
    shape: tuple[int | None, ...]
    space: Space = "global"

    @property
    def rank(self) -> int:
        return len(self.shape)

    def __repr__(self) -> str:
        extents = ", ".join("?" if n is None else str(n) for n in self.shape)
        return f"tensor<{self.elem}, [{extents}], {self.space}>"


@dataclass(frozen=True, eq=False, repr=False)
class VarType(_Interned):
    """A mutable cell. Cells stand in for the loop-carried values of pure SSA."""

    content: Type

    def __repr__(self) -> str:
        return f"var<{self.content}>"


@dataclass(frozen=True, eq=False, repr=False)
class HandleType(_Interned):
    """An opaque handle: an event array, a future, a stream or a buffer resource."""

    name: str

    def __repr__(self) -> str:
        return self.name


EVENT = HandleType("event")
FUTURE = HandleType("future")
STREAM = HandleType("stream")
BUFFER = HandleType("buffer")
PTR = PtrType(U8)

Type = ScalarType | VectorType | PtrType | TensorType | VarType | HandleType


def integer_range(type: ScalarType) -> tuple[int, int]:
    """The least and the greatest value of an integer type."""
    if type.kind == "int":
        return -(1 << type.bits - 1), (1 << type.bits - 1) - 1
    return 0, (1 << type.bits) - 1


def element_of(type: Type) -> ScalarType:
    """The scalar type of a scalar, vector or tensor."""
    if isinstance(type, ScalarType):
        return type
    if isinstance(type, (VectorType, TensorType)):
        return type.elem
    raise bad_call(f"expected a scalar, a vector or a tensor, not {type}")


def size_of(type: Type) -> int:
    """The bytes that a scalar or a vector occupies in memory."""
    return element_of(type).size * (type.count if isinstance(type, VectorType) else 1)


def with_element(type: Type, elem: ScalarType) -> ScalarType | VectorType:
    """`elem`, as a vector of the same length if `type` is one."""
    return VectorType(elem, type.count) if isinstance(type, VectorType) else elem


def holds_future(type: Type) -> bool:
    """Whether `type` is a future, or a cell of one."""
    return (type.content if isinstance(type, VarType) else type) is FUTURE
