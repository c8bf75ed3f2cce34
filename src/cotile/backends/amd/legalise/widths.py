"""Vectors of the widths on which LLVM's instruction selection fails.

It can hang on a vector of one lane, which therefore becomes a scalar. It aborts where
it merges a conversion into an access of 5 or 7 lanes and the like, so an access of such
a width is made in pieces.
"""

from __future__ import annotations

from functools import partial
from math import gcd

from ....ir import Const, KernelDef, Op, PtrType, Value, VarType, VectorType
from ....ir.ops.low import accessed_type
from ....ir.rewrite import Rewriter
from ....ir.types import Type

_ON_LANES = ("splat", "extract", "insert", "fold", "shuffle")
_MASKABLE = ("ptr_load", "ptr_store", "gather", "scatter")


def _is_single(type: Type) -> bool:
    return isinstance(type, VectorType) and type.count == 1


def _is_uneven_access(op: Op) -> bool:
    if op.name not in ("ptr_load", "ptr_store") or op.args("mask"):
        return False
    type = accessed_type(op)
    return (
        isinstance(type, VectorType) and type.count > 3 and type.count.bit_count() > 1
    )


class _Reshaping(Rewriter):
    def __init__(self, function: KernelDef) -> None:
        super().__init__(function, reuse=False)
        for param in self.b.kernel.params:
            param.value.type = self.type(param.type)

    def type(self, old: Type) -> Type:
        if isinstance(old, VarType):
            return VarType(self.type(old.content))
        return old.elem if isinstance(old, VectorType) and old.count == 1 else old

    def value(self, old: Value) -> Value:
        if _is_single(old.type) and isinstance(old, Const):
            assert isinstance(old.value, tuple)
            return self.b.const(old.value[0], old.elem)
        return super().value(old)

    def rewrite(self, op: Op) -> None:
        if op.name in _ON_LANES and any(
            _is_single(value.type) for value in (op.value, op.groups[0][0])
        ):
            self.values[op.value] = self._lanes(op)
        elif op.name in _MASKABLE and op.args("mask") and _is_single(accessed_type(op)):
            self._masked(op)
        elif _is_uneven_access(op):
            self._in_pieces(op)
        else:
            self.clone(op)

    def _in_pieces(self, op: Op) -> None:
        """Each piece has a power of two of lanes, the largest first."""
        b, type, ptr = self.b, accessed_type(op), self.value(op.arg("ptr"))
        assert isinstance(type, VectorType)
        assert isinstance(ptr.type, PtrType)
        elem, first, lanes = type.elem, 0, list[Value]()
        ptr = b.bitcast(ptr, PtrType(elem, ptr.type.space))
        while left := type.count - first:
            count = 1 << left.bit_length() - 1
            address, piece = b.ptr_add(ptr, first), self.type(VectorType(elem, count))
            align = op.number("align") and gcd(op.number("align"), first * elem.size)
            if op.result is None:
                whole = self.value(op.arg("value"))
                take = partial(b.vec_slice, n=count) if count > 1 else b.vec_extract
                b.ptr_store(address, take(whole, first), align=align)
            else:
                # `spread` leaves a vector as it is, and makes one of a scalar.
                loaded = b.spread(b.ptr_load(address, piece, align=align), 2)
                lanes += [b.vec_extract(loaded, lane) for lane in range(count)]
            first += count
        if op.result is not None:
            self.values[op.result] = b.vec_pack(lanes, elem)

    def _lanes(self, op: Op) -> Value:
        operands = self.mapped(op.operands)
        if op.name != "shuffle":
            return operands[op.name == "insert"]
        source = op.arg("a").type
        assert isinstance(source, VectorType)
        places = [divmod(lane, source.count) for lane in op.numbers("lanes")]
        lanes = [
            operands[side]
            if source.count == 1
            else self.b.vec_extract(operands[side], n)
            for side, n in places
        ]
        return lanes[0] if len(lanes) == 1 else self.b.vec_pack(lanes, source.elem)

    def _masked(self, op: Op) -> None:
        b, ptr = self.b, self.value(op.arg("ptr"))
        mask = self.value(op.arg("mask"))
        if op.name in ("gather", "scatter"):
            ptr = b.ptr_add(ptr, self.value(op.arg("offsets")))
        if op.result is None:
            with b.scf_if(mask):
                b.ptr_store(ptr, self.value(op.arg("value")))
            return
        cell = b.var(b.blank(op.value.elem))
        with b.scf_if(mask):
            b.set(cell, b.ptr_load(ptr, op.value.elem))
        self.values[op.value] = b.get(cell)


def with_usual_widths(function: KernelDef) -> KernelDef:
    """`function` itself, unless it has such vectors."""
    ops = list(function.body.walk())
    types = {op.result.type for op in ops if op.result is not None}
    types.update(param.type for param in function.params)
    if any(map(_is_single, types)) or any(map(_is_uneven_access, ops)):
        return _Reshaping(function).run()
    return function
