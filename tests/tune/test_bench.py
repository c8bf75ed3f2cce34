"""Counting work, and the roofline's arithmetic."""

import numpy as np
import pytest
from support.paths import EXAMPLES
from support.tuning import vectors

import cotile
from cotile import tune
from cotile.lang import read_file, read_text
from cotile.runtime.machine import Machine
from cotile.tune.work import count_flops


def shaped(*shape):
    return np.broadcast_to(np.float32(0), shape)


@pytest.mark.parametrize("sizes", [(1, 300, 70), (129, 256, 33), (0, 8, 8)])
def test_a_product_is_counted_without_its_padding(sizes):
    (kernel,), (m, n, k) = read_file(EXAMPLES / "matmul.co").kernels, sizes
    args = shaped(m, k), shaped(k, n), shaped(m, n)
    assert count_flops(kernel, args) == 2 * m * n * k


def test_a_huge_product_is_sampled():
    (kernel,), n = read_file(EXAMPLES / "matmul.co").kernels, 50_001
    assert count_flops(kernel, [shaped(n, n)] * 3) == pytest.approx(2 * n**3, rel=1e-3)


@pytest.mark.parametrize(
    ("body", "flops"),
    [
        ("foreach j in i x.at(i) += 1.0f;", 45),
        ("if (i % 2 == 0) x.at(i) = __exp(x.at(i)) * 2.0f;", 10),
        ("if (x.at(i) > 0.0f) x.at(i) *= x.at(i) + 1.0f; else x.at(i) += 1.0f;", 10),
        ("foreach j in n.at(i) x.at(i) += 1.0f;", 30),
        ("foreach j in N { if (j >= 4) break; x.at(i) += 1.0f; }", 40),
        (
            "mutable int m=1; if (i>4 && i<7) m += 2; foreach j in m x.at(i) += 1.0f;",
            14,
        ),
        ("while (x.at(i) < 9.0f) x.at(i) += 1.0f;", None),
    ],
)
def test_loops_and_branches(body, flops):
    head = "__co__ void k(global f32 [N] x, global s32 [N] n)"
    (kernel,) = read_text(f"{head} {{ parallel i by N : block {{ {body} }} }}").kernels
    assert count_flops(kernel, (shaped(10), np.full(10, 3, np.int32))) == flops


def test_the_roofline_is_the_lower_roof():
    def of(flops):
        return tune.Bench("k", "", Machine("", "", 1), 4, flops, 10, "f32", 100, 10)

    found = [(of(n).bound, of(n).of_roofline) for n in (50, 300, None)]
    assert found == [("memory", 0.25), ("compute", 0.75), (None, None)]
    assert "not counted" in str(of(None))


def test_a_kernel_is_timed_on_copies(scale):
    x, y = vectors()
    y[:] = 0
    found = tune.bench(cotile.load(scale).scale, (x,), {"y": y})
    assert (found.name, found.flops, found.bytes) == ("scale", 20, 160)
    assert min(found.seconds, found.peak_flops, found.peak_bandwidth) > 0
    assert not y.any()
    with pytest.raises(cotile.Error, match="says nothing of any hardware"):
        tune.bench(cotile.load(scale, "sim").scale, (x, y))
