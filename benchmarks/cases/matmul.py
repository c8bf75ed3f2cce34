"""Dense products. A shape is M x K x N."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import torch
from torch.nn import functional

from cotile import ops

from . import Case, Run

# `linear` has weights of [N, K] and a bias, `addmm` of [K, N] and a bias.
_LAYERS = (
    ("BERT-base attention output", "linear", 128, 768, 768),
    ("BERT-large MLP down", "linear", 512, 4096, 1024),
    ("ViT-B/16 QKV", "linear", 197, 768, 2304),
    ("GPT-2 MLP up", "addmm", 1024, 768, 3072),
    ("GPT-2 QKV, short prompt", "addmm", 24, 768, 2304),
    ("GPT-2 MLP down, decode", "addmm", 1, 3072, 768),
    ("GPT-2 LM head, decode", "linear", 1, 768, 50257),
    ("Llama-7B projection, decode", "linear", 1, 4096, 4096),
    ("Llama-7B MLP up, 4 sequences", "linear", 4, 4096, 11008),
    ("Llama-3.2-1B MLP down, 16 sequences", "linear", 16, 8192, 2048),
    ("ResNet-18 classifier", "linear", 8, 512, 1000),
    ("MiniLM attention output", "linear", 32, 384, 384),
)
_NARROW_LAYERS = tuple(_LAYERS[n] for n in (0, 2, 4, 5, 7, 9))
# Heads, then M, K and N, and whether the second operand is stored transposed.
_HEADS = (
    ("BERT-base scores", 12, 128, 64, 128, True),
    ("ViT-B/16 weights x values", 12, 197, 197, 64, False),
)
_TOLERANCES = {torch.float32: 1e-4, torch.float16: 4e-3, torch.bfloat16: 2e-2}


def _layer(kind: str, m: int, k: int, n: int, dtype: torch.dtype) -> tuple[Run, Run]:
    x, bias = torch.randn(m, k).to(dtype), torch.randn(n).to(dtype)
    weight = torch.randn((n, k) if kind == "linear" else (k, n)).to(dtype)
    if kind == "linear":
        args = x, weight, bias
        return partial(ops.linear, *args), partial(functional.linear, *args)
    ours = partial(ops.matmul, x, weight, bias=bias)
    return ours, partial(torch.addmm, bias, x, weight)


def _heads(heads: int, m: int, k: int, n: int, transposed: bool) -> tuple[Run, Run]:
    a = torch.randn(1, heads, m, k)
    b = torch.randn(1, heads, n, k).mT if transposed else torch.randn(1, heads, k, n)
    return partial(ops.matmul, a, b), partial(torch.matmul, a, b)


def _fused(m: int, k: int, n: int) -> tuple[Run, Run]:
    args = torch.randn(m, k), torch.randn(n, k) / k**0.5, torch.randn(n)

    def layer(*args: torch.Tensor) -> torch.Tensor:
        return functional.gelu(functional.linear(*args))

    compiled = torch.compile(layer, dynamic=False)
    return partial(ops.linear, *args, "gelu"), partial(compiled, *args)


def cases() -> Iterator[Case]:
    for group, dtype, layers in (
        ("matmul f32", torch.float32, _LAYERS),
        ("matmul f16", torch.float16, _NARROW_LAYERS),
        ("matmul bf16", torch.bfloat16, _NARROW_LAYERS),
    ):
        for name, kind, m, k, n in layers:
            prepare = partial(_layer, kind, m, k, n, dtype)
            yield Case(group, f"{name} {m}x{k}x{n}", prepare, _TOLERANCES[dtype])
    for name, heads, m, k, n, transposed in _HEADS:
        prepare = partial(_heads, heads, m, k, n, transposed)
        yield Case("matmul f32", f"{name} {heads} of {m}x{k}x{n}", prepare)
    name = "BERT-base MLP up 512x768x3072, beside torch.compile"
    yield Case("fused bias and GELU", name, partial(_fused, 512, 768, 3072))
