"""Attention beside `scaled_dot_product_attention`."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import torch
from torch.nn.functional import scaled_dot_product_attention

from cotile import ops

from . import Case, Run

_TOLERANCES = {torch.float32: 1e-4, torch.float16: 4e-3, torch.bfloat16: 2e-2}


def _heads(
    batches: int, heads: int, length: int, size: int, dtype: torch.dtype, *, view: bool
) -> torch.Tensor:
    """With `view`, as a projection leaves them: in the order [B, S, H, D]."""
    x = torch.randn(batches, length, heads, size, dtype=dtype).transpose(1, 2)
    return x if view else x.contiguous()


def _mask(kind: str, batches: int, heads: int, keys: int) -> torch.Tensor:
    if kind == "bias":
        return torch.randn(1, heads, keys, keys)
    lengths = torch.linspace(keys, keys * 3 // 4, batches)
    return torch.arange(keys) < lengths.reshape(-1, 1, 1, 1)


def _dense(
    name: str,
    shape: tuple[int, int, int, int],
    *,
    keys: int = 0,
    kv_heads: int = 0,
    causal: bool = False,
    mask: str = "",
    view: bool = False,
    dtype: torch.dtype = torch.float32,
) -> Case:
    batches, heads, queries, size = shape
    kv_shape = batches, kv_heads or heads, keys or queries, size

    def prepare() -> tuple[Run, Run]:
        q, k, v = (_heads(*s, dtype, view=view) for s in (shape, kv_shape, kv_shape))
        bias = _mask(mask, batches, heads, kv_shape[2]) if mask else None
        options = {"is_causal": causal, "enable_gqa": bool(kv_heads)}
        return (
            partial(ops.attention, q, k, v, causal, bias),
            partial(scaled_dot_product_attention, q, k, v, bias, **options),
        )

    label = f"{name}, {'x'.join(map(str, shape))}" + f" on {keys} keys" * bool(keys)
    return Case("attention", label, prepare, _TOLERANCES[dtype])


def _paged() -> tuple[Run, Run]:
    """torch has no paged attention, so it is given the same keys already gathered."""
    batches, heads, kv_heads, size, page, slots = 8, 32, 8, 128, 16, 32
    q = torch.randn(batches, heads, 1, size)
    pools = torch.randn(2, batches * slots, kv_heads, page, size)
    table = torch.randperm(batches * slots, dtype=torch.int32).reshape(batches, slots)
    lengths = torch.full((batches,), page * slots, dtype=torch.int32)
    k, v = pools[:, table].transpose(2, 3).flatten(3, 4)
    return (
        partial(ops.paged_attention, q, pools[0], pools[1], table, lengths),
        partial(scaled_dot_product_attention, q, k, v, enable_gqa=True),
    )


def cases() -> Iterator[Case]:
    llama = partial(_dense, kv_heads=8)
    yield _dense("BERT-base", (1, 12, 512, 64))
    yield _dense("BERT-base, padding mask", (8, 12, 128, 64), mask="padding", view=True)
    yield _dense("MiniLM, short", (4, 12, 24, 32), view=True)
    yield _dense("ViT-B/16", (4, 12, 197, 64), view=True)
    yield _dense("T5-small, position bias", (1, 8, 512, 64), mask="bias")
    yield _dense("Stable Diffusion, cross", (2, 8, 4096, 40), keys=77, view=True)
    yield _dense("GPT-2, causal", (1, 12, 1024, 64), causal=True)
    yield llama("Llama-3-8B, causal", (1, 32, 512, 128), causal=True, view=True)
    yield _dense("Pythia-70M, causal, long", (1, 8, 4096, 64), causal=True)
    yield llama(
        "Llama-3-8B, causal, bf16", (1, 32, 512, 128), causal=True, dtype=torch.bfloat16
    )
    yield _dense("Whisper-tiny, f16", (1, 6, 1500, 64), dtype=torch.float16)
    yield _dense("GPT-2, decode", (1, 12, 1, 64), keys=512)
    yield llama(
        "Llama-3-8B, decode, bf16", (1, 32, 1, 128), keys=2048, dtype=torch.bfloat16
    )
    yield Case("attention", "Llama-3-8B, paged decode, 8x32x1x128 on 512 keys", _paged)
