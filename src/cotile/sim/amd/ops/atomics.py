"""Atomic accesses. Threads that meet at one address take turns in rising order."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ....diagnostics import Note
from ....ir import Op
from ....ir.arithmetic import Array, evaluate
from ....ir.ops.low import accessed_type
from ...atomics import turns
from ...detect import Kind, Site
from ...gpu.faults import Fault
from ...values import bits_of, dtype_for
from ..assembler import Assembler, handles
from ..gangs import Gang
from ..spaces import LDS_APERTURE, Piece
from .accesses import access_of, register_of
from .sync import acquire, release

# Gives the new values from the old ones and the operands.
Update = Callable[..., Array]


def _swap_if_equal(old: Array, new: Array, expected: Array) -> Array:
    return np.where(bits_of(old) == bits_of(expected), new, old)


def _update_of(op: Op) -> Update | None:
    if op.name == "ptr_load":
        return None
    kind = op.text("kind") if op.name == "ptr_atomic" else "exch"
    if kind == "exch":
        return lambda old, new: new
    if kind == "cas":
        return _swap_if_equal
    elem = op.value.elem
    return lambda old, new: evaluate(kind, elem, old, new)


@handles("atomic ptr_load", "atomic ptr_store", "ptr_atomic", kind="")
def _op_atomic(asm: Assembler, op: Op) -> None:
    type, update = accessed_type(op), _update_of(op)
    dtype, order = dtype_for(type), op.text("ordering")
    scope = "workgroup" if op.text("scope") == "block" else "agent"
    access = access_of(asm, op, Kind.UPDATE if update else Kind.PEEK, dtype.itemsize)
    pointer, *operands = map(asm.slot, op.operands)
    result = None if op.result is None else asm.define(op.result)
    reads, writes = op.result in asm.used, update is not None
    asm.program.observes |= reads

    def step(gang: Gang) -> None:
        unit, lanes, site = gang.unit, gang.lanes, access.site
        if writes:
            release(gang, order, scope)
        addresses = lanes.pick(gang.regs[pointer], np.int64)
        values = [lanes.pick(gang.regs[slot], dtype) for slot in operands]
        old = np.empty((lanes.count, dtype.itemsize), np.uint8)
        for piece in unit.spaces.locate(
            access, lanes.threads, addresses, dtype.itemsize
        ):
            unit.spaces.touch(site, piece)
            if piece.window.start < LDS_APERTURE:
                _check_scope(gang, site, piece, scope)
            given = [value[piece.where] for value in values]
            if update is None:
                old[piece.where] = unit.spaces.get(site, piece)
            else:
                old[piece.where] = _apply(gang, site, piece, update, given, result)
        unit.ordering.exchange(
            lanes.threads, addresses, scope, reads=reads, writes=writes
        )
        if result is not None:
            acquire(gang, order, scope)
            gang.regs[result] = register_of(gang, old, type)

    asm.emit(step)


def _apply(
    gang: Gang,
    site: Site,
    piece: Piece,
    update: Update,
    given: list[Array],
    result: int | None,
) -> Array:
    """Update memory, and give the bytes that each thread found there."""
    spaces = gang.unit.spaces
    found = np.empty((len(piece.offsets), piece.width), np.uint8)
    for turn in turns(piece.offsets):
        part = piece._replace(actors=piece.actors[turn], offsets=piece.offsets[turn])
        if result is None:
            old = piece.window.region.get(part.offsets, piece.width)
        else:
            old = spaces.get(site, part)
        new = update(old.view(given[0].dtype)[:, 0], *[value[turn] for value in given])
        found[turn], chunks = old, new.reshape(-1, 1).view(np.uint8)
        gang.unit.changes += chunks.tobytes() != old.tobytes()
        spaces.put(part, chunks)
    return found


def _check_scope(gang: Gang, site: Site, piece: Piece, scope: str) -> None:
    """An atomic is indivisible only among the threads of its scope."""
    unit, claims = gang.unit, gang.unit.launch.claims
    if scope == "agent" and not claims:
        return
    addresses = (piece.offsets + piece.window.start).tolist()
    for thread, address in zip(piece.actors.tolist(), addresses, strict=True):
        block = unit.first + thread // unit.launch.stride
        if scope != "agent":
            claims.setdefault(address, (block, site.location))
        owner, location = claims.get(address, (block, site.location))
        if owner != block:
            raise Fault(
                "race",
                f"{site.kind.value} byte {address - piece.window.start} of "
                f"{piece.window.name}, as another block does by an atomic whose "
                "scope is only that block",
                thread,
                "give both the scope of the device",
                Note("the other atomic is here", location),
            )
