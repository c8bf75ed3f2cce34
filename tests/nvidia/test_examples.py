"""The examples, emulated, against the simulator; and what ptxas makes of them."""

import re
from functools import cache

import numpy as np
import pytest
from ml_dtypes import bfloat16, float8_e4m3fn
from support.emulation import assert_agree, integers, unwritten
from support.paths import EXAMPLES

import cotile
from cotile import record_statistics
from cotile.backends.nvidia.toolchain import disassemble

HOPPER = ("gpu/gemm_hopper", "gpu/gemm_fp8", "gpu/gemm_sparse", "gpu/attention")
BUILDS = [
    *((name, "sm_90a") for name in (*HOPPER, "matmul_hopper", "gpu/gemm_ampere")),
    *(("gpu/gemm_ampere", target) for target in ("sm_80", "sm_86", "sm_89")),
]


@cache
def load(name, target):
    defines = {"CLUSTERS": 2} if name == "gpu/gemm_hopper" else {}
    options = {"emulate": True} if target.startswith("sm_") else {}
    (kernel,) = cotile.load(EXAMPLES / f"{name}.co", target, defines=defines, **options)
    return kernel


def agree(name, target, *arguments, tolerance=0):
    """The GPU examples also have no bank conflict, in their loops or outside."""
    with record_statistics() as launches:
        assert_agree(load(name, target), load(name, "sim"), arguments, tolerance)
    conflicts = [line for s in launches for line in s.lines if line.bank_conflicts]
    assert not (conflicts and name.startswith("gpu/")), conflicts


def depths(tile, stages):
    """Trip counts of 0, 1, and one less and more than the stages. One is ragged."""
    return [0, tile, (stages - 1) * tile, stages * tile + tile // 2]


def gemm_arguments(m, n, k, dtype):
    a, b = integers(m, k, dtype=dtype), integers(n, k, dtype=dtype, seed=1)
    return a, b, unwritten(m, n, dtype=dtype)


@pytest.mark.parametrize("target", ["sm_80", "sm_90a"])
@pytest.mark.parametrize("k", [*depths(32, 3), 37])
def test_ampere_gemm(target, k):
    agree("gpu/gemm_ampere", target, *gemm_arguments(130, 75, k, bfloat16))


@pytest.mark.parametrize("k", [*depths(64, 3), 37])
def test_hopper_gemm(k):
    agree("gpu/gemm_hopper", "sm_90a", *gemm_arguments(150, 75, k, bfloat16))


def test_hopper_gemm_runs_on_a_cpu():
    arguments = gemm_arguments(520, 264, 72, bfloat16)
    assert_agree(
        load("gpu/gemm_hopper", "cpu"), load("gpu/gemm_hopper", "sim"), arguments
    )


def test_hopper_gemm_takes_tile_after_tile():
    agree("gpu/gemm_hopper", "sm_90a", *gemm_arguments(520, 264, 72, bfloat16))


@pytest.mark.parametrize("k", depths(64, 4))
def test_warp_specialised_gemm(k):
    agree("matmul_hopper", "sm_90a", *gemm_arguments(130, 75, k, np.float16))


@pytest.mark.parametrize("k", depths(128, 4))
def test_block_scaled_gemm(k):
    m, n, blocks = 70, 130, -(-k // 128)
    a, b, _ = gemm_arguments(m, n, k, float8_e4m3fn)
    a_scales, b_scales = 2.0 ** integers(m, blocks), 2.0 ** integers(2, blocks)
    c = unwritten(m, n, dtype=bfloat16)
    agree("gpu/gemm_fp8", "sm_90a", a, a_scales, b, b_scales, c)


@pytest.mark.parametrize("k", depths(128, 3))
def test_sparse_gemm(k):
    m, n = 130, 75
    kept = np.sort(np.random.default_rng(k).random((m, k // 4, 4)).argsort()[..., :2])
    nibbles = (kept[..., 0] | kept[..., 1] << 2).astype(np.uint8)
    meta = (nibbles[:, ::2] | nibbles[:, 1::2] << 4).view(np.uint32)
    _, b, c = gemm_arguments(m, n, k, np.float16)
    agree(
        "gpu/gemm_sparse", "sm_90a", integers(m, k // 2, dtype=np.float16), meta, b, c
    )


@pytest.mark.parametrize(
    ("queries", "keys", "causal"),
    [
        (5, 0, False),
        (70, 128, False),
        (30, 200, False),
        (20, 300, False),
        (200, 200, True),
    ],
)
def test_attention(queries, keys, causal):
    random = np.random.default_rng(keys)
    q, k, v = (
        random.standard_normal((1, 2, n, 128)).astype(bfloat16)
        for n in (queries, keys, keys)
    )
    o = unwritten(*q.shape, dtype=bfloat16)
    agree("gpu/attention", "sm_90a", q, k, v, o, causal, tolerance=0.02)

    load("gpu/attention", "sim")(q, k, v, o, causal)
    q, k, v = (x.astype(np.float64) for x in (q, k, v))
    weights = np.exp(q @ k.swapaxes(2, 3) / 128**0.5)
    weights = np.tril(weights) if causal else weights
    expected = weights @ v / np.maximum(weights.sum(3, keepdims=True), 1e-300)
    np.testing.assert_allclose(o.astype(np.float64), expected, atol=0.02)


@pytest.mark.parametrize("target", ["sm_80", "sm_90a"])
def test_the_cpu_examples(target):
    a, b = integers(70, 20), integers(20, 50)
    agree("matmul", target, a, b, unwritten(70, 50))
    agree("linear", target, a, b.T.copy(), unwritten(70, 50))
    agree("saxpy", target, 2.0, a.reshape(-1), integers(a.size))
    agree("reduce", target, a[:3], unwritten(3))
    agree("transpose", target, a, unwritten(20, 70))
    agree("softmax", target, a, unwritten(70, 20), tolerance=1e-6)


@pytest.mark.parametrize(("name", "target"), BUILDS)
def test_machine_code(name, target):
    code = load(name, target).code
    (usage,) = code.usage.values()
    assert (usage.spill_stores, usage.stack, code.warnings) == (0, 0, ())
    instructions = set(re.findall(r"\b[A-Z]{4,}", disassemble(code.binary)))
    product = "QGMMA" if "fp8" in name else "HGMMA" if target == "sm_90a" else "HMMA"
    assert {product, "LDGSTS" if "ampere" in name else "UTMALDG"} <= instructions
