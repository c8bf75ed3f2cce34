"""Attention, over whole or paged keys."""

from __future__ import annotations

import math
import numbers
from functools import lru_cache
from typing import Any

import numpy as np

from ..arch import host_cpu
from ..kernels.attention import FEW_ROWS, INDICES, AttentionSpec
from ..kernels.spec import FLOATS, is_gpu
from ..runtime.cpu.threads import get_num_threads
from .arrays import Tensor
from .call import Call
from .parameters import flag, number

Window = tuple[int | None, int | None]

# A side of a window that reaches every key, and cannot overflow in a sum.
_UNBOUNDED = 1 << 60
_ALIGNMENTS = {"top_left": False, "bottom_right": True}
# Keys are split among blocks until a device has enough of those.
_GPU_BLOCKS = 256
_KEYS_WORTH_A_BLOCK = 256
_FEW_ROW_TILES = (1, 2, 4, 6, 8, 16)
_USUAL_ROWS = 64

_spec = lru_cache(maxsize=1024)(AttentionSpec)


def attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    causal: bool = False,
    mask: Tensor = None,
    scale: float | None = None,
    *,
    align: str = "top_left",
    window: Window | None = None,
    lengths: Tensor = None,
    sinks: Tensor = None,
    return_stats: bool = False,
    out: Tensor = None,
) -> Any:
    """`softmax(scale * q @ k^T + mask) @ v` on `[B, H, S, D]`.

    k and v may have fewer heads than q. `mask` holds True where a query sees a key, or
    is added to the scores. Batch `b` has only its first `lengths[b]` keys. `causal`
    hides the keys after a query's place, and `window` all but `(before, after)` it;
    with `align="bottom_right"` the last query's place is the last key. `sinks` has one
    more score for each head, whose value is zero. `return_stats` gives also the log of
    each row's sum of exponentials, as f32 `[B, H, S]`.
    """
    tensors = {"table": None, "lengths": lengths, "mask": mask, "sinks": sinks}
    call = Call("attention", out, q=q, k=k, v=v, **tensors)
    if not isinstance(align, str) or align not in _ALIGNMENTS:
        hint = f"pass one of {', '.join(_ALIGNMENTS)}"
        raise call.error("argument-range", f"'align' is {align!r}", hint)
    band = *_band(call, causal, window), _ALIGNMENTS[align]
    return _attend(call, scale, band, return_stats)


def paged_attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    table: Tensor,
    lengths: Tensor,
    causal: bool = True,
    scale: float | None = None,
    *,
    window: Window | None = None,
    sinks: Tensor = None,
    return_stats: bool = False,
    out: Tensor = None,
) -> Any:
    """`attention` of the newest tokens, with k and v as `[pages, H, page size, D]`.

    Key `n` of batch `b` lies in page `table[b, n // page size]`, if `n < lengths[b]`.
    """
    tensors = {"table": table, "lengths": lengths, "mask": None, "sinks": sinks}
    call = Call("paged_attention", out, q=q, k=k, v=v, **tensors)
    _require_rank(call, "table", call.tensors[3], ("B", "pages of a sequence"))
    _require_rank(call, "lengths", call.tensors[4], ("B",))
    return _attend(call, scale, (*_band(call, causal, window), True), return_stats)


