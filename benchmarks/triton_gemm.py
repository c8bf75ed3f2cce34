"""`c = a @ b^T` in bf16 in Triton: the peer of the products in examples/gpu."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor

if TYPE_CHECKING:
    import torch


class Tiling(NamedTuple):
    m: int
    n: int
    k: int
    warps: int
    stages: int

    @property
    def constants(self) -> dict[str, int]:
        return {"TILE_M": self.m, "TILE_N": self.n, "TILE_K": self.k}

    @property
    def options(self) -> dict[str, int]:
        return {"num_warps": self.warps, "num_stages": self.stages}


# Those of gemm_ampere.co and gemm_hopper.co.
AMPERE = Tiling(128, 256, 32, 8, 3)
HOPPER = Tiling(128, 256, 64, 8, 3)


@triton.jit
def place_tile(tile, M, N, TILE_M: tl.constexpr, TILE_N: tl.constexpr):
    """Tiles that run together cover a band of 8 rows of tiles, for the cache's sake."""
    in_band = 8 * tl.cdiv(N, TILE_N)
    first = tile // in_band * 8
    height = tl.minimum(tl.cdiv(M, TILE_M) - first, 8)
    within = tile % in_band
    return (first + within % height) * TILE_M, within // height * TILE_N


@triton.jit
def by_pointers(
    a, b, c, M, N, K, TILE_M: tl.constexpr, TILE_N: tl.constexpr, TILE_K: tl.constexpr
):
    top, left = place_tile(tl.program_id(0), M, N, TILE_M, TILE_N)
    rows = top + tl.arange(0, TILE_M)[:, None]
    columns = left + tl.arange(0, TILE_N)[None, :]
    total = tl.zeros((TILE_M, TILE_N), tl.float32)
    for start in range(0, K, TILE_K):
        k = start + tl.arange(0, TILE_K)
        x = tl.load(a + rows * K + k[None, :], (rows < M) & (k[None, :] < K), 0.0)
        y = tl.load(b + columns * K + k[:, None], (columns < N) & (k[:, None] < K), 0.0)
        total = tl.dot(x, y, total)
    inside = (rows < M) & (columns < N)
    tl.store(c + rows * N + columns, total.to(c.dtype.element_ty), inside)


@triton.jit
def by_tma(
    a, b, c, M, N, K, TILE_M: tl.constexpr, TILE_N: tl.constexpr, TILE_K: tl.constexpr
):
    """Persistent: each block takes tile after tile."""
    tiles = tl.cdiv(M, TILE_M) * tl.cdiv(N, TILE_N)
    for tile in tl.range(tl.program_id(0), tiles, tl.num_programs(0), flatten=True):
        top, left = place_tile(tile, M, N, TILE_M, TILE_N)
        total = tl.zeros((TILE_M, TILE_N), tl.float32)
        for start in range(0, K, TILE_K):
            total = tl.dot(a.load([top, start]), b.load([left, start]).T, total)
        c.store([top, left], total.to(c.dtype))


def tma_boxes(tiling: Tiling) -> list[list[int]]:
    """Those of `a`, `b` and `c`."""
    return [[tiling.m, tiling.k], [tiling.n, tiling.k], [tiling.m, tiling.n]]


def launcher(
    a: torch.Tensor, b: torch.Tensor, c: torch.Tensor, resident: int | None
) -> Callable[[], object]:
    """The product by TMA on `resident` blocks, or by pointers if that is None."""
    (m, k), n = a.shape, b.shape[0]
    if resident is None:
        tiling = AMPERE
        blocks = triton.cdiv(m, tiling.m) * triton.cdiv(n, tiling.n)
        kernel, operands = by_pointers[blocks,], [a, b, c]
    else:
        tiling, kernel = HOPPER, by_tma[resident,]
        operands = list(map(TensorDescriptor.from_tensor, (a, b, c), tma_boxes(tiling)))
    return partial(kernel, *operands, m, n, k, **tiling.constants, **tiling.options)
