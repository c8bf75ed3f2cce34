"""Families of kernels: a frozen spec, `is_valid_spec`, and a `build_*` for each.

A family is imported when one of its names is first used.
"""

from __future__ import annotations

from importlib import import_module
from typing import Any

from .registry import is_valid_spec

_FAMILIES = {
    "attention": ("AttentionSpec", "build_attention"),
    "universal_gemm": (
        "UniversalGemmSpec",
        "TileSpec",
        "TraitSpec",
        "DataSpec",
        "build_universal_gemm",
    ),
    "mfma_gemm": ("MfmaGemmSpec", "build_mfma_gemm", "mfma_gemm_grid"),
    "convolution": (
        "Conv2dSpec",
        "DirectConv2dSpec",
        "DepthwiseConv2dSpec",
        "ShallowConv2dSpec",
        "DilatedConv2dSpec",
        "build_conv2d",
    ),
    "convolution_backward": (
        *("Conv2dBackwardDataSpec", "DepthwiseBackwardDataSpec"),
        *("Conv2dBackwardWeightsSpec", "DepthwiseBackwardWeightsSpec"),
        *("build_conv2d_backward_data", "build_conv2d_backward_weights"),
    ),
    "transpose": ("TransposeSpec", "build_transpose"),
    "pointwise": ("PointwiseSpec", "build_pointwise"),
    "pooling": ("Pool2dSpec", "build_pool2d"),
    "softmax": ("SoftmaxSpec", "build_softmax"),
    "norm": ("NormSpec", "build_norm"),
    "reduce": ("ReduceSpec", "ArgmaxSpec", "build_reduce", "build_argmax"),
    "batch_norm": (
        *("BatchNormSpec", "BatchStatisticsSpec", "BatchNormBackwardSpec"),
        *("build_batch_norm", "build_batch_statistics", "build_batch_norm_backward"),
    ),
    "matmul": ("MatmulSpec", "build_matmul"),
    "split_k": ("SplitKSpec", "build_split_k"),
    "grouped_matmul": ("GroupedMatmulSpec", "build_grouped_matmul"),
    "quantised": (
        "Int8MatmulSpec",
        "ScaledMatmulSpec",
        "QuantiseSpec",
        "build_int8_matmul",
        "build_scaled_matmul",
        "build_quantise",
    ),
    "sparse": (
        "SparseMatmulSpec",
        "CompressSparseSpec",
        "build_sparse_matmul",
        "build_compress_sparse",
    ),
}
_HOMES = {name: family for family, names in _FAMILIES.items() for name in names}

__all__ = ["is_valid_spec"]
__all__ += _HOMES


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_HOMES[name]}", __name__), name)


def __dir__() -> list[str]:
    return sorted(__all__)
