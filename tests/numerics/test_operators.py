from itertools import product

import numpy as np
import pytest
from support.cpus import PLAIN_CPUS
from support.lanes import Maps
from support.numbers import SHAPES, assert_same, operands, samples, shape_id
from support.sweeps import rotation

from cotile import ir
from cotile.ir.arithmetic import dtype_of, evaluate
from cotile.ir.types import SCALAR_TYPES

_ORDER = {"lt": 2, "ge": 2, "eq": 2, "ne": 2}
_NUMERIC = dict.fromkeys(("add", "sub", "mul", "div", "mod", "min", "max"), 2)
_NUMERIC |= {"neg": 1, "abs": 1, "le": 2, "gt": 2, **_ORDER}
_BITS = {"and": 2, "or": 2, "xor": 2, "not": 1}
ARITIES = {
    "bool": _BITS | _ORDER,
    "int": _NUMERIC | _BITS | {"shl": 2, "shr": 2},
    "uint": _NUMERIC | _BITS | {"shl": 2, "shr": 2},
    "float": _NUMERIC | {"fma": 3},
}


def types_and_shapes():
    """Only a float's steps depend on the CPU, so CPUs take turns at the integers."""
    integers = [type for type in SCALAR_TYPES if type.is_integer]
    others = [type for type in SCALAR_TYPES if not type.is_integer]
    rest = (False, True), PLAIN_CPUS
    for type, is_vector, cpu in (*product(others, *rest), *rotation(integers, *rest)):
        shape = cpu, cpu.lanes(4) if is_vector else 0
        yield pytest.param(type, shape, id=f"{type}-{shape_id(shape)}")


@pytest.mark.parametrize(("type", "shape"), list(types_and_shapes()))
def test_operators_match_the_reference(type, shape):
    arities = ARITIES[type.kind]
    cases = {
        name: (lambda b, *xs, name=name: b.arith(name, *xs), [type] * arity)
        for name, arity in arities.items()
    }
    run = Maps(cases, *shape)
    for name, arity in arities.items():
        xs = operands(type, arity, 1500)
        actual, expected = run(name, *xs), evaluate(name, type, *xs)
        if type.is_float and type.bits < 8 and name in ("div", "mod"):
            # NaN becomes a zero here, with whichever sign the hardware gave it.
            actual, expected = np.abs(actual), np.abs(expected)
        assert_same(actual, expected, *xs, what=name)


@pytest.mark.parametrize("shape", SHAPES, ids=shape_id)
@pytest.mark.parametrize(
    ("type", "names", "constants"),
    [
        (ir.F32, ("min", "max"), (0.0, -0.0, 1.5, np.nan, -np.inf)),
        (ir.BF16, ("max", "mul"), (0.0, -2.5)),
        (ir.I32, ("div", "mod", "shl", "shr"), (0, -1, 7, 33)),
        (ir.I4, ("div", "add"), (-1, 3)),
    ],
    ids=str,
)
def test_operators_with_a_constant(type, names, constants, shape):
    cases = {
        f"{name}{k}": (lambda b, x, name=name, k=k: b.arith(name, x, k), [type])
        for name in names
        for k in constants
    }
    run, x = Maps(cases, *shape), samples(type)
    for name in names:
        for k in constants:
            expected = evaluate(name, type, x, np.full(len(x), k, dtype_of(type)))
            assert_same(run(f"{name}{k}", x), expected, x, what=f"{name} with {k}")


@pytest.mark.parametrize("shape", SHAPES, ids=shape_id)
@pytest.mark.parametrize(
    ("type", "a", "b", "c", "expected"),
    [
        # The product is a tie, which only a sum that is never rounded can break.
        (ir.F32, 1 + 2**-12, 1 + 2**-12, 2**-100, 1 + 2**-11 + 2**-23),
        (ir.BF16, 1 + 2**-4, 1 + 2**-4, 2**-100, 1 + 2**-3 + 2**-7),
        (ir.F64, 1 + 2**-26, 1 + 2**-27, 2**-200, 1 + 3 * 2**-27 + 2**-52),
    ],
)
def test_fma_rounds_once(type, a, b, c, expected, shape):
    xs = [np.array([number], dtype_of(type)) for number in (a, b, c)]
    run = Maps({"f": (ir.IRBuilder.fma, [type] * 3)}, *shape)
    assert float(run("f", *xs)[0]) == float(evaluate("fma", type, *xs)[0]) == expected
