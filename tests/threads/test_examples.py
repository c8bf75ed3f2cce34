"""The examples that show the execution model."""

import numpy as np
import pytest
from support.paths import EXAMPLES
from support.tensors import guards_intact, poisoned, random
from support.thread_sources import fiber_counts

import cotile


def test_the_hopper_product_is_right_at_every_trip_count_and_edge():
    matmul = cotile.load(EXAMPLES / "matmul_hopper.co").matmul
    sizes = [(128, 256, 64 * trips) for trips in (0, 1, 3, 4, 5)]
    for m, n, k in [*sizes, (1, 1, 1), (0, 5, 5), (200, 300, 777)]:
        a, b = random(m, k, dtype=np.float16), random(n, k, dtype=np.float16, seed=1)
        c = poisoned(m, n, dtype=np.float16)
        matmul(a, b, c)
        expected = a.astype(float) @ b.astype(float).T
        np.testing.assert_allclose(c, expected, rtol=1e-3, atol=1e-3)
        assert guards_intact(c)


def test_the_hopper_product_takes_three_fibers_a_block():
    assert fiber_counts((EXAMPLES / "matmul_hopper.co").read_text()) == [3]


@pytest.mark.parametrize("columns", [0, 1, 127, 128, 1000])
def test_row_sums(columns):
    x, sums = random(5, columns), poisoned(5)
    cotile.load(EXAMPLES / "reduce.co").row_sums(x, sums)
    np.testing.assert_allclose(sums, x.astype(float).sum(1), atol=1e-4)
