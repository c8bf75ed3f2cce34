"""Operators have no gradients, so a backward pass through one must fail."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from typing import Any

from ..runtime.tensors.pytorch import loaded_torch
from .arrays import Tensor


def _forward(context: Any, name: str, result: list[Tensor], *inputs: Tensor) -> Tensor:
    context.op = name
    return result[0].detach()


def _backward(context: Any, *gradients: Tensor) -> None:
    raise NotImplementedError(
        f"cotile.ops.{context.op} has no gradient: call it under torch.no_grad(), "
        "or from a torch.autograd.Function of your own"
    )


@cache
def _dead_end() -> Any:
    methods = {"forward": staticmethod(_forward), "backward": staticmethod(_backward)}
    return type("CotileOperator", (loaded_torch().autograd.Function,), methods)


def without_gradient(name: str, result: Tensor, inputs: Sequence[Tensor]) -> Tensor:
    """`result`, as a function of `inputs` that refuses to be differentiated."""
    return _dead_end().apply(name, [result], *inputs)
