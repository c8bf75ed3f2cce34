"""The values of a loop's body, as they are held while lanes run in lockstep."""

from __future__ import annotations

from functools import partial, reduce

from ....ir.builder import IRBuilder
from ....ir.core import Op, Value, as_int
from ....ir.ops.scalar import COMPARISONS
from ....ir.types import I32, I64, U64, PtrType, ScalarType, VectorType, with_element
from .conditions import conjuncts, ordered_sides
from .shapes import VARYING, Shapes

# Up to this magnitude, all lanes after the first fit an i32 as well.
_NARROW_LIMIT = 1 << 30


class Lanes:
    """What stands for each value of the scalar body, and its pure ops.

    A varying value is in `vectors`. Any other is held as its first lane, in `firsts`,
    and is spread out only where a vector is needed. A varying pointer is in both: a
    base, and offsets from it.
    """

    def __init__(self, b: IRBuilder, shapes: Shapes, count: int) -> None:
        self.b, self.shapes, self.count = b, shapes, count
        self.firsts: dict[Value, Value] = {}
        self.vectors: dict[Value, Value] = {}
        self._strides: dict[Value, Value] = {}

    def first(self, old: Value) -> Value:
        return self.firsts.get(old, old)

    def vector(self, old: Value) -> Value:
        b, shape = self.b, self.shapes.of(old)
        if shape is VARYING:
            return self.vectors[old]
        spread = b.spread(self.first(old), self.count)
        return spread if shape == 0 else b.arith("add", spread, self._offsets(old))

    def lane(self, old: Value, number: Value) -> Value:
        b, shape = self.b, self.shapes.of(old)
        if shape is VARYING:
            return b.vec_extract(self.vectors[old], number)
        if shape == 0:
            return self.first(old)
        distance = b.arith("mul", b.cast(number, old.elem), self.stride(old))
        return b.arith("add", self.first(old), distance)

    def stride(self, old: Value) -> Value:
        """The step between lanes or, for a varying pointer, its offsets."""
        shape = self.shapes.of(old)
        if isinstance(shape, int):
            return self.b.const(
                shape, I64 if isinstance(old.type, PtrType) else old.type
            )
        return self.vectors[old] if shape is VARYING else self._strides[old]

    def _offsets(self, old: Value) -> Value:
        """Each lane, less the first."""
        b, stride = self.b, self.stride(old)
        if self.shapes.of(old) is VARYING:
            return stride
        iota = b.iota(self.count, stride.elem)
        if (step := as_int(stride)) is None:
            return b.arith("mul", iota, stride)
        return b.const([step * lane for lane in range(self.count)], iota.type)

    def everywhere(self, cond: Value) -> Value:
        """An i1 that is true only if a monotonic condition holds in every lane."""
        b, shapes = self.b, self.shapes
        tests = []
        for part, truth in conjuncts(cond, True):
            if shapes.is_uniform(part):
                first = self.first(part)
                tests.append(first if truth else b.arith("not", first))
                continue
            small, large, strict = ordered_sides(part, truth)
            closing = shapes.slope(small) > shapes.slope(large)
            tightest = b.index(self.count - 1 if closing else 0)
            sides = self.lane(small, tightest), self.lane(large, tightest)
            tests.append(b.arith("lt" if strict else "le", *sides))
            tests += map(self._does_not_wrap, (small, large))
        return reduce(partial(b.arith, "and"), tests)

    def _does_not_wrap(self, old: Value) -> Value:
        last = self.lane(old, self.b.index(self.count - 1))
        order = "le" if self.shapes.slope(old) > 0 else "ge"
        return self.b.arith(order, self.first(old), last)

    def assign(self, old: Value, new: Value) -> None:
        """Let `new` stand for a number or a cell: a vector if that is varying."""
        table = self.vectors if self.shapes.of(old) is VARYING else self.firsts
        table[old] = new

    def held(self, old: Value, like: Value) -> Value:
        """`old` in the form in which `like` is held."""
        return self.vector(old) if self.shapes.of(like) is VARYING else self.first(old)

    def compute(self, op: Op) -> None:
        """Emit a pure op, or any op with a result that is the same in all lanes."""
        b, result = self.b, op.value
        if isinstance(result.type, PtrType) and not self.shapes.is_uniform(result):
            self._compute_pointer(op)
            return
        shape = self.shapes.of(result)
        if shape is VARYING and (narrowed := self._in_32_bits(op)) is not None:
            self.vectors[result] = narrowed
            return
        groups = [[self.held(value, result) for value in group] for group in op.groups]
        if shape is VARYING:
            type = with_element(groups[0][0].type, result.elem)
            self.vectors[result] = b.compute(op.name, *groups, type=type, **op.attrs)
            return
        self.firsts[result] = b.compute(op.name, *groups, type=result.type, **op.attrs)
        if not isinstance(shape, int):
            # The op is linear in its operands that differ between lanes.
            scales = op.name in ("mul", "shl")
            steps = [
                self.first(v)
                if scales and self.shapes.is_uniform(v)
                else self.stride(v)
                for v in op.operands
            ]
            self._strides[result] = b.compute(op.name, *steps, type=result.type)

    def _in_32_bits(self, op: Op) -> Value | None:
        """A conversion or a comparison of indices, without vectors of i64."""
        shapes, operands = self.shapes, op.operands
        if not all(v.type is I64 and isinstance(shapes.of(v), int) for v in operands):
            return None
        if op.name == "cast" and op.value.elem.is_float:
            return self._convert_count(operands[0], op.value.elem)
        steady = all(v in shapes.unwrapped or shapes.is_uniform(v) for v in operands)
        return (
            self._compare(op.name, *operands)
            if op.name in COMPARISONS and steady
            else None
        )

    def _compare(self, name: str, left: Value, right: Value) -> Value:
        b, x, y = self.b, self.first(left), self.first(right)
        distance = b.cast(b.arith("sub", b.max(x, y), b.min(x, y)), U64)
        near = b.cast(b.min(distance, _NARROW_LIMIT), I32)
        lead = b.select(b.arith("lt", x, y), near, b.arith("neg", near))
        slope = self.shapes.slope(left) - self.shapes.slope(right)
        gains = [slope * lane for lane in range(self.count)]
        return b.arith(name, b.const(gains, VectorType(I32, self.count)), lead)

    def _convert_count(self, old: Value, elem: ScalarType) -> Value:
        """Before AVX-512, x86 converts vectors of i32 to floats, but not of i64."""
        b, first = self.b, self.first(old)
        converted = b.var(VectorType(elem, self.count))
        small = b.arith(
            "lt", b.cast(b.arith("add", first, _NARROW_LIMIT), U64), 2 * _NARROW_LIMIT
        )
        narrow, wide = b.scf_if_else(small)
        with narrow:
            lanes = b.arith("add", b.cast(self._offsets(old), I32), b.cast(first, I32))
            b.set(converted, b.cast(lanes, elem))
        with wide:
            b.set(converted, b.cast(self.vector(old), elem))
        return b.get(converted)

    def _compute_pointer(self, op: Op) -> None:
        b, result, source = self.b, op.value, op.operands[0]
        varying = self.shapes.of(result) is VARYING
        table = self.vectors if varying else self._strides
        if op.name == "bitcast":
            self.firsts[result] = b.bitcast(self.first(source), result.type)
            table[result] = self.stride(source)
            return
        offset = op.arg("offset")
        scale = self.count if source in self.shapes.private else 1
        if varying:
            moves = b.cast(self.vector(offset), I64)
            moves = moves if scale == 1 else b.arith("mul", moves, scale)
            self.firsts[result] = self.first(source)
            table[result] = b.arith("add", self._offsets(source), moves)
        else:
            move = b.arith("mul", b.cast(self.first(offset), I64), scale)
            self.firsts[result] = b.ptr_add(self.first(source), move)
            step = b.cast(self.stride(offset), I64)
            table[result] = b.arith("add", self.stride(source), step)
