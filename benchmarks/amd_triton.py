"""`c = a @ b` in f16 in Triton, compiled for AMD: the peer of `universal_gemm`.

It gets every promise that shortens its code: positive sizes and aligned pointers that
divide by 16, tensors within 2 GiB, and a K that is a multiple of the tile's.
"""

from __future__ import annotations

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource, CompiledKernel
from triton_gemm import place_tile

from cotile.kernels.universal_gemm import TileSpec


@triton.jit
def gemm(
    a,
    b,
    c,
    M,
    N,
    K,
    TILE_M: tl.constexpr,
    TILE_N: tl.constexpr,
    TILE_K: tl.constexpr,
    B_IS_K_BY_N: tl.constexpr,
):
    top, left = place_tile(tl.program_id(0), M, N, TILE_M, TILE_N)
    tl.assume(M > 0)
    tl.assume(N > 0)
    tl.assume(K > 0)
    tl.assume(top >= 0)
    tl.assume(left >= 0)
    rows = top + tl.arange(0, TILE_M)[:, None]
    columns = left + tl.arange(0, TILE_N)[None, :]
    k = tl.arange(0, TILE_K)
    # Fixed offsets from a base that moves take fewer instructions than the reverse.
    in_a = rows % M * K + k[None, :]
    in_b = k[:, None] * N + columns % N if B_IS_K_BY_N else columns % N * K + k[:, None]
    total = tl.zeros((TILE_M, TILE_N), tl.float32)
    for _ in range(0, K, TILE_K):
        total = tl.dot(tl.load(a + in_a), tl.load(b + in_b), total)
        a += TILE_K
        b += TILE_K * N if B_IS_K_BY_N else TILE_K
    inside = (rows < M) & (columns < N)
    tl.store(c + rows * N + columns, total.to(c.dtype.element_ty), inside)


def compile_gemm(arch: str, tile: TileSpec, layout: str, stages: int) -> CompiledKernel:
    """With the tile's waves and atom."""
    types = ["*fp16"] * 3 + ["i32"] * 3 + ["constexpr"] * 4
    signature = dict(zip(gemm.arg_names, types, strict=True))
    hints = {(n,): [["tt.divisibility", 16]] for n in range(6)}
    for pointer in range(3):
        hints[pointer,].append(["tt.pointer_range", 32])
    values = tile.tile_m, tile.tile_n, tile.tile_k, layout == "RRR"
    constants = dict(zip(gemm.arg_names[6:], values, strict=True))
    options = {
        "num_warps": tile.warp_m * tile.warp_n,
        "matrix_instr_nonkdim": tile.warp_tile_m,
        "num_stages": stages,
    }
    source = ASTSource(gemm, signature, constants, hints)
    return triton.compile(source, GPUTarget("hip", arch, 64), options)
