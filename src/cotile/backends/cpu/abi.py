"""The native interface between a caller, a kernel and the CPU runtime library.

A caller fills one `ARG` for each parameter and calls the kernel's entry,
`i32 entry(Call*, Arg*)`, with an uninitialised `CALL`. The result is a sum of `FAILED`
and `WARNED`. The entry checks the arguments, replaces awkward ones by copies and runs
`void body(Call*, Arg*)`, during which no written tensor overlaps another argument.

A task is `void task(Call*, void* env, Worker*, i64 index)`. Bodies and tasks may call:

- `i32 cotile_grid(Call*, task, env, i64 count, i32 serial)` runs a task for each index
  below `count`, in order if `serial`. Nonzero means that the launch has failed.
- `i64 cotile_threads()` is the most threads that a grid may run on.
- `Worker* cotile_worker(Call*)` is the calling thread's own worker.
- `void* cotile_scratch(Call*, Worker*, i64 slot, i64 bytes)` is uninitialised memory,
  aligned to 64 bytes or more. A slot keeps its address and contents until it grows.
- `void* cotile_alloc(Call*, i64 bytes)` is uninitialised memory, aligned to 64 bytes,
  that lasts until the call ends.
- `void cotile_out_of_memory(Call*, i64 bytes)` fails the launch. The two allocators do
  so before they return null.
- `void cotile_worker_release(Worker*)` frees what a worker holds, and zeroes it.
- `i32 cotile_fibers(Call*, Worker*, task, env, i64 count)` runs the tasks as fibers of
  this thread. native/waiting.py and native/barriers.py have what those may call.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Literal

from ...ir import (
    I1,
    I32,
    I64,
    PTR,
    SCOPES,
    U8,
    IRBuilder,
    PtrType,
    ScalarType,
    TensorType,
    Type,
    Value,
)
from ...ir.builder import Index
from ...ir.types import MAX_RANK, SCALAR_TYPES
from .structs import Array, Struct

FAILED = 1
WARNED = 2
MESSAGE_BYTES = 1024
MAX_THREADS = 1024
ENTRY = "cotile_entry"

# What a fiber can be in, narrowest first, and what a call that blocks it can give.
UNITS = ("thread", *SCOPES)
LEADS = 1
DEADLOCKED = -1


class Refusal(IntEnum):
    """The site of a failure that the library itself reports. Only ever append."""

    OUT_OF_MEMORY = -1
    ARGUMENT_DTYPE = -2
    ARGUMENT_RANK = -3
    ARGUMENT_SHAPE = -4
    ARGUMENT_READ_ONLY = -5
    ARGUMENT_OVERLAP = -6
    DEADLOCK = -7
    DRIVER_ERROR = -8
    ARGUMENT_DEVICE = -9
    WRONG_GPU = -10
    ARGUMENT_STRIDES = -11


ARG = Struct(
    data=PTR,  # A tensor's first element. A scalar lies here itself, in its own type.
    dtype=I32,  # See `dtype_number`.
    rank=I32,
    read_only=I64,
    extents=Array(I64, MAX_RANK),
    strides=Array(I64, MAX_RANK),  # In bytes.
)

REPORT = Struct(
    next=PTR,
    site=I32,  # A position in the kernel's sites, or a negative `Refusal`.
    argument=I32,  # The position of a refused argument, or -1.
    message=Array(U8, MESSAGE_BYTES),  # UTF-8 that ends in a zero byte.
)

CALL = Struct(
    failed=I32,  # Nonzero once `failure` is claimed. Read it atomically.
    printed=I32,
    worker=PTR,
    allocations=PTR,
    warnings=PTR,  # A list of reports, the latest first. The caller frees each.
    result=ARG,  # A returned buffer is the caller's, to pass to `cotile_free`.
    failure=REPORT,
)

# A thread's or a fiber's own state. Zeroed memory is a fresh worker.
WORKER = Struct(
    slots=PTR,
    slot_count=I64,
    visits=I64,  # The tasks' own. The pool zeroes it as the worker joins a grid.
    fibers=PTR,  # The fiber scheduler's state, kept between launches.
    release_fibers=PTR,  # Null, or `void (Worker*)`, which frees `fibers`.
    fiber=PTR,  # The fiber that this worker belongs to, or null for a thread's.
)

Layout = Literal["any", "unit", "dense", "kept"]


@dataclass(frozen=True)
class ParamUse:
    """What a body does with a parameter, and which strides it can take.

    `unit` needs a last stride of 1, and `dense` needs row-major order. Any other
    argument is copied. The stride of an axis of extent 1, or of an empty tensor, is
    arbitrary under every layout. A `kept` argument is checked but never touched, not
    even where it overlaps another: it may be in a GPU's memory.
    """

    written: bool = False
    read: bool = True
    layout: Layout = "any"


# Where types share their storage, as tf32 and f32 do, the later one stands for both.
_DTYPE_NUMBERS = {elem.numpy_name: number for number, elem in enumerate(SCALAR_TYPES)}


def dtype_number(elem: ScalarType) -> int:
    """The `dtype` of an `ARG` that holds `elem`: a position in `SCALAR_TYPES`."""
    return _DTYPE_NUMBERS[elem.numpy_name]


def load_tensor(
    b: IRBuilder, args: Value, position: int, type: TensorType
) -> tuple[Value, list[Value], list[Value]]:
    """A tensor argument's address, extents, and strides in elements."""
    arg = ARG.at(b, args, position)
    data = b.ptr_load(ARG.address(b, arg, "data"), PtrType(type.elem))
    extents = [
        ARG.load(b, arg, "extents", axis) if extent is None else b.index(extent)
        for axis, extent in enumerate(type.shape)
    ]
    shift = type.elem.size.bit_length() - 1
    strides = [ARG.load(b, arg, "strides", axis) >> shift for axis in range(type.rank)]
    return data, extents, strides


