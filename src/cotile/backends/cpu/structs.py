"""C structures, declared once for low IR and for Python."""

from __future__ import annotations

import struct
from collections.abc import Sequence
from typing import NamedTuple

from ...ir import IRBuilder, PtrType, ScalarType, Value
from ...ir.builder import Index, Operand

Member = ScalarType | PtrType

_POINTER_BYTES = 8
_INTEGER_CODES = {1: "b", 2: "h", 4: "i", 8: "q"}


class Array(NamedTuple):
    """A field of `length` members."""

    member: Member | Struct
    length: int


class _Field(NamedTuple):
    offset: int
    member: Member | Struct
    length: int


def _size(member: Member | Struct) -> int:
    return _POINTER_BYTES if isinstance(member, PtrType) else member.size


class Struct:
    """Fields in the order given, laid out as C would on a 64-bit machine.

    Every `base` is a byte pointer, `PTR`. `index` chooses within an `Array` field.
    """

    def __init__(self, **fields: Member | Struct | Array) -> None:
        self._fields: dict[str, _Field] = {}
        end = 0
        for name, field in fields.items():
            member, count = field if isinstance(field, Array) else (field, 1)
            end += -end % min(_size(member), _POINTER_BYTES)
            self._fields[name] = _Field(end, member, count)
            end += count * _size(member)
        self.size: int = end + -end % _POINTER_BYTES

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self._fields)

    def offset(self, name: str) -> int:
        return self._fields[name].offset

    def at(self, b: IRBuilder, base: Value, index: Index) -> Value:
        """The address of one structure in an array of them."""
        return b.ptr_add(base, b.index(index) * self.size)

    def address(self, b: IRBuilder, base: Value, name: str, index: Index = 0) -> Value:
        field = self._fields[name]
        return b.ptr_add(base, b.index(index) * _size(field.member) + field.offset)

    def load(
        self,
        b: IRBuilder,
        base: Value,
        name: str,
        index: Index = 0,
        *,
        atomic: bool = False,
    ) -> Value:
        address = self.address(b, base, name, index)
        return b.ptr_load(address, self._member(name), atomic=atomic)

    def store(
        self,
        b: IRBuilder,
        base: Value,
        name: str,
        value: Operand,
        index: Index = 0,
        *,
        atomic: bool = False,
    ) -> None:
        member = self._member(name)
        stored = b.operand(value, member)
        if isinstance(member, ScalarType) and stored.type is not member:
            raise TypeError(f"field '{name}' holds {member}, not {stored.type}")
        b.ptr_store(self.address(b, base, name, index), stored, atomic=atomic)

    def pack(self, **values: int | Sequence[int]) -> bytes:
        """The bytes of a structure. Fields and array tails left out are zero."""
        content = bytearray(self.size)
        for name, value in values.items():
            items = [value] if isinstance(value, int) else value
            format = f"{len(items)}{self._code(name)}"
            struct.pack_into(format, content, self.offset(name), *items)
        return bytes(content)

    def unpack(self, content: bytes, name: str) -> tuple[int, ...]:
        """The members of one integer or pointer field."""
        field = self._fields[name]
        format = f"{field.length}{self._code(name)}"
        return struct.unpack_from(format, content, field.offset)

    def _member(self, name: str) -> Member:
        member = self._fields[name].member
        if isinstance(member, Struct):
            raise TypeError(f"field '{name}' is a structure: take its address")
        return member

    def _code(self, name: str) -> str:
        member = self._member(name)
        code = _INTEGER_CODES[_size(member)]
        signed = isinstance(member, ScalarType) and member.kind == "int"
        return code if signed else code.upper()
