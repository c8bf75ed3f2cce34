"""The examples, emulated on every chip against the simulator, and linked."""

from functools import cache

import numpy as np
import pytest
from ml_dtypes import bfloat16, float8_e4m3fn
from support.emulation import assert_agree, integers, unwritten
from support.paths import EXAMPLES

import cotile
from cotile.arch import AMD_GPUS

# What the examples need to fit in 64 KiB of LDS.
SMALLER = {
    "gpu/gemm_ampere": {"TILE_N": 128},
    "gpu/gemm_fp8": {"STAGES": 1},
    "gpu/attention": {"D": 64, "TILE_KV": 32},
    "matmul_hopper": {"STAGES": 1},
}


@cache
def load(name, target):
    options = {"emulate": target != "sim", "defines": SMALLER.get(name, {})}
    (kernel,) = cotile.load(EXAMPLES / f"{name}.co", target, **options)
    return kernel


def agree(name, target, *arguments, tolerance=0):
    """Gives the accesses in loops that had bank conflicts."""
    with cotile.record_statistics() as launches:
        assert_agree(load(name, target), load(name, "sim"), arguments, tolerance)
    return [line for launch in launches for line in launch.loop_conflicts]


def assert_links_without_spills(name, target):
    kernel = load(name, target)
    (function,) = kernel.report
    assert kernel.binary.startswith(b"\x7fELF")
    assert (function.spill_bytes, function.scratch_bytes) == (0, 0)
    return function


def gemm_arguments(m, n, k, dtype):
    a, b = integers(m, k, dtype=dtype), integers(n, k, dtype=dtype, seed=1)
    return a, b, unwritten(m, n, dtype=dtype)


@pytest.mark.parametrize("target", AMD_GPUS)
def test_pipelined_gemm(target):
    name = "gpu/gemm_ampere"
    for k in (0, 32, 64, 112):
        assert not agree(name, target, *gemm_arguments(130, 75, k, bfloat16))
    agree(name, target, *gemm_arguments(30, 75, 37, bfloat16))
    function = assert_links_without_spills(name, target)
    assert bool(function.main_loop.mix["matrix"]) == (target != "gfx1030")


@pytest.mark.parametrize(
    ("name", "target"),
    [("matmul", "gfx942"), ("matmul", "gfx1100"), ("linear", "gfx950")],
)
def test_f32_gemm(name, target):
    a, b = integers(70, 72), integers(72, 52)
    b = b if name == "matmul" else b.T.copy()
    assert not agree(name, target, a, b, unwritten(70, 52))
    assert_links_without_spills(name, target)


@pytest.mark.parametrize("target", ["gfx942", "gfx1201"])
def test_warp_specialised_gemm(target):
    for k in (0, 64, 160):
        arguments = gemm_arguments(130, 75, k, np.float16)
        assert not agree("matmul_hopper", target, *arguments)
    assert_links_without_spills("matmul_hopper", target)


def test_block_scaled_gemm():
    m, n, k, blocks = 70, 130, 192, 2
    a, b, _ = gemm_arguments(m, n, k, float8_e4m3fn)
    a_scales, b_scales = 2.0 ** integers(m, blocks), 2.0 ** integers(2, blocks)
    c = unwritten(m, n, dtype=bfloat16)
    conflicts = agree("gpu/gemm_fp8", "gfx950", a, a_scales, b, b_scales, c)
    # The copy of a ragged tile of results has a loop of its own.
    assert all("c_tiles" in line.location.text for line in conflicts)


@pytest.mark.parametrize("target", AMD_GPUS)
def test_attention(target):
    for queries, keys, causal in [(5, 0, False), (70, 100, False), (30, 30, True)]:
        random = np.random.default_rng(keys)
        q, k, v = (
            random.standard_normal((1, 1, n, 64)).astype(bfloat16)
            for n in (queries, keys, keys)
        )
        o = unwritten(*q.shape, dtype=bfloat16)
        agree("gpu/attention", target, q, k, v, o, causal, tolerance=0.02)
    assert_links_without_spills("gpu/attention", target)


@pytest.mark.parametrize("target", ["gfx942", "gfx1100"])
def test_the_other_cpu_examples(target):
    a = integers(70, 20)
    agree("saxpy", target, 2.0, a.reshape(-1), integers(a.size))
    agree("reduce", target, a[:3], unwritten(3))
    agree("transpose", target, a, unwritten(20, 70))
    agree("softmax", target, a, unwritten(70, 20), tolerance=1e-6)
