import numpy as np
import pytest
from support.numbers import assert_same, operands

from cotile import ir
from cotile.ir.arithmetic import as_array, convert, evaluate
from cotile.ir.ops.scalar import OPERATORS
from cotile.ir.types import SCALAR_TYPES

INTEGERS = [type for type in SCALAR_TYPES if type.is_integer]


def constants(b, array, type):
    number = float if type.is_float else int
    return [b.const(number(x), type) for x in array]


def folded(values):
    return np.array([as_array(value.value, value.type) for value in values])


@pytest.mark.parametrize("type", INTEGERS, ids=str)
def test_integer_constants_fold_as_the_table_says(type):
    b = ir.IRBuilder("k", capture_loc=False)
    x, y = operands(type, 2, 100)
    x, y = x[y != 0], y[y != 0]
    pairs = list(zip(constants(b, x, type), constants(b, y, type), strict=True))
    for name in sorted(OPERATORS - {"fma"}):
        arity = 1 if name in ("neg", "abs", "not") else 2
        actual = folded([b.arith(name, *pair[:arity]) for pair in pairs])
        assert_same(actual, evaluate(name, type, *(x, y)[:arity]), x, y, what=name)
    assert not b.kernel.body.ops


@pytest.mark.parametrize("source", [ir.I1, ir.I64, ir.U64, ir.F64, ir.BF16], ids=str)
def test_casts_fold_as_the_table_says(source):
    b = ir.IRBuilder("k", capture_loc=False)
    (x,) = operands(source, 1, 120)
    x = x[x == x]
    for target in SCALAR_TYPES:
        actual = folded([b.cast(value, target) for value in constants(b, x, source)])
        assert_same(actual, convert(x, source, target), x, what=str(target))


def test_an_integer_literal_rounds_once():
    b = ir.IRBuilder("k")
    assert b.const(2**60 + 2**36 + 1, ir.F32).value == 2**60 + 2**37
    assert b.const(np.int64(300), ir.U8).value == 44
    assert b.const(np.float32(0.5), ir.F16).value == 0.5
    assert b.const(1e300, ir.F32).value == np.inf


def test_integer_identities_emit_nothing():
    b = ir.IRBuilder("k")
    x, p, cond = b.param("x", ir.I32), b.param("p", ir.PTR), b.param("c", ir.I1)
    for same in (x + 0, 1 * x, x // 1, x << 0, b.min(x, x), b.select(cond, x, x)):
        assert same is x
    assert [ir.as_int(v) for v in (x * 0, x - x, x % 1, x <= x)] == [0, 0, 0, True]
    assert b.ptr_add(p, 0) is p
    assert cond & True is cond
    assert not b.kernel.body.ops


def test_what_could_change_a_result_is_kept():
    b = ir.IRBuilder("k")
    x = b.param("x", ir.F32)
    kept = [x + 0.0, x * 0.0, x - x, b.cmp_eq(x, x), b.const(1, ir.I32) // 0]
    assert [value.op for value in kept] == b.kernel.body.ops


def test_constants_tell_the_zeros_apart_and_nan_is_itself():
    b = ir.IRBuilder("k")
    assert b.const(0.0, ir.F32) != b.const(-0.0, ir.F32)
    assert b.const(np.nan, ir.F32) == b.const(float("nan"), ir.F32)
    assert b.const(1, ir.I32) != b.const(1, ir.U32)
