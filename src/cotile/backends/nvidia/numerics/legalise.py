"""The pass that leaves only what the LLVM printer can write for NVPTX."""

from __future__ import annotations

from collections.abc import Sequence

from ....arch.nvidia import NvidiaTarget
from ....ir import F32, KernelDef, Op, ScalarType, Value, as_int
from ...numerics.convert import is_narrow_float
from ...numerics.emitter import GPU_MACHINE
from ...numerics.formats import encode
from ...numerics.legalise import Legaliser, is_illegal
from .atomics import Atomic
from .emitter import NvidiaEmitter


class _Legaliser(Legaliser):
    """It sees through cells in straight code, to find where a value was converted."""

    e: NvidiaEmitter

    def __init__(self, function: KernelDef, gpu: NvidiaTarget) -> None:
        ops = list(function.body.walk())
        illegal = {
            op for op in ops if op.name == "ptr_atomic" or is_illegal(op, GPU_MACHINE)
        }
        super().__init__(function, GPU_MACHINE, illegal)
        self.e = NvidiaEmitter(self.b, gpu)
        self.used: set[Value] = set()
        if any(op.name == "ptr_atomic" for op in illegal):
            self.used = {value for op in ops for value in op.operands}
        self._contents: dict[Value, Value] = {}
        self._origins: dict[Value, Value] = {}

    def rewrite_ops(self, ops: Sequence[Op]) -> None:
        self._contents.clear()
        super().rewrite_ops(ops)
        self._contents.clear()

    def rewrite(self, op: Op) -> None:
        if op.name == "set":
            self._contents[op.arg("var")] = self._origin(op.arg("value"))
        elif op.name == "get" and op.arg("var") in self._contents:
            self._origins[op.value] = self._contents[op.arg("var")]
        elif op.name == "asm":
            for cell in (*op.args("updates"), *op.args("outputs")):
                self._contents.pop(cell, None)
        super().rewrite(op)

    def _origin(self, value: Value) -> Value:
        return self._origins.get(value, value)

    def _cast_from(self, value: Value, elem: ScalarType) -> Value | None:
        """The value of type `elem` that `value` was converted from, if any."""
        op = self._origin(value).op
        if op is None or op.name != "cast" or op.arg("a").elem is not elem:
            return None
        return op.arg("a")

    def _op_cast(self, op: Op, x: Value) -> Value:
        if op.arg("a").elem is F32 and is_narrow_float(op.value.elem):
            narrow = self._cast_from(op.arg("a"), op.value.elem)
            if narrow is not None:
                self._origins[op.value] = self._origin(narrow)
                return self.value(narrow)
        return super()._op_cast(op, x)

    def _op_insert(self, op: Op, vector: Value, value: Value, lane: Value) -> Value:
        """Two conversions into neighbouring lanes become one."""
        b, high, earlier = self.b, as_int(lane), op.arg("vector").op
        if (
            self.e.converts_pairs(op.value.elem)
            and high is not None
            and high % 2
            and earlier is not None
            and earlier.name == "insert"
            and as_int(earlier.arg("lane")) == high - 1
        ):
            first, second = (
                self._cast_from(o.arg("value"), F32) for o in (earlier, op)
            )
            if first is not None and second is not None:
                pair = b.vec_insert(
                    b.spread(self.value(first), 2), self.value(second), 1
                )
                codes = encode(self.e, pair, op.value.elem)
                vector = self.value(earlier.arg("vector"))
                vector = b.vec_insert(vector, b.vec_extract(codes, 0), high - 1)
                value = b.vec_extract(codes, 1)
        return b.vec_insert(vector, value, lane)

    def _op_ptr_atomic(self, op: Op, *operands: Value) -> Value:
        ptr, value, compare = [*operands, None][:3]
        assert ptr is not None and value is not None
        kind, used = op.text("kind"), op.value in self.used
        return Atomic(self.e, kind, op.value.elem, ptr, value, compare, used).emit()


def legalise(function: KernelDef, gpu: NvidiaTarget) -> KernelDef:
    """What `backends.numerics.legalise` does for a CPU."""
    return _Legaliser(function, gpu).run()
