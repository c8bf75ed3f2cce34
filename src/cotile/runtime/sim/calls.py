"""Makes a simulated kernel's C++ calls, through the thunks that the CPU target uses."""

from __future__ import annotations

import ctypes
import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...backends.cpu.lower.calls import FRAME, SLOT_BYTES
from ...diagnostics import Diagnostic, LaunchError, SimulationError
from ...ir.arithmetic import Array, dtype_of
from ...sim import Call

_GRID_AXES = 3
_ALL_LANES = -1

_Thunk = ctypes.CFUNCTYPE(ctypes.c_char_p, ctypes.c_void_p)
_Barrier = ctypes.CFUNCTYPE(ctypes.c_int32, *[ctypes.c_size_t] * 2, ctypes.c_int32)
_Shuffle = ctypes.CFUNCTYPE(
    ctypes.c_int32,
    *[ctypes.c_size_t] * 2,
    ctypes.POINTER(ctypes.c_uint64),
    ctypes.c_int32,
    ctypes.c_uint64,
)


def make_call(thunks: Mapping[str, int], call: Call, warp: int = 32) -> Array | None:
    """`warp` counts the lanes that shuffle among themselves."""
    op, frames = call.op, _frames(call)
    thunk = _Thunk(thunks[op.text("symbol")])

    def run(position: int) -> bytes | None:
        reason: bytes | None = thunk(frames[position].ctypes.data)
        return reason

    if op.attrs["converges"]:
        reason = _Meeting(call, frames, run, warp).hold()
    else:
        reason = next(filter(None, map(run, range(len(frames)))), None)
    if reason is not None:
        text = reason.decode(errors="replace")
        message = f"the call of '{op.text('callee')}' failed: {text}"
        raise LaunchError(Diagnostic("call-failed", message, op.loc))
    if op.result is None:
        return None
    dtype = dtype_of(op.result.elem)
    return frames[:, FRAME.size : FRAME.size + dtype.itemsize].copy().view(dtype)[:, 0]


def _put(frames: Array, offset: int, values: Any) -> None:
    """Store a value, or one for each frame."""
    column = np.ascontiguousarray(values).reshape(-1, 1).view(np.uint8)
    frames[:, offset : offset + column.shape[1]] = column


def _frames(call: Call) -> Array:
    """The bytes of a frame for each thread."""
    size = FRAME.size + SLOT_BYTES * (1 + len(call.arguments))
    frames = np.zeros((len(call.threads), size), np.uint8)
    words = call.threads, call.block_size, *_three_axes(call.block, call.grid)
    for position, word in enumerate(words):
        _put(
            frames,
            FRAME.offset("caller") + SLOT_BYTES * position,
            np.asarray(word, np.int64),
        )
    for position, values in enumerate(call.arguments, 1):
        _put(frames, FRAME.size + SLOT_BYTES * position, values)
    return frames


def _three_axes(block: Sequence[int], grid: Sequence[int]) -> list[int]:
    """`blockIdx` and then `gridDim`. The last axis takes in any further ones."""
    indices, extents = [*block, *[0] * _GRID_AXES], [*grid, *[1] * _GRID_AXES]
    last = _GRID_AXES - 1
    folded = (
        np.ravel_multi_index(indices[last:], extents[last:]),
        np.prod(extents[last:]),
    )
    return [*indices[:last], int(folded[0]), *extents[:last], int(folded[1])]


class _Stop(NamedTuple):
    """Where a thread waits: for the lanes `mask` of its warp, or else for its block."""

    mask: int | None
    value: Any = None
    source: int = 0


class _Meeting:
    """The threads of a call that has barriers or shuffles. One runs at a time."""

    def __init__(
        self, call: Call, frames: Array, run: Callable[[int], bytes | None], warp: int
    ) -> None:
        self._call, self._run, self._warp = call, run, warp
        self._numbers: list[int] = call.threads.tolist()
        self._turns = [threading.Semaphore(0) for _ in frames]
        self._back = threading.Semaphore(0)
        self._stops: dict[int, _Stop] = {}
        self._reasons: list[bytes] = []
        self._failed = False
        self._callbacks = _Barrier(self._barrier), _Shuffle(self._shuffle)
        _put(frames, FRAME.offset("worker"), np.arange(len(frames)))
        for name, callback in zip(("barrier", "shuffle"), self._callbacks, strict=True):
            address = ctypes.cast(callback, ctypes.c_void_p).value
            _put(frames, FRAME.offset(name), np.uint64(address or 0))

    def hold(self) -> bytes | None:
        """Run every thread to its end, and give the first reason for a failure."""
        for position in range(len(self._numbers)):
            threading.Thread(target=self._live, args=(position,), daemon=True).start()
            self._back.acquire()
        while self._stops and not self._reasons and (party := self._next_party()):
            self._exchange(party)
            self._resume(party)
        stuck, self._failed = bool(self._stops) and not self._reasons, True
        while self._stops:
            self._resume(list(self._stops))
        if stuck:
            message = (
                f"deadlock: the threads in '{self._call.op.text('callee')}' wait at "
                "different barriers and shuffles"
            )
            hint = "let every thread that takes part in one reach it"
            raise SimulationError(
                Diagnostic("deadlock", message, self._call.op.loc, hint)
            )
        return self._reasons[0] if self._reasons else None

    def _next_party(self) -> list[int]:
        """Threads that wait for each other alone. One that has ended is not needed."""
        for position, stop in self._stops.items():
            party, warp = list(self._stops), self._numbers[position] // self._warp
            if stop.mask is not None:
                places = ((p, *divmod(self._numbers[p], self._warp)) for p in party)
                party = [
                    p for p, w, lane in places if w == warp and stop.mask >> lane & 1
                ]
            if all((self._stops[p].mask is None) == (stop.mask is None) for p in party):
                return party or [position]
        return []

    def _exchange(self, party: list[int]) -> None:
        stops = {self._numbers[p] % self._warp: self._stops[p] for p in party}
        given = {lane: stop.value[0] for lane, stop in stops.items() if stop.value}
        for lane, value in given.items():
            stops[lane].value[0] = given.get(stops[lane].source % self._warp, value)

    def _resume(self, party: list[int]) -> None:
        for position in sorted(party):
            del self._stops[position]
            self._turns[position].release()
            self._back.acquire()

    def _live(self, position: int) -> None:
        if (reason := self._run(position)) is not None:
            self._reasons.append(reason)
        self._back.release()

    def _wait(self, position: int, stop: _Stop) -> int:
        self._stops[position] = stop
        self._back.release()
        self._turns[position].acquire()
        return self._failed

    def _barrier(self, call: int, position: int, warp_only: int) -> int:
        return self._wait(position, _Stop(_ALL_LANES if warp_only else None))

    def _shuffle(
        self, call: int, position: int, value: Any, lane: int, mask: int
    ) -> int:
        return self._wait(position, _Stop(mask, value, lane))
