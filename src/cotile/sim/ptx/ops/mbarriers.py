"""The `mbarrier` instructions. A token is the number of the phase that gave it."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np

from ...detect import Kind
from ...gpu.faults import Fault
from ..decoder import Decoder, instruction
from ..faults import malformed
from ..formats import PRED, U32, U64, Array
from ..lanes import Action, Lanes
from ..mbarriers import MBARRIER_BYTES, MBarrier
from ..spaces import check_alignment

Finder = Callable[[Lanes], Iterator[tuple[MBarrier, Lanes]]]


def _offsets(d: Decoder, operand: str, space: str) -> Callable[[Lanes], Array]:
    address, site = d.address(operand), d.site(Kind.UPDATE)

    def locate(lanes: Lanes) -> Array:
        unit, threads, addresses = lanes.unit, lanes.threads, address(lanes)
        check_alignment(threads, addresses, MBARRIER_BYTES)
        offsets = unit.spaces.shared_offsets(space, threads, addresses, MBARRIER_BYTES)
        if space != "shared":
            unit.lifetimes.visit(site, threads, offsets // unit.spaces.stride)
        return offsets

    return locate


def finder(d: Decoder, operand: str, space: str) -> Finder:
    """What gives each mbarrier that an operand names, and the threads that name it."""
    locate = _offsets(d, operand, space)
    return lambda lanes: (
        (lanes.unit.mbarriers.find(part, offset), part)
        for offset, part in lanes.by(locate(lanes))
    )


def _modifiers(d: Decoder, *orderings: str) -> str:
    """Take those that all forms have, and give the space. Relaxed forms order too."""
    d.need("b64")
    d.take("relaxed", *orderings)
    d.take("cta", "cluster")
    return d.space()


@instruction("mbarrier.init")
def _op_init(d: Decoder) -> Action:
    operand, count = d.operands(2)
    locate, read = _offsets(d, operand, _modifiers(d)), d.source(count, U32)
    site = d.site(Kind.WRITE)

    def initialise(lanes: Lanes) -> None:
        for offset, part in lanes.by(locate(lanes)):
            count = part.uniform(read(part), "the count of arrivals")
            lanes.unit.mbarriers.initialise(site, part.first, offset, count)

    return initialise


@instruction("mbarrier.inval")
def _op_inval(d: Decoder) -> Action:
    locate = _offsets(d, d.operands(1)[0], _modifiers(d))

    def invalidate(lanes: Lanes) -> None:
        for offset in locate(lanes).tolist():
            lanes.unit.mbarriers.invalidate(offset)

    return invalidate


@instruction("mbarrier.arrive", "mbarrier.arrive_drop")
def _op_arrive(d: Decoder) -> Action:
    space, expects = _modifiers(d, "release"), d.take("expect_tx")
    drops, stays_open = d.name.endswith("drop"), d.take("noComplete")
    token, operand, *more = d.operands(3) if expects else d.operands(2, 3)
    if space == "cluster" and token != "_":
        raise malformed("an arrival in shared::cluster gives no token: write `_`")
    find, write = finder(d, operand, space), d.target(token, U64)
    read, site = d.source(more[0] if more else "1", U32), d.site(Kind.UPDATE)

    def arrive(lanes: Lanes) -> None:
        for mbarrier, part in find(lanes):
            total, number = int(read(part).sum()), mbarrier.number
            count = part.count if expects else total
            if expects:
                mbarrier.expect(site, part, total)
            mbarrier.count -= count * drops
            mbarrier.arrive(site, part, count)
            if stays_open and mbarrier.number != number:
                problem = f"completes a phase of {mbarrier.name} with `.noComplete`"
                raise Fault("barrier-misuse", problem, part.first)
            write(part, np.array(number))

    return arrive


@instruction("mbarrier.expect_tx", "mbarrier.complete_tx")
def _op_bytes(d: Decoder) -> Action:
    d.needs_capability(90)
    operand, size = d.operands(2)
    find, read = finder(d, operand, _modifiers(d)), d.source(size, U32)
    sign, site = 1 if d.name.endswith("expect_tx") else -1, d.site(Kind.UPDATE)

    def count_bytes(lanes: Lanes) -> None:
        for mbarrier, part in find(lanes):
            mbarrier.expect(site, part, sign * int(read(part).sum()))

    return count_bytes


@instruction("mbarrier.try_wait", "mbarrier.test_wait")
def _op_wait(d: Decoder) -> Action:
    may_sleep = d.name.endswith("try_wait")
    if may_sleep:
        d.needs_capability(90)
    space, by_parity = _modifiers(d, "acquire"), d.take("parity")
    if space == "cluster":
        raise malformed("a thread can wait only on an mbarrier of its own block")
    result, operand, phase, *_ = d.operands(3, 3 + may_sleep)
    find, write = finder(d, operand, space), d.target(result, PRED)
    read, site = d.source(phase, U32 if by_parity else U64), d.site(Kind.PEEK)
    d.steers = True

    def wait(lanes: Lanes) -> None:
        for mbarrier, waiters in find(lanes):
            for number, part in waiters.by(read(waiters)):
                if by_parity and number > 1:
                    problem = f"waits for the parity {number}, which is not 0 or 1"
                    raise Fault("barrier-misuse", problem, part.first)
                mbarrier.wait(site, part, number % 2, write)

    return wait
