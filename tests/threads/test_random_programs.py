"""Compiled kernels against a model that runs every thread by itself."""

import numpy as np
import pytest
from support.thread_model import run_model
from support.thread_programs import DATA, SUMS, THREADS, build_program

import cotile
from cotile.backends.cpu.threads import sequentialise
from cotile.ir import verify

# Barriers on different paths are meant here.
pytestmark = pytest.mark.filterwarnings("ignore::cotile.KernelWarning")


def arguments(seed):
    data = np.random.default_rng(seed).integers(0, 50, DATA)
    return data, np.zeros(THREADS, np.int64), np.zeros(SUMS, np.int64)


@pytest.mark.parametrize("seed", range(40))
def test_a_random_program_gives_what_the_model_does(seed):
    kernel = build_program(seed)
    verify(kernel)
    verify(sequentialise(kernel))
    found, expected = arguments(seed), arguments(seed)
    run_model(build_program(seed, model=True), *expected)
    cotile.compile(kernel).k(*found)
    for array, wanted in zip(found, expected, strict=True):
        np.testing.assert_array_equal(array, wanted)
