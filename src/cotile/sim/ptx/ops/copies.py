"""`cp.async`. Its bytes move at once, and nothing may touch them until they land."""

from __future__ import annotations

import numpy as np

from ...detect import Completion, Kind, Site
from ...gpu.faults import Fault
from ..decoder import Decoder, instruction
from ..faults import malformed
from ..formats import PRED, U32, Array
from ..groups import Copy
from ..lanes import Action, Lanes, Reader
from ..literals import integer
from ..spaces import check_alignment
from .accesses import without_hints
from .mbarriers import finder


def _source_size(d: Decoder, width: int, operands: list[str]) -> Reader:
    variable = d.variable(operands[0]) if operands else None
    if variable and variable.type is PRED:
        ignore = d.source(operands[0], PRED)
        return lambda lanes: np.where(ignore(lanes), 0, width)
    return d.source(operands[0] if operands else str(width), U32)


@instruction("cp.async.ca", "cp.async.cg")
def _op_copy(d: Decoder) -> Action:
    if (d.space(), d.space()) != ("shared", "global"):
        raise d.unknown()
    destination, source, size, *more = without_hints(d, 3, 4)
    width = integer(size)
    if width not in ((16,) if d.name.endswith("cg") else (4, 8, 16)):
        raise malformed(f"{d.name} cannot copy {width} bytes")
    to, of, size_of = (
        d.address(destination),
        d.address(source),
        _source_size(d, width, more),
    )
    reads, writes = d.site(Kind.READ), d.site(Kind.WRITE)
    flight = d.site(Kind.WRITE, "cp.async")

    def copy(lanes: Lanes) -> None:
        spaces, threads = lanes.unit.spaces, lanes.threads
        rows = _fetch(lanes, reads, of(lanes), size_of(lanes), width)
        (piece,) = spaces.locate("shared", threads, to(lanes), width)
        spaces.touch(writes, piece, width, rows)
        spaces.put(piece, rows)
        spaces.watch.take_off(flight, piece.offsets, width, threads)
        flying = np.ones(lanes.count, bool)
        lanes.unit.copies.plain.add(
            threads, Copy(writes, piece.offsets, width, flying, [])
        )

    return copy


def _fetch(
    lanes: Lanes, site: Site, addresses: Array, sizes: Array, width: int
) -> Array:
    """For each thread `sizes` bytes of global memory, and zeros up to `width`."""
    spaces, threads, whole = lanes.unit.spaces, lanes.threads, sizes == width
    if whole.all():
        return spaces.load(site, "global", threads, addresses, width)
    if sizes.max() > width:
        problem = f"copies {width} bytes from a source of {sizes.max()}"
        raise Fault("invalid-size", problem, int(threads[sizes.argmax()]))
    check_alignment(threads[sizes > 0], addresses[sizes > 0], width)
    rows = np.zeros((lanes.count, width), np.uint8)
    if whole.any():
        rows[whole] = spaces.load(
            site, "global", threads[whole], addresses[whole], width
        )
    which, byte = np.nonzero(np.arange(width) < np.where(whole, 0, sizes)[:, None])
    if which.size:
        found = spaces.load(site, "global", threads[which], addresses[which] + byte, 1)
        rows[which, byte] = found[:, 0]
    return rows


@instruction("cp.async.commit_group")
def _op_commit(d: Decoder) -> Action:
    return lambda lanes: lanes.unit.copies.plain.commit(lanes)


@instruction("cp.async.wait_group", "cp.async.wait_all")
def _op_wait(d: Decoder) -> Action:
    everything = d.name.endswith("all")
    keep = 0 if everything else integer(d.operands(1)[0])

    def wait(lanes: Lanes) -> None:
        unit = lanes.unit
        if everything:
            unit.copies.plain.commit(lanes)
        for copy, threads, mask in unit.copies.plain.wait(lanes, keep):
            if (landing := mask & copy.flying).any():
                offsets = copy.offsets[landing]
                unit.spaces.watch.land(copy.site, offsets, copy.width, threads[landing])
                copy.flying &= ~landing
            for handed, end in copy.ends:
                if end.clock and (handed & mask).any():
                    unit.order.acquire(threads[handed & mask], end.clock)

    return wait


@instruction("cp.async.mbarrier.arrive")
def _op_arrive(d: Decoder) -> Action:
    d.need("b64")
    counts, find = bool(d.take("noinc")), finder(d, d.operands(1)[0], d.space())
    site = d.site(Kind.WRITE, "cp.async")

    def arrive(lanes: Lanes) -> None:
        for mbarrier, part in find(lanes):
            end = _hand_over(part, site._replace(team=part.threads))
            mbarrier.arrive(site, part, part.count * counts, end)

    return arrive


def _hand_over(lanes: Lanes, site: Site) -> Completion:
    """Land the threads' copies as one operation, which only its end tells of."""
    unit, order, end = lanes.unit, lanes.unit.order, Completion()
    copies = unit.copies
    earlier = {e.clock for e in copies.handed[lanes.at] if e and e.clock}
    actor = order.start_operation(order.release(lanes.threads, *earlier))
    copies.handed[lanes.at] = end
    for copy, _, mask in copies.plain.pending(lanes):
        if (landing := mask & copy.flying).any():
            its_site = site._replace(location=copy.site.location)
            unit.spaces.watch.land(its_site, copy.offsets[landing], copy.width, actor)
            copy.flying &= ~landing
            copy.ends.append((landing, end))
    order.finish_operation(actor, site, end)
    return end
