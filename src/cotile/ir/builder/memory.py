"""A lane's accesses to global and shared memory. Indices count elements.

`align` promises that the address is a multiple of so many bytes. A scalar is always
aligned to its size. By default a vector is too, which lets it move in one instruction.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

from ..core import Value, as_int
from ..types import (
    I8,
    I32,
    U8,
    PtrType,
    ScalarType,
    SmemType,
    VectorType,
    element_of,
    size_of,
)
from .base import Index, Operand
from .vectors import VectorBuilder

_WIDEST_ACCESS = 16
_FORMAT_HINT = "convert the value with `cast`, or `bitcast` the pointer"


class MemoryBuilder(VectorBuilder):
    def _pointer(self, ptr: Value) -> PtrType:
        if not isinstance(ptr.type, PtrType):
            hint = "declare it with `param(name, PtrType(...))` or `smem_alloc`"
            self.refuse(f"expected a pointer, not {ptr.type}", hint)
        return ptr.type

    def _element(self, ptr: Value, idx: Index, elem: ScalarType) -> Value:
        """The address of element `idx`, with `ptr` taken to point to `elem`."""
        self._check_format(ptr, elem)
        type = PtrType(elem, self._pointer(ptr).space)
        return self.ptr_add(ptr if ptr.type is type else self.bitcast(ptr, type), idx)

    def _check_format(self, address: Value, elem: ScalarType) -> None:
        """Bits may be moved as integers, but one float read as another is a slip."""
        pointee = self._pointer(address).pointee
        if pointee.is_float and elem.is_float and pointee is not elem:
            self.refuse(f"{address.type} is accessed as {elem}", _FORMAT_HINT)

    def _check_stored(self, ptr: Value, value: Value, *, packs: bool = True) -> None:
        """No call names the type that it stores, so a wrong one would go unseen.

        With `packs`, narrow elements may be written as the integers that hold them,
        and an array of bytes takes anything.
        """
        pointee, elem = self._pointer(ptr).pointee, value.elem
        is_alike = pointee.is_integer and elem.is_integer and pointee.size == elem.size
        is_packed = pointee in (I8, U8) or (pointee.size < 4 and elem.is_integer)
        if not (pointee is elem or is_alike or (packs and is_packed)):
            self.refuse(f"{ptr.type} is accessed as {elem}", _FORMAT_HINT)

    def _alignment(self, type: ScalarType | VectorType, align: int | None) -> int:
        if align is None:
            size = size_of(type)
            align = min(size & -size, _WIDEST_ACCESS)
        if align < 1 or align & align - 1:
            self.refuse(f"an alignment of {align} bytes is not a power of two")
        return align if align > element_of(type).size else 0

    def _load(
        self, address: Value, type: ScalarType | VectorType, align: int | None
    ) -> Value:
        self._check_format(address, element_of(type))
        return self.ptr_load(address, type, align=self._alignment(type, align))

    def _store(self, address: Value, value: Value, n: int, align: int | None) -> None:
        type = value.type
        count = type.count if isinstance(type, VectorType) else 1
        if count != n or not isinstance(type, (ScalarType, VectorType)):
            self.refuse(f"a store of {n} elements was given {type}")
        self.ptr_store(address, value, align=self._alignment(type, align))

    def global_load(
        self, ptr: Value, idx: Index, dtype: ScalarType, *, align: int = 1
    ) -> Value:
        return self._load(self._element(ptr, idx, dtype), dtype, align)

    def global_load_vN(
        self,
        ptr: Value,
        idx: Index,
        dtype: ScalarType,
        n: int,
        *,
        align: int | None = None,
    ) -> Value:
        """The vector of `n` elements from `idx` on."""
        return self._load(self._element(ptr, idx, dtype), VectorType(dtype, n), align)

    def masked_global_load(
        self,
        ptr: Value,
        idx: Index,
        mask: Value,
        other: Operand,
        dtype: ScalarType,
        *,
        align: int = 1,
    ) -> Value:
        """Element `idx` where `mask` holds; else `other`, and no memory is touched."""
        cell = self.var(self.operand(other, dtype))
        with self.scf_if(mask):
            self.set(cell, self.global_load(ptr, idx, dtype, align=align))
        return self.get(cell)

    def global_store(
        self, ptr: Value, idx: Index, value: Operand, *, align: int = 1
    ) -> None:
        value = self.operand(value, self._pointer(ptr).pointee)
        self.global_store_vN(ptr, idx, value, 1, align=align)

    def global_store_vN(
        self, ptr: Value, idx: Index, value: Value, n: int, *, align: int | None = None
    ) -> None:
        self._check_stored(ptr, value)
        self._store(self._element(ptr, idx, value.elem), value, n, align)

    def global_atomic_add(
        self, ptr: Value, idx: Index, value: Operand, *, ordering: str = "monotonic"
    ) -> Value:
        """Add indivisibly, at least as ordered as asked, and give the old value."""
        value = self.operand(value, self._pointer(ptr).pointee)
        self._check_stored(ptr, value, packs=False)
        address = self._element(ptr, idx, value.elem)
        return self.ptr_atomic("add", address, value, ordering=ordering, scope="device")

    def smem_alloc(
        self, elem: ScalarType, shape: Sequence[int], name_hint: str = "smem"
    ) -> Value:
        """A row-major array in shared memory (LDS), one for each block."""
        smem = self.compute("smem_alloc", type=SmemType(elem, shape))
        smem.name = name_hint
        return smem

    def smem_ptr(self, smem: Value, indices: Sequence[Index]) -> Value:
        """The address of an element, given an i32 index for each axis."""
        type = smem.type
        if not isinstance(type, SmemType):
            self.refuse(f"expected an array from `smem_alloc`, not {type}")
        if len(indices) != len(type.shape):
            self.refuse(f"{type} takes {len(type.shape)} indices, not {len(indices)}")
        offset = self._as_i32(indices[0])
        for index, extent in zip(indices[1:], type.shape[1:], strict=True):
            offset = self.add(self.mul(offset, extent), self._as_i32(index))
        known = as_int(offset)
        if known is not None and not 0 <= known < math.prod(type.shape):
            self.refuse(f"{type} has no element {[as_int(i) for i in indices]}")
        return self._element(smem, offset, type.elem)

    def _as_i32(self, index: Index) -> Value:
        value = self.operand(index, I32)
        if value.type is I32:
            return value
        if not isinstance(value.type, ScalarType) or not value.type.is_integer:
            self.refuse(f"an index must be an integer, not {value.type}")
        return self.cast(value, I32)

    def smem_addr_of(self, smem: Value) -> Value:
        """The address of an array, as a pointer to bytes."""
        return self._element(smem, 0, U8)

    def smem_ptr_add(self, lds_addr: Value, byte_off: Index) -> Value:
        """The address `byte_off` bytes on."""
        return self._element(lds_addr, self._as_i32(byte_off), U8)

    def smem_load(self, smem: Value, *indices: Index) -> Value:
        """One element, as a scalar."""
        return self.ptr_load(self.smem_ptr(smem, indices), self._pointer(smem).pointee)

    def smem_load_vN(
        self,
        smem: Value,
        *indices: Index,
        dtype: ScalarType,
        n: int,
        align: int | None = None,
    ) -> Value:
        """The vector of `n` values of `dtype` that starts at an element."""
        return self._load(self.smem_ptr(smem, indices), VectorType(dtype, n), align)

    def smem_store(self, smem: Value, indices: Sequence[Index], value: Operand) -> None:
        value = self.operand(value, self._pointer(smem).pointee)
        self.smem_store_vN(smem, indices, value, 1)

    def smem_store_vN(
        self,
        smem: Value,
        indices: Sequence[Index],
        value: Value,
        n: int,
        *,
        align: int | None = None,
    ) -> None:
        self._check_stored(smem, value)
        self._store(self.smem_ptr(smem, indices), value, n, align)

    def lds_atomic_add(
        self,
        smem: Value,
        indices: Sequence[Index],
        value: Operand,
        *,
        ordering: str = "monotonic",
    ) -> Value:
        """Add indivisibly, and give the old value."""
        value = self.operand(value, self._pointer(smem).pointee)
        self._check_stored(smem, value, packs=False)
        address = self._element(self.smem_ptr(smem, indices), 0, value.elem)
        return self.ptr_atomic("add", address, value, ordering=ordering, scope="block")
