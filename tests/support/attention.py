"""Attention in float64, in which a hidden key takes no part in a row."""

import numpy as np


def reference(
    q,
    k,
    v,
    causal=False,
    mask=None,
    scale=None,
    align="top_left",
    window=None,
    lengths=None,
    sinks=None,
):
    """The result and its statistics, with the arguments of `ops.attention`."""
    q, k, v = (x.astype(np.float64) for x in (q, k, v))
    (batches, heads, queries, size), keys = q.shape, k.shape[2]
    k, v = (np.repeat(x, heads // k.shape[1], axis=1) for x in (k, v))
    if mask is None:
        mask = np.array(True)
    bias = np.where(mask, 0, -np.inf) if mask.dtype == bool else mask.astype(float)
    length = np.reshape(keys if lengths is None else lengths, (-1, 1, 1, 1))
    place = np.arange(queries)[:, None] + (align != "top_left") * (length - queries)
    ahead = np.arange(keys) - place
    before, after = (np.inf if n is None else n for n in window or (None, None))
    seen = (bias != -np.inf) & (np.arange(keys) < length)
    seen = seen & (ahead >= -before) & (ahead <= (0 if causal else after))
    seen = np.broadcast_to(seen, (batches, heads, queries, keys))
    with np.errstate(all="ignore"):
        scores = q @ k.swapaxes(2, 3) * (size**-0.5 if scale is None else scale)
        scores = np.where(seen, scores + bias, -np.inf)
        sink = np.full(heads, -np.inf) if sinks is None else sinks.astype(float)
        sink = np.broadcast_to(sink[:, None, None], (batches, heads, queries, 1))
        scores = np.concatenate([scores, sink], 3)
        peak = scores.max(3, keepdims=True)
        weights = np.exp(scores - np.where(peak == -np.inf, 0, peak))
        total = weights.sum(3, keepdims=True)
        sums = (weights[..., :-1, None] * v[:, :, None]).sum(3, where=seen[..., None])
        return np.where(total == 0, 0, sums / total), (peak + np.log(total))[..., 0]


def paginate(k, v, lengths, page, slots):
    """Shuffled pools in which all that is unused holds NaN, and their table."""
    batches, heads = k.shape[:2]
    table = np.random.default_rng(0).permutation(batches * slots)
    table = table.reshape(batches, slots).astype(lengths.dtype)
    pools = []
    for x in (k, v):
        pool = np.full((table.size, page, heads, x.shape[3]), np.nan, x.dtype)
        for batch, length in enumerate(lengths):
            slot, at = np.divmod(np.arange(length), page)
            pool[table[batch, slot], at] = x[batch, :, :length].swapaxes(0, 1)
        pools.append(pool.swapaxes(1, 2))
    table[np.arange(slots) * page >= lengths[:, None]] = -1
    return *pools, table
