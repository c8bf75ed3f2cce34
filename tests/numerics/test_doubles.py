"""The routines for machines without a C library, run here on the CPU."""

from dataclasses import replace

import numpy as np
import pytest
from support.lanes import Maps
from support.numbers import assert_same, operands

from cotile.arch.cpu import runnable_cpus
from cotile.backends.numerics.emitter import Emitter
from cotile.backends.numerics.functions import emit_function
from cotile.backends.numerics.legalise import machine_of
from cotile.backends.numerics.operators import emit_operator
from cotile.ir import F32, F64, MATH_FUNCTIONS
from cotile.ir.arithmetic import evaluate

CPU = runnable_cpus()[0]
MACHINE = replace(machine_of(CPU), libm=False, fma=True)
HARD = [709.78, 709.79, 710.47, -745.1, -745.2, 1023.99, -1074.0, 0.7853981633974484]
HARD += [np.pi, np.pi / 2, 1 - 2.0**-53]


def arguments(arity):
    rng = np.random.default_rng(5)
    return [
        np.concatenate(
            [
                column,
                HARD,
                rng.integers(2**64, size=4000, dtype=np.uint64).view(np.float64) * 1,
                *(rng.uniform(-r, r, 4000) for r in (1, 3, 30, 720)),
            ]
        )
        for column in operands(F64, arity, 1000)
    ]


def run(fn, *xs):
    def compute(b, *xs):
        return emit_function(Emitter(b, MACHINE), fn, F64, *xs)

    return Maps({fn: (compute, [F64] * len(xs))}, CPU, 0)(fn, *xs)


def test_the_f64_closest_to_a_multiple_of_half_pi_is_reduced_exactly():
    (cosine,) = run("cos", np.array([6381956970095103 * 2.0**797]))
    assert cosine == pytest.approx(-4.687165924254627611e-19, rel=3e-16, abs=0)


@pytest.mark.parametrize("fn", MATH_FUNCTIONS)
def test_f64_functions_are_close_to_the_c_librarys(fn):
    with np.errstate(all="ignore"):
        xs = arguments(MATH_FUNCTIONS[fn])
        actual = run(fn, *xs)
        expected = evaluate(fn, F64, *xs)
        if fn == "sigmoid":
            expected = np.where(xs[0] < -700, np.exp(xs[0]), expected)
        plain = np.isfinite(expected) & (expected != 0)
        error = np.abs(actual - expected)[plain] / np.spacing(np.abs(expected[plain]))
    assert_same(actual[~plain], expected[~plain], *(x[~plain] for x in xs), what=fn)
    limit = 16 if fn == "gelu" else 4
    assert error.max() <= limit, [x[plain][error.argmax()] for x in xs]


@pytest.mark.parametrize("type", [F32, F64], ids=str)
def test_the_remainder_is_exact(type):
    def compute(b, x, y):
        return emit_operator(Emitter(b, MACHINE), "mod", type, x, y)

    xs = operands(type, 2)
    actual = Maps({"mod": (compute, [type] * 2)}, CPU, 4)("mod", *xs)
    assert_same(actual, evaluate("mod", type, *xs), *xs)
