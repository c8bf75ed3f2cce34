"""Activations, and their gradients.

A `*_gradient(dy, x)` is `dy` times the slope at `x`, the activation's *input*.
"""

from __future__ import annotations

from math import inf

from ..diagnostics import Diagnostic, LaunchError
from .arrays import Tensor
from .elementwise import unary
from .mapping import apply_mode

relu, relu6, silu, sigmoid, tanh, hardsigmoid, hardswish = (
    unary(name, module=__name__)
    for name in ("relu", "relu6", "silu", "sigmoid", "tanh", "hardsigmoid", "hardswish")
)


def _forward(op: str, x: Tensor, out: Tensor, *parameters: float) -> Tensor:
    return apply_mode(op, op, out, {"x": x}, *parameters)


def _gradient(op: str, dy: Tensor, x: Tensor, out: Tensor, *values: float) -> Tensor:
    return apply_mode(op, op, out, {"dy": dy, "x": x}, *values)


def _gelu_mode(op: str, approximate: str) -> str:
    if not isinstance(approximate, str) or approximate not in ("none", "tanh"):
        message = f"{op}: 'approximate' is {approximate!r}"
        hint = 'pass "none" or "tanh"'
        raise LaunchError(Diagnostic("argument-range", message, hint=hint))
    return op if approximate == "none" else op.replace("gelu", "gelu_tanh")


def gelu(x: Tensor, approximate: str = "none", *, out: Tensor = None) -> Tensor:
    return apply_mode("gelu", _gelu_mode("gelu", approximate), out, {"x": x})


def leaky_relu(
    x: Tensor, negative_slope: float = 0.01, *, out: Tensor = None
) -> Tensor:
    return _forward("leaky_relu", x, out, negative_slope)


def clipped_relu(
    x: Tensor,
    lower: float = 0.0,
    upper: float = inf,
    slope: float = 0.0,
    *,
    out: Tensor = None,
) -> Tensor:
    """`lower + slope * (x - lower)` below `lower`, and else `minimum(x, upper)`."""
    return _forward("clipped_relu", x, out, lower, upper, slope)


def elu(x: Tensor, alpha: float = 1.0, *, out: Tensor = None) -> Tensor:
    return _forward("elu", x, out, alpha)


def swish(x: Tensor, beta: float = 1.0, *, out: Tensor = None) -> Tensor:
    """`x * sigmoid(beta * x)`."""
    return _forward("swish", x, out, beta)


def softplus(
    x: Tensor, beta: float = 1.0, threshold: float = 20.0, *, out: Tensor = None
) -> Tensor:
    return _forward("softplus", x, out, beta, threshold)


def relu_gradient(
    dy: Tensor,
    x: Tensor,
    lower: float = 0.0,
    upper: float = inf,
    slope: float = 0.0,
    *,
    out: Tensor = None,
) -> Tensor:
    """Of `clipped_relu`, and so of `relu`. At each bound the slope is the left one."""
    return _gradient("relu_gradient", dy, x, out, lower, upper, slope)


def gelu_gradient(
    dy: Tensor, x: Tensor, approximate: str = "none", *, out: Tensor = None
) -> Tensor:
    mode = _gelu_mode("gelu_gradient", approximate)
    return apply_mode("gelu_gradient", mode, out, {"dy": dy, "x": x})


def sigmoid_gradient(dy: Tensor, x: Tensor, *, out: Tensor = None) -> Tensor:
    return _gradient("sigmoid_gradient", dy, x, out)


def tanh_gradient(dy: Tensor, x: Tensor, *, out: Tensor = None) -> Tensor:
    return _gradient("tanh_gradient", dy, x, out)


def elu_gradient(
    dy: Tensor, x: Tensor, alpha: float = 1.0, *, out: Tensor = None
) -> Tensor:
    return _gradient("elu_gradient", dy, x, out, alpha)


def swish_gradient(
    dy: Tensor, x: Tensor, beta: float = 1.0, *, out: Tensor = None
) -> Tensor:
    """With the default `beta`, of `silu`."""
    return _gradient("swish_gradient", dy, x, out, beta)


def softplus_gradient(
    dy: Tensor,
    x: Tensor,
    beta: float = 1.0,
    threshold: float = 20.0,
    *,
    out: Tensor = None,
) -> Tensor:
    return _gradient("softplus_gradient", dy, x, out, beta, threshold)
