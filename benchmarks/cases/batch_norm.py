"""Batch norm, on the activations of ResNet-50 and MobileNetV2."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from math import prod

import torch
from torch.nn import functional

from cotile import ops

from . import Case, Run
from .rows import BF16, F32, TOLERANCES, label

PLANES, LAST = torch.contiguous_format, torch.channels_last
SHAPES = [
    ("inference", "ResNet stem", (1, 64, 112, 112), PLANES, F32),
    ("inference", "ResNet stage 4", (8, 2048, 7, 7), PLANES, F32),
    ("inference", "ResNet stage 1", (8, 256, 56, 56), LAST, BF16),
    ("inference", "MobileNetV2", (1, 96, 14, 14), LAST, F32),
    ("training", "ResNet stage 2", (16, 128, 28, 28), PLANES, F32),
    ("training", "ResNet stage 4", (32, 512, 7, 7), PLANES, F32),
    ("training", "ResNet stage 1", (16, 64, 56, 56), LAST, F32),
    ("backward", "ResNet stage 2", (16, 128, 28, 28), PLANES, F32),
    ("backward", "ResNet stage 3", (16, 1024, 14, 14), LAST, F32),
]


def _prepare(
    step: str, shape: tuple[int, ...], format: torch.memory_format, dtype: torch.dtype
) -> tuple[Run, Run]:
    x, dy = (torch.randn(shape).to(dtype, memory_format=format) for _ in range(2))
    mean, variance, weight, bias = (torch.rand(shape[1]) + 0.5 for _ in range(4))
    if step != "backward":
        args = x, mean, variance, weight, bias, step == "training"
        return lambda: ops.batch_norm(*args), lambda: functional.batch_norm(*args)
    _, *saved = torch.native_batch_norm(x, weight, bias, None, None, True, 0.1, 1e-5)
    backward = torch.ops.aten.native_batch_norm_backward.default
    return (
        lambda: ops.batch_norm_backward(dy, x, weight, *saved)[0],
        lambda: backward(dy, x, weight, None, None, *saved, True, 1e-5, [True] * 3)[0],
    )


def cases() -> Iterator[Case]:
    for step, model, shape, format, dtype in SHAPES:
        layout = "NHWC" if format is LAST else "NCHW"
        yield Case(
            "batch norm",
            f"{step}, {label(model, shape, dtype)} {layout}",
            partial(_prepare, step, shape, format, dtype),
            TOLERANCES[dtype],
            moved=(3 if step == "backward" else 2) * prod(shape) * dtype.itemsize,
        )
