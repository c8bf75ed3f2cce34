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
        peak = scores.max(3, initial=-np.inf, keepdims=True)
        weights = np.exp(scores - np.where(peak == -np.inf, 0, peak))
        total = weights.sum(3, keepdims=True)
        sums = (weights[..., None] * v[:, :, None]).sum(3, where=seen[..., None])
        return np.where(total == 0, 0, sums / total), (peak + np.log(total))[..., 0]
