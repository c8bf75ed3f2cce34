"""Ids, and the instructions by which the lanes of a wave read each other."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ....ir import Op
from ....ir.arithmetic import Array
from ...values import Register, dtype_for, uniform
from ..assembler import Assembler, handles, name_of, unknown
from ..gangs import Gang
from .numerics import count_ones
from .scalars import spoil
from .sync import immediate

_ROW = 16
_NOWHERE = -1


def _emit(asm: Assembler, op: Op, function: Callable[..., Register]) -> None:
    """`function` takes the gang, and each operand for every thread of the unit."""
    sources = [(asm.slot(value), dtype_for(value.type)) for value in op.operands]
    result = asm.define(op.value)

    def step(gang: Gang) -> None:
        regs, everywhere = gang.regs, gang.lanes.everywhere
        regs[result] = function(gang, *[everywhere(regs[s], t) for s, t in sources])

    asm.emit(step)


@handles(*(f"amdgcn.work{x}.id.{a}" for x in ("item", "group") for a in "xyz"), kind="")
def _op_id(asm: Assembler, op: Op) -> None:
    name, dtype = name_of(op), dtype_for(op.value.type)
    axis, is_thread = "xyz".index(name[-1]), "workitem" in name

    def read(gang: Gang) -> Register:
        ids = (gang.unit.thread_id if is_thread else gang.unit.block_id)(axis)
        return ids if isinstance(ids, int) else ids.view(dtype)

    _emit(asm, op, read)


@handles("amdgcn.mbcnt.lo", "amdgcn.mbcnt.hi")
def _op_count_lanes_below(asm: Assembler, op: Op) -> None:
    first = 32 if name_of(op).endswith("hi") else 0

    def count(gang: Gang, mask: Array, start: Array) -> Array:
        below = (1 << np.clip(gang.unit.lane_of - first, 0, 32)) - 1
        return np.asarray(start + count_ones(mask & below).astype(start.dtype))

    _emit(asm, op, count)


def _for_each_wave(gang: Gang, values: Array) -> Register:
    """The register that gives each wave's value to all its lanes."""
    active = values[gang.lanes.waves]
    if values.dtype.kind != "f" and (active == active[0]).all():
        return uniform(active[:1])
    return values.repeat(gang.unit.wave_size)


@handles("amdgcn.ballot", kind="wave")
def _op_ballot(asm: Assembler, op: Op) -> None:
    dtype = dtype_for(op.value.type)
    if dtype.itemsize * 8 < asm.gpu.wave_size:
        raise unknown(op, f"a ballot of {op.value.type} on {asm.gpu.name}")

    def ballot(gang: Gang, votes: Array) -> Register:
        packed = np.packbits(votes & gang.lanes.mask, bitorder="little")
        words = packed.view(f"u{gang.unit.wave_size // 8}")
        return _for_each_wave(gang, words.astype(dtype))

    _emit(asm, op, ballot)


@handles("amdgcn.readfirstlane", kind="wave")
def _op_first_lane(asm: Assembler, op: Op) -> None:
    _emit(asm, op, lambda gang, x: _for_each_wave(gang, x[gang.lanes.leaders]))


def _fetch(gang: Gang, values: Array, lanes: Array) -> tuple[Array, Array]:
    """What each thread finds in a lane of its wave, and whether that is active."""
    unit = gang.unit
    sources = np.arange(unit.size) - unit.lane_of + lanes % unit.wave_size
    return values[sources], gang.lanes.mask[sources]


@handles("amdgcn.readlane", kind="wave")
def _op_read_lane(asm: Assembler, op: Op) -> None:
    def read(gang: Gang, values: Array, lane: Array) -> Register:
        gang.lanes.require_uniform(lane, "the lane that it reads")
        found, active = _fetch(gang, values, lane)
        return spoil(gang, op, found, ~active, "reads a lane that is masked off")

    _emit(asm, op, read)


def _or_zero(found: Array, active: Array) -> Array:
    return np.where(active, found, found.dtype.type(0))


@handles("amdgcn.ds.bpermute", kind="wave")
def _op_permute(asm: Assembler, op: Op) -> None:
    _emit(asm, op, lambda gang, at, x: _or_zero(*_fetch(gang, x, at >> 2)))


