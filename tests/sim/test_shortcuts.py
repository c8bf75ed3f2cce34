"""The quick paths of `sim.pure` give the bits that `ir.arithmetic` defines."""

import numpy as np
import pytest

from cotile.ir import F32, I8, I32, I64, U8, U32, U64, IRBuilder
from cotile.ir.arithmetic import dtype_of, evaluate, integer_range
from cotile.sim.pure import function_of


def function(name, type, count):
    b = IRBuilder("k")
    return function_of(
        b.compute(name, *(b.param(f"x{n}", type) for n in range(count))).op
    )


@pytest.mark.parametrize("type", [I8, U8, I32, U32, I64, U64])
@pytest.mark.parametrize("name", ["shl", "shr", "div", "mod"])
def test_an_array_and_a_number(name, type):
    (low, high), dtype = integer_range(type), dtype_of(type)
    values = np.array([low, low + 1, low // 3, 0, 1, 77, high - 1, high], dtype)
    for number in (1, 3, type.bits - 1, type.bits, high):
        wanted = evaluate(name, type, values, np.array(number, dtype))
        quick = function(name, type, 2)
        assert quick(values, number).tobytes() == wanted.tobytes()
        assert [quick(value, number) for value in values.tolist()] == wanted.tolist()


@pytest.mark.parametrize(
    ("a", "b", "c"),
    [
        (1 + 2.0**-12, 1 + 2.0**-12, 2.0**-80),
        (2.0**-75 * (1 + 2.0**-23), 2.0**-75 * (1 - 2.0**-23), 2.0**-127 + 2.0**-149),
        (0.1, 0.7, -0.3),
    ],
)
def test_fma_rounds_once(a, b, c):
    operands = [np.float32([x, x]) for x in (a, b, c)]
    wanted = evaluate("fma", F32, *operands)
    assert function("fma", F32, 3)(*operands).tobytes() == wanted.tobytes()
