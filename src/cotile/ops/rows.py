"""Operators along rows."""

from __future__ import annotations

import math

from ..kernels.softmax import SoftmaxSpec
from .arrays import Tensor
from .call import Call


def softmax(x: Tensor, axis: int = -1, *, out: Tensor = None) -> Tensor:
    call = Call("softmax", out, x=x)
    (x,) = call.tensors
    dtype, axis = call.dtype(), call.axis(axis, x.ndim)
    order = [*(n for n in range(x.ndim) if n != axis), axis]
    y = call.output(x.shape, dtype, order)
    rows = math.prod(x.shape[n] for n in order[:-1]), x.shape[axis]
    views = (call.arrays.permute(t, order).reshape(rows) for t in (x, y))
    call.run(SoftmaxSpec(dtype), *views)
    return call.finish(y)
