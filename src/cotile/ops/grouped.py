"""Products over ragged groups."""

from __future__ import annotations

from functools import cache
from typing import Any

from ..diagnostics import LaunchError
from ..kernels.grouped_matmul import GroupedMatmulSpec
from ..kernels.spec import FLOATS, is_gpu
from ..kernels.tiled_product import FEW_ROWS
from .arrays import Tensor
from .call import Call
from .operands import chosen_dtype, oriented, require_depth, require_rank

_spec = cache(GroupedMatmulSpec)


def grouped_matmul(
    a: Tensor, b: Tensor, offs: Tensor, *, out_dtype: Any = None, out: Tensor = None
) -> Tensor:
    """A product for each group of an axis, where group `g` ends at `offs[g]`.

    `[M, K] @ [G, K, N]` groups M, and `[G, M, K] @ [K, N]` groups N. Both give
    `[M, N]`, with zeros after the last group. `[M, K] @ [K, N]` groups K, and gives
    `[G, M, N]`.
    """
    call = Call("grouped_matmul", out, a=a, b=b, offs=offs)
    a, b, offs = call.tensors
    require_rank(call, "a", a, 2, 3)
    require_rank(call, "b", b, *((2, 3) if a.ndim == 2 else (2,)))
    require_rank(call, "offs", offs, 1)
    require_depth(call, a.shape[-1], b)
    dtype = result = call.dtype("a", "b")
    call.dtype("offs", among=("i32",))
    if out_dtype is not None:
        result = chosen_dtype(call, "out_dtype", out_dtype, FLOATS)
    shape = a.shape[-2], b.shape[-1]
    if a.ndim == b.ndim:
        c = call.output((len(offs), *shape), result)
        _run(call, dtype, "k", a, b, offs, c)
    elif a.ndim == 2:
        call.require_shape("offs", b.shape[:1])
        c = call.output(shape, result)
        _run(call, dtype, "m", a, b, offs, c)
    else:
        call.require_shape("offs", a.shape[:1])
        c = call.output(shape, result)
        _run(call, dtype, "m", b.T, a.swapaxes(1, 2), offs, c.T)
    return call.finish(c)


def _run(
    call: Call, dtype: str, ragged: str, a: Tensor, b: Tensor, offs: Tensor, c: Tensor
) -> None:
    rows, depth = a.shape
    groups = len(offs) if ragged == "m" else 1
    (a, transposed_a), (b, transposed_b) = oriented(call, a, -1), oriented(call, b, -2)
    spec = _spec(
        dtype,
        call.arrays.dtype(c),
        ragged,
        transposed_a=transposed_a,
        transposed_b=transposed_b,
        few_rows=is_gpu(call.target) and rows <= FEW_ROWS * groups,
    )
    try:
        call.run(spec, a, b, offs, c)
    except LaunchError as error:
        # The kernel checks the offsets before it writes, but cannot show their values.
        extent, start = rows if ragged == "m" else depth, 0
        for group, end in enumerate(offs.tolist()):
            if not start <= end <= extent:
                problem = f"offs[{group}] is {end}, and not from {start} to {extent}"
                hint = "pass where each group ends: the running total of their sizes"
                raise call.error("argument-range", problem, hint) from None
            start = end
        raise error
