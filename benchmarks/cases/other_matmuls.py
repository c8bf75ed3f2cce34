"""Split-K, grouped, 8-bit and sparse products, beside the nearest that PyTorch has."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import torch

from cotile import ops

from . import Case, Run

FP8 = torch.float8_e4m3fn


def deep(m: int, n: int, k: int) -> tuple[Run, Run]:
    x, weight = torch.randn(m, k), torch.randn(n, k)
    return lambda: ops.matmul(x, weight.T), lambda: x @ weight.T


def experts(
    dtype: torch.dtype, rows: int, count: int, k: int, n: int
) -> tuple[Run, Run]:
    x, weights = torch.randn(rows, k).to(dtype), torch.randn(count, n, k).to(dtype).mT
    sizes = torch.randint(count, (rows,)).bincount(minlength=count)
    args = x, weights, sizes.cumsum(0).int()
    return lambda: ops.grouped_matmul(*args), lambda: torch._grouped_mm(*args)


def int8(m: int, n: int, k: int) -> tuple[Run, Run]:
    x, weight = (torch.randint(-64, 64, (rows, k), dtype=torch.int8) for rows in (m, n))
    return lambda: ops.int8_matmul(x, weight.T), lambda: torch._int_mm(x, weight.T)


def fp8(m: int, n: int, k: int) -> tuple[Run, Run]:
    """PyTorch dequantises both operands, and multiplies them in f32."""
    x, x_scales = ops.quantise(torch.randn(m, k), FP8, (1, 128))
    w, w_scales = ops.quantise(torch.randn(n, k), FP8, (128, 128))

    def theirs() -> torch.Tensor:
        a = x.float().view(m, -1, 128).mul_(x_scales[..., None])
        b = w.float().view(n // 128, 128, -1, 128).mul_(w_scales[:, None, :, None])
        return (a.view(m, k) @ b.view(n, k).T).bfloat16()

    return lambda: ops.scaled_matmul(x, w.T, x_scales, w_scales.T), theirs


def quantise(m: int, n: int) -> tuple[Run, Run]:
    x = torch.randn(m, n).bfloat16()

    def theirs() -> torch.Tensor:
        blocks = x.view(m, -1, 128).float()
        scales = blocks.abs().amax(2, keepdim=True) / torch.finfo(FP8).max
        return (blocks / scales).to(FP8).view(m, n).view(torch.int8)

    return lambda: ops.quantise(x, FP8)[0].view(torch.int8), theirs


def sparse(m: int, n: int, k: int) -> tuple[Run, Run]:
    """PyTorch multiplies the same matrix with its zeros."""
    fours, x = torch.randn(m * k // 4, 4), torch.randn(n, k)
    weight = fours.scatter(1, fours.abs().argsort()[:, :2], 0).view(m, k)
    compressed = ops.compress_sparse(weight)
    return lambda: ops.sparse_matmul(*compressed, x.T), lambda: weight @ x.T


def cases() -> Iterator[Case]:
    f32, bf16 = torch.float32, torch.bfloat16
    for group, name, prepare, tolerance in (
        ("deep K", "LoRA rank 16 on Llama 3 8B, 8 tokens", (deep, 8, 16, 14336), 1e-4),
        ("deep K", "Atari DQN head, batch 32", (deep, 32, 512, 3136), 1e-4),
        (
            "grouped",
            "Granite 1B experts, f32 prompt",
            (experts, f32, 1024, 32, 1024, 512),
            1e-4,
        ),
        (
            "grouped",
            "Granite 1B experts, bf16 prompt",
            (experts, bf16, 1024, 32, 1024, 512),
            2e-2,
        ),
        (
            "grouped",
            "Granite 1B experts, bf16 decode",
            (experts, bf16, 8, 32, 1024, 512),
            2e-2,
        ),
        ("int8", "BERT-base MLP, 384 tokens", (int8, 384, 3072, 768), 0),
        ("int8", "Llama 2 7B projection, decode", (int8, 1, 4096, 4096), 0),
        ("fp8", "Qwen3 1.7B projection, 256 tokens", (fp8, 256, 2048, 2048), 2e-2),
        ("fp8", "Qwen3 1.7B projection, decode", (fp8, 1, 2048, 2048), 2e-2),
        ("fp8", "Qwen3 1.7B activations, quantising", (quantise, 256, 2048), 0),
        ("2:4 sparse", "BERT-base MLP, 384 tokens", (sparse, 3072, 384, 768), 1e-4),
        ("2:4 sparse", "Qwen3 1.7B projection, decode", (sparse, 2048, 1, 2048), 1e-4),
    ):
        yield Case(group, name, partial(*prepare), tolerance, counted=False)
