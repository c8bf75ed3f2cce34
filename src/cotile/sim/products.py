"""The arithmetic of `mma` and `reduce`."""

from __future__ import annotations

from functools import reduce

import numpy as np

from ..ir import F32, F64, I64, TF32, ScalarType
from ..ir.arithmetic import Array, convert, dtype_of, evaluate, integer_range
from .tiles import Contents

# Sums of products of integers this narrow are exact in f64, which BLAS multiplies.
_EXACT_BITS = 16
_NIBBLE_BITS = 4
# Above this many multiplications OpenBLAS wakes its threads, which on a busy machine
# takes far longer than a tile's product.
_SERIAL_PRODUCT = 1 << 18


def multiply_add(
    acc: Contents, a: Contents, b: Contents, meta: Contents | None, *, tf32: bool
) -> Contents:
    """`acc + a @ b`, in the type that `acc` is held in."""
    if tf32:
        a, b = (x.converted(TF32) if x.elem is F32 else x for x in (a, b))
    if acc.elem.is_float:
        wide = F64 if F64 in (acc.elem, a.elem, b.elem) else F32
    else:
        wide = F64 if max(a.elem.bits, b.elem.bits) <= _EXACT_BITS else I64
    left, right = (x.values.astype(dtype_of(wide)) for x in (a, b))
    if meta is None:
        product = _product(left, right)
    else:
        product = _sparse_product(left, right, _columns(meta, left.shape[1]))
    if not acc.elem.is_float:
        product, wide = product.astype(np.int64), I64
    total = convert(acc.converted(wide).values + product, wide, acc.elem)
    return Contents(total, acc.elem, _spread_taints(acc, b, a, meta))


def _product(left: Array, right: Array) -> Array:
    product = np.empty((len(left), right.shape[1]), left.dtype)
    rows = max(_SERIAL_PRODUCT // max(right.size, 1), 2)
    for start in range(0, len(left), rows):
        np.matmul(left[start : start + rows], right, out=product[start : start + rows])
    return product


def nibbles_in(elem: ScalarType) -> int:
    """The groups of four K that one element of sparsity metadata describes."""
    return max(elem.bits // _NIBBLE_BITS, 1)


def _columns(meta: Contents, kept: int) -> Array:
    """For each element of a packed A, the row of B that it multiplies."""
    position = np.arange(kept)
    word, pair = np.divmod(position, 2 * nibbles_in(meta.elem))
    words = convert(meta.values, meta.elem, I64)[:, word]
    return np.asarray(position // 2 * 4 + (words >> 2 * pair & 3))


def _sparse_product(left: Array, right: Array, columns: Array) -> Array:
    if not np.isfinite(right).all():
        # What the metadata skips must not be multiplied, not even by zero.
        rows = [row @ right[at] for row, at in zip(left, columns, strict=True)]
        return np.reshape(rows, (len(left), right.shape[1]))
    dense = np.zeros((len(left), len(right) + 2), left.dtype)
    index = np.arange(len(left))[:, None]
    for half in (slice(0, None, 2), slice(1, None, 2)):
        dense[index, columns[:, half]] += left[:, half]
    return _product(dense[:, : len(right)], right)


def _spread_taints(acc: Contents, b: Contents, *rows: Contents | None) -> Array | None:
    """An element is tainted if its row of A or its column of B has a taint."""
    found = [] if acc.taints is None else [acc.taints]
    for axis, operand in ((0, b), *((1, x) for x in rows)):
        if operand is not None and operand.taints is not None:
            found.append(operand.taints.max(axis=axis, keepdims=True))
    if not found:
        return None
    return np.broadcast_to(reduce(np.maximum, found), acc.values.shape)


def reduction(kind: str, source: Contents, axis: int, elem: ScalarType) -> Contents:
    """Reduce in `elem`, or in f32 where that is a narrower float."""
    wide = F32 if elem.is_float and elem.size <= F32.size else elem
    values = np.moveaxis(source.converted(wide).values, axis, 0)
    low, high = (-np.inf, np.inf) if wide.is_float else integer_range(wide)
    identity = {"add": 0, "max": low, "min": high}[kind]
    start = np.full((1, *values.shape[1:]), identity, values.dtype)
    values = np.concatenate([start, values])
    while len(values) > 1:
        padded = np.concatenate([values, start]) if len(values) % 2 else values
        values = evaluate(kind, wide, padded[0::2], padded[1::2])
    taints = None if source.taints is None else np.asarray(source.taints.max(axis=axis))
    return Contents(values.reshape(values.shape[1:]), wide, taints).converted(elem)
