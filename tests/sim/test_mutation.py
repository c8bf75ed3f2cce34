"""Every wait, trigger and barrier of a pipeline is needed just where it is."""

from pathlib import Path

import numpy as np
import pytest
from support.mutation import SYNCHRONISING, mutants
from support.paths import EXAMPLES
from support.simulation import kernels_of, simulate
from support.tensors import random

import cotile

PIPELINES = sorted((Path(__file__).parent / "pipelines").glob("*.co"))
FINDINGS = ("race", "in-flight", "deadlock", "ring-overrun", "uninitialised")


def product(m, n, k):
    a, b = random(m, k, dtype=np.float16), random(n, k, dtype=np.float16, seed=1)
    return [a, b, np.zeros((m, n), np.float16)], a.astype(np.float32) @ b.T


def row_sums():
    x = random(2, 300)
    return [x, np.zeros(2, np.float32)], x.sum(axis=1)


PROBLEMS = {
    EXAMPLES / "matmul_hopper.co": lambda: product(100, 40, 64 * 9),
    EXAMPLES / "reduce.co": row_sums,
    **dict.fromkeys(PIPELINES, lambda: product(100, 70, 64 * 5)),
    PIPELINES[0].with_name("barriers.co"): lambda: product(16, 20, 48),
}

# The mutants that are sound, and why.
_LATER_STAGE = "the next stage is released after this one, so this waits for more"
_REORDERED = "it changes places with another of its kind, or with an unrelated copy"
_RING = {
    "shift wait 0": _LATER_STAGE,
    **dict.fromkeys(("advance bind 1", "delay bind 1", "advance bind 2"), _REORDERED),
}
HARMLESS = {
    "matmul_hopper": _RING,
    "cluster": _RING,
    "reduce": {
        "advance barrier 1": "it then starts each round, and thread 0 reads its own sum"
    },
    "double_buffer": dict.fromkeys(
        [
            f"{move} await {n}"
            for n, move in [(0, "advance"), (0, "delay"), (1, "advance")]
        ]
        + ["delay await 2", "advance await 3"],
        _REORDERED,
    ),
    "earlier_dialect": {
        "delay bind 1": _REORDERED,
        "shift trigger 4": "every slot is still primed once",
        "advance trigger 6": "`mma.load` has already read the stage",
    },
}


def is_right(arrays, expected):
    return np.allclose(arrays[-1], expected, rtol=2e-3, atol=1e-2)


@pytest.mark.parametrize("path", PROBLEMS, ids=lambda path: path.stem)
def test_each_mutant_is_reported_or_harmless(path):
    (kernel,) = kernels_of(path.read_text())
    arrays, expected = PROBLEMS[path]()
    assert simulate(kernel, *arrays).codes == []
    assert is_right(arrays, expected)
    survivors, count = [], 0
    for title, mutant in mutants(kernel):
        arrays, count = PROBLEMS[path]()[0], count + 1
        if error := simulate(mutant, *arrays).error:
            assert error.code in FINDINGS, f"{title}: {error}"
            continue
        survivors.append(title)
        assert is_right(arrays, expected), title
        arrays = PROBLEMS[path]()[0]
        cotile.compile(mutant)[kernel.name](*arrays)
        assert is_right(arrays, expected), title
    print(f"{path.name}: {len(survivors)} of {count} mutants are harmless")
    assert survivors == list(HARMLESS.get(path.stem, ()))


def test_every_example_that_synchronises_is_mutated():
    for path in EXAMPLES.glob("*.co"):
        ops = (op for k in kernels_of(path.read_text()) for op in k.body.walk())
        assert path in PROBLEMS or not any(op.name in SYNCHRONISING for op in ops), path
