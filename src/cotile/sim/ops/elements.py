"""Buffers, and accesses to single elements."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from ...analysis.roots import roots_of, sources_of
from ...diagnostics import Diagnostic, LaunchError, SimulationError
from ...ir import Op
from ...ir.arithmetic import Array, convert, dtype_of
from ..assembler import Assembler, handles
from ..atomics import update
from ..detect import Kind
from ..detect.history import subset
from ..memory import Access, Spot
from ..strands import Strand
from ..values import Register, per_lane, uniform
from ..views import Piece, extents_of, locate, within
from .scalars import first_lane, who


@handles("alloc")
def _op_alloc(asm: Assembler, op: Op) -> None:
    """A block keeps its shared buffer. Any other is new memory each time."""
    name = asm.storage.name(op.value)

    def step(strand: Strand) -> None:
        extents = [strand.read(extent) for extent in op.args("extents")]
        if (least := min(map(_least, extents), default=0)) < 0:
            message, hint = (
                f"{name} has extent {least}",
                "check the sizes that it is made from",
            )
            raise LaunchError(Diagnostic("negative-extent", message, op.loc, hint))
        provide(strand, op, tuple(-_least(-extent) for extent in extents))

    asm.emit(step)


def _least(value: Register) -> int:
    return value if isinstance(value, int) else int(value.min())


def provide(strand: Strand, op: Op, shape: tuple[int, ...]) -> None:
    """Give the strand's lanes their memory for the buffer that `op` makes."""
    unit = strand.unit
    buffer = old = unit.buffers.get(op.value) if unit.launch else None
    if buffer is None or buffer.size < math.prod(shape):
        buffer = unit.allocate(op, shape)
        if old is None:
            return
        buffer.adopt(old)
    if buffer.layout.space == "shared":
        return
    if strand.team is None:
        buffer.renew(np.flatnonzero(strand.mask[:: buffer.span]))
    else:
        buffer.renew(np.unique(unit.rows_written(op, buffer, strand.team)))


class _Element:
    """An op on one element of a view."""

    def __init__(self, asm: Assembler, op: Op, kind: Kind) -> None:
        self.op, self.view, self.site = op, op.operands[0], asm.site(op, kind)
        self._seen = asm.launch is not None or asm.storage.host_overlaps
        self._name = asm.storage.name(roots_of(self.view)[0])

    def pieces(self, strand: Strand) -> Iterator[Piece]:
        read = strand.read
        indices = [read(index) for index in self.op.args("indices")]
        for axis, extent in enumerate(extents_of(self.view, read)):
            if (inside := within(indices[axis], extent)) is not True:
                lane = first_lane(strand, inside ^ True)
                raise self._outside(strand, lane or 0, axis)
        return locate(self.view, indices, read)

    def touch_one(self, strand: Strand) -> tuple[Array, int] | None:
        """The memory and position of a lone lane's element, if its access is plain."""
        if len(strand.lanes) > 1 or strand.team is not None:
            return None
        ((root, offset, valid),) = self.pieces(strand)
        buffer, thread = strand.unit.buffer(root), strand.lanes.item()
        spreads = buffer.rows > 1 and self.site.kind is Kind.WRITE
        if valid is not True or (spreads and buffer.layout.space != "shared"):
            return None
        cell = buffer.cells(buffer.row_of(thread), offset)
        plain = buffer.touch_one(cell, self.site, thread if self._seen else None)
        return (buffer.data, cell) if plain else None

    def spots(self, strand: Strand) -> Iterator[Spot]:
        """Where the lanes' elements are. Those beyond an edge are left out."""
        count, actors = len(strand.lanes), strand.actors
        site = (
            self.site if strand.team is None else self.site._replace(team=strand.team)
        )
        for root, offsets, valid in self.pieces(strand):
            buffer = strand.unit.buffer(root)
            cells = per_lane(buffer.cells(buffer.row_of(actors), offsets), count)
            positions, chosen = None, actors
            if valid is not True:
                positions = np.flatnonzero(per_lane(valid, count))
                cells, chosen = cells[positions], subset(actors, positions)
            by = Access(site, chosen if self._seen else None)
            if cells.size:
                yield Spot(buffer, cells, by, positions)

    def _outside(self, strand: Strand, lane: int, axis: int) -> SimulationError:
        read = strand.reader(lane)
        indices = [read(index) for index in self.op.args("indices")]
        extents = [int(extent) for extent in extents_of(self.view, read)]
        subject = f"a view of {self._name}" if sources_of(self.view) else self._name
        message = (
            f"{who(strand, lane, self.site.span)} {self.site.kind.value} {subject} at "
            f"{indices}, but index {indices[axis]} is outside its extents {extents}"
        )
        hint = "guard the access with an `if`, or correct the loop's bound"
        return SimulationError(Diagnostic("index-outside", message, self.op.loc, hint))


