"""Vectors of one lane as scalars. LLVM's instruction selection can hang on them."""

from __future__ import annotations

from ....ir import Const, KernelDef, Op, Value, VarType, VectorType
from ....ir.ops.low import accessed_type
from ....ir.rewrite import Rewriter
from ....ir.types import Type

_ON_LANES = ("splat", "extract", "insert", "fold", "shuffle")
_MASKABLE = ("ptr_load", "ptr_store", "gather", "scatter")


def _is_single(type: Type) -> bool:
    return isinstance(type, VectorType) and type.count == 1


class _Scalarising(Rewriter):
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
        else:
            self.clone(op)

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


def without_singles(function: KernelDef) -> KernelDef:
    """`function` itself, unless it makes or takes such a vector."""
    values = [op.result for op in function.body.walk() if op.result is not None]
    values += [param.value for param in function.params]
    if any(map(_is_single, {value.type for value in values})):
        return _Scalarising(function).run()
    return function
