"""Turns accesses through pointers into those of tensors, whose indices are checked."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

from ...ir import I1, I64, U8, KernelDef, Op, PtrType, ScalarType, Type, Value, VarType
from ...ir.ops.low import ACQUIRING, RELEASING, accessed_type
from ...ir.rewrite import Rewriter
from ...ir.types import SmemType, size_of
from .host import Host
from .origins import Origins
from .rules import refusal
from .scalarise import regroup

# As an integer, a pointer is its root's number above this many bits of byte offset.
_OFFSET_BITS = 48


class _Pointer(NamedTuple):
    """`offset` counts units of `unit` bytes from the start of the tensor `root`."""

    root: Value
    offset: Value
    unit: int


class Memory(Rewriter):
    """Emits a lane kernel that has no vectors into `host`, with a tensor for each root.

    A pointer stays a `_Pointer`, whose index is linear, until it is stored in a cell,
    chosen or compared. From then on it is an i64.
    """

    def __init__(self, host: Host, kernel: KernelDef) -> None:
        super().__init__(kernel)
        self.b, self.origins = host.b, Origins(kernel)
        passed = (param.value for param in host.b.kernel.params)
        self.values = {p.value: v for p, v in zip(kernel.params, passed, strict=False)}
        self.pointers: dict[Value, _Pointer] = {}
        self.tensors: dict[Value, Value] = {}

    def provide_roots(self) -> None:
        """Allocate the shared arrays here, which must be at the top of the block."""
        for root in self.origins.roots:
            if root.op is None:
                tensor = self.values.pop(root)
            else:
                self.b.loc, type = root.op.loc, root.type
                assert isinstance(type, SmemType)
                extent = math.prod(type.shape)
                tensor = self.b.alloc(_pointee(root), [extent], "shared", root.name)
            self.tensors[root] = tensor
            self.pointers[root] = _Pointer(root, self.b.index(0), tensor.elem.size)

    def type(self, old: Type) -> Type:
        if isinstance(old, VarType):
            return VarType(self.type(old.content))
        return I64 if isinstance(old, PtrType) else old

    def value(self, old: Value) -> Value:
        if (pointer := self.pointers.get(old)) is not None:
            number = 1 + self.origins.roots.index(pointer.root)
            return pointer.offset * pointer.unit + (number << _OFFSET_BITS)
        if isinstance(old.type, PtrType) and old not in self.values:
            return self.b.index(0)
        return super().value(old)

    def rewrite(self, op: Op) -> None:
        source = self.pointers.get(op.groups[0][0]) if op.name == "bitcast" else None
        if source is not None and isinstance(op.value.type, PtrType):
            self.pointers[op.value] = source
        elif op.name == "ptr_add":
            self._advance(op)
        elif op.name in ("ptr_load", "ptr_store", "ptr_atomic"):
            self._fence_for(op, RELEASING)
            self._access(op)
            self._fence_for(op, ACQUIRING)
        elif op.name not in ("smem_alloc", "prefetch"):
            self.clone(op)

    def _fence_for(self, op: Op, orderings: tuple[str, ...]) -> None:
        """An `atomic` on a tensor orders other accesses only through fences."""
        if op.attrs.get("atomic", True) and op.text("ordering") in orderings:
            scope = "block" if op.text("scope") == "block" else "grid"
            self.b.emit("fence", scope=scope)

    def _advance(self, op: Op) -> None:
        ptr, size = op.arg("ptr"), _pointee(op.value).size
        steps = self.b.index(self.value(op.arg("offset")))
        if (start := self.pointers.get(ptr)) is None:
            self.values[op.value] = self.value(ptr) + steps * size
            return
        unit = min(start.unit, size)
        offset = start.offset * (start.unit // unit) + steps * (size // unit)
        self.pointers[op.value] = _Pointer(start.root, offset, unit)

    def _access(self, op: Op) -> None:
        ptr = op.arg("ptr")
        roots = [r for r in self.origins.roots if r in self.origins.of(ptr)]
        if not roots or isinstance(accessed_type(op), PtrType):
            raise refusal(
                "this target checks each access, and cannot follow a pointer that is "
                "kept in memory or made from a number",
                op.loc,
                "keep an index instead, and add it to a parameter",
            )
        if ptr in self.pointers:
            result = self._access_at(op, self.pointers[ptr])
        else:
            spare, address = 64 - _OFFSET_BITS, self.value(ptr)
            offset = address << spare >> spare
            result = self._choose(
                op,
                (address - offset) >> _OFFSET_BITS,
                roots,
                lambda root: self._access_at(op, _Pointer(root, offset, 1)),
            )
        if op.result is not None and result is not None:
            self.values[op.result] = result

    def _choose(
        self,
        op: Op,
        number: Value,
        roots: list[Value],
        access: Callable[[Value], Value | None],
    ) -> Value | None:
        """Make the access to whichever of `roots` has that `number`."""
        b = self.b
        if len(roots) == 1:
            return access(roots[0])
        cell = None if op.result is None else b.var(b.blank(op.result.elem))
        for root in roots:
            with b.scf_if(b.cmp_eq(number, 1 + self.origins.roots.index(root))):
                result = access(root)
                if cell is not None and result is not None:
                    b.set(cell, result)
        return None if cell is None else b.get(cell)

    def _access_at(self, op: Op, at: _Pointer) -> Value | None:
        b, tensor, type = self.b, self.tensors[at.root], accessed_type(op)
        assert isinstance(type, ScalarType)
        size, written = tensor.elem.size, at.root in self.origins.written
        promised = op.number("align") if "align" in op.attrs else 0
        self._check_alignment(at, max(type.size, promised))
        index = at.offset >> (size // at.unit).bit_length() - 1
        within = at.offset * at.unit & size - 1
        is_atomic = written and (op.name == "ptr_atomic" or op.attrs["atomic"])
        if is_atomic and type is tensor.elem:
            return self._update(op, tensor, index)
        if is_atomic or (written and type.size < size):
            return self._access_bytes(op, tensor, index, within)
        indices = [index + n for n in range(max(type.size // size, 1))]
        if op.name == "ptr_store":
            parts = self._convert([self.value(op.arg("value"))], tensor.elem)
            for place, part in zip(indices, parts, strict=True):
                b.store(tensor, [place], part)
            return None
        parts = self._convert([b.load(tensor, [place]) for place in indices], type)
        result = parts[0]
        for n, part in enumerate(parts[1:], 1):
            result = b.select(b.cmp_eq(within, n * type.size), part, result)
        return result

    def _convert(self, parts: list[Value], elem: ScalarType) -> list[Value]:
        """As `regroup`, but a truth value is a byte, as it is in memory."""
        b = self.b
        if parts[0].elem is elem:
            return parts
        parts = [b.cast(part, U8) if part.type is I1 else part for part in parts]
        return [b.cast(p, elem) for p in regroup(b, parts, U8 if elem is I1 else elem)]

    def _check_alignment(self, at: _Pointer, align: int) -> None:
        if align > at.unit:
            self.b.require(
                self.b.cmp_eq(at.offset & align // at.unit - 1, 0),
                *("byte ", at.offset * at.unit, f" of '{at.root.name}' is accessed, "),
                f"and is not a multiple of {align}",
                code="misaligned",
                hint="correct the index, or state a smaller `align`",
            )

    def _update(self, op: Op, tensor: Value, index: Value) -> Value:
        b, values = self.b, self.mapped(op.operands[1:])
        if op.name == "ptr_load":
            return b.atomic("cas", tensor, [index], *[b.blank(tensor.elem)] * 2)
        kind = op.text("kind") if op.name == "ptr_atomic" else "exch"
        return b.atomic(kind, tensor, [index], *values)

    def _access_bytes(
        self, op: Op, tensor: Value, index: Value, within: Value
    ) -> Value | None:
        """Through the element's address, so that the rest of it is left alone."""
        b, size = self.b, size_of(accessed_type(op))
        last = index + max(size // tensor.elem.size, 1) - 1
        # Taking the address of the last element checks that it exists.
        ptr = b.ptr_add(b.compute("address", tensor, [last]), index - last)
        ptr = b.ptr_add(b.bitcast(ptr, PtrType(U8, tensor.tensor.space)), within)
        groups = [self.mapped(group) for group in op.groups[1:]]
        type = None if op.result is None else op.result.type
        attrs = {name: op.attrs[name] for name in op.attrs.keys() - {"align"}}
        return b.emit(op.name, ptr, *groups, type=type, regions=(), **attrs).result


def _pointee(ptr: Value) -> ScalarType:
    assert isinstance(ptr.type, PtrType)
    return ptr.type.pointee
