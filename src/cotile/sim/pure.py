"""The ops that only compute, as functions from registers to a register."""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import partial, reduce

import numpy as np

from ..ir import F32, F64, I1, I64, Op, PtrType, ScalarType, Type, VectorType
from ..ir.arithmetic import OPERATORS, convert, evaluate, integer_range
from .values import Register, dtype_for, settle

Function = Callable[..., Register]

# On integers that do not overflow, Python's operators give what `evaluate` gives, and
# far sooner. Those of the second table do so only on positive operands.
_EXACT: dict[str, Function] = {
    name: getattr(operator, name)
    for name in ("add", "sub", "mul", "lt", "le", "gt", "ge", "eq", "ne", "xor")
} | {"and": operator.and_, "or": operator.or_}
_EXACT_IF_POSITIVE: dict[str, Function] = {
    "div": operator.floordiv,
    "mod": operator.mod,
    "min": min,
    "max": max,
}
# These do so on an array and a number in the range given, for a type of so many bits.
_BY_SMALL_NUMBER: dict[str, tuple[Function, Callable[[int], range]]] = {
    "shl": (operator.lshift, range),
    "shr": (operator.rshift, range),
    "mod": (np.fmod, lambda bits: range(1, 1 << bits - 1)),
    "div": (
        lambda a, b: (a - np.fmod(a, b)) // b,
        lambda bits: range(1, 1 << bits - 1),
    ),
}
# The bits of an f64 that an f32 drops, and what they are halfway between two of those.
_DROPPED, _HALFWAY = (1 << 29) - 1, 1 << 28
_LEAST_NORMAL = 2.0**-126


def function_of(op: Op) -> Function | None:
    """What `op` computes from its operands in order, if it is such an op."""
    if op.name in OPERATORS or op.name == "math":
        return arithmetic(op.text("fn") if op.name == "math" else op.name, op)
    make = _MAKERS.get(op.name)
    return make and make(op)


def arithmetic(name: str, op: Op) -> Function:
    type = op.operands[0].type
    elem = I64 if isinstance(type, PtrType) else op.operands[0].elem
    dtype = dtype_for(type)

    def general(*operands: Register) -> Register:
        return settle(evaluate(name, elem, *(np.asarray(x, dtype) for x in operands)))

    if elem in (F32, F64) and name in ("add", "sub", "mul"):
        return _EXACT[name]
    if elem is F32 and name == "fma":
        return _single_fma(general)
    if elem.is_integer and elem.bits >= 8 and name in _BY_SMALL_NUMBER:
        general = _by_small_number(name, elem, general)
    if elem.is_float or (name not in _EXACT and name not in _EXACT_IF_POSITIVE):
        return general
    return _integer_shortcut(name, elem, general)


def _single_fma(general: Function) -> Function:
    """Rounding twice errs only from a tie, which subnormals have at other bits."""

    def fma(a: Register, b: Register, c: Register) -> Register:
        total = np.asarray(np.multiply(a, b, dtype=np.float64) + np.asarray(c, "f8"))
        ties = total.view(np.int64) & _DROPPED == _HALFWAY
        if (ties | (np.abs(total) < _LEAST_NORMAL) & (total != 0)).any():
            return general(a, b, c)
        return settle(total.astype(np.float32))

    return fma


def _by_small_number(name: str, elem: ScalarType, general: Function) -> Function:
    quick, numbers = _BY_SMALL_NUMBER[name]
    allowed, (low, high) = numbers(elem.bits), integer_range(elem)

    def function(a: Register, b: Register) -> Register:
        if isinstance(b, int) and b in allowed:
            if isinstance(a, np.ndarray):
                return quick(a, b)
            if name in ("shl", "shr") and low <= (result := quick(a, b)) <= high:
                return result
        return general(a, b)

    return function


def _integer_shortcut(name: str, elem: ScalarType, general: Function) -> Function:
    low, high = integer_range(elem)
    exact, native = name in _EXACT, elem.bits >= 32 or elem is I1
    quick = _EXACT[name] if exact else _EXACT_IF_POSITIVE[name]

    def function(a: Register, b: Register) -> Register:
        if isinstance(a, int) and isinstance(b, int):
            if (exact or (a >= 0 and b > 0)) and low <= (result := quick(a, b)) <= high:
                return result
        elif exact and native:
            return quick(a, b)
        return general(a, b)

    return function


def _select(op: Op) -> Function:
    dtype = dtype_for(op.value.type)

    def select(cond: Register, a: Register, b: Register) -> Register:
        if isinstance(cond, bool):
            return a if cond else b
        a, b = np.asarray(a, dtype), np.asarray(b, dtype)
        return np.where(cond[:, None] if cond.ndim < a.ndim else cond, a, b)

    return select


