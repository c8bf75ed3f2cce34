"""Where a lane is, and what the lanes of a wave exchange."""

from __future__ import annotations

from ....ir import Op, PtrType, Value, as_int
from ....ir.types import I32, I64, U8, U16, U32, ScalarType
from .emitter import AmdEmitter

# The hidden arguments of a launch.
_HIDDEN = PtrType(U8, "constant")
_GRID_OFFSET, _BLOCK_OFFSET = 0, 12

# Controls of the DPP modifier, which moves data within a row of 16 lanes for free.
_ROW_XMASK = 0x160
_CDNA_ROW_XORS = {7: 0x141, 8: 0x128, 15: 0x140}
_ALL_ROWS = _ALL_BANKS = 0xF
_ROW = 16
_SWIZZLE_LANES = 32


def _axis(op: Op) -> str:
    return "xyz"[op.number("axis")]


def thread_id(e: AmdEmitter, op: Op) -> Value:
    return e.pure(f"workitem.id.{_axis(op)}", I32)


def block_id(e: AmdEmitter, op: Op) -> Value:
    return e.pure(f"workgroup.id.{_axis(op)}", I32)


def _hidden_extent(e: AmdEmitter, op: Op, offset: int, type: ScalarType) -> Value:
    b, base = e.b, e.pure("implicitarg.ptr", _HIDDEN)
    address = b.ptr_add(base, offset + op.number("axis") * type.size)
    return b.cast(b.ptr_load(address, type), I32)


def block_dim(e: AmdEmitter, op: Op) -> Value:
    return _hidden_extent(e, op, _BLOCK_OFFSET, U16)


def grid_dim(e: AmdEmitter, op: Op) -> Value:
    return _hidden_extent(e, op, _GRID_OFFSET, U32)


def lane_id(e: AmdEmitter, op: Op) -> Value:
    """The mask tells LLVM's early passes how small the count is."""
    lane = e.pure("mbcnt.lo", I32, -1, 0)
    if e.gpu.wave_size == 64:
        lane = e.pure("mbcnt.hi", I32, -1, lane)
    return lane & e.gpu.wave_size - 1


def wave_size(e: AmdEmitter, op: Op) -> Value:
    return e.b.const(e.gpu.wave_size, I32)


def wave_first(e: AmdEmitter, op: Op, value: Value) -> Value:
    return e.call("readfirstlane", I32, value)


def wave_ballot(e: AmdEmitter, op: Op, cond: Value) -> Value:
    if e.gpu.wave_size == 64:
        return e.call("ballot", I64, cond)
    return e.b.cast(e.view(e.call("ballot", I32, cond), U32), I64)


def _dpp_control(e: AmdEmitter, mask: int) -> int | None:
    if mask < 4:
        return sum((lane ^ mask) << 2 * lane for lane in range(4))
    if e.gpu.family == "rdna":
        return _ROW_XMASK + mask if mask < _ROW else None
    return _CDNA_ROW_XORS.get(mask)


def _xor_within_half(e: AmdEmitter, value: Value, mask: int) -> Value:
    """Only the last way goes through the LDS unit, whose result must be waited for."""
    if mask == 0:
        return value
    if (control := _dpp_control(e, mask)) is not None:
        return e.call("update.dpp", I32, 0, value, control, _ALL_ROWS, _ALL_BANKS, True)
    if e.gpu.family == "rdna":
        sources = sum((lane ^ mask) % _ROW << 4 * lane for lane in range(_ROW))
        halves = sources % (1 << 32), sources >> 32
        return e.call("permlanex16", I32, value, value, *halves, False, False)
    return e.call("ds.swizzle", I32, value, mask << 10 | _SWIZZLE_LANES - 1)


def wave_shuffle(e: AmdEmitter, op: Op, value: Value, lane: Value) -> Value:
    known, wave = as_int(lane), e.gpu.wave_size
    if not op.attrs["xor"]:
        if known is not None:
            return e.call("readlane", I32, value, known % wave)
    elif known is not None and known % wave < _SWIZZLE_LANES:
        return _xor_within_half(e, value, known % wave)
    else:
        lane = lane_id(e, op) ^ lane
    return e.call("ds.bpermute", I32, (lane & wave - 1) << 2, value)
