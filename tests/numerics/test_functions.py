from functools import cache

import numpy as np
import pytest
from support.lanes import Maps
from support.numbers import SHAPES, assert_same, operands, samples, shape_id, ulps

from cotile import ir
from cotile.ir import F32, F64, MATH_FUNCTIONS
from cotile.ir.arithmetic import evaluate

EXACT = ("floor", "ceil", "trunc", "round", "rint", "copysign")
LIMITS = dict.fromkeys(MATH_FUNCTIONS, 2.0) | dict.fromkeys(EXACT, 0.0)
LIMITS |= dict.fromkeys(("tan", "asin", "sinh", "tanh", "sigmoid"), 3.0)
LIMITS |= {"sqrt": 0.5, "gelu": 5.0}

# The f32 numbers that lie closest to a multiple of pi/2, and the ends of the ranges.
HARD = [16367173 * 2.0**72, 10741887 * 2.0**11, 252.89820861816406, 2.0**17, 3.92]
HARD += [88.72283, 88.72284, 89.41598, 89.416, -103.97, -103.98, -14.4, 127.99999]


def functions(type, shape, names=MATH_FUNCTIONS):
    cases = {
        fn: (lambda b, *xs, fn=fn: b.math(fn, *xs), [type] * MATH_FUNCTIONS[fn])
        for fn in names
    }
    return Maps(cases, *shape)


@cache
def arguments(arity):
    rng = np.random.default_rng(3)
    return [
        np.concatenate(
            [
                column,
                np.float32(HARD),
                rng.integers(2**32, size=20_000, dtype=np.uint32).view(np.float32),
                rng.integers(-9, 9, 1000).astype(np.float32),
                *(rng.uniform(-r, r, 15_000).astype(np.float32) for r in (1, 6, 110)),
            ]
        )
        for column in operands(F32, arity)
    ]


@pytest.mark.parametrize("shape", SHAPES, ids=shape_id)
def test_f32_functions_are_within_their_limits(shape):
    run = functions(F32, shape)
    for fn, arity in MATH_FUNCTIONS.items():
        xs = arguments(arity)
        with np.errstate(invalid="ignore"):
            # The contract says nothing of signalling NaNs.
            xs = [x * np.float32(1) for x in xs]
        error = ulps(run(fn, *xs), evaluate(fn, F64, *(x.astype(float) for x in xs)))
        assert error.max() <= LIMITS[fn], (fn, [x[error.argmax()] for x in xs])


def test_a_lane_equals_the_scalar_whatever_its_neighbours():
    scalar, vector = (functions(F32, shape) for shape in SHAPES[:2])
    for fn, arity in MATH_FUNCTIONS.items():
        xs = arguments(arity)
        assert_same(vector(fn, *xs), scalar(fn, *xs), *xs, what=fn)


@pytest.mark.parametrize("shape", SHAPES[:2], ids=shape_id)
def test_f64_functions(shape):
    run = functions(F64, shape)
    for fn, arity in MATH_FUNCTIONS.items():
        xs = operands(F64, arity, 2000)
        actual, expected = run(fn, *xs), evaluate(fn, F64, *xs)
        np.testing.assert_allclose(actual, expected, 1e-14, 1e-300, err_msg=fn)


@pytest.mark.parametrize("type", [ir.F16, ir.BF16, ir.FP8E4M3], ids=str)
def test_narrow_functions_are_at_most_one_code_off(type):
    names = ("exp", "log", "tanh", "gelu", "sin", "rsqrt", "round")
    run, x = functions(type, SHAPES[1], names), samples(type)
    for fn in names:
        actual, expected = run(fn, x), evaluate(fn, type, x)
        with np.errstate(invalid="ignore"):
            is_nan = np.isnan(expected)
            assert np.array_equal(np.isnan(actual), is_nan), fn
        codes = [
            y[~is_nan].view(f"u{type.size}").astype(int) for y in (actual, expected)
        ]
        distance = np.abs(codes[0] - codes[1])
        assert distance.max() <= 1, fn
        assert distance.mean() < 0.002, fn
