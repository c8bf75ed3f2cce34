"""Triton's code is proven on AMD hardware: here it must be right, with no finding."""

import functools
import re

import ml_dtypes
import numpy as np
import pytest
import triton
import triton.language as tl
from support.amd_device import finding, run_function
from support.amd_triton import compile_for_amd
from support.llvm_reader import read_llvm

from cotile.arch import ArchTarget

WAVES = 4
M, N, K = 50, 64, 192


@triton.jit
def gemm(a, b, c, m, N: tl.constexpr, K: tl.constexpr):
    rows, columns, ks = tl.arange(0, 64)[:, None], tl.arange(0, N), tl.arange(0, 64)
    total = tl.zeros((64, N), c.dtype.element_ty)
    for k in range(0, K, 64):
        left = tl.load(a + rows * K + (k + ks)[None, :], rows < m)
        right = tl.load(b + (k + ks)[:, None] * N + columns[None, :])
        total = tl.dot(left, right, total, "ieee", out_dtype=c.dtype.element_ty)
    tl.store(c + rows * N + columns[None, :], total, rows < m)


@triton.jit
def sums(x, total, running, by_row, by_column):
    at = tl.arange(0, 512)
    values = tl.load(x + at)
    tl.store(total, tl.sum(values))
    tl.store(running + at, tl.cumsum(values))
    tl.store(by_row + tl.arange(0, 16), tl.sum(values.reshape(16, 32), 1))
    tl.store(by_column + tl.arange(0, 8), tl.sum(values.reshape(64, 8), 0))


def launch(chip, text, lds, *args):
    """Triton adds two pointers to scratch memory, which these kernels do not use."""
    gpu, unused = ArchTarget.from_gfx(chip), [np.int64(0)] * 2
    function, threads = read_llvm(text, gpu), WAVES * gpu.wave_size
    return run_function(function, chip, 1, threads, *args, *unused, lds=lds)


def operands(dtype):
    random = np.random.default_rng(0)
    a, b = (random.integers(-4, 5, shape) for shape in [(M, K), (K, N)])
    c = np.zeros((M, N), np.int32 if dtype == "int8" else np.float32)
    dtype = getattr(ml_dtypes, dtype, dtype)
    return (a.astype(dtype), b.astype(dtype), c, np.int32(M)), a @ b


@functools.cache
def compiled_gemm(chip, dtype, atom):
    options = {"num_warps": WAVES, "matrix_instr_nonkdim": atom}
    return compile_for_amd(gemm, chip, operands(dtype)[0], {"N": N, "K": K}, **options)


@pytest.mark.parametrize(
    ("chip", "dtype", "atom", "instructions"),
    [
        ("gfx90a", "bfloat16", 16, ["16x16x16bf16"]),
        ("gfx90a", "float32", 32, ["32x32x2f32"]),
        ("gfx942", "float16", 32, ["32x32x8f16"]),
        ("gfx942", "float8_e4m3fnuz", 16, ["16x16x32.fp8.fp8"]),
        ("gfx942", "int8", 32, ["32x32x16.i8"]),
        ("gfx950", "float16", 32, ["32x32x16.f16", "load.lds", "read.tr16"]),
        ("gfx950", "bfloat16", 16, ["16x16x32.bf16", "load.lds", "read.tr16"]),
        ("gfx1100", "float16", 0, ["16x16x16.f16"]),
        ("gfx1100", "int8", 0, ["16x16x16.iu8"]),
        ("gfx1201", "float16", 0, ["16x16x16.f16", "barrier.signal"]),
        ("gfx1201", "float8_e5m2", 0, ["16x16x16.bf8.bf8"]),
    ],
)
def test_products(chip, dtype, atom, instructions):
    args, wanted = operands(dtype)
    statistics = launch(chip, *compiled_gemm(chip, dtype, atom), *args)
    assert (args[2] == wanted).all()
    assert all(map(statistics.matching, instructions))


@pytest.mark.parametrize(
    ("chip", "atom", "removed", "code"),
    [
        ("gfx942", 32, r"call void @llvm.amdgcn.s.barrier", "race"),
        ("gfx942", 32, r"fence .* release", "race"),
        ("gfx950", 32, r"call void @llvm.amdgcn.wait.asyncmark", "in-flight"),
        ("gfx1100", 0, r"fence .* release", "race"),
        ("gfx1201", 0, r"call void @llvm.amdgcn.s.barrier.wait", "race"),
    ],
)
def test_without_its_synchronisation(chip, atom, removed, code):
    text, lds = compiled_gemm(chip, "float16", atom)
    text = re.sub(f"(?m)^ .*{removed}.*\n", "", text)
    finding(code, launch, chip, text, lds, *operands("float16")[0])


@pytest.mark.parametrize("chip", ["gfx942", "gfx1100", "gfx1201"])
def test_reductions_and_scans(chip):
    x = np.random.default_rng(0).integers(-999, 999, 512, np.int32)
    wanted = x.sum(), x.cumsum(), x.reshape(16, 32).sum(1), x.reshape(64, 8).sum(0)
    found = [np.zeros(np.size(each), np.int32) for each in wanted]
    compiled = compile_for_amd(sums, chip, [x, *found], {}, num_warps=WAVES)
    statistics = launch(chip, *compiled, x, *found)
    assert all((ours == its).all() for ours, its in zip(found, wanted, strict=True))
    assert all(map(statistics.matching, ["update.dpp", "bpermute", "readlane"]))
