"""Barriers of blocks and clusters, fences, and `setmaxnreg`."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ....arch.nvidia import WARP
from ...detect import Kind
from ..decoder import Decoder, instruction
from ..faults import malformed
from ..formats import PRED, U32, Array
from ..lanes import Action, Company, Lanes, Reader
from ..literals import integer
from ..pools import REGISTER_STEP
from .accesses import SCOPES

_VOTES: dict[str, Callable[[Array], Any]] = {
    "popc": np.count_nonzero,
    "and": np.all,
    "or": np.any,
}
_FEWEST_REGISTERS, _MOST_REGISTERS = 24, 256


@instruction("bar", "barrier")
def _op_barrier(d: Decoder) -> Action:
    d.take("cta")
    kind, d.steers = d.need("sync", "arrive", "red"), True
    if d.take("aligned") or d.name == "bar":
        d.company = Company()
    if kind != "red":
        operands = d.operands(2) if kind == "arrive" else d.operands(1, 2)
    else:
        destination, *operands, operand = d.operands(3, 4)
        reduce, write = _VOTES[d.need(*_VOTES)], d.target(destination, d.type())
        read = d.source(operand, PRED)
    readers = [d.source(operand, U32) for operand in operands]

    def finish(lanes: Lanes, votes: Array) -> None:
        write(lanes, reduce(votes))

    def arrive(lanes: Lanes) -> None:
        for part, number, count in _arrivals(lanes, *readers):
            vote = (read(part), finish) if kind == "red" else None
            wait = kind != "arrive"
            lanes.unit.barriers.arrive(part, number, count, wait=wait, vote=vote)

    return arrive


def _arrivals(
    lanes: Lanes, number_of: Reader, count_of: Reader | None = None
) -> Iterator[tuple[Lanes, int, int | None]]:
    """Threads that come to one barrier together, its number, and its count."""
    for block, of_block in lanes.blocks:
        for number, part in of_block.by(number_of(of_block)):
            if count_of is None:
                yield part, number, None
                continue
            count = part.uniform(count_of(part), "the barrier's count")
            if part.warps * WARP <= lanes.unit.barriers.room(block, number, count):
                yield part, number, count
            else:
                yield from (
                    (w, number, count) for _, w in part.by(part.threads // WARP)
                )


@instruction("barrier.cluster")
def _op_cluster_barrier(d: Decoder) -> Action:
    d.needs_capability(90)
    d.steers = waits = d.need("arrive", "wait") == "wait"
    d.take(*(["acquire"] if waits else ["release", "relaxed"]))
    if d.take("aligned"):
        d.company = Company()

    def synchronise(lanes: Lanes) -> None:
        barriers = lanes.unit.barriers
        act = barriers.wait_in_cluster if waits else barriers.arrive_in_cluster
        for cluster, part in lanes.by(lanes.block // lanes.unit.launch.cluster_size):
            act(cluster, part)

    return synchronise


@instruction("fence", "membar")
def _op_fence(d: Decoder) -> Action:
    d.take("sc", "acq_rel", "acquire", "release")
    d.need(*SCOPES, "gl")
    return lambda lanes: lanes.unit.launch.fences.fence(lanes)


@instruction("fence.mbarrier_init")
def _op_init_fence(d: Decoder) -> Action:
    """The cluster barrier that must follow it gives all the order that is needed."""
    d.needs_capability(90)
    d.need("release")
    d.need("cluster")
    return lambda lanes: None


@instruction("fence.proxy.async")
def _op_proxy_fence(d: Decoder) -> Action:
    d.needs_capability(90)
    space, site = d.space().replace("cluster", "shared"), d.site(Kind.READ)

    def fence(lanes: Lanes) -> None:
        for _, part in lanes.blocks:
            lanes.unit.launch.fences.proxy_fence(site, part.threads, space)

    return fence


@instruction("setmaxnreg")
def _op_setmaxnreg(d: Decoder) -> Action:
    d.needs_capability(90, specific=True)
    d.aligned(Company(all=True))
    d.need("u32")
    grow, count = d.need("inc", "dec") == "inc", integer(d.operands(1)[0])
    if count % REGISTER_STEP or not _FEWEST_REGISTERS <= count <= _MOST_REGISTERS:
        raise malformed(
            f"a register count is a multiple of 8 from 24 to 256, not {count}"
        )
    d.steers = True

    def resize(lanes: Lanes) -> None:
        for warpgroup, part in lanes.warpgroups:
            lanes.unit.pools.resize(warpgroup, part, count, grow=grow)

    return resize
