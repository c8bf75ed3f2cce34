"""Repeating a Python function's allocations and launches without running Python.

A call's *signature* is all of its arguments but the addresses and the contents of its
tensors. Its *script* says what to allocate, and which views of which buffers each
kernel gets. `replayer.py` is the code that follows one.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from ...arch import CpuTarget
from ...ir import KernelDef, TensorType
from ..module import Kernel
from ..tensors import bind_arguments
from ..tensors.pytorch import (
    LARGE_BYTES,
    in_huge_pages,
    is_torch,
    loaded_torch,
    view_torch,
)
from .fastcall import IS_NATIVE, METH_FASTCALL, method_of, new_builtin, pack_plan
from .launcher import CpuLauncher, pack_argument
from .library import load_library
from .plans import LAUNCH, MAX_BUFFERS, MAX_PARAMS, OPERAND, SCRIPT

Launch = tuple[Kernel, Sequence[object]]

# The steps, a function for each allocation with the result's first, and the objects
# whose addresses stand in the steps or the signature.
Script = tuple[bytes, tuple[Callable[[], object], ...], list[object]]

# Takes scripts by signature, a call's tuple of arguments and its dict of keywords. It
# gives the result, the signature if that has no script, or None where Python must make
# the call: the arguments are unusual, or something failed that Python can explain.
Replay = Callable[[dict[bytes, Any], tuple[object, ...], dict[str, object]], Any]


def _build(cpu: CpuTarget) -> list[KernelDef]:
    from .replayer import build_replayer

    return build_replayer()


@cache
def native_replay() -> Replay:
    if not IS_NATIVE:
        return lambda scripts, args, keywords: None
    library = load_library(f"replayer {object.__basicsize__}", _build)
    method = method_of(b"replay", library.symbols["cotile_replay"], METH_FASTCALL)
    replay: Replay = new_builtin(method, pack_plan())
    return replay


class _Span(NamedTuple):
    """Of a tensor that is not empty: the address of its first element, and its ends."""

    first: int
    low: int
    high: int


def _view(tensor: Any) -> np.ndarray:
    return view_torch(tensor, written=False) if is_torch(tensor) else np.asarray(tensor)


def _span(array: np.ndarray) -> _Span:
    first = array.ctypes.data
    axes = zip(array.shape, array.strides, strict=True)
    reaches = [(extent - 1) * stride for extent, stride in axes]
    low = first + sum(reach for reach in reaches if reach < 0)
    high = first + sum(reach for reach in reaches if reach > 0) + array.itemsize
    return _Span(first, low, high) if array.size else _Span(first, 0, 0)


def _is_tensor(value: object) -> bool:
    return isinstance(value, np.ndarray) or is_torch(value)


def _leaves(values: Sequence[object]) -> Iterator[Any]:
    for value in values:
        yield from _leaves(value) if isinstance(value, tuple) else (value,)


def _allocator(like: Any) -> Callable[[], object]:
    if is_torch(like):
        new, layout = loaded_torch().empty_strided, (like.shape, like.stride())
        empty = partial(new, *layout, dtype=like.dtype, device=like.device)
        return empty if like.nbytes < LARGE_BYTES else lambda: in_huge_pages(empty())
    array: Callable[..., object] = np.ndarray
    return partial(array, like.shape, like.dtype, None, 0, like.strides)


class _Buffers:
    """The tensors of the arguments, and then the allocations."""

    def __init__(self, given: Sequence[object], made: Sequence[object]) -> None:
        self._given = len(given)
        self._spans = [_span(_view(tensor)) for tensor in (*given, *made)]
        # The arguments with elements that no kernel has been given.
        self.unseen = {n for n in range(self._given) if self._spans[n].high}

    def operand(self, array: np.ndarray, written: bool) -> bytes | None:
        """None unless it is clear whose view it is, and no argument is written."""
        view = _span(array)
        holders = [
            number
            for number, span in enumerate(self._spans)
            if span.low <= view.low and view.high <= span.high
        ]
        starts = {self._spans[number].first for number in holders}
        if len(starts) != 1 or (written and holders[0] < self._given):
            return None
        self.unseen.difference_update(holders)
        offset = view.first - self._spans[holders[0]].first
        return OPERAND.pack(buffer=holders[0], offset=offset)


def _pack_launch(launch: Launch, buffers: _Buffers, kept: list[object]) -> bytes | None:
    kernel, args = launch
    launcher = getattr(kernel.load(), "__self__", None)
    if not isinstance(launcher, CpuLauncher) or not launcher.only_fails_or_writes:
        return None
    params, written = kernel.definition.params, kernel.code.written
    if len(args) != len(params) or len(args) > MAX_PARAMS:
        return None
    kept.append(launcher)
    steps = LAUNCH.pack(entry=launcher.entry, params=len(params))
    bound = bind_arguments(kernel.definition, args, written)
    for param, array, is_written in zip(params, bound, written, strict=True):
        operand: bytes | None = OPERAND.pack(buffer=-1)
        if isinstance(param.type, TensorType) and array is not None and array.size:
            operand = buffers.operand(array, is_written)
        if operand is None:
            return None
        steps += operand[: OPERAND.offset("arg")] + pack_argument(array, param.type)
    return steps


def write_script(
    args: Sequence[object],
    allocations: Sequence[Any],
    launches: Sequence[Launch],
    result: Any,
) -> Script | None:
    """The script of a call that has just been made, if one can do the same.

    `args` lists the arguments in order, a keyword as its name and then its value.
    `result` must be the whole of one of `allocations`, none of which may have gaps.
    """
    values = list(_leaves(args))
    given = list(filter(_is_tensor, values))
    if not _is_tensor(result) or len(given) + len(allocations) > MAX_BUFFERS:
        return None
    whole = _view(result)
    span = _span(whole)
    scratch = [tensor for tensor in allocations if _span(_view(tensor)) != span]
    is_dense = span.first == span.low and span.high - span.low == whole.nbytes
    if not is_dense or len(scratch) != len(allocations) - 1:
        return None
    made = [result, *(tensor for tensor in scratch if _view(tensor).size)]
    buffers = _Buffers(given, made)
    kept = [value.dtype if _is_tensor(value) else value for value in values]
    steps = SCRIPT.pack(launches=len(launches))
    for launch in launches:
        if (packed := _pack_launch(launch, buffers, kept)) is None:
            return None
        steps += packed
    # Python may have read such a tensor as a number: an axis, say.
    return None if buffers.unseen else (steps, tuple(map(_allocator, made)), kept)