def _within_quads(lanes: Array, pattern: int) -> Array:
    return np.asarray(lanes & ~3 | pattern >> 2 * (lanes & 3) & 3)


@handles("amdgcn.ds.swizzle", kind="wave")
def _op_swizzle(asm: Assembler, op: Op) -> None:
    pattern, lanes = immediate(op, 1) & 0xFFFF, np.arange(asm.gpu.wave_size)
    if pattern >> 8 == 0x80:
        sources = _within_quads(lanes, pattern)
    elif pattern < 0x8000:
        sources = (lanes & (pattern | 32) | pattern >> 5 & 31) ^ pattern >> 10
    else:
        raise unknown(op, f"the swizzle {pattern:#x}")
    _emit(asm, op, lambda g, x, _: _or_zero(*_fetch(g, x, sources[g.unit.lane_of])))


def _dpp_sources(control: int, wave_size: int, *, is_cdna: bool) -> Array | None:
    """The lane that each lane reads, or `_NOWHERE`. None if the chip lacks it."""
    lanes, count = np.arange(wave_size), control % _ROW
    if control < 0x100:
        return _within_quads(lanes, control)
    row, at = lanes & -_ROW, lanes % _ROW
    table = {0x140: row + 15 - at, 0x141: lanes ^ 7, 0x150 + count: row + count}
    if count:
        table[0x100 + count] = np.where(at + count < _ROW, lanes + count, _NOWHERE)
        table[0x110 + count] = np.where(at >= count, lanes - count, _NOWHERE)
        table[0x120 + count] = row + (at - count) % _ROW
    if is_cdna:
        table[0x130] = np.where(lanes < 63, lanes + 1, _NOWHERE)
        table[0x134], table[0x13C] = (lanes + 1) % 64, (lanes - 1) % 64
        table[0x138], table[0x142] = lanes - 1, row - 1
        table[0x143] = np.where(lanes >= 32, 31, _NOWHERE)
    else:
        table[0x160 + count] = lanes ^ count
    return table.get(control)


@handles("amdgcn.update.dpp", kind="wave")
def _op_dpp(asm: Assembler, op: Op) -> None:
    """A lane with no active source keeps `old`, or with `zeroes` gets zero."""
    control, rows, banks, zeroes = (immediate(op, n) for n in range(2, 6))
    gpu, lanes = asm.gpu, np.arange(asm.gpu.wave_size)
    sources = _dpp_sources(control, gpu.wave_size, is_cdna=gpu.family == "cdna")
    if sources is None:
        raise unknown(op, f"the DPP control {control:#x} on {gpu.name}")
    enabled = (rows >> lanes // _ROW & banks >> lanes // 4 % 4 & 1).astype(bool)

    def move(gang: Gang, old: Array, values: Array, *_: Array) -> Array:
        mine = sources[gang.unit.lane_of]
        found, active = _fetch(gang, values, mine)
        active &= mine != _NOWHERE
        written = enabled[gang.unit.lane_of] & (active | bool(zeroes))
        return np.where(written, _or_zero(found, active), old)

    _emit(asm, op, move)


@handles("amdgcn.permlane16", "amdgcn.permlanex16", kind="wave")
def _op_permute_rows(asm: Assembler, op: Op) -> None:
    if asm.gpu.family != "rdna":
        raise unknown(op, f"`{name_of(op)}` on {asm.gpu.name}")
    across = _ROW * name_of(op).endswith("x16")
    takes_inactive, zeroes = immediate(op, 4), immediate(op, 5)

    def move(
        gang: Gang, old: Array, x: Array, low: Array, high: Array, *_: Array
    ) -> Register:
        lanes = gang.unit.lane_of
        chosen = np.where(lanes & 8, high, low) >> 4 * (lanes & 7) & 15
        found, active = _fetch(gang, x, lanes & -_ROW ^ across | chosen)
        if takes_inactive:
            return spoil(gang, op, found, ~active, "reads a lane that is masked off")
        return _or_zero(found, active) if zeroes else np.where(active, found, old)

    _emit(asm, op, move)
