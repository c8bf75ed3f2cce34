"""Derive the polynomials of the f32 math functions, and write `coefficients.py`.

Each is a weighted minimax fit, found by Lawson's iteration on Chebyshev nodes. The
coefficients are rounded to f32 one at a time, and the rest refitted to make up for it.
"""

import math
from pathlib import Path

import numpy as np

OUTPUT = Path(__file__).parents[1] / "src/cotile/backends/numerics/coefficients.py"
HEADER = '''"""Minimax polynomials, lowest power first, by tools/fit_polynomials.py."""
'''
NODES = 600
ROUNDS = 300

erf = np.vectorize(math.erf)
erfc = np.vectorize(math.erfc)
sqrt = np.sqrt


def minimax(basis, target):
    """The coefficients that minimise the largest `|basis @ c - target|`."""
    emphasis = np.ones(len(target))
    for _ in range(ROUNDS):
        root = sqrt(emphasis)
        found = np.linalg.lstsq(basis * root[:, None], target * root, rcond=None)[0]
        emphasis *= np.abs(basis @ found - target) + 1e-30
        emphasis /= emphasis.sum()
    return found


def fit(low, high, degree, function, weight, dtype=np.float32):
    """A polynomial close to `function`, and its largest error times `weight`."""
    angles = (np.arange(NODES) + 0.5) * np.pi / NODES
    x = (low + high) / 2 + (high - low) / 2 * np.cos(angles)
    basis = np.vander(x, degree + 1, increasing=True) * weight(x)[:, None]
    rest = function(x) * weight(x)
    coefficients = []
    for power in range(degree + 1):
        coefficients.append(float(dtype(minimax(basis[:, power:], rest)[0])))
        rest = rest - coefficients[-1] * basis[:, power]
    return coefficients, np.abs(rest).max()


def relative(low, high, degree, function, dtype=np.float32):
    return fit(low, high, degree, function, lambda x: 1 / function(x), dtype)


def odd(high, degree, function):
    """P such that `function(x)` is `x + x**3 P(x**2)`."""
    return fit(
        1e-4,
        high**2,
        degree,
        lambda z: (function(sqrt(z)) / sqrt(z) - 1) / z,
        lambda z: z * sqrt(z) / function(sqrt(z)),
    )


def linear(low, high, degree, function):
    """P such that `function(x)` is `x + x**2 P(x)`."""
    return fit(
        low,
        high,
        degree,
        lambda x: (function(x) - x) / x**2,
        lambda x: x**2 / function(x),
    )


def normal_tail(u):
    a = 4 * u / (1 - u)
    return a * erfc(a / sqrt(2)) / 2 * np.exp(a * a / 2) / u


def fits():
    """Each polynomial's name, meaning and fit."""
    half_ln2, quarter_turn = 0.3467, 0.787
    low, high = sqrt(0.5) - 1, sqrt(2) - 1
    yield "EXPM1", "e^r = 1 + r + r^2 P(r)", linear(-half_ln2, half_ln2, 4, np.expm1)
    yield (
        "EXP2",
        "2^r = 1 + r P(r)",
        fit(-0.5, 0.5, 5, lambda r: (2**r - 1) / r, lambda r: r / 2**r),
    )
    yield "LOG", "log(1 + f) = f + f^2 P(f)", linear(low, high, 7, np.log1p)
    yield (
        "LOG2",
        "log2(1 + f) = f P(f)",
        relative(low, high, 9, lambda f: np.log2(1 + f) / f),
    )
    yield (
        "LOG2_WIDE",
        "In f64, log2((1 + s) / (1 - s)) = s P(s^2)",
        relative(
            1e-9,
            0.0295,
            4,
            lambda z: 2 * np.arctanh(sqrt(z)) / sqrt(z) / math.log(2),
            np.float64,
        ),
    )
    yield "SIN", "sin(r) = r + r^3 P(r^2)", odd(quarter_turn, 2, np.sin)
    yield (
        "COS",
        "cos(r) = 1 + r^2 P(r^2)",
        fit(1e-4, quarter_turn**2, 3, lambda z: (np.cos(sqrt(z)) - 1) / z, lambda z: z),
    )
    yield "TAN", "tan(r) = r + r^3 P(r^2)", odd(quarter_turn, 5, np.tan)
    yield "ASIN", "asin(s) = s + s^3 P(s^2)", odd(0.5, 4, np.arcsin)
    yield "ATAN", "atan(t) = t + t^3 P(t^2)", odd(1, 7, np.arctan)
    yield (
        "ERF_NEAR",
        "erf(a) = a + a P(a^2) up to 1",
        fit(
            1e-9,
            1,
            6,
            lambda z: erf(sqrt(z)) / sqrt(z) - 1,
            lambda z: sqrt(z) / erf(sqrt(z)),
        ),
    )
    yield (
        "ERF_FAR",
        "erf(1 + d) = 1 - P(d)^4 up to 4",
        fit(0, 3, 7, lambda d: erfc(1 + d) ** 0.25, lambda d: 4 * erfc(1 + d) ** 0.75),
    )
    yield (
        "NORMAL_TAIL",
        "a Phi(-a) = e^(-a^2 / 2) u P(u - 1/2), u = a / (a + 4)",
        relative(-0.5, 14.5 / 18.5 - 0.5, 9, lambda v: normal_tail(v + 0.5)),
    )


def main():
    parts = [HEADER]
    for name, meaning, (coefficients, error) in fits():
        rows = "".join(f"    {coefficient!r},\n" for coefficient in coefficients)
        parts.append(f"# {meaning}. Error {error:.0e}.\n{name} = (\n{rows})\n")
    OUTPUT.write_text("\n".join(parts))


if __name__ == "__main__":
    main()
