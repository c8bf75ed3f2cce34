"""The activations that a kernel can fuse: the macros of `sources/activations.h`."""

from __future__ import annotations

from .spec import require_choice

ACTIVATIONS = (
    "relu",
    "relu6",
    "gelu",
    "gelu_tanh",
    "silu",
    "sigmoid",
    "tanh",
    "hardsigmoid",
    "hardswish",
)


def require_activation(activation: object) -> None:
    require_choice("activation", activation, (None, *ACTIVATIONS))


def activation_macro(activation: str | None) -> str:
    """The value to give a source's `ACTIVATION`, which it calls on an f32."""
    return (activation or "identity").upper()
