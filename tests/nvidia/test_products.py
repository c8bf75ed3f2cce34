"""`mma` in each form that picks other instructions, layouts or loads."""

import numpy as np
import pytest
from support.emulation import TARGETS, check_against_sim, integers, unwritten
from support.products import CHAINED, build, chained_arguments

from cotile.ir import (
    BF8E5M2,
    BF16,
    F16,
    F32,
    F64,
    FP8E4M3,
    FP8E4M3FNUZ,
    I8,
    I32,
    U8,
    U16,
    U32,
)


def check(target, instruction, *args, **options):
    kernel, arguments = build(*args, **options)
    asm = check_against_sim(kernel, target, *arguments).asm
    assert instruction in asm
    return asm


def tensor_cores(target):
    return "wgmma.mma_async" if target == "sm_90a" else "mma.sync"


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("majors", ["kk", "km", "mk", "mm"])
@pytest.mark.parametrize(
    "shape", [(64, 16, 16), (64, 96, 32), (128, 128, 128)], ids=str
)
def test_each_swizzle_and_major(target, majors, shape):
    asm = check(target, tensor_cores(target), shape, majors=majors)
    assert ("ldmatrix" in asm) == (target == "sm_80")


@pytest.mark.parametrize("target", [*TARGETS, "sm_89"])
@pytest.mark.parametrize(
    ("elem", "acc"),
    [(BF16, F32), (F16, F16), (FP8E4M3, F32), (BF8E5M2, F32), (I8, I32)],
    ids=str,
)
def test_element_types(target, elem, acc):
    check(target, tensor_cores(target), (64, 48, 64), elem, acc)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(
    ("elem", "word"), [(F16, U8), (BF16, U32), (FP8E4M3, U16), (I8, U32)], ids=str
)
def test_sparse(target, elem, word):
    acc = F32 if elem.is_float else I32
    check(
        target,
        "mma_async.sp" if target == "sm_90a" else "mma.sp",
        (64, 32, 128),
        elem,
        acc,
        word=word,
    )


def test_fnuz_is_widened_for_the_tensor_cores():
    check("sm_89", ".f32.f16.f16.f32", (16, 8, 32), FP8E4M3FNUZ, F32)


@pytest.mark.parametrize("target", TARGETS)
def test_f32_is_tf32_only_when_asked(target):
    kernel, arguments = build((16, 8, 8), F32)
    arguments[0] = np.eye(16, 8, dtype=np.float32) * (1 + 3 * 2**-12)
    assert "mma" not in check_against_sim(kernel, target, *arguments).asm
    kernel, _ = build((16, 8, 8), F32, tf32=True)
    assert ".tf32.tf32" in check_against_sim(kernel, target, *arguments).asm


@pytest.mark.parametrize(
    ("elem", "word"), [(F32, None), (F64, None), (I32, None), (F32, U8)], ids=str
)
def test_types_that_no_tensor_core_takes(elem, word):
    check(
        "sm_80", "fma" if elem.is_float else "mad", (20, 30, 16), elem, elem, word=word
    )


@pytest.mark.parametrize(
    "shape", [(1, 1, 1), (17, 9, 23), (80, 176, 40), (16, 8, 400)], ids=str
)
@pytest.mark.parametrize("staged", [False, True])
def test_any_extents(shape, staged):
    check("sm_90a", "mma.sync", shape, majors="km", staged=staged)


def test_columns_beyond_one_instruction():
    check("sm_90a", "m64n160k16", (128, 320, 16))


def test_an_operand_that_wgmma_cannot_address_goes_through_registers():
    asm = check("sm_90a", "wgmma.mma_async", (64, 32, 32), FP8E4M3, majors="mk")
    assert "ld.shared" in asm


@pytest.mark.parametrize(
    "level", [("group", 1), ("group4", 1), ("thread", 64)], ids=str
)
def test_teams_of_whole_warps(level):
    check("sm_80", "mma.sync", (32, 32, 16), level=level)


def test_a_team_of_a_few_threads():
    check("sm_80", "fma", (8, 8, 8), level=("thread", 5))


@pytest.mark.parametrize("target", TARGETS)
def test_a_result_is_the_next_operand_without_leaving_the_registers(target):
    asm = check_against_sim(CHAINED, target, *chained_arguments()).asm
    assert "shfl.sync.bfly" in asm
    assert ("stmatrix.sync.aligned.m8n8.x4.trans" in asm) == (target == "sm_90a")


def test_products_with_futures_overlap():
    source = """
    __co__ void k(global f16 [64, 64] a, global f32 [64, 64] c, global f32 [64, 64] d) {
      parallel by 1 : block, by 1 : group-4 {
        x = dma.copy a => shared;
        one = mma.fill.f32 0.0f;
        other = mma.fill.f32 1.0f;
        first = mma.op.row.row.async one, x.data, x.data;
        second = mma.op.row.col.async other, x.data, x.data;
        wait first;
        mma.store one, c;
        wait second;
        mma.store other, d;
      }
    }"""
    arguments = integers(64, 64, dtype=np.float16), unwritten(64, 64), unwritten(64, 64)
    asm = check_against_sim(source, "sm_90a", *arguments).asm
    assert "wgmma.wait_group.sync.aligned 1" in asm


@pytest.mark.parametrize("target", TARGETS)
def test_a_fragment_that_is_indexed_by_element_lives_in_shared_memory(target):
    source = """
    __co__ void k(global f16 [32, 16] a, global f32 [2] corner) {
      parallel by 1 : block {
        acc = mma.fill.f32 1.0f;
        parallel g by 2 : group {
          rows = a.chunkat(g, _);
          mma.op.row.row acc, rows, rows;
          corner.at(g) = acc.at(15, 3);
        }
      }
    }"""
    check_against_sim(source, target, integers(32, 16, dtype=np.float16), unwritten(2))


def test_a_wished_instruction_shape():
    check("sm_90a", "m64n32k16", (64, 128, 16), atom=(64, 32, 16))
    assert "wgmma" not in check("sm_90a", "mma.sync", (64, 16, 16), atom=(16, 8, 16))


@pytest.mark.parametrize("target", TARGETS)
def test_a_wished_order_along_k(target):
    plain = check(target, tensor_cores(target), (64, 16, 32))
    assert check(target, tensor_cores(target), (64, 16, 32), k_order=(1, 0)) != plain
