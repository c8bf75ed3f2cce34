"""How each value of a loop's body differs from one lane to the next."""

from __future__ import annotations

from collections.abc import Mapping
from enum import Enum

from ....ir.core import Op, Region, Value, as_int
from ....ir.ops.scalar import COMPARISONS
from ....ir.types import I64, PtrType, ScalarType
from ....passes.loops import Variance
from .body import Carried, NotVectorisable, content_of

_MAX_STRIDE = 1 << 20
_MAX_PRIVATE_BYTES = 2048


class Irregular(Enum):
    STRIDED = "each lane exceeds the one before by an amount known at run time"
    VARYING = "the lanes are unrelated"


# A number is the amount by which each lane exceeds the one before: 0 is uniform.
Shape = int | Irregular
STRIDED, VARYING = Irregular.STRIDED, Irregular.VARYING


def is_whole_integer(value: Value) -> bool:
    """Whether `value` is an integer that fills its bytes."""
    type = value.type
    return isinstance(type, ScalarType) and type.is_integer and type.bits >= 8


def _scaled(shape: Shape, factor: int | None) -> Shape:
    if isinstance(shape, Irregular):
        return shape
    return (
        STRIDED
        if factor is None or abs(shape * factor) > _MAX_STRIDE
        else shape * factor
    )


def _summed(a: Shape, b: Shape) -> Shape:
    if isinstance(a, int) and isinstance(b, int):
        return _scaled(a + b, 1)
    return VARYING if VARYING in (a, b) else STRIDED


def _pointee_size(ptr: Value) -> int:
    if not isinstance(ptr.type, PtrType):
        raise NotVectorisable
    return ptr.type.pointee.size


