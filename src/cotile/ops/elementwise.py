"""Arithmetic, comparisons and logic, element by element.

An operand is a tensor or a Python number. Shapes broadcast, and types are promoted.
"""

from __future__ import annotations

from typing import Any, Protocol

from ..kernels.pointwise import PointwiseSpec
from ..kernels.pointwise_modes import ELEMENTS
from .arrays import Tensor
from .call import Call
from .mapping import apply_mode


class Unary(Protocol):
    def __call__(self, x: Tensor, *, out: Tensor = None) -> Tensor: ...


class Binary(Protocol):
    def __call__(self, a: Tensor, b: Tensor, *, out: Tensor = None) -> Tensor: ...


def _publish(operator: Any, name: str, module: str, doc: str) -> None:
    operator.__name__ = operator.__qualname__ = name
    operator.__module__, operator.__doc__ = module, doc


def unary(name: str, mode: str | None = None, module: str = __name__) -> Unary:
    def operator(x: Tensor, *, out: Tensor = None) -> Tensor:
        return apply_mode(name, mode or name, out, {"x": x})

    _publish(operator, name, module, f"PyTorch's `{name}` of each element.")
    return operator


def _binary(name: str) -> Binary:
    def operator(a: Tensor, b: Tensor, *, out: Tensor = None) -> Tensor:
        return apply_mode(name, name, out, {"a": a, "b": b})

    _publish(operator, name, __name__, f"PyTorch's `{name}`, with broadcasting.")
    return operator


clone = unary("clone", "identity")
abs, neg, floor, ceil = map(unary, ("abs", "neg", "floor", "ceil"))
exp, log, erf, sin, cos, tan = map(unary, ("exp", "log", "erf", "sin", "cos", "tan"))
sqrt, rsqrt, reciprocal = map(unary, ("sqrt", "rsqrt", "reciprocal"))
logical_not = unary("logical_not")
mul, div, maximum, minimum = map(_binary, ("mul", "div", "maximum", "minimum"))
eq, ne, lt, le, gt, ge = map(_binary, ("eq", "ne", "lt", "le", "gt", "ge"))
logical_and, logical_or = map(_binary, ("logical_and", "logical_or"))


def _sum(op: str, a: Tensor, b: Tensor, alpha: float, out: Tensor) -> Tensor:
    if type(alpha) is int and alpha == 1:
        return apply_mode(op, op, out, {"a": a, "b": b})
    return apply_mode(op, f"{op}_scaled", out, {"a": a, "b": b}, alpha)


def add(a: Tensor, b: Tensor, *, alpha: float = 1, out: Tensor = None) -> Tensor:
    """`a + alpha * b`."""
    return _sum("add", a, b, alpha, out)


def sub(a: Tensor, b: Tensor, *, alpha: float = 1, out: Tensor = None) -> Tensor:
    """`a - alpha * b`."""
    return _sum("sub", a, b, alpha, out)


def add_square(a: Tensor, b: Tensor, *, out: Tensor = None) -> Tensor:
    """`a + b * b`."""
    return apply_mode("add_square", "add_square", out, {"a": a, "b": b})


def where(condition: Tensor, a: Tensor, b: Tensor, *, out: Tensor = None) -> Tensor:
    """`a` where the tensor of truth values holds, and `b` elsewhere."""
    Call("where", condition=condition)
    return apply_mode("where", "where", out, {"condition": condition, "a": a, "b": b})


def clamp(
    x: Tensor, min: Tensor = None, max: Tensor = None, *, out: Tensor = None
) -> Tensor:
    """`minimum(maximum(x, min), max)`. One of the bounds may be None."""
    if max is None:
        return apply_mode("clamp", "maximum", out, {"x": x, "min": min})
    if min is None:
        return apply_mode("clamp", "minimum", out, {"x": x, "max": max})
    return apply_mode("clamp", "clamp", out, {"x": x, "min": min, "max": max})


def gen_index(x: Tensor, axis: int, *, out: Tensor = None) -> Tensor:
    """An i64 tensor of the shape of `x`, with each element's index along `axis`."""
    call = Call("gen_index", out, x=x)
    call.dtype(among=ELEMENTS)
    (x,) = call.tensors
    axis = call.axis(axis, x.ndim)
    y = call.output(x.shape, "i64")
    column = [extent if n == axis else 1 for n, extent in enumerate(x.shape)]
    indices = call.empty(column, "i64")
    call.run(PointwiseSpec("index", "i64"), indices.reshape(1, 1, 1, -1))
    clone(call.arrays.broadcast(indices, x.shape), out=y)
    return call.finish(y)
