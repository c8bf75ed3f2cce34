"""Softmax, layer norm and RMS norm."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from numbers import Integral
from typing import Any

import numpy as np

from ..kernels.norm import NormSpec
from ..kernels.softmax import SoftmaxSpec
from .arrays import Tensor
from .call import Call
from .parameters import dtype_beside, number, present

_F32_EPSILON = 2.0**-23


def around(shape: Sequence[int], axis: int) -> tuple[int, ...]:
    """`[M, N]` if `axis` is in effect the last, and otherwise `[O, N, I]`."""
    outer, inner = prod(shape[:axis]), prod(shape[axis + 1 :])
    length = prod(shape[axis : axis + 1])
    return (outer, length) if inner == 1 else (outer, length, inner)


def softmax(x: Tensor, axis: int = -1, *, out: Tensor = None) -> Tensor:
    """`exp(x) / sum(exp(x))` along `axis`."""
    return _softmax(Call("softmax", out, x=x), axis, log=False)


def log_softmax(x: Tensor, axis: int = -1, *, out: Tensor = None) -> Tensor:
    """`x - log(sum(exp(x)))` along `axis`."""
    return _softmax(Call("log_softmax", out, x=x), axis, log=True)


def _softmax(call: Call, axis: int, *, log: bool) -> Tensor:
    (x,) = call.tensors
    dtype, view = call.dtype(), around(x.shape, call.axis(axis, x.ndim))
    y = call.output(x.shape, dtype)
    spec = SoftmaxSpec(dtype, columns=len(view) == 3, log=log)
    call.run(spec, x.reshape(view), y.reshape(view))
    return call.finish(y)


def layer_norm(
    x: Tensor,
    weight: Tensor = None,
    bias: Tensor = None,
    eps: float = 1e-5,
    *,
    normalized_shape: int | Sequence[int] | None = None,
    out: Tensor = None,
) -> Tensor:
    """`(x - mean) / sqrt(variance + eps) * weight + bias`, over the last axes.

    Those are `normalized_shape`, or the shape of `weight` or `bias`, or the last one.
    """
    call = Call("layer_norm", out, x=x, weight=weight, bias=bias)
    return _norm(call, eps, normalized_shape, centred=True)


def rms_norm(
    x: Tensor,
    weight: Tensor = None,
    eps: float | None = None,
    *,
    normalized_shape: int | Sequence[int] | None = None,
    out: Tensor = None,
) -> Tensor:
    """`x / sqrt(mean(x * x) + eps) * weight`, over the same axes as `layer_norm`.

    `eps` defaults to the machine epsilon of f32.
    """
    call = Call("rms_norm", out, x=x, weight=weight, bias=None)
    eps = _F32_EPSILON if eps is None else eps
    return _norm(call, eps, normalized_shape, centred=False)


def _norm(call: Call, eps: float, stated: Any, *, centred: bool) -> Tensor:
    x, weight, bias = call.tensors
    dtype, params = call.dtype("x"), present(weight, bias)
    param_dtype = dtype_beside(call, dtype, weight=weight, bias=bias)
    eps = number(call, "eps", eps, 0)
    if stated is None:
        stated = params[0].shape if params else x.shape[-1:]
    shape = tuple(stated) if np.iterable(stated) else (stated,)
    are_ints = all(isinstance(extent, Integral) for extent in shape)
    if not (shape and are_ints) or x.shape[-len(shape) :] != shape:
        problem = f"'x' of the shape {list(x.shape)} does not end in {list(shape)}"
        hint = "give 'weight' or normalized_shape the extents of its last axes"
        raise call.error("argument-shape", problem, hint)
    last = x.shape[-len(shape) :]
    call.require_shape("weight", last)
    call.require_shape("bias", last)
    y = call.output(x.shape, dtype)
    view = prod(x.shape[: -len(shape)]), prod(last)
    spec = NormSpec(
        dtype,
        centred=centred,
        weight=weight is not None,
        bias=bias is not None,
        param_dtype=param_dtype,
    )
    flat = (param.reshape(view[1]) for param in params)
    call.run(spec, x.reshape(view), *flat, y.reshape(view), eps)
    return call.finish(y)
