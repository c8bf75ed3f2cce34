"""Bulk copies and TMA. Each is an actor of its own, whose end others must learn of."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...detect import Completion, Kind, Site
from ...gpu.faults import Fault
from ...gpu.memory import CHUNK
from ..decoder import Decoder, instruction
from ..faults import malformed
from ..formats import S32, S64, U16, U32, Array, Type
from ..lanes import Action, Lanes
from ..layout import RANK_SHIFT
from ..literals import integer
from ..spaces import OFFSET_MASK, Piece, check_alignment
from ..tensormaps import MAP_BYTES, TensorMap, decode_map, swizzled
from .accesses import without_hints
from .atomics import UPDATES, update_of

_TENSOR = re.compile(r"\[([^,]+),\{(.+)\}\]")
_MAP_ALIGNMENT, _BOX_ALIGNMENT = 64, 128


class _Box(NamedTuple):
    """The global side of a copy: pieces of `width` bytes, in shared memory's order.

    Those that are not `inside` read as `fill`. `span` is that of the swizzle.
    """

    addresses: Array
    inside: Array
    width: int
    element: Type | None
    alignment: int = CHUNK
    span: int = CHUNK
    fill: int = 0

    @property
    def size(self) -> int:
        return len(self.addresses) * self.width

    def shared_offsets(
        self, thread: Lanes, space: str, address: int, width: int
    ) -> Array:
        """Where each `width` bytes of the box are, when it is at `address`."""
        check_alignment(thread.threads, np.array([address]), self.alignment)
        start = thread.unit.spaces.shared_offset(space, thread, address, self.size)
        return swizzled(np.arange(start, start + self.size, width), self.span)


BoxReader = Callable[[Lanes], _Box]


def _linear(d: Decoder, operand: str, size: str, element: Type | None) -> BoxReader:
    address, size_of = d.address(operand), d.source(size, U32)

    def read(thread: Lanes) -> _Box:
        if (size := int(size_of(thread)[0])) % CHUNK or not size:
            problem = (
                f"copies {size} bytes in bulk, which is no positive multiple of 16"
            )
            raise Fault("invalid-size", problem, thread.first)
        addresses = address(thread) + np.arange(0, size, CHUNK)
        return _Box(addresses, np.ones(len(addresses), bool), CHUNK, element)

    return read


def _tiled(d: Decoder, operand: str, *, stores: bool) -> BoxReader:
    rank, parts = (
        int(d.need("1d", "2d", "3d", "4d", "5d")[0]),
        _TENSOR.fullmatch(operand),
    )
    d.take("tile")
    if not parts or parts[2].count(",") != rank - 1:
        raise malformed(f"{operand} must be a tensor map and {rank} coordinates")
    map_of = d.source(parts[1], S64)
    coordinates = [d.source(part, S32) for part in parts[2].split(",")]

    def read(thread: Lanes) -> _Box:
        tensor = _tensor_map(thread, map_of(thread))
        corner, problem = [int(read(thread)[0]) for read in coordinates], ""
        if len(tensor.dims) != rank:
            problem = f"gives {rank} coordinates to a tensor map of {len(tensor.dims)}"
        elif corner[0] * tensor.element.size % CHUNK:
            problem = f"starts a box at {corner}, which is not a multiple of 16 bytes"
        elif stores and min(corner) < 0:
            problem = f"stores a box at {corner}, and only a load may start below zero"
        if problem:
            raise Fault("invalid-address", problem, thread.first)
        pieces, fill = tensor.addresses(corner), 0xFF * tensor.fills_nan
        return _Box(*pieces, tensor.element, _BOX_ALIGNMENT, tensor.span, fill)

    return read


def _tensor_map(thread: Lanes, address: Array) -> TensorMap:
    check_alignment(thread.threads, address, _MAP_ALIGNMENT)
    words = address + np.arange(0, MAP_BYTES, CHUNK)
    piece, *_ = thread.unit.spaces.locate(
        "global", thread.threads.repeat(8), words, CHUNK
    )
    if tensor := decode_map(piece.region.get(piece.offsets, CHUNK).tobytes()):
        return tensor
    problem = f"finds no tensor map at {int(address[0]):#x}"
    raise Fault("invalid-address", problem, thread.first)


@instruction("cp.async.bulk", "cp.reduce.async.bulk")
def _op_bulk(d: Decoder) -> Action:
    d.needs_capability(90)
    to, of, tiled = d.space(), d.space(), bool(d.take("tensor"))
    if (to, of) == ("global", "shared"):
        issue = _decode_store(d, tiled)
    elif to in ("shared", "cluster") and of == "global" and "reduce" not in d.name:
        issue = _decode_load(d, to, tiled)
    else:
        raise d.unknown()

    def copy(lanes: Lanes) -> None:
        for _, thread in lanes.by(lanes.threads):
            issue(thread)

    return copy


def _decode_load(d: Decoder, space: str, tiled: bool) -> Action:
    d.need("mbarrier::complete_tx::bytes")
    multicast = bool(d.take("multicast::cluster"))
    destination, source, *rest = without_hints(d, 4 - tiled + multicast)
    box_of = (
        _tiled(d, source, stores=False)
        if tiled
        else _linear(d, source, rest.pop(0), None)
    )
    to, signal = d.address(destination), d.address(rest[0])
    mask_of = d.source(rest[1], U16) if multicast else None
    reads, writes = d.site(Kind.READ, "bulk copy"), d.site(Kind.WRITE, "bulk copy")

    def load(thread: Lanes) -> None:
        box, places = box_of(thread), [(int(to(thread)[0]), int(signal(thread)[0]))]
        if mask_of:
            places = _multicast(thread, int(mask_of(thread)[0]), *places[0])
        sites = (
            reads._replace(team=thread.threads),
            writes._replace(team=thread.threads),
        )
        for address, mbarrier in places:
            _load(thread, box, space, address, mbarrier, *sites)

    return load


def _multicast(thread: Lanes, mask: int, *addresses: int) -> list[tuple[int, int]]:
    """The same two addresses in each block of `mask`."""
    size = thread.unit.launch.cluster_size
    if not mask or mask >> size:
        problem = f"multicasts to the blocks {mask:#b} of a cluster of {size}"
        raise Fault("invalid-address", problem, thread.first)
    data, mbarrier = (address & OFFSET_MASK for address in addresses)
    starts = [rank << RANK_SHIFT for rank in range(size) if mask >> rank & 1]
    return [(start + data, start + mbarrier) for start in starts]


def _load(
    thread: Lanes,
    box: _Box,
    space: str,
    address: int,
    signal: int,
    reads: Site,
    writes: Site,
) -> None:
    unit, order, spaces, end = (
        thread.unit,
        thread.unit.order,
        thread.unit.spaces,
        Completion(),
    )
    offsets = box.shared_offsets(thread, space, address, CHUNK)
    mbarrier = unit.mbarriers.find(
        thread, spaces.shared_offset(space, thread, signal, 8)
    )
    if mbarrier.block != offsets[0] // spaces.stride:
        problem = f"copies to one block and signals {mbarrier.name}, in another"
        raise Fault("invalid-address", problem, thread.first)
    actor = order.start_operation(order.release(thread.threads))
    rows = np.full((len(box.addresses), box.width), box.fill, np.uint8)
    for piece in _pieces(thread, box, reads, actor):
        rows[piece.where] = piece.region.get(piece.offsets, box.width)
    spaces.watch.access_async(writes, offsets, CHUNK, actor)
    spaces.shared.put(offsets, rows.reshape(-1, CHUNK))
    order.finish_operation(actor, writes, end)
    unit.lifetimes.hold(mbarrier.block, end)
    mbarrier.deliver(writes, thread, box.size, end)


def _pieces(thread: Lanes, box: _Box, site: Site, actor: int) -> list[Piece]:
    """Check the access to the part of the box that is inside its tensor."""
    if not (at := np.flatnonzero(box.inside)).size:
        return []
    threads, addresses = thread.threads.repeat(at.size), box.addresses[at]
    pieces = thread.unit.spaces.locate("global", threads, addresses, box.width)
    for piece in pieces:
        if piece.watch:
            piece.watch.access_async(site, piece.offsets, box.width, actor)
    return [piece._replace(where=at[piece.where]) for piece in pieces]


def _decode_store(d: Decoder, tiled: bool) -> Action:
    d.need("bulk_group")
    reduction = d.need(*UPDATES) if "reduce" in d.name else ""
    destination, source, *size = without_hints(d, 3 - tiled)
    if tiled:
        box_of = _tiled(d, destination, stores=True)
    else:
        d.take("noftz")
        box_of = _linear(d, destination, size[0], d.type() if reduction else None)
    of, reads = d.address(source), d.site(Kind.READ, "bulk copy")
    writes = d.site(Kind.UPDATE if reduction else Kind.WRITE, "bulk copy")

    def store(thread: Lanes) -> None:
        unit, box, team = thread.unit, box_of(thread), thread.threads
        offsets = box.shared_offsets(thread, "shared", int(of(thread)[0]), box.width)
        read = _read_source(thread, box, offsets, reads._replace(team=team))
        assert read.clock is not None
        actor, written = unit.order.start_operation(read.clock), Completion()
        for piece in _pieces(thread, box, writes._replace(team=team), actor):
            rows = unit.spaces.shared.get(offsets[piece.where], box.width)
            if reduction and box.element:
                update = update_of(reduction, box.element, is_global=True)
                rows = update(piece.region.get(piece.offsets, box.width), rows)
            unit.spaces.put(piece, rows)
        unit.order.finish_operation(actor, writes._replace(team=team), written)
        unit.copies.bulk_reads.add(team, read)
        unit.copies.bulk_writes.add(team, written)

    return store


def _read_source(thread: Lanes, box: _Box, offsets: Array, site: Site) -> Completion:
    unit, order, end = thread.unit, thread.unit.order, Completion()
    actor = order.start_operation(order.release(thread.threads))
    if box.inside.any():
        unit.spaces.watch.access_async(site, offsets[box.inside], box.width, actor)
    order.finish_operation(actor, site, end)
    unit.lifetimes.hold(int(thread.block[0]), end)
    return end


@instruction("cp.async.bulk.commit_group")
def _op_commit(d: Decoder) -> Action:
    def commit(lanes: Lanes) -> None:
        lanes.unit.copies.bulk_reads.commit(lanes)
        lanes.unit.copies.bulk_writes.commit(lanes)

    return commit


@instruction("cp.async.bulk.wait_group")
def _op_wait(d: Decoder) -> Action:
    only_reads, keep = d.take("read"), integer(d.operands(1)[0])

    def wait(lanes: Lanes) -> None:
        copies = lanes.unit.copies
        done = copies.bulk_reads.wait(lanes, keep)
        if not only_reads:
            done += copies.bulk_writes.wait(lanes, keep)
        for end, thread, _ in done:
            assert end.clock is not None
            lanes.unit.order.acquire(thread, end.clock)

    return wait
