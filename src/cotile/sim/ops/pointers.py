"""Raw memory. A pointer remembers its buffer, so every access is checked."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ...diagnostics import Diagnostic, SimulationError
from ...ir import Op, PtrType, VectorType
from ...ir.arithmetic import Array
from ...ir.ops.low import accessed_type
from ..assembler import Assembler, handles, unsupported
from ..atomics import link, update
from ..detect import Kind, Site
from ..detect.history import subset
from ..memory import Access, Buffer, Spot
from ..storage import tags_of
from ..strands import Strand
from ..values import dtype_for, per_lane
from .elements import provide, read_checked
from .scalars import first_lane, who

_MOST_SHARED_BYTES = 1 << 18


def spots_at(
    strand: Strand, site: Site, pointers: Array, size: int, mask: Array | None = None
) -> Iterator[Spot]:
    """The cells of `size` bytes at `pointers`, which has a row for each lane.

    A spot's positions count along the rows, one after another.
    """
    unit, each, flat = strand.unit, pointers.shape[1], pointers.ravel()
    left = np.arange(flat.size) if mask is None else np.flatnonzero(mask)
    while left.size:
        alike = tags_of(flat[left]) == tags_of(flat[left[:1]])
        positions, left = left[alike], left[~alike]
        actors, lanes = (
            subset(strand.actors, positions // each),
            strand.lanes[positions // each],
        )
        root = unit.run.storage.target(int(flat[positions[0]]))
        if root is None or (root not in unit.buffers and root not in unit.run.buffers):
            problem = f"address {int(flat[positions[0]]):#x}, which is in no buffer"
            hint = "derive the pointer from a buffer, or pass an array for it"
            raise _invalid(strand, site, lanes[0], "invalid-address", problem, hint)
        buffer, offsets = (
            unit.buffer(root),
            flat[positions] - unit.run.storage.pointer(root),
        )
        _check(strand, site, lanes, buffer, offsets, size)
        cells = offsets // buffer.layout.grain + buffer.row_of(actors) * buffer.length
        yield Spot(buffer, cells, Access(site, actors), positions)


def _check(
    strand: Strand, site: Site, lanes: Array, buffer: Buffer, offsets: Array, size: int
) -> None:
    name, limit = buffer.layout.name, buffer.length * buffer.layout.grain
    outside, askew = (offsets < 0) | (offsets > limit - size), offsets % size != 0
    if outside.any():
        first = outside.argmax()
        problem = f"{size} bytes at byte {offsets[first]} of {name}, which has {limit}"
        hint = "mask or guard the access, or correct its offset"
        raise _invalid(strand, site, lanes[first], "index-outside", problem, hint)
    if askew.any():
        first = askew.argmax()
        problem = f"{size} bytes at byte {offsets[first]} of {name}"
        hint = f"make the offset a multiple of {size} bytes"
        raise _invalid(strand, site, lanes[first], "misaligned", problem, hint)
    root = buffer.layout.root
    if site.kind in (Kind.WRITE, Kind.UPDATE) and root.op and root.op.name == "data":
        problem, hint = "constant data", "copy it to a buffer first"
        raise _invalid(strand, site, lanes[0], "invalid-address", problem, hint)


def _invalid(
    strand: Strand, site: Site, lane: int, code: str, problem: str, hint: str
) -> SimulationError:
    message = f"{who(strand, lane, site.span)} {site.kind.value} {problem}"
    return SimulationError(Diagnostic(code, message, site.location, hint))


def load(
    strand: Strand, site: Site, pointers: Array, dtype: np.dtype, mask: Array | None
) -> tuple[Array, list[Spot]]:
    values = np.zeros(pointers.size, dtype)
    spots = list(spots_at(strand, site, pointers, dtype.itemsize, mask))
    for spot in spots:
        values[spot.positions] = read_checked(strand, spot, dtype)
    return values.reshape(pointers.shape), spots


def store(
    strand: Strand, site: Site, pointers: Array, values: Array, mask: Array | None
) -> list[Spot]:
    flat = np.broadcast_to(values, pointers.shape).ravel()
    spots = list(spots_at(strand, site, pointers, values.itemsize, mask))
    strand.unit.run.changes += 1
    for spot in spots:
        spot.buffer.write(spot.cells, flat[spot.positions], spot.by)
    return spots


def _addresses(strand: Strand, op: Op, site: Site) -> tuple[Array, Array | None]:
    """A row of pointers for each lane, and their mask."""
    type, pointer = accessed_type(op), op.arg("ptr")
    pointers = per_lane(strand.read(pointer), len(strand.lanes))[:, None]
    if op.name in ("gather", "scatter"):
        assert isinstance(pointer.type, PtrType)
        offsets = strand.read(op.arg("offsets")).astype(np.int64)
        pointers = pointers + offsets * pointer.type.pointee.size
    elif isinstance(type, VectorType):
        pointers = pointers + np.arange(type.count) * type.elem.size
    mask = None
    if op.name != "ptr_atomic" and op.args("mask"):
        mask = np.broadcast_to(strand.read(op.arg("mask")), pointers.shape)
    if op.attrs.get("align"):
        _check_alignment(strand, op, site, pointers[:, 0], mask)
    return pointers, mask


def _check_alignment(
    strand: Strand, op: Op, site: Site, pointers: Array, mask: Array | None
) -> None:
    """Every buffer is taken to start at a multiple of any alignment."""
    align = op.number("align")
    excess = pointers % align * (1 if mask is None else mask.any(axis=1))
    if (lane := first_lane(strand, excess != 0)) is not None:
        problem = f"{excess[excess != 0][0]} bytes past a multiple of {align}"
        hint = f"make the offset a multiple of {align} bytes, or promise less"
        raise _invalid(strand, site, lane, "misaligned", problem, hint)


@handles("ptr_load", "gather")
def _op_load(asm: Assembler, op: Op) -> None:
    atomic, type = op.attrs.get("atomic"), op.value.type
    site, result = (
        asm.site(op, Kind.PEEK if atomic else Kind.READ),
        asm.define(op.value),
    )

    def step(strand: Strand) -> None:
        pointers, mask = _addresses(strand, op, site)
        values, spots = load(strand, site, pointers, dtype_for(type), mask)
        for spot in spots if atomic else ():
            link(strand, op, spot)
        is_vector = isinstance(type, VectorType)
        strand.regs[result] = strand.spread(values if is_vector else values[:, 0])

    asm.emit(step)


@handles("ptr_store", "scatter")
def _op_store(asm: Assembler, op: Op) -> None:
    atomic, value = op.attrs.get("atomic"), op.arg("value")
    site = asm.site(op, Kind.UPDATE if atomic else Kind.WRITE)

    def step(strand: Strand) -> None:
        pointers, mask = _addresses(strand, op, site)
        values = np.asarray(strand.read(value), dtype_for(value.type))
        values = values if values.ndim > 1 else values.reshape(-1, 1)
        for spot in store(strand, site, pointers, values, mask):
            if atomic:
                link(strand, op, spot)

    asm.emit(step)


@handles("ptr_atomic")
def _op_atomic(asm: Assembler, op: Op) -> None:
    site, dtype = asm.site(op, Kind.UPDATE), dtype_for(op.value.type)
    result = asm.define(op.value)

    def step(strand: Strand) -> None:
        values, spots = load(strand, site, _addresses(strand, op, site)[0], dtype, None)
        for spot in spots:
            values[spot.positions, 0] = update(strand, op, spot)
        strand.regs[result] = strand.spread(values[:, 0])

    asm.emit(step)


@handles("stack")
def _op_stack(asm: Assembler, op: Op) -> None:
    result, pointer = asm.define(op.value), asm.storage.pointer(op.value)

    def step(strand: Strand) -> None:
        provide(strand, op, (op.number("bytes"),))
        strand.regs[result] = pointer

    asm.emit(step)


@handles("shared_base")
def _op_shared_base(asm: Assembler, op: Op) -> None:
    """Its size is the kernel's attribute `shared_bytes`, or more than any chip has."""
    if asm.launch is None:
        raise unsupported(op, "`shared_base` outside a launch", "move it into one")
    first, size = asm.storage.first_like(op), asm.kernel.attrs.get("shared_bytes")
    shape = (size if isinstance(size, int) else _MOST_SHARED_BYTES,)
    result, pointer = asm.define(op.value), asm.storage.pointer(first.value)

    def step(strand: Strand) -> None:
        provide(strand, first, shape)
        strand.regs[result] = pointer

    asm.emit(step)


@handles("data", "symbol")
def _op_static(asm: Assembler, op: Op) -> None:
    """A variable of the module starts each call as zeros."""
    if op.name == "symbol" and not op.number("bytes"):
        raise unsupported(op, "the address of a function", "run the kernel on `cpu`")
    content = (
        bytes.fromhex(op.text("hex"))
        if op.name == "data"
        else bytes(op.number("bytes"))
    )
    root = asm.storage.first_like(op).value
    result = asm.define(op.value)

    def step(strand: Strand) -> None:
        run = strand.unit.run
        if root not in run.buffers:
            data = np.frombuffer(content, np.uint8).copy()
            layout = run.storage.layout(root)
            run.buffers[root] = Buffer(layout, data.shape, run.findings, data=data)
        strand.regs[result] = run.storage.pointer(root)

    asm.emit(step)