def read_checked(strand: Strand, spot: Spot, dtype: np.dtype | None = None) -> Array:
    """Values that the program goes on to use, so they must have been written."""
    buffer, cells, by, _ = spot
    values, taints = buffer.read(cells, by, dtype)
    if taints is not None:
        findings = strand.unit.findings
        findings.use(findings.trace(buffer, cells, taints, by), by.site.location)
    return values


def collect(strand: Strand, parts: list[tuple[Spot, Array]], dtype: np.dtype) -> Array:
    """A value for each lane from those of some spots, and zero for the other lanes."""
    if len(parts) == 1 and parts[0][0].positions is None:
        return parts[0][1]
    values = np.zeros(len(strand.lanes), dtype)
    for spot, part in parts:
        values[spot.positions] = part
    return values


@handles("load")
def _op_load(asm: Assembler, op: Op) -> None:
    element, result, elem = (
        _Element(asm, op, Kind.READ),
        asm.define(op.value),
        op.value.elem,
    )

    def step(strand: Strand) -> None:
        if place := element.touch_one(strand):
            strand.regs[result] = uniform(place[0][place[1]])
            return
        parts = [
            (spot, convert(read_checked(strand, spot), spot.buffer.layout.stored, elem))
            for spot in element.spots(strand)
        ]
        strand.regs[result] = strand.spread(collect(strand, parts, dtype_of(elem)))

    asm.emit(step)


@handles("store")
def _op_store(asm: Assembler, op: Op) -> None:
    element, value = _Element(asm, op, Kind.WRITE), op.arg("value")

    def step(strand: Strand) -> None:
        strand.unit.run.changes += 1
        if place := element.touch_one(strand):
            place[0][place[1]] = strand.read(value)
            return
        values = per_lane(strand.read(value), len(strand.lanes), dtype_of(value.elem))
        for spot in element.spots(strand):
            part = values if spot.positions is None else values[spot.positions]
            part = convert(part, value.elem, spot.buffer.layout.stored)
            spot.buffer.write(spot.cells, part, spot.by)
            _share(strand, op, spot)

    asm.emit(step)


def _share(strand: Strand, op: Op, spot: Spot) -> None:
    """Repeat a write to a private buffer for the other threads that it reaches."""
    unit, buffer = strand.unit, spot.buffer
    if buffer.rows == 1 or buffer.layout.space not in ("local", "frag"):
        return
    if strand.team is not None:
        rows = np.unique(unit.rows_written(op, buffer, strand.team))[None]
    else:
        lanes = strand.lanes if spot.positions is None else strand.lanes[spot.positions]
        rows = unit.rows_written(op, buffer, lanes)
    if rows.shape[1] > 1:
        unseen = Access(spot.by.site, None)
        values = buffer.read(spot.cells, unseen)[0].repeat(rows.shape[1])
        cells = rows * buffer.length + (spot.cells % buffer.length)[:, None]
        buffer.write(cells.ravel(), values, unseen)


@handles("atomic")
def _op_atomic(asm: Assembler, op: Op) -> None:
    element, result = _Element(asm, op, Kind.UPDATE), asm.define(op.value)

    def step(strand: Strand) -> None:
        parts = []
        for spot in element.spots(strand):
            read_checked(strand, spot)
            parts.append((spot, update(strand, op, spot)))
            _share(strand, op, spot)
        values = collect(strand, parts, dtype_of(op.value.elem))
        strand.regs[result] = strand.spread(values)

    asm.emit(step)


@handles("address")
def _op_address(asm: Assembler, op: Op) -> None:
    element, result = _Element(asm, op, Kind.READ), asm.define(op.value)

    def step(strand: Strand) -> None:
        strand.regs[result] = strand.spread(pointers_to(strand, element.pieces(strand)))

    asm.emit(step)


def pointers_to(strand: Strand, pieces: Iterator[Piece]) -> Array:
    """A pointer for each lane, even to an element beyond an edge."""
    storage, pointers = strand.unit.run.storage, np.zeros(len(strand.lanes), np.int64)
    for number, (root, offsets, valid) in enumerate(pieces):
        pointer = storage.pointer(root) + offsets * root.elem.size
        pointers = np.where(valid | (number == 0), pointer, pointers)
    return pointers
