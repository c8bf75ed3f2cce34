"""Kernels in `.co`, from source to result, against float64 NumPy."""

import re
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from support.paths import EXAMPLES
from support.tensors import guards_intact, poisoned, random

import cotile

KERNELS = Path(__file__).with_name("kernels.co")
SHAPES = ((1, 1), (3, 7), (19, 64), (37, 131), (0, 5))


@cache
def load(path, cpu):
    return cotile.load(path, cpu=cpu.name)


def layer_norm(x, w):
    return (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 0.01) * w


def convolve(x, w):
    padded = np.pad(x, ((0, 0), (1, 1)))
    return (padded[:, :-2] + x + padded[:, 2:]) * w


REFERENCES = {
    "layer_norm": layer_norm,
    "leaky_relu": lambda x, w: np.where(x > 0, x, x * w),
    "tiled_bias": np.add,
    "flat_bias": np.add,
    "convolve": convolve,
    "causal": lambda x, w: np.where(np.tri(*x.shape), x, -np.inf),
    "square_sums": lambda x, w: (x * x).sum(1, keepdims=True) + 0 * w,
    "private_arrays": lambda x, w: x**3 + x ** (np.arange(len(w)) % 2) * w,
}


@pytest.mark.parametrize("name", REFERENCES)
def test_a_kernel_is_vectorised_and_right(cpu, name):
    kernel = getattr(load(KERNELS, cpu), name)
    assert re.search(r"(fadd contract|fmul contract|icmp \w+) <\d+ x", kernel.llvm)
    for shape in SHAPES:
        x, w, y = random(*shape), random(shape[1]), poisoned(*shape)
        kernel(x, w, y)
        expected = REFERENCES[name](x.astype(np.float64), w)
        np.testing.assert_allclose(y, expected, rtol=1e-5, atol=1e-5)
        assert guards_intact(y)


@pytest.mark.parametrize("size", [0, 1, 100, 8192, 20001])
def test_saxpy(cpu, size):
    x, y = random(2, size)
    expected = 1.5 * x.astype(np.float64) + y
    load(EXAMPLES / "saxpy.co", cpu).saxpy(1.5, x, y)
    np.testing.assert_allclose(y, expected, atol=1e-6)


@pytest.mark.parametrize("shape", SHAPES[:-1])
def test_softmax(cpu, shape):
    x, y = random(*shape) * 30, poisoned(*shape)
    x[:, 1::5] = -np.inf
    load(EXAMPLES / "softmax.co", cpu).softmax(x, y)
    grown = np.exp(x.astype(np.float64) - x.max(1, keepdims=True))
    np.testing.assert_allclose(y, grown / grown.sum(1, keepdims=True), atol=1e-6)


@pytest.mark.parametrize("shape", [*SHAPES, (130, 70)])
def test_transpose(cpu, shape):
    x, y = random(*shape), poisoned(*shape[::-1])
    load(EXAMPLES / "transpose.co", cpu).transpose(x, y)
    np.testing.assert_array_equal(y, x.T)


def test_a_failure_names_the_first_index_outside():
    shift = cotile.compile(
        """__co__ void shift(global f32 [M] x, global f32 [N] y) {
             parallel p by 1 : block {
               mutable int shift = 4;
               shift += 1;  // A variable keeps the check inside the loop.
               foreach i in N y.at(i) = __exp(x.at(2 * i + shift));
             }
           }"""
    ).shift
    with pytest.raises(cotile.LaunchError, match="index 101 is outside axis 0 of 'x'"):
        shift(random(100), random(90))
