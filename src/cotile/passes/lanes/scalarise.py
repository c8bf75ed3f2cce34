"""Replaces each vector by its elements, so that a CPU can vectorise across threads."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial, reduce
from typing import Any

from ...ir import (
    I1,
    Const,
    IRBuilder,
    KernelDef,
    Op,
    PtrType,
    ScalarType,
    Type,
    Value,
    VarType,
    VectorType,
    as_int,
)
from ...ir.rewrite import Rewriter
from ...ir.types import element_of, integer_type


def scalarise(kernel: KernelDef) -> KernelDef:
    if not any(map(_has_vectors, kernel.body.walk())):
        return kernel
    return _Scalariser(kernel).run()


def _count(type: Type) -> int:
    """The lanes of a vector or of a cell that holds one, and 0 for any other type."""
    content = type.content if isinstance(type, VarType) else type
    return content.count if isinstance(content, VectorType) else 0


def _has_vectors(op: Op) -> bool:
    return any(v is not None and _count(v.type) for v in (op.result, *op.operands))


def _width(elem: ScalarType) -> int:
    return 1 if elem is I1 else 8 * elem.size


def _word(elem: ScalarType) -> ScalarType:
    return I1 if elem is I1 else integer_type(_width(elem), signed=False)


def regroup(b: IRBuilder, parts: Sequence[Value], elem: ScalarType) -> list[Value]:
    """The bits of `parts`, lowest first, as values of type `elem`."""
    source = parts[0].elem
    have, want, word = _width(source), _width(elem), _word(elem)
    if have == want:
        return [b.bitcast(part, elem) for part in parts]
    bits = [b.bitcast(part, _word(source)) for part in parts]
    if have > want:
        pieces = [whole >> shift for whole in bits for shift in range(0, have, want)]
        words = [b.cast(piece & 1 if elem is I1 else piece, word) for piece in pieces]
    else:
        each = want // have
        shifted = [b.cast(p, word) << n % each * have for n, p in enumerate(bits)]
        groups = (shifted[n : n + each] for n in range(0, len(bits), each))
        words = [reduce(Value.__or__, group) for group in groups]
    return [b.bitcast(value, elem) for value in words]


class _Scalariser(Rewriter):
    def __init__(self, kernel: KernelDef) -> None:
        super().__init__(kernel)
        self.lanes: dict[Value, list[Value]] = {}

    def parts(self, old: Value) -> list[Value]:
        if isinstance(old, Const) and isinstance(old.value, tuple):
            return [self.b.const(number, old.elem) for number in old.value]
        return self.lanes[old] if _count(old.type) else [self.value(old)]

    def rewrite(self, op: Op) -> None:
        if not _has_vectors(op):
            self.clone(op)
            return
        handler: Callable[[Op], Any] = getattr(self, f"_op_{op.name}", self._each_lane)
        parts = handler(op)
        if op.result is not None and _count(op.result.type):
            self.lanes[op.result] = parts
        elif op.result is not None:
            (self.values[op.result],) = parts

    def _each_lane(self, op: Op) -> list[Value | None]:
        values = [v for v in (op.result, *op.operands) if v is not None]
        count = max(_count(value.type) for value in values)
        columns = {
            old: self.parts(old) * (1 if _count(old.type) else count)
            for old in op.operands
        }
        type = None if op.result is None else _lane_type(op.result.type)
        results = []
        for lane in range(count):
            groups = tuple(tuple(columns[v][lane] for v in g) for g in op.groups)
            new = Op(op.definition, groups, op.attrs, op.loc)
            results.append(self.b.append(new, type))
        return results

    def _op_splat(self, op: Op) -> list[Value]:
        return self.parts(op.arg("value")) * op.number("count")

    def _op_extract(self, op: Op) -> list[Value]:
        b, parts = self.b, self.parts(op.arg("vector"))
        lane, chosen = self.value(op.arg("lane")), parts[0]
        for n, part in enumerate(parts):
            chosen = b.select(b.cmp_eq(lane, n), part, chosen)
        return [chosen]

    def _op_insert(self, op: Op) -> list[Value]:
        b, parts = self.b, self.parts(op.arg("vector"))
        value, lane = self.mapped(op.operands[1:])
        return [b.select(b.cmp_eq(lane, n), value, old) for n, old in enumerate(parts)]

    def _op_shuffle(self, op: Op) -> list[Value]:
        parts = self.parts(op.arg("a")) + self.parts(op.arg("b"))
        return [parts[lane] for lane in op.numbers("lanes")]

    def _op_fold(self, op: Op) -> list[Value]:
        combine = partial(self.b.arith, op.text("kind"))
        return [reduce(combine, self.parts(op.arg("vector")))]

    def _op_bitcast(self, op: Op) -> list[Value]:
        return regroup(self.b, self.parts(op.arg("a")), op.value.elem)

    def _places(self, op: Op, data: Value) -> Iterator[tuple[Value, Value, int]]:
        """For each lane of an access: its address, its mask and its alignment."""
        b, ptr, count = self.b, self.value(op.arg("ptr")), _count(data.type)
        assert isinstance(ptr.type, PtrType)
        if op.name in ("gather", "scatter"):
            offsets: Sequence[Value | int] = self.parts(op.arg("offsets"))
        else:
            ptr = b.bitcast(ptr, PtrType(data.elem, ptr.type.space))
            offsets = range(count)
        mask = op.optional("mask")
        masks = [b.const(True, I1)] * count if mask is None else self.parts(mask)
        for lane, offset in enumerate(offsets):
            align = op.number("align") if "align" in op.attrs and not lane else 0
            yield b.ptr_add(ptr, offset), masks[lane], align

    @contextmanager
    def _where(self, mask: Value) -> Iterator[None]:
        with self.b.inside(self.b.region) if as_int(mask) else self.b.scf_if(mask):
            yield

    def _op_ptr_load(self, op: Op) -> list[Value]:
        b, elem, parts = self.b, op.value.elem, []
        for address, mask, align in self._places(op, op.value):
            if as_int(mask):
                parts.append(b.ptr_load(address, elem, align=align))
                continue
            cell = b.var(b.blank(elem))
            with b.scf_if(mask):
                b.set(cell, b.ptr_load(address, elem, align=align))
            parts.append(b.get(cell))
        return parts

    def _op_ptr_store(self, op: Op) -> None:
        value = op.arg("value")
        for part, (address, mask, align) in zip(
            self.parts(value), self._places(op, value), strict=True
        ):
            with self._where(mask):
                self.b.ptr_store(address, part, align=align)

    _op_gather, _op_scatter = _op_ptr_load, _op_ptr_store


def _lane_type(type: Type) -> Type:
    if isinstance(type, VarType):
        return VarType(element_of(type.content))
    return element_of(type)
