"""Matrix products that Triton compiled must give NumPy's results."""

import re

import ml_dtypes
import numpy as np
import pytest
from support.triton_products import attention_run, pointer_run, tma_run

BF16, E4M3, E5M2 = ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2


def check(case, *forms):
    run, result, expected = case
    executed = "\n".join(line.text for line in run().lines)
    np.testing.assert_array_equal(result, expected)
    for form in forms:
        assert re.search(form, executed), form


@pytest.mark.parametrize(
    ("dtype", "result", "ta", "tb", "form"),
    [
        ("f2", "f4", False, False, "m16n8k16.row.col.f32.f16.f16.f32"),
        ("f2", "f2", True, True, "m16n8k16.row.col.f16.f16.f16.f16"),
        (BF16, "f4", True, False, "m16n8k16.row.col.f32.bf16.bf16.f32"),
        ("f4", "f4", False, True, "m16n8k8.row.col.f32.tf32.tf32.f32"),
        ("i1", "i4", False, True, "m16n8k32.row.col.satfinite.s32.s8.s8.s32"),
        (E4M3, "f4", False, True, "m16n8k32.row.col.f32.e4m3.e4m3.f32"),
        (E5M2, "f4", False, False, "m16n8k32.row.col.f32.e5m2.e5m2.f32"),
        ("f8", "f8", False, True, "row.col.f64.f64.f64.f64"),
    ],
)
def test_mma_sync(dtype, result, ta, tb, form):
    case = pointer_run(
        dtype, result, (32, 64, 32), ta, tb, capability=89 if dtype != "f8" else 80
    )
    check(case, form, "cp.async.c")


@pytest.mark.parametrize(
    ("dtype", "result", "form"),
    [
        ("f2", "f2", "k16.f16.f16.f16"),
        (BF16, "f4", "k16.f32.bf16.bf16"),
        ("f4", "f4", "k8.f32.tf32.tf32"),
        ("i1", "i4", "k32.s32.s8.s8"),
        (E4M3, "f4", "k32.f32.e4m3.e4m3"),
        (E5M2, "f4", "k32.f32.e5m2.e5m2"),
    ],
)
def test_wgmma_types(dtype, result, form):
    check(pointer_run(dtype, result, (64, 64, 64), tb=True), f"wgmma.*{form}")


@pytest.mark.parametrize("width", [16, 32, 64, 128])
@pytest.mark.parametrize("k_major", [True, False])
def test_wgmma_swizzles(width, k_major):
    """A row of `width` f16 gets the swizzle of 32, 64 or 128 bytes, or two of 128."""
    tile = (64, 32, width) if k_major else (128 if width > 64 else 64, width, 32)
    case = tma_run("f2", tile, ta=not k_major, tb=k_major)
    assert case[0].metadata.tensordesc_meta[1]["swizzle"] == {16: 1, 32: 2}.get(
        width, 3
    )
    transposes = "0, 0" if k_major else "1, 1"
    check(case, f"wgmma.mma_async.*{transposes};", "bulk.tensor.2d.global", "stmatrix")


def test_two_warpgroups_and_fp8_through_tma():
    check(tma_run(E4M3, (128, 64, 64), num_warps=8), "wgmma.*e4m3")


def test_warp_sized_tiles_through_tma():
    check(tma_run("f2", (32, 32, 64)), "ldmatrix", "mma.sync")


def test_a_cluster_of_two():
    check(tma_run("f2", (128, 64, 64), num_ctas=2), "barrier.cluster", "wgmma")


def test_attention_keeps_its_weights_in_registers():
    run, out, expected = attention_run()
    products = run().matching("wgmma.mma_async")
    assert any(re.search(r"}, {", line.text) for line in products)
    np.testing.assert_allclose(out, expected, atol=2e-3)


def test_a_swizzled_main_loop_has_no_bank_conflicts():
    run, _, _ = pointer_run("f2", "f4", (32, 64, 32), capability=89)
    loads = run().matching("ldmatrix")
    blocks, warps, steps = 3 * 2, 4, 7
    assert max(line.executions for line in loads) == blocks * warps * steps
    assert not any(line.bank_conflicts for line in loads)
