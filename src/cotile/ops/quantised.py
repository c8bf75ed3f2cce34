"""Products of 8-bit operands, and quantising to them."""

from __future__ import annotations

import operator
from contextlib import suppress
from functools import cache
from typing import Any

from ..kernels.quantised import (
    LARGEST,
    LONGEST_BLOCK,
    Int8MatmulSpec,
    QuantiseSpec,
    ScaledMatmulSpec,
    partners_of,
)
from ..kernels.spec import FLOATS, is_gpu
from ..kernels.tiled_product import FEW_ROWS
from .arrays import Tensor
from .call import Call
from .operands import chosen_dtype, oriented, require_depth, require_rank

_WIDE = 16

_int8_spec = cache(Int8MatmulSpec)
_scaled_spec = cache(ScaledMatmulSpec)
_quantise_spec = cache(QuantiseSpec)


def _sizes(call: Call, a: Tensor, b: Tensor) -> tuple[int, int, int]:
    require_rank(call, "a", a, 2)
    require_rank(call, "b", b, 2)
    require_depth(call, a.shape[1], b)
    return a.shape[0], b.shape[1], a.shape[1]


def int8_matmul(a: Tensor, b: Tensor, *, out: Tensor = None) -> Tensor:
    """`[M, K] @ [K, N]` on int8, summed exactly in int32."""
    call = Call("int8_matmul", out, a=a, b=b)
    a, b = call.tensors
    m, n, _ = _sizes(call, a, b)
    call.dtype(among=("i8",))
    c = call.output((m, n), "i32")
    b, transposed = oriented(call, b, -2)
    few_rows = is_gpu(call.target) and m <= FEW_ROWS
    call.run(_int8_spec(transposed_b=transposed, few_rows=few_rows), a, b, c)
    return call.finish(c)


def _block_size(call: Call, size: Any, most: int | None = None) -> int:
    with suppress(TypeError):
        if 1 <= (index := operator.index(size)) <= (most or index):
            return index
    hint = f"pass an int from 1 to {most}" if most else "pass a positive int, or None"
    raise call.error("argument-range", f"a block cannot have the size {size!r}", hint)


def _scales(
    call: Call, name: str, scales: Tensor, outer: int, depth: int, block: int
) -> tuple[Tensor, int, bool]:
    """As a matrix; the rows of A or columns of B a scale; whether it varies along K."""
    call.dtype(name, among=("f32",))
    if scales.ndim < 2 and tuple(scales.shape) in ((), (1,)):
        scales = scales.reshape(1, 1)
    # One scale works with any block, so it shares the kernel of the usual one.
    covered = {
        -(-outer // block): block,
        outer: 1,
        1: 1 if name == "scale_a" else block,
    }
    counts = [covered.keys(), {1, -(-depth // block)}]
    step = 1 if name == "scale_a" else -1
    if scales.ndim == 2:
        across, along = tuple(scales.shape)[::step]
        if across in counts[0] and along in counts[1]:
            return scales, covered[across], along != 1
    choices = (" or ".join(map(str, sorted(c))) for c in counts[::step])
    hint = f"pass one of [{', '.join(choices)}], or another block than {block}"
    raise call.error(
        "argument-shape", f"'{name}' has the shape {list(scales.shape)}", hint
    )


def scaled_matmul(
    a: Tensor,
    b: Tensor,
    scale_a: Tensor,
    scale_b: Tensor,
    bias: Tensor = None,
    *,
    block: int = 128,
    out_dtype: Any = "bf16",
    out: Tensor = None,
) -> Tensor:
    """`(a * scale_a) @ (b * scale_b) + bias`, for `[M, K]` and `[K, N]` of fp8 or int8.

    On each axis, scales number one, or one for each `block` elements. On M and N they
    may also number one for each element.
    """
    call = Call(
        "scaled_matmul", out, a=a, b=b, scale_a=scale_a, scale_b=scale_b, bias=bias
    )
    a, b, scale_a, scale_b, bias = call.tensors
    m, n, k = _sizes(call, a, b)
    a_dtype = call.dtype("a", among=LARGEST)
    b_dtype = call.dtype("b", among=partners_of(a_dtype))
    result = chosen_dtype(call, "out_dtype", out_dtype, FLOATS)
    block = _block_size(call, block, LONGEST_BLOCK)
    require_rank(call, "scale_a", scale_a, 0, 1, 2)
    require_rank(call, "scale_b", scale_b, 0, 1, 2)
    scale_a, block_m, a_varies = _scales(call, "scale_a", scale_a, m, k, block)
    scale_b, block_n, b_varies = _scales(call, "scale_b", scale_b, n, k, block)
    if bias is not None:
        call.dtype("bias", among=(result,))
        call.require_shape("bias", (n,))
    c = call.output((m, n), result)
    b, transposed = oriented(call, b, -2)
    spec = _scaled_spec(
        a_dtype,
        b_dtype,
        result,
        block_m,
        block_n,
        block if a_varies or b_varies else None,
        bias is not None,
        transposed_b=transposed,
        few_rows=m <= FEW_ROWS,
    )
    call.run(spec, a, b, scale_a, scale_b, *([] if bias is None else [bias]), c)
    return call.finish(c)


def quantise(
    x: Tensor,
    dtype: Any = "f8e4m3",
    block: tuple[int | None, int | None] = (1, 128),
) -> tuple[Tensor, Tensor]:
    """A matrix in fp8 or int8, and the f32 scale by which to multiply each block of it.

    None in `block` stands for a whole axis.
    """
    call = Call("quantise", x=x)
    (x,) = call.tensors
    require_rank(call, "x", x, 2)
    spec = _quantise_spec(call.dtype(), chosen_dtype(call, "dtype", dtype, LARGEST))
    if not isinstance(block, tuple | list) or len(block) != 2:
        hint = "pass its rows and columns, such as (1, 128)"
        raise call.error("argument-range", f"block is {block!r}", hint)
    sizes, counts = [], []
    for size, extent in zip(block, x.shape, strict=True):
        whole = max(extent, 1)
        sizes.append(whole if size is None else min(_block_size(call, size), whole))
        counts.append(1 if size is None else -(-extent // sizes[-1]))
    down, across = call.arrays.strides(x)
    # The kernel runs along rows, so narrow blocks are turned to lie that way.
    is_narrow = min(sizes) < min(_WIDE, max(sizes))
    turned = sizes[0] > sizes[1] if is_narrow else down == 1 and across != 1
    step = -1 if turned else 1
    order = (0, 1)[::step]
    q, scales = call.empty(x.shape, spec.to, order), call.empty(counts, "f32", order)
    x, *results = (call.arrays.permute(t, order) for t in (x, scales, q))
    peaks = call.empty((x.shape[0], counts[order[1]]), "f32")
    call.run(spec, x, *sizes[::step], peaks, *results)
    return call.export(q), call.export(scales)