def _cast(op: Op) -> Function:
    source, target = op.arg("a").elem, op.value.elem
    dtype = dtype_for(source)
    low, high = integer_range(target) if target.is_integer else (0, -1)

    wraps = (
        source.is_integer and target.is_integer and min(source.bits, target.bits) >= 8
    )
    wide = dtype_for(target)

    def cast(value: Register) -> Register:
        if wraps and isinstance(value, np.ndarray):
            return value.astype(wide)
        if isinstance(value, int) and low <= value <= high:
            return int(value)
        return settle(convert(np.asarray(value, dtype), source, target))

    return cast


def _is_mask(type: Type) -> bool:
    return isinstance(type, VectorType) and type.elem is I1


def _bitcast(op: Op) -> Function:
    source, target = op.arg("a").type, op.value.type

    dtype = dtype_for(target)
    is_plain = not (_is_mask(source) or _is_mask(target))

    def bitcast(value: Register) -> Register:
        if is_plain and isinstance(value, np.ndarray) and len(value) > 1:
            rows = np.ascontiguousarray(value).reshape(len(value), -1).view(dtype)
            return rows if isinstance(target, VectorType) else rows[:, 0]
        rows = np.array(value, dtype_for(source), ndmin=1, order="C")
        rows = rows.reshape(len(rows), -1)
        if _is_mask(source):
            rows = np.packbits(rows, axis=1, bitorder="little")
        if _is_mask(target):
            assert isinstance(target, VectorType)
            rows = np.unpackbits(rows.view(np.uint8), 1, target.count, "little")
        rows = rows.view(dtype_for(target))
        if isinstance(target, VectorType):
            return rows
        return settle(rows[:, 0] if len(rows) > 1 else rows.reshape(()))

    return bitcast


def _column(value: Register, type: Type) -> Register:
    return np.asarray(value, dtype_for(type)).reshape(-1, 1)


def _scalar(column: Register) -> Register:
    return settle(column if len(column) > 1 else column.reshape(()))


def _splat(op: Op) -> Function:
    type, count = op.arg("value").type, op.number("count")
    return lambda value: np.repeat(_column(value, type), count, axis=1)


def _extract(op: Op) -> Function:
    def extract(vector: Register, lane: Register) -> Register:
        if isinstance(lane, int):
            return _scalar(vector[:, lane % vector.shape[1]])
        rows = np.arange(len(vector))
        return _scalar(
            vector[rows, np.asarray(lane).astype(np.int64) % vector.shape[1]]
        )

    return extract


def _insert(op: Op) -> Function:
    def insert(vector: Register, value: Register, lane: Register) -> Register:
        if isinstance(lane, int) and 0 <= lane < vector.shape[1]:
            rows = len(value) if isinstance(value, np.ndarray) else 1
            result = vector.copy() if len(vector) >= rows else vector.repeat(rows, 0)
            result[:, lane] = value
            return result
        chosen = np.arange(vector.shape[1]) == np.reshape(lane, (-1, 1))
        return np.where(chosen, _column(value, op.value.type), vector)

    return insert


def _shuffle(op: Op) -> Function:
    lanes, type = np.array(op.numbers("lanes")), op.arg("a").type
    assert isinstance(type, VectorType)
    if lanes.max() < type.count:
        return lambda a, b: a.take(lanes, axis=1)

    def shuffle(a: Register, b: Register) -> Register:
        both = (a, b) if len(a) == len(b) else np.broadcast_arrays(a, b)
        return np.concatenate(both, axis=1).take(lanes, axis=1)

    return shuffle


def _fold(op: Op) -> Function:
    combine = partial(evaluate, op.text("kind"), op.value.elem)
    return lambda vector: _scalar(reduce(combine, vector.T))


def _ptr_add(op: Op) -> Function:
    pointer = op.value.type
    assert isinstance(pointer, PtrType)
    size = pointer.pointee.size

    def ptr_add(address: Register, offset: Register) -> Register:
        offset = offset if isinstance(offset, int) else offset.astype(np.int64)
        return address + offset * size

    return ptr_add


_MAKERS: dict[str, Callable[[Op], Function]] = {
    "select": _select,
    "cast": _cast,
    "bitcast": _bitcast,
    "splat": _splat,
    "extract": _extract,
    "insert": _insert,
    "shuffle": _shuffle,
    "fold": _fold,
    "ptr_add": _ptr_add,
}
PURE_OPS = (*OPERATORS, "math", *_MAKERS)
