"""Awkward values of every element type, and how to compare results."""

from functools import cache

import numpy as np

from cotile.ir import F32, F64, I1, TF32
from cotile.ir.arithmetic import convert, dtype_of, integer_range

from .cpus import PLAIN_CPUS

# Each CPU that runs here with scalars (0 lanes), and with vectors of f32's width.
SHAPES = [(cpu, lanes) for cpu in PLAIN_CPUS for lanes in (0, cpu.lanes(4))]


def shape_id(shape):
    return f"{shape[0].name}x{shape[1]}"


def _near_ties(dtype):
    """Numbers with few leading bits, and their neighbours: each format's ties."""
    rng = np.random.default_rng(1)
    width = rng.integers(0, 13, 6000)
    leading = 1 + np.floor(rng.random(6000) * 2.0**width) / 2.0**width
    spread = rng.choice([4, 26, 66, 150], 6000)
    exact = np.ldexp(leading, rng.integers(-spread, spread)).astype(dtype)
    info = np.finfo(dtype)
    edges = [0, np.inf, np.nan, info.max, info.tiny, info.smallest_subnormal]
    edges += [2.0**n for n in (7, 8, 15, 16, 31, 32, 63, 64)] + [65520, 464, 248, 61440]
    exact = np.concatenate([np.array(edges, dtype), exact])
    around = [np.nextafter(exact, dtype(side)) for side in (0, np.inf)]
    every = np.concatenate([exact, *around, rng.normal(0, 40, 1000).astype(dtype)])
    return np.concatenate([every, -every])


def _wide_integers(type):
    leading = (1, 3, 9, 17, 19, 257, 259, 2049, 2051, 2**24 + 1, 2**24 + 3, 2**53 + 1)
    words = [
        sign * ((lead << shift) + nudge) % 2**type.bits
        for lead in leading
        for shift in range(type.bits)
        for nudge in (-1, 0, 1)
        for sign in (1, -1)
    ]
    return np.array(words, f"u{type.size}").view(dtype_of(type))


@cache
def samples(type):
    """Every value of a type of up to 16 bits; the hard cases of a wider one."""
    with np.errstate(all="ignore"):
        if type is I1:
            return np.array([False, True])
        if type is TF32:
            return convert(samples(F32), F32, TF32)
        if type in (F32, F64):
            return _near_ties(dtype_of(type).type)
        if type.bits > 16:
            return _wide_integers(type)
        if type.is_float:
            return np.arange(2**type.bits, dtype=f"u{type.size}").view(dtype_of(type))
        low, high = integer_range(type)
        return np.arange(low, high + 1).astype(dtype_of(type))


@cache
def operands(type, arity, count=6000):
    """Every combination of a type's special values, and then random ones."""
    rng = np.random.default_rng(2)
    special = [0, -0.0, 1, -1, 2, -2, 3, -3, 0.5, -0.5, np.inf, -np.inf, np.nan]
    edges = np.meshgrid(*[convert(np.array(special), F64, type)] * arity)
    pool = samples(type)
    return [
        np.concatenate([edge.ravel(), pool[rng.integers(len(pool), size=count)]])
        for edge in edges
    ]


def assert_same(actual, expected, *inputs, what=""):
    """The two agree in every bit, except that any NaN will do for a NaN."""
    assert actual.dtype == expected.dtype, what
    word = f"u{actual.itemsize}"
    with np.errstate(all="ignore"):
        both_nan = (actual != actual) & (expected != expected)
    wrong = np.flatnonzero((actual.view(word) != expected.view(word)) & ~both_nan)[:4]
    shown = [x[wrong] for x in inputs]
    assert not len(wrong), f"{what} of {shown}: {actual[wrong]}, not {expected[wrong]}"


def ulps(actual, exact):
    """How far f32 results are from f64 ones, in units of f32's last place.

    A wrong NaN, a wrong sign of zero or a needless infinity is infinitely far.
    """
    with np.errstate(all="ignore"):
        rounded = exact.astype(np.float32)
        unit = np.ldexp(1.0, np.maximum(np.frexp(exact)[1] - 24, -149))
        error = np.abs(actual - exact) / np.where(exact == 0, 2.0**-149, unit)
        error[~np.isfinite(error) | (np.signbit(actual) != np.signbit(exact))] = np.inf
        error[np.isinf(rounded) & (actual == rounded)] = 0
        error[np.isnan(actual) & np.isnan(exact)] = 0
    return error
