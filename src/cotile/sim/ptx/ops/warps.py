"""What the lanes of a warp exchange."""

from __future__ import annotations

import numpy as np

from ....arch.nvidia import WARP
from ..companies import lane_bits
from ..decoder import Decoder, instruction
from ..formats import PRED, TYPES, U32, Array
from ..lanes import Action, Company, Lanes
from .integers import REDUCTIONS

# What a shuffle gets from a lane that takes no part. As a float it is NaN.
_UNDEFINED = 0xFFFFFFFF
_LANES = np.arange(WARP, dtype=np.uint32)


def _with_members(d: Decoder, count: int) -> list[str]:
    """The operands of a `.sync` instruction, but for the member mask at their end."""
    d.need("sync")
    *operands, mask = d.operands(count + 1)
    d.company = Company(members=d.source(mask, U32))
    return operands


def _spread(lanes: Lanes, values: Array | bool, absent: int = 0) -> Array:
    """A value for each thread of the unit."""
    whole = np.full(len(lanes.unit.live), absent, np.asarray(values).dtype)
    whole[lanes.at] = values
    return whole


def _ballot(lanes: Lanes, votes: Array | bool) -> Array:
    """For each thread, which of the members that it names vote yes."""
    ballots = lane_bits(_spread(lanes, votes))[lanes.threads // WARP]
    return np.asarray(ballots & lanes.unit.companies.members[lanes.at])


def _of_members(lanes: Lanes, values: Array) -> tuple[Array, Array]:
    """For each thread, the values of its warp and which of them are of its members."""
    rows = _spread(lanes, values).reshape(-1, WARP)[lanes.threads // WARP]
    return rows, (_ballot(lanes, True)[:, None] >> _LANES & 1).astype(bool)


@instruction("shfl")
def _op_shfl(d: Decoder) -> Action:
    mode, t = d.need("up", "down", "bfly", "idx"), TYPES[d.need("b32")]
    destination, *operands = _with_members(d, 4)
    write, write_valid = d.targets_of(destination, t)
    value, amount, control = (d.source(operand, t) for operand in operands)

    def shuffle(lanes: Lanes) -> None:
        lane, b, c = lanes.lane, amount(lanes) & 31, control(lanes).astype(np.int64)
        segment = c >> 8 & 31
        bound = lane & segment | c & 31 & ~segment
        if mode == "idx":
            source = lane & segment | b & ~segment
        else:
            source = (
                lane ^ b if mode == "bfly" else lane - b if mode == "up" else lane + b
            )
        valid = source >= bound if mode == "up" else source <= bound
        source = np.where(valid, source, lane)
        found = _spread(lanes, value(lanes), _UNDEFINED)[lanes.threads - lane + source]
        found[lanes.unit.companies.members[lanes.at] >> source & 1 == 0] = _UNDEFINED
        write(lanes, found)
        if write_valid:
            write_valid(lanes, valid)

    return shuffle


@instruction("vote")
def _op_vote(d: Decoder) -> Action:
    mode, t = d.need("all", "any", "uni", "ballot"), d.type()
    destination, operand = _with_members(d, 2)
    write, read = d.target(destination, t), d.source(operand, PRED)

    def vote(lanes: Lanes) -> None:
        yes, no = _ballot(lanes, read(lanes)), _ballot(lanes, ~read(lanes))
        results = {"all": no == 0, "any": yes != 0, "uni": (no == 0) | (yes == 0)}
        write(lanes, results.get(mode, yes))

    return vote


@instruction("match")
def _op_match(d: Decoder) -> Action:
    mode, t = d.need("any", "all"), d.type()
    destination, operand = _with_members(d, 2)
    (write, write_all), read = d.targets_of(destination, U32), d.source(operand, t)

    def match(lanes: Lanes) -> None:
        rows, members = _of_members(lanes, read(lanes))
        same = lane_bits((rows == read(lanes)[:, None]) & members)
        agreed = same == lane_bits(members)
        write(lanes, same if mode == "any" else same * agreed)
        if write_all:
            write_all(lanes, agreed)

    return match


@instruction("redux")
def _op_redux(d: Decoder) -> Action:
    name, t = d.need(*REDUCTIONS), d.type()
    if t.format:
        raise d.unknown()
    destination, operand = _with_members(d, 2)
    write, read = d.target(destination, t), d.source(operand, t)

    def reduce(lanes: Lanes) -> None:
        rows, members = _of_members(lanes, read(lanes))
        neutral = 0 if name in ("add", "xor") else read(lanes)[:, None]
        write(lanes, REDUCTIONS[name].reduce(np.where(members, rows, neutral), axis=1))

    return reduce


@instruction("elect")
def _op_elect(d: Decoder) -> Action:
    d.needs_capability(90)
    write, write_elected = d.targets_of(_with_members(d, 1)[0], U32)

    def elect(lanes: Lanes) -> None:
        members = _ballot(lanes, True)
        leader = np.frexp(members & -members)[1] - 1
        write(lanes, leader)
        if write_elected:
            write_elected(lanes, leader == lanes.lane)

    return elect


@instruction("activemask")
def _op_activemask(d: Decoder) -> Action:
    write = d.target(d.operands(1)[0], d.type())
    return lambda lanes: write(
        lanes, lane_bits(_spread(lanes, True))[lanes.threads // WARP]
    )


@instruction("bar.warp")
def _op_warp_barrier(d: Decoder) -> Action:
    d.need("sync")
    d.company = Company(members=d.source(d.operands(1)[0], U32), anywhere=True)

    def synchronise(lanes: Lanes) -> None:
        teams = lanes.threads // WARP << WARP | lanes.unit.companies.members[lanes.at]
        for _, team in lanes.by(teams):
            lanes.unit.order.synchronise(team.threads)

    return synchronise
