"""Comparisons and selection."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ..decoder import Decoder, instruction
from ..faults import malformed
from ..formats import PRED, TYPES, Array, Type
from ..lanes import Action, Lanes, Reader

_COMPARISONS: dict[str, Callable[[Array, Array], Any]] = {
    "eq": np.equal,
    "ne": np.not_equal,
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
}
_UNSIGNED = {"lo": "lt", "ls": "le", "hi": "gt", "hs": "ge"}
_FLOAT: dict[str, Callable[[Array, Array], Any]] = {
    **_COMPARISONS,
    "ne": lambda a, b: (a < b) | (a > b),
    "equ": lambda a, b: ~((a < b) | (a > b)),
    "neu": np.not_equal,
    "ltu": lambda a, b: ~(a >= b),
    "leu": lambda a, b: ~(a > b),
    "gtu": lambda a, b: ~(a <= b),
    "geu": lambda a, b: ~(a < b),
    "num": lambda a, b: ~(np.isnan(a) | np.isnan(b)),
    "nan": lambda a, b: np.isnan(a) | np.isnan(b),
}
_COMBINE: dict[str, Any] = {
    "and": np.logical_and,
    "or": np.logical_or,
    "xor": np.logical_xor,
}
_TESTS: dict[str, Callable[[Array], Any]] = {
    "finite": np.isfinite,
    "infinite": np.isinf,
    "number": lambda a: ~np.isnan(a),
    "notanumber": np.isnan,
    "subnormal": lambda a: (a != 0) & (np.abs(a) < np.finfo(a.dtype).tiny),
    "normal": lambda a: np.isfinite(a) & ~_TESTS["subnormal"](a),
}


def _comparison(d: Decoder, t: Type) -> Reader:
    """Compares the second and third operands. A packed type gives two results each."""
    a, b = (d.source(operand, t) for operand in d.operands(3, 4)[1:3])
    if (format_ := t.format) is None:
        word = d.need(*_COMPARISONS, *_UNSIGNED)
        compare = _COMPARISONS[_UNSIGNED.get(word, word)]
        return lambda lanes: compare(a(lanes), b(lanes))
    compare, flush = _FLOAT[d.need(*_FLOAT)], d.take("ftz")

    def value(bits: Array) -> Array:
        return format_.flush(format_.decode(bits)) if flush else format_.decode(bits)

    return lambda lanes: compare(value(a(lanes)), value(b(lanes)))


def _combination(d: Decoder) -> Callable[[Lanes, Array], Array]:
    """What an optional fourth operand does to each thread's results."""
    if not (word := d.take(*_COMBINE)):
        d.operands(3)
        return lambda lanes, results: results
    combine, other = _COMBINE[word], d.source(d.operands(4)[3], PRED)
    return lambda lanes, results: combine(results.T, other(lanes)).T


@instruction("setp")
def _op_setp(d: Decoder) -> Action:
    t = d.type()
    compare, combine = _comparison(d, t), _combination(d)
    first, second = d.targets_of(d.operands(3, 4)[0], PRED)
    if second is None and t.packed:
        raise malformed(f"a comparison of .{t.name} sets two predicates, `p|q`")
    if second is None:
        return lambda lanes: first(lanes, combine(lanes, compare(lanes)))

    def set_both(lanes: Lanes) -> None:
        results = compare(lanes)
        pairs = results.reshape(-1, 2) if t.packed else np.stack([results, ~results], 1)
        pairs = combine(lanes, pairs)
        first(lanes, pairs[:, 0])
        second(lanes, pairs[:, 1])

    return set_both


@instruction("set")
def _op_set(d: Decoder) -> Action:
    result, t = d.type(), d.type()
    if result.size < 2 or (t.packed and result.size != t.size):
        raise d.unknown()
    compare, combine = _comparison(d, t), _combination(d)
    write = d.target(d.operands(3, 4)[0], result)

    def set_value(lanes: Lanes) -> None:
        truths = combine(lanes, compare(lanes).reshape(lanes.count, -1))
        if result.format:
            values = truths.astype(result.format.dtype)
        else:
            values = -truths.astype(f"i{result.size // truths.shape[1]}")
        write(lanes, values.ravel().view(result.code))

    return set_value


@instruction("selp")
def _op_selp(d: Decoder) -> Action:
    t = d.type()
    return d.compute(lambda a, b, c: np.where(c, a, b), t, t, t, PRED)


@instruction("slct")
def _op_slct(d: Decoder) -> Action:
    t = d.type()
    return d.compute(lambda a, b, c: np.where(c >= 0, a, b), t, t, t, d.type())


@instruction("testp")
def _op_testp(d: Decoder) -> Action:
    return d.compute(_TESTS[d.need(*_TESTS)], PRED, TYPES[d.need("f32", "f64")])