def _attend(
    call: Call, scale: float | None, band: tuple[int, int, bool], with_stats: bool
) -> Any:
    q, k, v, table, lengths, mask, sinks = call.tensors
    batches, heads, queries, size, kv_heads, keys, value_size = _sizes(call)
    dtype = call.dtype("q", "k", "v")
    extras, fields = [], dict[str, Any]()
    if table is not None:
        call.require_shape("table", (batches, table.shape[1]))
        fields["page_size"], keys = keys, keys * table.shape[1]
        extras.append(table)
    if lengths is not None:
        call.require_shape("lengths", (batches,))
        fields["lengths"] = call.dtype("lengths", "table", among=INDICES)
        extras.append(lengths)
    if mask is not None:
        fields["mask"] = call.dtype("mask", among=("i1", *FLOATS))
        extras.append(_mask(call, mask, (batches, heads, queries, keys)))
    if sinks is not None:
        call.require_shape("sinks", (heads,))
        fields["sinks"] = call.dtype("sinks")
        extras.append(sinks)
    scale = 1 / math.sqrt(size) if scale is None else number(call, "'scale'", scale)
    with_stats = flag(call, "return_stats", with_stats)
    # As in torch, q in the order [B, S, H, D] gives a result in that order.
    strides = call.arrays.strides(q) if heads > 1 and queries > 1 else None
    order = (0, 2, 1, 3) if strides and 0 < strides[1] < strides[2] else None
    o = call.output((batches, heads, queries, value_size), dtype, order)
    if with_stats:
        fields["stats"] = True
        extras.append(stats := call.empty((batches, heads, queries), "f32"))
    if batches and heads and queries:
        group = heads // kv_heads
        blocks = batches * kv_heads * -(-queries * group // _USUAL_ROWS)
        busy = _GPU_BLOCKS if is_gpu(call.target) else get_num_threads()
        if (parts := min(busy // blocks, keys // _KEYS_WORTH_A_BLOCK)) > 1:
            fields["split"] = True
            extras.append(call.empty((*q.shape[:3], parts, value_size + 2), "f32"))
        rows = group if queries == 1 else _row_class(queries * group)
        if dtype == "bf16" and not is_gpu(call.target) and queries * group > FEW_ROWS:
            fields["narrow"] = host_cpu().has_amx
        spec = _spec(dtype, size, value_size, group, rows=rows, **fields)
        call.run(spec, q, k, v, o, *extras, scale, *band)
    return (call.finish(o), call.export(stats)) if with_stats else call.finish(o)


def _row_class(rows: int) -> int | None:
    """Few enough values that a model compiles few kernels. None is for long ones."""
    if rows <= _FEW_ROW_TILES[-1]:
        return next(tile for tile in _FEW_ROW_TILES if rows <= tile)
    if rows > 512:
        return None
    # A narrower tile is a little slower, so it has to save more than a few rows.
    tile = min((64, 48, 32), key=lambda tile: -(-rows // tile) * (tile + 2))
    return None if tile == 64 else tile


def _require_rank(call: Call, name: str, x: Tensor, axes: tuple[str, ...]) -> None:
    if x is None or x.ndim != len(axes):
        problem = "is None" if x is None else f"has the shape {list(x.shape)}"
        hint = f"pass a tensor of [{', '.join(axes)}]"
        raise call.error("argument-rank", f"'{name}' {problem}", hint)


def _sizes(call: Call) -> tuple[int, ...]:
    """The extents of q, then the heads and the length of k, and the last of v."""
    q, k, v, table = call.tensors[:4]
    for name, x in (("q", q), ("k", k), ("v", v)):
        _require_rank(call, name, x, ("B", "H", "S", "D"))
    (batches, heads, queries, size), (outer, kv_heads, keys, _) = q.shape, k.shape
    value_size = v.shape[3]
    call.require_shape("k", (batches if table is None else outer, kv_heads, keys, size))
    call.require_shape("v", (outer, kv_heads, keys, value_size))
    if heads % kv_heads if kv_heads else heads:
        problem = f"'q' has {heads} heads, and 'k' has {kv_heads}"
        raise call.error("argument-shape", problem, "give q a multiple of k's heads")
    if not size or not value_size or (table is not None and not keys):
        problem = f"'k' has the shape {list(k.shape)}, and 'v' {list(v.shape)}"
        hint = "give a head, and a page, a size of at least 1"
        raise call.error("argument-shape", problem, hint)
    return batches, heads, queries, size, kv_heads, keys, value_size


def _band(call: Call, causal: object, window: Window | None) -> tuple[int, int]:
    """How many keys a query sees before its own place, and after."""
    if not isinstance(causal, (int, np.bool_)):
        problem = f"'causal' is of type {type(causal).__name__}"
        raise call.error("argument-type", problem, "pass a bool, and a mask as mask=")
    if window is None:
        return _UNBOUNDED, 0 if causal else _UNBOUNDED
    given = window if isinstance(window, (tuple, list)) else ()
    sides = [_UNBOUNDED if side is None else side for side in given]
    if len(sides) != 2 or not all(
        isinstance(side, numbers.Integral) and side >= 0 for side in sides
    ):
        hint = "pass (before, after), each an int of at least 0, or None for no limit"
        raise call.error("argument-range", f"'window' is {window!r}", hint)
    before, after = (min(int(side), _UNBOUNDED) for side in sides)
    return before, 0 if causal else after


def _mask(call: Call, mask: Tensor, scores: tuple[int, ...]) -> Tensor:
    """A view of rank 4 with all the keys. The kernel broadcasts the other axes."""
    shape = (*[1] * (4 - mask.ndim), *mask.shape)
    if len(shape) > 4 or any(
        n not in (1, whole) for n, whole in zip(shape, scores, strict=True)
    ):
        problem = f"'mask' has the shape {list(mask.shape)}"
        hint = f"pass one that broadcasts to {list(scores)}"
        raise call.error("argument-shape", problem, hint)
    mask = call.arrays.broadcast(mask, (*shape[:3], scores[3]))
    # A mask that was expanded is as small as before.
    strides = call.arrays.strides(mask)[:3]
    return mask[tuple(slice(None if stride else 1) for stride in strides)]
