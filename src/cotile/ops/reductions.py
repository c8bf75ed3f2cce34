"""Reductions over any axes."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from itertools import groupby

from ..kernels.reduce import ArgmaxSpec, ReduceSpec
from .arrays import Tensor
from .call import Call
from .parameters import flag
from .rows import around

# None, or no axis at all, stands for every axis.
Axes = int | Sequence[int] | None

# The most that one stage takes of a row, and of a column. Short pieces keep an f32 sum
# accurate, and give every thread work.
_ROW_PIECE = 32768
_COLUMN_PIECE = 512
_NORMS = {1: "norm1", 2: "norm2", math.inf: "norm_inf"}


def sum(
    x: Tensor, axis: Axes = None, keepdim: bool = False, *, out: Tensor = None
) -> Tensor:
    """The sum over some axes, or all."""
    return reduce_axes(Call("sum", out, x=x), "sum", axis, keepdim)


def mean(
    x: Tensor, axis: Axes = None, keepdim: bool = False, *, out: Tensor = None
) -> Tensor:
    """The mean over some axes, or all."""
    return reduce_axes(Call("mean", out, x=x), "mean", axis, keepdim)


def prod(
    x: Tensor,
    axis: Axes = None,
    keepdim: bool = False,
    *,
    skip_zeros: bool = False,
    out: Tensor = None,
) -> Tensor:
    """The product over some axes, or all. With `skip_zeros`, a zero counts as 1."""
    call = Call("prod", out, x=x)
    mode = "prod_nonzero" if flag(call, "skip_zeros", skip_zeros) else "prod"
    return reduce_axes(call, mode, axis, keepdim)


def amax(
    x: Tensor, axis: Axes = None, keepdim: bool = False, *, out: Tensor = None
) -> Tensor:
    """The greatest value over some axes, or all. NaN wins."""
    return reduce_axes(Call("amax", out, x=x), "amax", axis, keepdim)


def amin(
    x: Tensor, axis: Axes = None, keepdim: bool = False, *, out: Tensor = None
) -> Tensor:
    """The least value over some axes, or all. NaN wins."""
    return reduce_axes(Call("amin", out, x=x), "amin", axis, keepdim)


def vector_norm(
    x: Tensor,
    ord: float = 2,
    axis: Axes = None,
    keepdim: bool = False,
    *,
    out: Tensor = None,
) -> Tensor:
    """The norm of order 1, 2 or infinity over some axes, or all."""
    call = Call("vector_norm", out, x=x)
    if not isinstance(ord, int | float) or ord not in _NORMS:
        raise call.error("argument-range", f"ord is {ord!r}", "pass 1, 2 or math.inf")
    return reduce_axes(call, _NORMS[ord], axis, keepdim)


def argmax(
    x: Tensor, axis: int | None = None, keepdim: bool = False, *, out: Tensor = None
) -> Tensor:
    """The i64 index of the first NaN or greatest value, along `axis` or in all."""
    return _locate(Call("argmax", out, x=x), axis, keepdim, least=False)


def argmin(
    x: Tensor, axis: int | None = None, keepdim: bool = False, *, out: Tensor = None
) -> Tensor:
    """The i64 index of the first NaN or least value, along `axis` or in all."""
    return _locate(Call("argmin", out, x=x), axis, keepdim, least=True)


def _axes(call: Call, axis: Axes, rank: int) -> set[int]:
    listed = axis if isinstance(axis, Sequence) else [] if axis is None else [axis]
    axes = {call.axis(item, rank) for item in listed}
    if len(axes) < len(listed):
        problem = f"{axis!r} names an axis twice"
        raise call.error("argument-range", problem, "name each once")
    return axes & set(range(rank)) or set(range(rank))


def _require_values(call: Call, count: int) -> None:
    if not count:
        problem = f"'x' of the shape {list(call.tensors[0].shape)} has no value to pick"
        raise call.error("argument-shape", problem, "reduce axes that are not empty")


def _memory_order(call: Call) -> list[int]:
    """The axes, from the widest stride to the narrowest."""
    (x,) = call.tensors
    strides = call.arrays.strides(x)
    if call.arrays.is_contiguous(x) or 0 in strides:
        return list(range(x.ndim))
    return sorted(range(x.ndim), key=lambda axis: -abs(strides[axis]))


def _result(
    call: Call, dtype: str, axes: Collection[int], keepdim: bool, order: Sequence[int]
) -> tuple[Tensor, Tensor]:
    """The result, and a row-major view of it that has the kept axes in `order`."""
    (x,) = call.tensors
    keepdim = flag(call, "keepdim", keepdim)
    kept = [axis for axis in range(x.ndim) if keepdim or axis not in axes]
    shape = [1 if axis in axes else x.shape[axis] for axis in kept]
    layout = [kept.index(axis) for axis in order if axis in kept]
    y = call.output(shape, dtype, layout)
    return y, call.arrays.permute(y, layout)


def _finish(call: Call, y: Tensor) -> Tensor:
    """A new result is row-major, as PyTorch's is, whatever the order of `x`."""
    if call.out is None and not call.arrays.is_contiguous(y):
        call.touches_data()
        y = call.arrays.contiguous(y)
    return call.finish(y)


