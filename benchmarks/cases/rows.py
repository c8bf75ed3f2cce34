"""Softmax, layer norm and RMS norm."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from math import prod

import torch
from torch.nn import functional

from cotile import ops

from . import Case, Run

F32, F16, BF16 = torch.float32, torch.float16, torch.bfloat16
TOLERANCES = {F32: 1e-4, F16: 2e-3, BF16: 1.6e-2}
_Norm = tuple[str, tuple[int, ...], torch.dtype]

SOFTMAX = [
    ("BERT scores", (8, 12, 128, 128), -1, F32),
    ("GPT-2 scores", (1, 12, 1024, 1024), -1, F32),
    ("ViT-B scores", (4, 12, 197, 197), -1, F32),
    ("Swin-T scores", (64, 3, 49, 49), -1, F32),
    ("Llama decode scores", (1, 32, 1, 2048), -1, F32),
    ("Llama scores", (1, 32, 256, 256), -1, BF16),
    ("GPT-2 logits", (1, 50257), -1, F32),
    ("Llama 3 logits", (8, 128256), -1, F16),
    ("ImageNet logits", (1, 1000), -1, F32),
    ("Mixtral router", (2048, 8), -1, F32),
    ("DeepLab classes", (1, 21, 256, 256), 1, F32),
]
LOG_SOFTMAX = [("BERT logits, log", (128, 30522), -1, F32)]
LAYER_NORM: list[_Norm] = [
    ("GPT-2, one token", (1, 1, 768), F32),
    ("BERT", (8, 128, 768), F32),
    ("ViT-L", (4, 197, 1024), F32),
    ("Swin-T", (2, 3136, 96), F32),
    ("Whisper large", (1, 1500, 1280), F16),
    ("GPT-J", (1, 512, 4096), BF16),
]
RMS_NORM: list[_Norm] = [
    ("Llama, one token", (1, 1, 4096), F32),
    ("Llama", (1, 512, 4096), F32),
    ("Llama", (1, 512, 4096), BF16),
    ("T5-base", (8, 128, 768), F32),
    ("Qwen3 heads", (1, 256, 32, 128), F16),
]


def _softmax(
    name: str, axis: int, shape: tuple[int, ...], dtype: torch.dtype
) -> tuple[Run, Run]:
    x = torch.randn(shape).to(dtype) * 3
    ours, theirs = getattr(ops, name), getattr(torch, name)
    return lambda: ours(x, axis), lambda: theirs(x, axis)


def _layer_norm(shape: tuple[int, ...], dtype: torch.dtype) -> tuple[Run, Run]:
    x, last = torch.randn(shape).to(dtype), shape[-1:]
    weight, bias = torch.randn(2, *last).to(dtype)
    return (
        lambda: ops.layer_norm(x, weight, bias),
        lambda: functional.layer_norm(x, last, weight, bias),
    )


def _rms_norm(shape: tuple[int, ...], dtype: torch.dtype) -> tuple[Run, Run]:
    x, last = torch.randn(shape).to(dtype), shape[-1:]
    weight = torch.randn(last).to(dtype)
    return (
        lambda: ops.rms_norm(x, weight, 1e-6),
        lambda: functional.rms_norm(x, last, weight, 1e-6),
    )


def label(model: str, shape: tuple[int, ...], dtype: torch.dtype) -> str:
    kind = {F32: "f32", F16: "f16", BF16: "bf16"}[dtype]
    return f"{model} {'x'.join(map(str, shape))} {kind}"


def _case(
    group: str,
    prepare: Callable[..., tuple[Run, Run]],
    model: str,
    shape: tuple[int, ...],
    dtype: torch.dtype,
) -> Case:
    return Case(
        group,
        label(model, shape, dtype),
        partial(prepare, shape, dtype),
        TOLERANCES[dtype],
        moved=2 * prod(shape) * dtype.itemsize,
    )


def cases() -> Iterator[Case]:
    for name, listed in (("softmax", SOFTMAX), ("log_softmax", LOG_SOFTMAX)):
        for model, shape, axis, dtype in listed:
            yield _case("softmax", partial(_softmax, name, axis), model, shape, dtype)
    for row in LAYER_NORM:
        yield _case("layer norm", _layer_norm, *row)
    for row in RMS_NORM:
        yield _case("RMS norm", _rms_norm, *row)
