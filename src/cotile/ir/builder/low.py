"""Vectors, raw memory and native calls."""

from __future__ import annotations

from collections.abc import Sequence

from ..core import Op, Value
from ..declare import Attr
from ..types import I32, I64, ScalarType, Type, VectorType, with_element
from .base import Index, Operand
from .control import ControlBuilder


class LowBuilder(ControlBuilder):
    def iota(self, count: int, elem: ScalarType = I32) -> Value:
        """The vector 0, 1, 2 and so on."""
        return self.const(range(count), VectorType(elem, count))

    def vec_extract(self, v: Value, i: Index) -> Value:
        return self.compute("extract", v, self.operand(i, I32))

    def vec_insert(self, v: Value, scalar: Operand, i: Index) -> Value:
        operands = self.operand(scalar, v.elem), self.operand(i, I32)
        return self.compute("insert", v, *operands)

    def shuffle(self, a: Value, b: Value, lanes: Sequence[int]) -> Value:
        return self.compute("shuffle", a, b, lanes=tuple(lanes))

    def fold_lanes(self, kind: str, vector: Value) -> Value:
        return self.compute("fold", vector, kind=kind)

    def ptr_add(self, ptr: Value, offset: Index) -> Value:
        return self.compute("ptr_add", ptr, self.operand(offset, I64))

    def ptr_load(
        self,
        ptr: Value,
        type: Type,
        mask: Value | None = None,
        *,
        atomic: bool = False,
        align: int = 0,
        **order: str,
    ) -> Value:
        """`order` is the `ordering` and the `scope` of an `atomic` access."""
        return self.compute(
            "ptr_load", ptr, mask, type=type, atomic=atomic, align=align, **order
        )

    def ptr_store(
        self,
        ptr: Value,
        value: Value,
        mask: Value | None = None,
        *,
        atomic: bool = False,
        align: int = 0,
        **order: str,
    ) -> None:
        attrs: dict[str, Attr] = {"atomic": atomic, "align": align, **order}
        self.emit("ptr_store", ptr, value, mask, type=None, regions=(), **attrs)

    def gather(
        self, ptr: Value, offsets: Value, elem: ScalarType, mask: Value
    ) -> Value:
        type = with_element(offsets.type, elem)
        return self.compute("gather", ptr, offsets, mask, type=type)

    def scatter(self, ptr: Value, offsets: Value, value: Value, mask: Value) -> None:
        self.emit("scatter", ptr, offsets, value, mask)

    def ptr_atomic(
        self,
        kind: str,
        ptr: Value,
        value: Value,
        compare: Operand | None = None,
        **order: str,
    ) -> Value:
        expected = None if compare is None else self.operand(compare, value.type)
        return self.compute(
            "ptr_atomic", ptr, value, expected, type=None, kind=kind, **order
        )

    def prefetch(self, ptr: Value, level: int = 1, *, write: bool = False) -> None:
        self.emit("prefetch", ptr, level=level, write=write)

    def stack(self, size: int) -> Value:
        return self.compute("stack", bytes=size)

    def data(self, content: bytes | str) -> Value:
        """The address of constant bytes, or of a text that ends in a zero byte."""
        if isinstance(content, str):
            content = content.encode(errors="replace") + b"\0"
        return self.compute("data", hex=content.hex())

    def symbol(self, name: str, size: int = 0) -> Value:
        return self.compute("symbol", name=name, bytes=size)

    def intrinsic(self, name: str, args: Sequence[Value], result: Type) -> Value:
        """`llvm.<name>`, for an intrinsic that has no effects."""
        return self.compute("intrinsic", args, type=result, name=name)

    def invoke(
        self, callee: str | Value, args: Sequence[Index], result: Type, fixed: int = 0
    ) -> Value:
        """Call a native function for its result. Python integers pass as i64."""
        return self._invoke(callee, args, result, fixed).value

    def invoke_void(self, callee: str | Value, *args: Index) -> None:
        self._invoke(callee, args, None, 0)

    def _invoke(
        self,
        callee: str | Value,
        args: Sequence[Index],
        result: Type | None,
        fixed: int,
    ) -> Op:
        name, target = (callee, None) if isinstance(callee, str) else ("", callee)
        values = [self.operand(arg, I64) for arg in args]
        return self.emit("invoke", target, values, type=result, name=name, fixed=fixed)
