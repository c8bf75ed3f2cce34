"""Accesses through a buffer resource, and loads that go straight to LDS."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ....arch import ArchTarget
from ....ir import Op, Value
from ....ir.arithmetic import Array
from ...detect import Kind, Site
from ...gpu.faults import Fault
from ...values import Register, dtype_for
from ..assembler import Assembler, handles, name_of, unknown
from ..gangs import Gang
from ..spaces import Access
from .accesses import bytes_in, register_of
from .sync import immediate

_DWORD = 4
_RAW_RANGE_CHECK = 3


class Parts(NamedTuple):
    """What is in range of an access, in parts of `size` bytes.

    `inside` has a row for each lane, with an entry for each part, unless all are.
    """

    threads: Array
    addresses: Array
    size: int
    inside: Array | None


def _check_resource(gpu: ArchTarget, words: Array, threads: Array) -> None:
    """A resource with no format is unbound: it reads 0 and drops every store."""
    flags = words[:, 3]
    if gpu.family == "cdna":
        is_raw = (flags >> 15 & 15 != 0) & (flags >> 23 & 1 == 0)
    else:
        is_raw = (flags >> 12 & 63 != 0) & (flags >> 28 & 3 == _RAW_RANGE_CHECK)
    is_raw &= (words[:, 1] >> 16 == 0) & (flags >> 30 == 0)
    if not is_raw.all():
        at = is_raw.argmin()
        spelt = ", ".join(f"{word:#x}" for word in words[at])
        problem = f"uses ({spelt}), which is no raw buffer resource on {gpu.name}"
        raise Fault("invalid-address", problem, int(threads[at]))


def _unsigned(gang: Gang, value: Register) -> Array:
    return gang.lanes.pick(value, np.int64).astype(np.int64) & 0xFFFFFFFF


def _ranged(
    asm: Assembler, operands: list[Value], size: int, offset: int = 0
) -> Callable[[Gang], Parts]:
    """Each dword is checked on its own. Where chips would differ is a finding."""
    resource, voffset, soffset = map(asm.slot, operands)
    gpu, part = asm.gpu, min(size, _DWORD)
    steps, checked = np.arange(0, size, part), [None]

    def parts(gang: Gang) -> Parts:
        regs, lanes, threads = gang.regs, gang.lanes, gang.lanes.threads
        words = regs[resource]
        words = words if len(words) == 1 or lanes.is_everyone else words[threads]
        words = words.astype(np.int64) & 0xFFFFFFFF
        if checked[0] is not regs[resource]:
            _check_resource(gpu, words, threads)
            checked[0] = regs[resource]
        starts = _unsigned(gang, regs[voffset]) + offset & 0xFFFFFFFF
        moved, limits = starts + _unsigned(gang, regs[soffset]), words[:, 2]
        addresses = moved + (words[:, 0] | words[:, 1] << 32)
        if (moved + size <= limits).all():
            return Parts(threads, addresses, size, None)
        inside = moved[:, None] + steps + part <= limits[:, None]
        if (unsure := ~inside & (starts[:, None] + steps < limits[:, None])).any():
            at = unsure.any(axis=1).argmax()
            limit = limits[at % len(limits)]
            raise _unsure(int(threads[at]), size, starts[at], moved[at], limit)
        rows, columns = inside.nonzero()
        if (inside[:, 0] == inside[:, -1]).all():
            rows = rows[:: len(steps)]
            return Parts(threads[rows], addresses[rows], size, inside[:, :1])
        return Parts(threads[rows], addresses[rows] + steps[columns], part, inside)

    return parts


def _unsure(thread: int, size: int, start: int, moved: int, limit: int) -> Fault:
    problem = f"accesses {size} bytes at byte {moved} of a buffer of {limit}"
    if start == moved:
        problem += ", which ends within a dword: chips differ on whether it is dropped"
        hint = "use narrower accesses at the end of the buffer"
    else:
        problem += ", by its `soffset`: chips differ on whether that is range-checked"
        hint = "add what may leave the buffer to `voffset`"
    return Fault("index-outside", problem, thread, hint)


def _read(gang: Gang, access: Access, parts: Parts) -> Array:
    threads, addresses, size, inside = parts
    found = gang.unit.spaces.read(access, threads, addresses, size)
    if inside is None:
        return found
    rows = np.zeros((*inside.shape, size), np.uint8)
    rows[inside] = found
    return rows.reshape(len(inside), -1)


def _access(op: Op, kind: Kind, size: int) -> Access:
    return Access(Site(op.loc, kind), "global", min(size, _DWORD), None)


@handles("amdgcn.raw.buffer.load", kind="global")
def _op_load(asm: Assembler, op: Op) -> None:
    type, size = op.value.type, bytes_in(op.value.type)
    parts, access = _ranged(asm, op.operands[:3], size), _access(op, Kind.READ, size)
    result = asm.define(op.value)

    def step(gang: Gang) -> None:
        gang.regs[result] = register_of(gang, _read(gang, access, parts(gang)), type)

    asm.emit(step)


@handles("amdgcn.raw.buffer.store", kind="global")
def _op_store(asm: Assembler, op: Op) -> None:
    data = op.operands[0]
    value, dtype, size = asm.slot(data), dtype_for(data.type), bytes_in(data.type)
    parts, access = _ranged(asm, op.operands[1:4], size), _access(op, Kind.WRITE, size)

    def step(gang: Gang) -> None:
        threads, addresses, _, inside = parts(gang)
        rows = gang.lanes.bytes_of(gang.regs[value], dtype)
        if inside is not None:
            rows = rows.reshape(*inside.shape, -1)[inside]
        gang.unit.spaces.write(access, threads, addresses, rows)

    asm.emit(step)


def _emit_to_lds(
    asm: Assembler, op: Op, offset: int, parts: Callable[[Gang], Parts]
) -> None:
    """The instruction's `offset` moves both addresses. A lane fills whole dwords."""
    size, base = immediate(op, 2), asm.slot(op.operands[1])
    if size not in asm.gpu.memory.direct_to_lds_bytes or size < _DWORD:
        raise unknown(op, f"`{name_of(op)}` of {size} bytes on {asm.gpu.name}")
    stride, source = 1 << (size - 1).bit_length(), _access(op, Kind.READ, size)
    site = Site(op.loc, Kind.WRITE, operation="direct load", asynchronous=True)
    target = Access(site._replace(asynchronous=False), "shared", _DWORD, None)

    def step(gang: Gang) -> None:
        unit, lanes, spaces = gang.unit, gang.lanes, gang.unit.spaces
        lanes.require_uniform(gang.regs[base], "the LDS address of a direct load")
        rows = _read(gang, source, parts(gang))
        addresses = lanes.pick(gang.regs[base], np.int64) + offset
        addresses += unit.lane_of[lanes.threads] * stride
        for piece in spaces.locate(target, lanes.threads, addresses, size):
            spaces.touch(target.site, piece)
            spaces.put(piece, rows[piece.where].reshape(-1, piece.width))
            unit.transfers.start(site, piece.actors, piece.offsets, piece.width)

    asm.emit(step)


@handles("amdgcn.raw.buffer.load.lds", kind="global")
def _op_buffer_to_lds(asm: Assembler, op: Op) -> None:
    resource, _, _, voffset, soffset, _, _ = op.operands
    size, offset = immediate(op, 2), immediate(op, 5)
    parts = _ranged(asm, [resource, voffset, soffset], size, offset)
    _emit_to_lds(asm, op, offset, parts)


@handles("amdgcn.global.load.lds", "amdgcn.load.to.lds", kind="global")
def _op_global_to_lds(asm: Assembler, op: Op) -> None:
    pointer, size, offset = asm.slot(op.operands[0]), immediate(op, 2), immediate(op, 3)

    def parts(gang: Gang) -> Parts:
        addresses = gang.lanes.pick(gang.regs[pointer], np.int64) + offset
        return Parts(gang.lanes.threads, addresses, size, None)

    _emit_to_lds(asm, op, offset, parts)
