"""Pointwise operators and pooling."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial

import torch
from torch.nn import functional

from cotile import ops

from . import Case, Run

Maker = Callable[[], torch.Tensor]


def _normal(*shape: int, dtype: torch.dtype = torch.float32) -> Maker:
    return lambda: torch.randn(shape).to(dtype)


def _pixels(*shape: int) -> Maker:
    return lambda: torch.randn(shape).to(memory_format=torch.channels_last)


def _case(
    group: str, name: str, op: str, *arguments: object, **options: object
) -> Case:
    """An argument that can be called makes a tensor."""

    def prepare() -> tuple[Run, Run]:
        values = [item() if callable(item) else item for item in arguments]
        theirs = _PEERS.get(op) or getattr(functional, op, None) or getattr(torch, op)
        ours = getattr(ops, op)
        return partial(ours, *values, **options), partial(theirs, *values, **options)

    tolerance = 1e-2 if "f16" in name else 1e-5
    return Case(group, f"{name}: {op}", prepare, tolerance, counted=False)


def _causal_mask() -> torch.Tensor:
    return torch.ones(512, 512, dtype=torch.bool).tril()


_PEERS = {"gelu_gradient": torch.ops.aten.gelu_backward}


def cases() -> Iterator[Case]:
    point = partial(_case, "pointwise")
    stage, hidden = _pixels(8, 64, 56, 56), _normal(512, 3072)
    yield point("ResNet-18 shortcut, batch 8", "add", stage, stage)
    yield point("ResNet-18 stem", "relu", _normal(1, 64, 112, 112))
    yield point("ResNet-18 stage 4", "relu", _normal(1, 512, 7, 7))
    yield point("ResNet-50 bias", "add", _normal(8, 256, 14, 14), _normal(256, 1, 1))
    gated, gate = _pixels(8, 240, 28, 28), _normal(8, 240, 1, 1)
    yield point("EfficientNet-B0 gate", "mul", gated, gate)
    yield point("BERT MLP", "gelu", hidden)
    yield point("BERT MLP", "gelu_gradient", hidden, hidden)
    yield point("GPT-2 MLP, tanh", "gelu", hidden, approximate="tanh")
    scores = _normal(1, 12, 512, 512)
    yield point("GPT-2 causal mask", "where", _causal_mask, scores, -1e4)
    yield point("GPT-2 scores", "gt", scores, 0.5)
    narrow = _normal(128, 11008, dtype=torch.bfloat16)
    yield point("Llama-2 7B gate, bf16", "silu", narrow)
    yield point("Llama-2 7B gate, bf16", "mul", narrow, narrow)

    for layout, make in ("NCHW", _normal), ("NHWC", _pixels):
        pool = partial(_case, "pooling")
        yield pool(
            f"ResNet-18 stem, {layout}", "max_pool2d", make(1, 64, 112, 112), 3, 2, 1
        )
        yield pool(f"VGG-16 stage 4, {layout}", "max_pool2d", make(4, 512, 28, 28), 2)
        yield pool(f"ResNet-50 head, {layout}", "avg_pool2d", make(8, 2048, 7, 7), 7)
        yield pool(
            f"Inception-v3, {layout}", "avg_pool2d", make(1, 768, 17, 17), 3, 1, 1
        )
