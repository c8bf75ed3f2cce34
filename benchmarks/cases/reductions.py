"""Reductions."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import torch

from cotile import ops

from . import Case, Run
from .rows import BF16, F32, TOLERANCES, label

Axes = int | tuple[int, ...]

SHAPES: list[tuple[str, str, tuple[int, ...], Axes, torch.dtype]] = [
    ("mean", "ResNet-50 pooling", (8, 2048, 7, 7), (2, 3), F32),
    ("mean", "sentence embedding", (32, 128, 768), 1, F32),
    ("sum", "BERT bias gradient", (1024, 3072), 0, F32),
    ("sum", "convolution bias gradient", (16, 128, 28, 28), (0, 2, 3), F32),
    ("sum", "loss", (1024, 4096), (0, 1), BF16),
    ("amax", "quantisation scales", (512, 4096), 1, F32),
    ("vector_norm", "gradient clipping", (3072, 768), (0, 1), F32),
    ("argmax", "GPT-2 logits", (1, 50257), 1, F32),
    ("argmax", "DeepLab classes", (1, 21, 256, 256), 1, F32),
]


def _prepare(
    name: str, shape: tuple[int, ...], axis: Axes, dtype: torch.dtype
) -> tuple[Run, Run]:
    x = torch.rand(shape).to(dtype)
    ours, theirs = getattr(ops, name), getattr(torch, name, torch.linalg.vector_norm)
    return lambda: ours(x, axis=axis), lambda: theirs(x, dim=axis)


def cases() -> Iterator[Case]:
    for name, use, shape, axis, dtype in SHAPES:
        yield Case(
            "reductions",
            f"{name} over {axis}, {label(use, shape, dtype)}",
            partial(_prepare, name, shape, axis, dtype),
            0 if name == "argmax" else max(TOLERANCES[dtype], 1e-3),
            counted=False,
        )