def load_scalar(b: IRBuilder, args: Value, position: int, type: Type) -> Value:
    """A scalar or pointer argument."""
    address = ARG.address(b, ARG.at(b, args, position), "data")
    if type is I1:
        return b.cmp_ne(b.ptr_load(address, U8), 0)
    return b.ptr_load(address, type)


def emit_result(b: IRBuilder, call: Value, value: Value) -> None:
    """Make a scalar the call's result."""
    address = ARG.address(b, CALL.address(b, call, "result"), "data")
    b.ptr_store(address, b.cast(value, U8) if value.type is I1 else value)


def emit_alloc(
    b: IRBuilder, call: Value, elem: ScalarType, extents: Sequence[Index]
) -> Value:
    """A dense buffer that lasts for the call. The function returns if there is none.

    A size that is negative or beyond 64 bits fails the launch too.
    """
    size = b.index(elem.size)
    for extent in extents:
        size = b.invoke("cotile_product", [size, b.index(extent)], I64)
    data = b.invoke("cotile_alloc", [call, size], PtrType(elem))
    with b.scf_if(b.cmp_eq(data, b.const(0, data.type))):
        b.ret()
    return data


def emit_result_tensor(
    b: IRBuilder, call: Value, data: Value, extents: Sequence[Index]
) -> None:
    """Make a whole buffer from `emit_alloc` the call's result."""
    result = CALL.address(b, call, "result")
    ARG.store(b, result, "data", data)
    for axis, extent in enumerate(extents):
        ARG.store(b, result, "extents", b.index(extent), axis)


def emit_result_buffer(
    b: IRBuilder, call: Value, elem: ScalarType, extents: Sequence[Index]
) -> Value:
    """A new dense buffer that is the call's result, as `emit_alloc` gives it."""
    data = emit_alloc(b, call, elem, extents)
    emit_result_tensor(b, call, data, extents)
    return data


def emit_failed(b: IRBuilder, call: Value) -> Value:
    """Whether the launch has failed, on any thread."""
    return b.cmp_ne(CALL.load(b, call, "failed", atomic=True), 0)