class Shapes:
    """The shapes in one loop, in which each `settled` value equals what it maps to.

    An `affine` value is a polynomial in the counters whose range can be computed before
    the loop. The loop must check, before it starts, that the `unwrapped` values never
    wrap. A `private` pointer leads into a `stack` of the body, whose copies for the
    lanes are interleaved element by element.
    """

    def __init__(
        self,
        loop: Op,
        variance: Variance,
        carried: Carried,
        settled: Mapping[Value, Value],
    ) -> None:
        self._variance = variance
        self._settled = settled
        self._shapes: dict[Value, Shape] = dict.fromkeys(carried.cells, VARYING)
        self._depths: dict[Value, int] = dict.fromkeys(carried.cells, 0)
        self._read: set[Value] = set()
        self._loop_depths: list[int] = []
        self.inner_loops: dict[Value, Op] = {}
        self.affine = {loop.body.args[0]}
        self.unwrapped: dict[Value, None] = {}
        self.private: set[Value] = set()
        self._shapes[loop.body.args[0]] = _scaled(1, as_int(loop.arg("step")))
        self._stale = True
        while self._stale:
            self._stale = False
            self._read.clear()
            self._visit(loop.body, 0)

    def of(self, value: Value) -> Shape:
        return self._shapes.get(value, 0)

    def slope(self, value: Value) -> int:
        """The shape of a value that is known to have a constant stride."""
        shape = self.of(value)
        assert isinstance(shape, int)
        return shape

    def is_uniform(self, *values: Value) -> bool:
        return all(self._shapes.get(value, 0) == 0 for value in values)

    def is_affine(self, value: Value) -> bool:
        return is_whole_integer(value) and (
            value in self.affine or self._variance.is_invariant(value)
        )

    def _visit(self, region: Region, depth: int) -> None:
        """`depth` counts the branches around `region` that only some lanes take."""
        for op in region.ops:
            if op.regions:
                self._visit_regions(op, depth)
            elif op.name == "set":
                self._assign(op.arg("var"), self.of(op.arg("value")), depth)
            elif op.name == "var":
                self._depths[op.value] = depth
            elif op.definition.terminator:
                left = op.number("depth") + 1
                if self._loop_depths[-left:][:1] != [depth] or left > len(
                    self._loop_depths
                ):
                    raise NotVectorisable
            elif op.name == "ptr_store":
                self._check_access(op.arg("ptr"), op.arg("value"))
            elif op.result is not None:
                self._shapes[op.result] = self._derive(op)

    def _visit_regions(self, op: Op, depth: int) -> None:
        inner = depth + (not self.is_uniform(*op.operands))
        if op.name == "if":
            for region in op.regions:
                self._visit(region, inner)
            return
        if op.name == "for":
            counter, start = op.body.args[0], self.of(op.arg("start"))
            if not self.is_uniform(op.arg("step")):
                raise NotVectorisable
            self._shapes[counter] = VARYING if start is STRIDED else start
            if self._variance.is_invariant(*op.operands) and as_int(op.arg("step")):
                self.affine.add(counter)
                self.inner_loops[counter] = op
        self._loop_depths.append(depth)
        self._visit(op.body, inner)
        self._loop_depths.pop()

    def _assign(self, cell: Value, shape: Shape, depth: int) -> None:
        before = self._shapes.get(cell)
        if (
            depth > self._depths[cell]
            or shape is STRIDED
            or before not in (None, shape)
        ):
            shape = VARYING
        if shape != 0:
            content_of(cell)
        self._stale |= cell in self._read and shape != self.of(cell)
        self._shapes[cell] = shape

    def _check_access(self, ptr: Value, data: Value) -> None:
        if not self.is_uniform(ptr, data) and (
            not isinstance(data.type, ScalarType)
            or data.type.size != _pointee_size(ptr)
        ):
            raise NotVectorisable

    def _derive(self, op: Op) -> Shape:
        if op.name == "get":
            self._read.add(op.arg("var"))
            return self.of(op.arg("var"))
        if op.name == "stack":
            if op.number("bytes") > _MAX_PRIVATE_BYTES:
                raise NotVectorisable
            self.private.add(op.value)
            return 1
        if op.value in self._settled:
            return self.of(self._settled[op.value])
        if op.name == "ptr_load":
            self._check_access(op.arg("ptr"), op.value)
            return 0 if self.is_uniform(op.arg("ptr")) else VARYING
        uniform = self.is_uniform(*op.operands)
        if any(isinstance(value.type, PtrType) for value in (op.value, *op.operands)):
            return 0 if uniform else self._derive_pointer(op)
        if op.name in COMPARISONS and not uniform:
            self._note_comparison(op)
        shape = self._derive_linear(op) if is_whole_integer(op.value) else None
        if shape is None:
            return 0 if uniform else VARYING
        if isinstance(shape, int) and all(map(self.is_affine, op.operands)):
            self.affine.add(op.value)
        return 0 if uniform else shape

    def _note_comparison(self, op: Op) -> None:
        moving = [side for side in op.operands if not self.is_uniform(side)]
        if moving[0].type is I64 and self.affine.issuperset(moving):
            self.unwrapped.update(dict.fromkeys(moving))

    def _derive_pointer(self, op: Op) -> Shape:
        source = op.operands[0]
        if op.name == "bitcast":
            fresh = source.op is not None and source.op.name == "stack"
            if _pointee_size(source) != _pointee_size(op.value) and not fresh:
                raise NotVectorisable
            shape = self.of(source)
        elif op.name == "ptr_add":
            offset = op.arg("offset")
            if source in self.private or offset.type is not I64:
                shape = self.of(source) if self.is_uniform(offset) else VARYING
            else:
                shape = _summed(self.of(source), self.of(offset))
        else:
            raise NotVectorisable
        if source in self.private:
            self.private.add(op.value)
        return shape

    def _derive_linear(self, op: Op) -> Shape | None:
        """The shape of an integer, if `op` keeps equal steps equal."""
        operands = op.operands
        shapes = [self.of(operand) for operand in operands]
        match op.name:
            case "add":
                return _summed(*shapes)
            case "sub":
                return _summed(shapes[0], _scaled(shapes[1], -1))
            case "neg":
                return _scaled(shapes[0], -1)
            case "mul" if shapes == [0, 0]:
                return 0
            case "mul" if 0 in shapes:
                fixed = shapes.index(0)
                return _scaled(shapes[1 - fixed], as_int(operands[fixed]))
            case "shl" if as_int(operands[1]) in range(op.value.elem.bits - 1):
                return _scaled(shapes[0], 1 << (as_int(operands[1]) or 0))
            case "cast" if is_whole_integer(operands[0]):
                if shapes[0] == 0 or op.value.elem.bits <= operands[0].elem.bits:
                    return shapes[0]
                if operands[0] in self.affine:
                    self.unwrapped[operands[0]] = None
                    return shapes[0]
        return None
