"""Matrix products in Triton, with their operands and their expected results."""

import numpy as np
import triton
import triton.language as tl
from support.triton_kernels import Run, Tiles


@triton.jit
def gemm(
    a,
    b,
    c,
    m,
    n,
    k,
    M: tl.constexpr,
    N: tl.constexpr,
    K: tl.constexpr,
    TA: tl.constexpr,
    TB: tl.constexpr,
):
    rows = tl.program_id(0) * M + tl.arange(0, M)[:, None]
    columns = tl.program_id(1) * N + tl.arange(0, N)[None, :]
    total = tl.zeros((M, N), c.dtype.element_ty)
    for start in range(0, k, K):
        across, down = (
            start + tl.arange(0, K)[None, :],
            start + tl.arange(0, K)[:, None],
        )
        at_a = across * m + rows if TA else rows * k + across
        at_b = columns * k + down if TB else down * n + columns
        left = tl.load(a + at_a, (rows < m) & (across < k), 0.0)
        right = tl.load(b + at_b, (columns < n) & (down < k), 0.0)
        total = tl.dot(left, right, total, out_dtype=c.dtype.element_ty)
    tl.store(c + rows * n + columns, total, (rows < m) & (columns < n))


@triton.jit
def tma_gemm(
    a,
    b,
    c,
    k,
    M: tl.constexpr,
    N: tl.constexpr,
    K: tl.constexpr,
    TA: tl.constexpr,
    TB: tl.constexpr,
):
    row, column = tl.program_id(0) * M, tl.program_id(1) * N
    total = tl.zeros((M, N), tl.float32)
    for start in range(0, k, K):
        left = a.load([start, row]).T if TA else a.load([row, start])
        right = b.load([column, start]).T if TB else b.load([start, column])
        total = tl.dot(left, right, total)
    c.store([row, column], total.to(c.dtype))


def operands(m, n, k, dtype, ta, tb):
    """Small integers, whose products every type holds exactly, and the result."""
    random = np.random.default_rng(0)
    a, b = random.integers(-3, 4, (m, k)), random.integers(-3, 4, (k, n))
    stored = (
        np.ascontiguousarray(x.T if t else x).astype(dtype)
        for x, t in ((a, ta), (b, tb))
    )
    return *stored, a @ b


def pointer_run(dtype, result, tile, ta=False, tb=False, size=(80, 96, 208), **options):
    a, b, expected = operands(*size, dtype, ta, tb)
    c, (M, N, K) = np.zeros(size[:2], result), tile
    grid = -(-size[0] // M), -(-size[1] // N)
    run = Run(gemm, grid, a, b, c, *size, M=M, N=N, K=K, TA=ta, TB=tb, **options)
    return run, c, expected


def tma_run(dtype, tile, ta=False, tb=True, size=(144, 80, 208), **options):
    a, b, expected = operands(*size, dtype, ta, tb)
    c, (M, N, K) = np.zeros(size[:2], np.float16), tile
    tiles = Tiles(a, (K, M) if ta else (M, K)), Tiles(b, (N, K) if tb else (K, N))
    grid = -(-size[0] // M), -(-size[1] // N)
    constants = {"M": M, "N": N, "K": K, "TA": ta, "TB": tb}
    run = Run(tma_gemm, grid, *tiles, Tiles(c, (M, N)), size[2], **constants, **options)
    return run, c, expected


@triton.jit
def attention(q, k, v, out, length, M: tl.constexpr, N: tl.constexpr, D: tl.constexpr):
    row = tl.program_id(0) * M
    query = q.load([row, 0])
    most, total = tl.full((M,), -float("inf"), tl.float32), tl.zeros((M,), tl.float32)
    result = tl.zeros((M, D), tl.float32)
    for start in range(0, length, N):
        scores = tl.dot(query, k.load([start, 0]).T) * 0.125
        scores = tl.where(start + tl.arange(0, N)[None, :] < length, scores, -1e30)
        higher = tl.maximum(most, tl.max(scores, 1))
        weights, scale = tl.exp(scores - higher[:, None]), tl.exp(most - higher)
        total, most = total * scale + tl.sum(weights, 1), higher
        values = v.load([start, 0])
        result = tl.dot(weights.to(values.dtype), values, result * scale[:, None])
    out.store([row, 0], (result / total[:, None]).to(out.dtype))


def attention_run(rows=128, length=200):
    random = np.random.default_rng(0)
    q, k, v = (random.normal(size=(n, 64)).astype("f2") for n in (rows, length, length))
    weights = np.exp(q.astype("f8") @ k.T / 8)
    out = np.zeros_like(q)
    tiles = (Tiles(array, (64, 64)) for array in (q, k, v, out))
    run = Run(attention, (rows // 64,), *tiles, length, M=64, N=64, D=64)
    return run, out, weights @ v / weights.sum(1, keepdims=True)