def reduce_axes(call: Call, mode: str, axis: Axes, keepdim: bool) -> Tensor:
    """Finishes a call that has one tensor.

    Neighbours in memory merge. Each stage then shortens the longest reduced axis.
    """
    (x,) = call.tensors
    dtype, axes, order = call.dtype(), _axes(call, axis, x.ndim), _memory_order(call)
    count = math.prod(x.shape[axis] for axis in axes)
    if mode in ("amax", "amin", "norm_inf"):
        _require_values(call, count)
    y, dense = _result(call, dtype, axes, keepdim, order)
    sizes = [(axis in axes, x.shape[axis]) for axis in order]
    values, first = call.arrays.permute(x, order), True
    while True:
        sizes = _merged(sizes)
        reduced = [n for n, (is_reduced, _) in enumerate(sizes) if is_reduced]
        longest = max(reduced, key=lambda n: sizes[n][1])
        outer, length, *inner = view = around([size for _, size in sizes], longest)
        pieces = max(-(-length // (_COLUMN_PIECE if inner else _ROW_PIECE)), 1)
        last, shape = pieces == len(reduced) == 1, (outer, pieces, *inner)
        to = dense.reshape(shape) if last else call.empty(shape, "f32")
        spec = ReduceSpec(dtype, columns=bool(inner), mode=mode, first=first, last=last)
        call.run(spec, values.reshape(view), to, float(count))
        if last:
            return _finish(call, y)
        values, first, sizes[longest] = to, False, (True, pieces)


def _merged(sizes: list[tuple[bool, int]]) -> list[tuple[bool, int]]:
    """Runs of reduced axes and of kept ones, each as one. At least one is reduced."""
    runs = groupby((pair for pair in sizes if pair[1] != 1), lambda pair: pair[0])
    merged = [(reduced, math.prod(size for _, size in run)) for reduced, run in runs]
    return merged if any(reduced for reduced, _ in merged) else [(True, 1), *merged]


def _locate(call: Call, axis: int | None, keepdim: bool, *, least: bool) -> Tensor:
    (x,) = call.tensors
    dtype, order = call.dtype(), list(range(x.ndim))
    if axis is None or not x.ndim:
        axes, view = _axes(call, axis, x.ndim), around([math.prod(x.shape)], 0)
    else:
        axis, order = call.axis(axis, x.ndim), _memory_order(call)
        axes, view = {axis}, around([x.shape[n] for n in order], order.index(axis))
    outer, length, *inner = view
    _require_values(call, length)
    y, dense = _result(call, "i64", axes, keepdim, order)
    values = call.arrays.permute(x, order).reshape(view)
    spec = ArgmaxSpec(dtype, columns=bool(inner), least=least)
    call.run(spec, values, dense.reshape((outer, *inner)))
    return _finish(call, y)
