"""2:4 sparsity: at most two of each four elements in a row are not zero."""

from __future__ import annotations

from functools import cache

from ..diagnostics import LaunchError
from ..kernels.sparse import SPARSE_RESULTS, CompressSparseSpec, SparseMatmulSpec
from ..kernels.tiled_product import FEW_ROWS
from .arrays import Tensor
from .call import Call
from .operands import oriented, require_depth, require_rank
from .parameters import flag

_compress_spec = cache(CompressSparseSpec)
_matmul_spec = cache(SparseMatmulSpec)


def _positions_shape(call: Call, rows: int, depth: int) -> tuple[int, int]:
    if depth % 4:
        problem = f"the sparse matrix has {depth} columns"
        raise call.error("argument-shape", problem, "pad it to a multiple of 4")
    return rows, -(-depth // 8)


def compress_sparse(x: Tensor) -> tuple[Tensor, Tensor]:
    """The values `[M, K / 2]` that a 2:4 matrix keeps, and their positions in uint8."""
    call = Call("compress_sparse", x=x)
    (x,) = call.tensors
    require_rank(call, "x", x, 2)
    dtype, (rows, depth) = call.dtype(among=SPARSE_RESULTS), x.shape
    positions = call.empty(_positions_shape(call, rows, depth), "u8")
    values = call.empty((rows, depth // 2), dtype)
    try:
        call.run(_compress_spec(dtype), x, values, positions)
    except LaunchError as error:
        if error.diagnostics[0].code != "assertion":
            raise
        counts = (x != 0).reshape(-1, 4).sum(1)
        row, column = divmod(4 * int(counts.argmax()), depth)
        place = f"x[{row}, {column}:{column + 4}]"
        problem = f"{place} has {int(counts.max())} elements that are not zero"
        hint = "prune each four elements of a row to at most two"
        raise call.error("argument-range", problem, hint) from None
    return call.export(values), call.export(positions)


def sparse_matmul(
    values: Tensor,
    positions: Tensor,
    b: Tensor,
    *,
    check: bool = True,
    out: Tensor = None,
) -> Tensor:
    """`a @ b`, where `values` and `positions` are what `compress_sparse(a)` gave.

    `check` refuses other positions before anything is written. A GPU's call then waits.
    """
    call = Call("sparse_matmul", out, values=values, positions=positions, b=b)
    values, positions, b = call.tensors
    for name, x in zip(("values", "positions", "b"), call.tensors, strict=True):
        require_rank(call, name, x, 2)
    dtype = call.dtype("values", "b", among=SPARSE_RESULTS)
    call.dtype("positions", among=("u8",))
    rows, depth = values.shape[0], 2 * values.shape[1]
    call.require_shape("positions", _positions_shape(call, rows, depth))
    require_depth(call, depth, b)
    c = call.output((rows, b.shape[1]), SPARSE_RESULTS[dtype])
    b, transposed = oriented(call, b, -2)
    spec = _matmul_spec(
        dtype,
        c.shape[1] <= FEW_ROWS,
        flag(call, "check", check),
        transposed_b=transposed,
    )
    try:
        call.run(spec, values, positions, b, c)
    except LaunchError as error:
        if error.diagnostics[0].code != "assertion":
            raise
        low, high = positions & 15, positions >> 4
        faults = (low % 4 >= low // 4) | (high % 4 >= high // 4)
        row, column = divmod(int((faults * 1).argmax()), faults.shape[1])
        problem = f"positions[{row}, {column}] is {int(positions[row, column]):#04x}"
        hint = (
            "pass what compress_sparse gave: each nibble is i0 | i1 << 2, with i0 < i1"
        )
        raise call.error("argument-range", problem, hint) from None
    return call.finish(c)
