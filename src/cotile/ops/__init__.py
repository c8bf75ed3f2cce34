"""Operators on NumPy, torch and other tensors, with PyTorch's conventions.

An operator's module is imported when the operator is first used.
"""

from __future__ import annotations

from importlib import import_module
from typing import Any

# No module has the name of an operator, which importing it would hide.
_MODULES = {
    "custom": ("register_torch_op",),
    "attending": ("attention", "paged_attention"),
    "convolution": ("conv1d", "conv2d"),
    "convolution_backward": ("conv2d_backward_data", "conv2d_backward_weights"),
    "elementwise": (
        *("add", "sub", "mul", "div", "add_square", "maximum", "minimum", "clamp"),
        *("clone", "abs", "neg", "floor", "ceil", "sqrt", "rsqrt", "reciprocal"),
        *("exp", "log", "erf", "sin", "cos", "tan", "gen_index", "where"),
        *("eq", "ne", "lt", "le", "gt", "ge"),
        *("logical_and", "logical_or", "logical_not"),
    ),
    "nonlinear": (
        *("relu", "relu6", "leaky_relu", "clipped_relu", "elu", "gelu", "softplus"),
        *("silu", "swish", "sigmoid", "tanh", "hardsigmoid", "hardswish"),
        *("relu_gradient", "elu_gradient", "gelu_gradient", "softplus_gradient"),
        *("swish_gradient", "sigmoid_gradient", "tanh_gradient"),
    ),
    "pooling": ("max_pool2d", "avg_pool2d"),
    "dispatch": ("on_target",),
    "rows": ("softmax", "log_softmax", "layer_norm", "rms_norm"),
    "reductions": (
        *("sum", "mean", "prod", "amax", "amin", "vector_norm"),
        *("argmax", "argmin"),
    ),
    "batches": (
        *("batch_norm", "batch_norm_training"),
        *("batch_norm_inference", "batch_norm_backward"),
    ),
    "products": ("matmul", "linear"),
    "grouped": ("grouped_matmul",),
    "quantised": ("int8_matmul", "scaled_matmul", "quantise"),
    "sparse": ("compress_sparse", "sparse_matmul"),
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names}

__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    found = getattr(import_module(f".{_HOMES[name]}", __name__), name)
    if _HOMES[name] not in ("custom", "dispatch"):
        found = import_module(".shortcut", __name__).with_shortcut(found)
        found.__module__ = __name__  # Where pickle looks for it.
    globals()[name] = found
    return found


def __dir__() -> list[str]:
    return __all__
