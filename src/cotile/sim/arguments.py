"""A caller's arrays as dense buffers, refused as the CPU target would refuse them."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

import numpy as np

from ..diagnostics import Diagnostic, LaunchError
from ..ir import Param, PtrType, TensorType
from ..ir.arithmetic import Array, dtype_of
from ..ir.core import STRIDES_HINT


def _refuse(param: Param, code: str, problem: str, hint: str) -> LaunchError:
    message = f"argument '{param.name}' {problem}"
    return LaunchError(Diagnostic(f"argument-{code}", message, param.loc, hint))


def _check_type(param: Param, array: Array) -> None:
    type = param.type
    assert isinstance(type, TensorType | PtrType)
    elem = type.pointee if isinstance(type, PtrType) else type.elem
    if array.dtype != dtype_of(elem):
        problem = f"holds {array.dtype}, but the kernel takes {dtype_of(elem)}"
        hint = "convert it: a kernel never converts a tensor itself"
        raise _refuse(param, "dtype", problem, hint)
    if isinstance(type, PtrType):
        return
    if array.ndim != type.rank:
        problem = f"has rank {array.ndim}, but the kernel takes rank {type.rank}"
        hint = "reshape it, or check the order of the arguments"
        raise _refuse(param, "rank", problem, hint)
    for axis, (given, wanted) in enumerate(zip(array.shape, type.shape, strict=True)):
        if wanted not in (None, given):
            problem = (
                f"has extent {given} on axis {axis}, but the kernel takes {wanted}"
            )
            raise _refuse(
                param, "shape", problem, "pass a tensor of the declared shape"
            )


def flatten(param: Param, array: Array) -> Array:
    """The argument of a `FLAT` parameter: a view, in the order of its memory."""
    _check_type(param, array.flat[:1])
    ordered = array.transpose(np.argsort([-s for s in array.strides], kind="stable"))
    if not ordered.flags.c_contiguous:
        problem = "is not contiguous, and the kernel takes a pointer to it"
        raise _refuse(param, "strides", problem, STRIDES_HINT)
    return ordered.reshape(-1)


def _overlaps_itself(array: Array) -> bool:
    axes = sorted(
        (abs(s), n) for s, n in zip(array.strides, array.shape, strict=True) if n > 1
    )
    reaches = itertools.accumulate(
        (s * (n - 1) for s, n in axes), initial=array.itemsize
    )
    if all(stride >= reach for (stride, _), reach in zip(axes, reaches, strict=False)):
        return False
    offsets = np.zeros(1, np.int64)
    for stride, extent in axes:
        offsets = np.add.outer(offsets, np.arange(extent) * stride).ravel()
    return bool((np.diff(np.sort(offsets)) < array.itemsize).any())


def _check_outputs(outputs: Sequence[tuple[Param, Array]]) -> None:
    apart = "give each element that is written memory of its own"
    for position, (param, array) in enumerate(outputs):
        if not array.flags.writeable:
            hint = "pass a writable tensor, such as a copy"
            raise _refuse(
                param, "read-only", "is read-only, but the kernel writes it", hint
            )
        if _overlaps_itself(array):
            raise _refuse(
                param, "overlap", "overlaps itself, and the kernel writes it", apart
            )
        for other, earlier in outputs[:position]:
            if np.shares_memory(array, earlier):
                problem = f"overlaps '{other.name}', and the kernel writes both"
                raise _refuse(param, "overlap", problem, apart)


def make_dense(tensors: Sequence[tuple[Param, Array, bool]]) -> list[Array]:
    """For each parameter, its array and whether it is written: a row-major array.

    It is the array itself where that will do. An input that overlaps an output is
    copied, so the kernel sees its old contents.
    """
    for param, array, _ in tensors:
        _check_type(param, array)
    outputs = [(p, array) for p, array, written in tensors if written and array.size]
    _check_outputs(outputs)
    dense = []
    for _, array, written in tensors:
        shared = not written and any(np.may_share_memory(array, o) for _, o in outputs)
        usable = array.flags.c_contiguous and array.flags.aligned and not shared
        dense.append(array if usable else array.copy(order="C"))
    return dense
