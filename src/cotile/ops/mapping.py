"""One call of a pointwise mode: the types, the broadcast and the launch."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from ..diagnostics import Diagnostic, LaunchError
from ..kernels.pointwise import RANK, PointwiseSpec
from ..kernels.pointwise_modes import ELEMENTS, MODES
from ..kernels.spec import FLOATS
from .arrays import Tensor
from .broadcast import Ints, Layout, broadcast_shape, dense, memory_order, merged
from .call import Call
from .promotion import NUMBER, RANK_ZERO, TENSOR, common_dtype

_NUMBERS = {bool: "i1", int: "i64", float: "f32"}
_EXACT_ON_INTEGERS = ("floor", "ceil")


class _Operand(NamedTuple):
    """A number has no shape and no strides."""

    dtype: str
    shape: Ints | None = None
    strides: Ints = ()
    is_out: bool = False


class _Plan(NamedTuple):
    """`views` are the kernel's, of each input and then of the result.

    They are None if the tensors need more axes than the kernel has.
    """

    spec: PointwiseSpec
    result_dtype: str
    result: Layout
    order: Ints
    views: Sequence[Layout] | None


def _error(op: str, code: str, problem: str, hint: str) -> LaunchError:
    return LaunchError(Diagnostic(code, f"{op}: {problem}", hint=hint))


def _typed(op: str, mode: str, inputs: Sequence[_Operand]) -> tuple[str, str]:
    """The mode that serves the inputs' common type, and that type."""
    dtype = common_dtype(
        (NUMBER if x.shape is None else TENSOR if x.shape else RANK_ZERO, x.dtype)
        for name, x in zip(MODES[mode].inputs, inputs, strict=True)
        if name != "condition"
    )
    if dtype in MODES[mode].dtypes:
        return mode, dtype
    if mode in _EXACT_ON_INTEGERS:
        return "identity", dtype
    if MODES[mode].dtypes == FLOATS:
        return mode, "f32"
    problem = "it is not defined on truth values"
    raise _error(op, "argument-dtype", problem, "convert them to numbers")


def _form(x: _Operand, view: Layout, mode: str, dtype: str) -> str:
    if x.shape is None:
        return "scalar"
    is_rounded = dtype in ("f16", "bf16") and x.dtype not in (dtype, "i1")
    if is_rounded and not (x.shape or MODES[mode].predicate):
        return "exact"
    return "result" if x.is_out else "tensor" if view.strides[-1] else "column"


@lru_cache(maxsize=4096)
def _plan(op: str, mode: str, inputs: Sequence[_Operand], out: Layout | None) -> _Plan:
    mode, dtype = _typed(op, mode, inputs)
    shapes = [x.shape for x in inputs if x.shape is not None]
    if (shape := broadcast_shape(shapes)) is None:
        problem = f"the shapes {' and '.join(str(list(s)) for s in shapes)} disagree"
        hint = "counted from the last axis, extents must be equal or 1"
        raise _error(op, "argument-shape", problem, hint)
    layouts = [Layout(x.shape or (), x.strides).expanded(shape) for x in inputs]
    # An `out` of another shape is refused before the plan is used.
    result = out if out and out.shape == shape else None
    order = memory_order([result] if result else layouts)
    result = result or dense(shape, order)
    views = merged([*layouts, result], order, RANK)
    forms = tuple(
        _form(x, view, mode, dtype)
        for x, view in zip(inputs, views or layouts, strict=False)
    )
    if views is not None:
        for n, form in enumerate(forms):
            if form in ("column", "exact"):
                views[n] = Layout((*views[n].shape[:-1], 1), views[n].strides)
    dtypes = tuple(None if x.shape is None else x.dtype for x in inputs)
    spec = PointwiseSpec(mode, dtype, forms, dtypes)
    return _Plan(spec, spec.result_dtype, result, order, views)


def _check_number(call: Call, name: str, value: Any, dtype: str) -> None:
    if type(value) not in _NUMBERS:
        problem = f"'{name}' is of type {type(value).__name__}"
        raise call.error("argument-type", problem, "pass a real number")
    if dtype in FLOATS:
        fits = type(value) is float or value.bit_length() < 1024
    elif dtype == "i1" or type(value) is float:
        fits = type(value) is bool
    else:
        limit = 1 << int(dtype[1:])
        fits = 0 <= value + limit // 2 * (dtype[0] == "i") < limit
    if not fits:
        problem = f"{dtype} cannot hold the value of '{name}'"
        raise call.error(
            "argument-range", problem, "convert the tensor to a wider type"
        )


def _plain(value: Any) -> Any:
    """NumPy's scalars, and subclasses of numbers, count as Python's."""
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, int | float) and type(value) not in _NUMBERS:
        return int(value) if isinstance(value, int) else float(value)
    return value


def apply_mode(
    op: str, mode: str, out: Tensor, inputs: Mapping[str, Any], *parameters: Any
) -> Tensor:
    """`inputs` are the mode's, under the names that the operator gives them."""
    values = {name: _plain(x) for name, x in inputs.items()}
    tensors = {name: x for name, x in values.items() if type(x) not in _NUMBERS}
    if not tensors or any(x is None for x in tensors.values()):
        problem = "an operand is None" if tensors else "no operand is a tensor"
        raise _error(op, "argument-type", problem, "pass a tensor")
    call = Call(op, out, **tensors)
    arrays, y = call.arrays, call.out
    values.update(zip(tensors, map(arrays.aligned, call.tensors), strict=True))
    # A predicate's result may have another type than the tensor that it replaces.
    may_update = out is not None and not MODES[mode].predicate
    operands = tuple(
        _Operand(
            call.dtype(name, among=("i1",) if name == "condition" else ELEMENTS),
            x.shape,
            arrays.strides(x),
            may_update and inputs[name] is out,
        )
        if name in tensors
        else _Operand(_NUMBERS[type(x)])
        for name, x in values.items()
    )
    target = None if y is None else Layout(y.shape, arrays.strides(y))
    spec, dtype, result, order, views = _plan(op, mode, operands, target)
    numbers = [_plain(value) for value in parameters]
    for name, value in zip(MODES[mode].parameters, numbers, strict=True):
        _check_number(call, name, value, spec.dtype)
    for name in values.keys() - tensors.keys():
        _check_number(call, name, values[name], spec.dtype)
    if y is not None:
        call.check_out(result.shape, dtype)
    if 0 in result.shape:
        return call.finish(call.output(result.shape, dtype))
    if views is None or (y is not None and arrays.aligned(y) is not y):
        y = call.output(result.shape, dtype, order)
        flat = {
            name: _flat(call, x, result.shape, order) if name in tensors else x
            for name, x in values.items()
        }
        apply_mode(op, mode, _flat(call, y, y.shape, order), flat, *parameters)
        return call.finish(y)
    if y is None:
        y_view = call.empty(views[-1].shape, dtype)
        y = arrays.strided(y_view, *result)
    else:
        y_view = arrays.strided(y, *views[-1])
    args = [
        x if form == "scalar" else arrays.strided(x, *view)
        for x, form, view in zip(values.values(), spec.forms or (), views, strict=False)
        if form != "result"
    ]
    call.run(spec, *args, *numbers, y_view)
    return call.finish(y)


def _flat(call: Call, x: Tensor, shape: Ints, order: Ints) -> Tensor:
    """A vector, which is a copy unless `x` is dense in `order`."""
    if x.ndim == 0 and shape:
        return x
    arrays = call.arrays
    whole = x if x.shape == shape else arrays.broadcast(x, shape)
    return arrays.contiguous(arrays.permute(whole, order)).reshape(-1)
