"""Dense matrix products."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from math import prod

import numpy as np

from ..kernels.matmul import MAX_BATCH_AXES, MatmulSpec
from ..kernels.tiled_product import FEW_ROWS
from .arrays import Tensor
from .call import Call
from .operands import oriented, require_rank
from .parameters import check_activation
from .split_k import run_split, split_count

_spec = cache(MatmulSpec)


def matmul(
    a: Tensor,
    b: Tensor,
    *,
    bias: Tensor = None,
    activation: str | None = None,
    out: Tensor = None,
) -> Tensor:
    """`activation(a @ b + bias)`, with the ranks and broadcasting of `torch.matmul`.

    `bias` has one value for each column of `b`.
    """
    call = Call("matmul", out, a=a, b=b, bias=bias)
    return _product(call, ("a", "b"), activation, transposed=False)


def linear(
    x: Tensor,
    weight: Tensor,
    bias: Tensor = None,
    activation: str | None = None,
    *,
    out: Tensor = None,
) -> Tensor:
    """`activation(x @ weight.T + bias)`, for a `weight` of `[N, K]` or `[K]`."""
    call = Call("linear", out, x=x, weight=weight, bias=bias)
    require_rank(call, "weight", call.tensors[1], 1, 2)
    return _product(call, ("x", "weight"), activation, transposed=True)


def _product(
    call: Call, names: Sequence[str], activation: str | None, transposed: bool
) -> Tensor:
    """Check the call, and bring it to matrices. `transposed` means `b` is `[N, K]`."""
    a, b, bias = call.tensors
    if b is None:
        raise call.error("argument-type", f"'{names[1]}' is None", "pass a tensor")
    dtype, left, right = call.dtype(), a.shape, b.shape
    check_activation(call, activation)
    is_vector = len(right) == 1
    depth_axis = -1 if transposed or is_vector else -2
    if not (left and right) or left[-1] != right[depth_axis]:
        problem = f"'{names[0]}' is {list(left)} and '{names[1]}' is {list(right)}"
        hint = f"axis -1 of the first must equal axis {depth_axis} of the second"
        raise call.error("argument-shape", problem, hint)
    depth = left[-1]
    columns = 1 if is_vector else right[-2 if transposed else -1]
    if bias is not None:
        call.require_shape("bias", (columns,))

    if len(right) > 2:
        batch = _batch(call, left[:-2], right[:-2])
        c = result = call.output((*batch, *left[-2:-1], columns), dtype)
        rows = left[-2] if len(left) > 1 else 1
        if len(left) == 1:
            c = c.reshape(*batch, 1, columns)
        a = _stacked(call, a, (*batch, rows, depth))
        b = _stacked(call, b, (*batch, depth, columns))
        c = _stacked(call, c, (*batch, rows, columns))
    else:
        # All rows meet the same matrix, so they are one product.
        outer = left[:-1]
        c = result = call.output(outer if is_vector else (*outer, columns), dtype)
        rows = prod(outer)
        a, c = a.reshape(rows, depth), c.reshape(rows, columns)
        if is_vector:
            b = b.reshape(depth, 1)
        elif transposed:
            b = b.swapaxes(0, 1)
        if columns == 1 and bias is None:
            # One row is read and written in whole registers, and one column is not.
            a, b, c = b.swapaxes(0, 1), a.swapaxes(0, 1), c.reshape(1, rows)
            rows, columns = 1, rows
        if (splits := split_count(call.target, rows, columns, depth)) > 1:
            run_split(call, splits, a, b, c, bias, activation)
            return call.finish(result)

    (a, transposed_a), (b, transposed_b) = oriented(call, a, -1), oriented(call, b, -2)
    spec = _spec(
        dtype,
        c.ndim - 2,
        bias is not None,
        activation,
        transposed_a=transposed_a,
        transposed_b=transposed_b,
        few_rows=rows <= FEW_ROWS,
    )
    call.run(spec, a, b, *([] if bias is None else [bias]), c)
    return call.finish(result)


def _batch(call: Call, left: Sequence[int], right: Sequence[int]) -> Sequence[int]:
    if left == right:
        return left
    try:
        return np.broadcast_shapes(tuple(left), tuple(right))
    except ValueError:
        problem = f"the batch axes {list(left)} and {list(right)} do not broadcast"
        hint = "counted from the last, each pair must be equal or hold a 1"
        raise call.error("argument-shape", problem, hint) from None


def _stacked(call: Call, x: Tensor, shape: tuple[int, ...]) -> Tensor:
    """`x` broadcast to `shape`, with no more batch axes than a kernel has."""
    if x.shape != shape:
        x = call.arrays.broadcast(x, shape)
    merged = len(shape) - MAX_BATCH_AXES - 1
    return x.reshape(prod(shape[:merged]), *shape[merged:]) if merged > 1 else x
