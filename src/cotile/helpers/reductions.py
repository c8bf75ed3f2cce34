"""Reductions over a wave or a block, for every target. All lanes get the result."""

from __future__ import annotations

from collections.abc import Callable
from math import gcd, prod

from ..arch.amd import NARROWEST_WAVE
from ..ir import I1, IRBuilder, Region, ScalarType, Value
from ..ir.types import SmemType

Combiner = Callable[[Value, Value], Value]
# "sum", "prod", "max", "min", or a function that is associative and commutative.
Combine = str | Combiner

_OPS = {"sum": "add", "prod": "mul", "max": "max", "min": "min"}


def _combiner(b: IRBuilder, combine: Combine) -> Combiner:
    if callable(combine):
        return combine
    if combine not in _OPS:
        hint = f"use {', '.join(_OPS)} or a function of two values"
        b.refuse(f"{combine!r} is not a reduction", hint)
    return lambda one, other: b.arith(_OPS[combine], one, other)


def wave_reduce(
    b: IRBuilder, val: Value, combine: Combine = "sum", *, width: int | None = None
) -> Value:
    """Over the whole wave, or over each `width` neighbouring lanes. All must be active.

    A vector is reduced element by element. A block that is no multiple of `width`, or
    of 32, fails the launch.
    """
    join = _combiner(b, combine)
    if width is not None and (width < 1 or NARROWEST_WAVE % width):
        hint = "use 1, 2, 4, 8, 16 or 32, or leave it out for the whole wave"
        b.refuse(f"not every wave divides into groups of {width} lanes", hint)
    lanes = width or NARROWEST_WAVE
    if _has_levels(b):  # Then a wave is a group, on every target.
        has_last = b.wave_ballot(b.const(1, I1)) >> b.index(b.lane_id() | lanes - 1) & 1
        message = f"this reduction needs a multiple of {lanes} threads"
        b.require(b.cmp_ne(has_last, 0), message, code="block-size")
        return _butterfly(b, val, join, lanes)
    _require_block(b, lambda n: b.cmp_eq(n % lanes, 0), f"a multiple of {lanes}")
    val = _butterfly(b, val, join, lanes)
    if width is None:
        # The last wave of a block may lack its upper half.
        has_other = (_thread_number(b) ^ lanes) < _thread_count(b)
        wider = join(val, b.warp_shuffle_xor(val, lanes))
        val = b.select((b.wave_size() > lanes) & has_other, wider, val)
    return val


def _butterfly(b: IRBuilder, val: Value, join: Combiner, lanes: int) -> Value:
    for step in range((lanes - 1).bit_length()):
        val = join(val, b.warp_shuffle_xor(val, 1 << step))
    return val


def _require_block(b: IRBuilder, fits: Callable[[Value], Value], wanted: str) -> None:
    """Fail the launch unless the number of threads in a block `fits`."""
    with b.inside(Region()) as check:
        count = _thread_count(b)
        message = f" threads, but this reduction needs {wanted}"
        hint = "launch it with such a block"
        b.require(
            fits(count), "the block has ", count, message, code="block-size", hint=hint
        )
    if _has_levels(b):
        b.region.ops += check.ops
    else:  # At the head of a lane kernel, the host checks it and the threads do not.
        b.kernel.body.ops[:0] = check.ops


def _has_levels(b: IRBuilder) -> bool:
    return any(op.name == "parallel" for op in b.kernel.body.walk())


def _thread_count(b: IRBuilder) -> Value:
    x, y, z = (b.emit("block_dim", axis=axis).value for axis in range(3))
    return x * y * z


def _block_size(b: IRBuilder, given: int | None) -> int:
    launches = [op for op in b.kernel.body.ops if op.name == "launch"]
    size = prod(launches[0].numbers("block")) if launches else given
    if size is None or size < 1:
        b.refuse(
            "the block's size is unknown", "call `launch` first, or give `block_size`"
        )
    if given not in (None, size):
        b.refuse(f"`block_size` is {given}, but the launch has blocks of {size}")
    if not launches:
        _require_block(b, lambda n: b.cmp_eq(n, size), str(size))
    return size


def _thread_number(b: IRBuilder) -> Value:
    rows = b.thread_id_z() * b.block_dim_y() + b.thread_id_y()
    return rows * b.block_dim_x() + b.thread_id_x()


def block_lds_reduce(
    b: IRBuilder,
    val: Value,
    lds_buf: Value | None = None,
    tid: Value | None = None,
    *,
    block_size: int | None = None,
    combine: Combine = "sum",
) -> Value:
    """Over the block, all of whose threads must get here. The order is fixed.

    `lds_buf` is an array from `smem_alloc`, free again on return; without it, one is
    made. `tid` is the thread's number in the block.
    """
    join, size, type = _combiner(b, combine), _block_size(b, block_size), val.type
    if not isinstance(type, ScalarType):
        b.refuse(f"a block reduces scalars, not {type}", "reduce each element")
    width = gcd(size, NARROWEST_WAVE)
    count = size // width
    val = _butterfly(b, val, join, width)
    if count == 1:
        return val
    partials = b.smem_alloc(type, [count], "partials") if lds_buf is None else lds_buf
    held = partials.type
    if (
        not isinstance(held, SmemType)
        or held.elem is not type
        or prod(held.shape) < count
    ):
        b.refuse(f"this reduction needs {count} of {type} in LDS, not {held}")
    tid = _thread_number(b) if tid is None else tid
    with b.scf_if(b.cmp_eq(tid % width, 0)):
        b.global_store(partials, tid // width, val)
    b.sync()
    first = [("total", b.global_load(partials, 0, type))]
    loop = b.scf_for_iter(1, count, 1, first, "part", unroll=count <= NARROWEST_WAVE)
    with loop as (part, (total,)):
        b.scf_yield(join(total, b.global_load(partials, part, type)))
    b.sync()
    return loop.results[0]
