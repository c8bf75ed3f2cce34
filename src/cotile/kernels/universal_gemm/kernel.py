"""The kernel: one source for every chip, type and layout."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from ...arch.amd import DEFAULT_ARCH
from ...helpers import (
    AsyncTileLoader,
    CoalescedTileLoader,
    CShuffleEpilogue,
    DirectEpilogue,
    ElementFunction,
    Matrix,
    SoftwarePipeline,
    block_tile,
)
from ...ir import I32, U8, U32, IRBuilder, KernelDef, PtrType, Value
from .fields import SCHEDULERS
from .plan import Operand, make_plan
from .spec import UniversalGemmSpec


def build_universal_gemm(
    spec: UniversalGemmSpec,
    arch: str = DEFAULT_ARCH,
    *,
    fuse: Callable[[IRBuilder], ElementFunction] | None = None,
) -> KernelDef:
    """Raises `ValueError` with the reason of `is_valid_spec`.

    `fuse` may add parameters, and gives the function that each sum goes through.
    """
    plan, trait = make_plan(spec, arch), spec.trait
    if fuse and trait.split_k > 1:
        raise ValueError(
            f"with split_k={trait.split_k} no block has a whole sum for the fused "
            "function: use split_k=1"
        )
    grid = plan.grid
    b = IRBuilder(spec.name, reuse=True)
    A = b.param("A", PtrType(plan.a.layout.dtype, "global"), readonly=True)
    B = b.param("B", PtrType(plan.b.layout.dtype, "global"), readonly=True)
    C = b.param("C", PtrType(plan.dtype_c, "global"))
    M, N, K = (b.param(name, I32) for name in "MNK")
    _require_sizes(b, {A: (M, K), B: (N, K), C: (M, N)})
    element = fuse(b) if fuse else None

    tiles_m, tiles_n = _tiles(b, M, grid.tile_m), _tiles(b, N, grid.tile_n)
    b.launch((b.index(tiles_m) * b.index(tiles_n), trait.split_k), grid.threads)
    chiplets = trait.chiplets or plan.gpu.chiplets
    row, column = block_tile(b, tiles_m, tiles_n, trait.group_m, chiplets)
    top, left = row * grid.tile_m, column * grid.tile_n
    start, steps = _share_of_k(b, K, plan.tile_k, trait.split_k)

    a_part = Matrix(A, M, K, K).corner(b, top, start)
    if plan.b.axis == 0:
        b_part = Matrix(B, K, N, N).corner(b, start, left)
    else:
        b_part = Matrix(B, N, K, K).corner(b, left, start)
    loaders = _loader(b, a_part, plan.a), _loader(b, b_part, plan.b)
    read_a, read_b = (side.reader.bind(b, side.layout) for side in (plan.a, plan.b))

    def multiply(tiles: list[Value], acc: list[Value]) -> list[Value]:
        return grid.multiply(b, read_a(tiles[0]), read_b(tiles[1]), acc)

    lds = b.smem_alloc(U8, [plan.lds_bytes])
    pipeline = SoftwarePipeline(loaders, plan.buffers, SCHEDULERS[trait.scheduler])
    acc = pipeline.run_ping_pong(b, lds, steps, grid.zero_acc(b), multiply)

    c, is_split = Matrix(C, M, N, N), trait.split_k > 1
    if trait.epilogue == "direct":
        DirectEpilogue(grid, element, is_split).store(b, acc, c, top, left)
    else:
        shuffle = CShuffleEpilogue(grid, element, is_split)
        layout = shuffle.layout(plan.gpu, plan.lds_bytes)
        shuffle.store(b, acc, c, top, left, lds, layout)
    return b.kernel


def _require_sizes(b: IRBuilder, shapes: Mapping[Value, tuple[Value, Value]]) -> None:
    """The host makes these checks, before it launches."""
    for ptr, (rows, columns) in shapes.items():
        held = b.elements_of(ptr)
        b.require(
            (rows >= 0)
            & (columns >= 0)
            & b.cmp_eq(b.index(rows) * b.index(columns), held),
            *(f"{ptr.name} has ", held, f" elements, but {rows.name} is ", rows),
            *(f" and {columns.name} is ", columns),
            hint="pass the extents of the tensors as M, N and K",
        )


def _tiles(b: IRBuilder, extent: Value, tile: int) -> Value:
    """How many tiles cover `extent`. Unsigned, the sum cannot overflow."""
    return b.cast(b.cdiv(b.cast(extent, U32), tile), I32)


def _share_of_k(b: IRBuilder, K: Value, tile_k: int, split: int) -> tuple[Value, Value]:
    """Where this block's part of K starts, and its steps."""
    steps = _tiles(b, K, tile_k)
    if split == 1:
        return b.const_i32(0), steps
    share = _tiles(b, steps, split)
    first = b.min(b.block_id_y() * share, steps)
    return first * tile_k, b.min(share, steps - first)


def _loader(b: IRBuilder, matrix: Matrix, side: Operand) -> CoalescedTileLoader:
    kind = AsyncTileLoader if side.is_direct else CoalescedTileLoader
    return kind(b, matrix, side.threads, side.layout, side.axis)
