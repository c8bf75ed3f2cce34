"""Moves between registers, and conversions of addresses."""

from __future__ import annotations

import numpy as np

from ..decoder import Decoder, instruction
from ..faults import malformed
from ..formats import PRED, S64, TYPES, U32, U64, Array, Type
from ..lanes import Action, Lanes
from ..layout import RANK_SHIFT
from ..spaces import OFFSET_MASK, WINDOWS, in_window
from ..syntax import split


def _part_type(whole: Type, count: int) -> Type:
    if (name := f"b{whole.bits // count}") not in TYPES:
        raise malformed(f".{whole.name} does not have {count} parts")
    return TYPES[name]


@instruction("mov")
def _op_mov(d: Decoder) -> Action:
    t, (destination, operand) = d.type(), d.operands(2)
    targets, sources = split(destination), split(operand)
    if not targets or not sources:
        raise malformed("a vector cannot be empty")
    if len(targets) > 1:
        part = _part_type(t, len(targets))
        read, writers = d.source(operand, t), [d.target(name, part) for name in targets]

        def unpack(lanes: Lanes) -> None:
            parts = read(lanes).view(part.code)
            for position, write in enumerate(writers):
                write(lanes, parts[position :: len(writers)])

        return unpack
    write = d.target(targets[0], t)
    if len(sources) == 1:
        read = d.source(sources[0], t)
        return lambda lanes: write(lanes, read(lanes))
    part = _part_type(t, len(sources))
    readers = [d.source(name, part) for name in sources]

    def pack(lanes: Lanes) -> None:
        parts = np.empty(lanes.count * len(readers), part.code)
        for position, read in enumerate(readers):
            parts[position :: len(readers)] = read(lanes)
        write(lanes, parts.view(t.code))

    return pack


@instruction("cvta")
def _op_cvta(d: Decoder) -> Action:
    outwards, start, t = not d.take("to"), WINDOWS.get(d.space(), 0), d.type()
    if t is not U64:
        raise d.unknown()
    return d.compute(lambda a: a + start if outwards else a - start, S64, S64)


@instruction("isspacep")
def _op_isspacep(d: Decoder) -> Action:
    if (space := d.space()) in ("generic", "param"):
        raise d.unknown()
    destination, operand = d.operands(2)
    write, read = d.target(destination, PRED), d.source(operand, S64)

    def test(lanes: Lanes) -> None:
        addresses = read(lanes)
        if space == "global":
            inside = ~np.any([in_window(addresses, name) for name in WINDOWS], axis=0)
        else:
            inside = in_window(addresses, space)
        if space == "shared":
            inside &= _rank(addresses) == lanes.rank
        write(lanes, inside)

    return test


def _rank(addresses: Array) -> Array:
    return addresses.astype(np.uint32) >> RANK_SHIFT


@instruction("mapa")
def _op_mapa(d: Decoder) -> Action:
    d.needs_capability(90)
    start, t = 0 if d.take("shared::cluster") else WINDOWS["shared"], d.type()

    def map_address(address: Array, rank: Array) -> Array:
        offset = (address & OFFSET_MASK).astype(np.int64)
        return start + (rank.astype(np.int64) << RANK_SHIFT) + offset

    return d.compute(map_address, t, t, U32)


@instruction("getctarank")
def _op_getctarank(d: Decoder) -> Action:
    d.needs_capability(90)
    d.take("shared::cluster")
    return d.compute(_rank, U32, d.type())
