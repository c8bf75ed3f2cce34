"""Plain loads and stores, and the addresses that they start from."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ....arch import transposed_read_source
from ....ir import Op, PtrType, Type, VectorType
from ....ir.arithmetic import Array
from ....ir.ops.low import accessed_type
from ...detect import Kind, Site
from ...values import Register, dtype_for
from ..assembler import Assembler, handles, name_of, unknown
from ..gangs import Gang
from ..spaces import LDS_APERTURE, SIZES_APERTURE, Access, aperture

_CLASSES = {"shared": "shared", "local": "private"}


def bytes_in(type: Type) -> int:
    count = type.count if isinstance(type, VectorType) else 1
    return dtype_for(type).itemsize * count


def register_of(gang: Gang, rows: Array, type: Type) -> Register:
    """The register for a row of bytes from each active lane."""
    values = rows.view(dtype_for(type))
    return gang.lanes.spread(values if isinstance(type, VectorType) else values[:, 0])


def access_of(asm: Assembler, op: Op, kind: Kind, align: int) -> Access:
    """Count `op`, whose first operand is its pointer, by the space of that."""
    pointer = op.operands[0].type
    assert isinstance(pointer, PtrType)
    entry = asm.count(op, name_of(op), _CLASSES.get(pointer.space, "global"))
    space = "global" if pointer.space == "constant" else pointer.space
    return Access(Site(op.loc, kind), space, align, entry)


def _plain_access(asm: Assembler, op: Op, kind: Kind) -> Access:
    natural = dtype_for(accessed_type(op)).itemsize
    promised = 0 if op.args("mask") else op.number("align")
    return access_of(asm, op, kind, promised or natural)


def _elements(asm: Assembler, op: Op) -> Callable[[Gang], tuple[Array, Array, Array]]:
    """For a masked access: the mask, and each chosen element's thread and address."""
    type, pointer = accessed_type(op), op.arg("ptr")
    assert isinstance(type, VectorType) and isinstance(pointer.type, PtrType)
    base, mask = asm.slot(pointer), asm.slot(op.arg("mask"))
    offsets = asm.slot(op.arg("offsets")) if op.name in ("gather", "scatter") else None
    steps, stride = np.arange(type.count) * type.elem.size, pointer.type.pointee.size

    def elements(gang: Gang) -> tuple[Array, Array, Array]:
        regs, lanes, along = gang.regs, gang.lanes, steps
        if offsets is not None:
            given = lanes.pick(regs[offsets], None)
            along = given.view(f"i{given.itemsize}").astype(np.int64) * stride
        chosen = lanes.pick(regs[mask], bool)
        addresses = lanes.pick(regs[base], np.int64)[:, None] + along
        return chosen, lanes.threads[chosen.nonzero()[0]], addresses[chosen]

    return elements


@handles("ptr_load", "gather", kind="")
def _op_load(asm: Assembler, op: Op) -> None:
    access, type = _plain_access(asm, op, Kind.READ), op.value.type
    pointer, size, dtype = asm.slot(op.arg("ptr")), bytes_in(type), dtype_for(type)
    elements = _elements(asm, op) if op.args("mask") else None
    result = asm.define(op.value)

    def step(gang: Gang) -> None:
        lanes, read = gang.lanes, gang.unit.spaces.read
        if elements is None:
            addresses = lanes.pick(gang.regs[pointer], np.int64)
            rows = read(access, lanes.threads, addresses, size)
        else:
            chosen, threads, addresses = elements(gang)
            rows = np.zeros((*chosen.shape, dtype.itemsize), np.uint8)
            rows[chosen] = read(access, threads, addresses, dtype.itemsize)
            rows = rows.reshape(-1, size)
        gang.regs[result] = register_of(gang, rows, type)

    asm.emit(step)


@handles("ptr_store", "scatter", kind="")
def _op_store(asm: Assembler, op: Op) -> None:
    access, dtype = _plain_access(asm, op, Kind.WRITE), dtype_for(accessed_type(op))
    pointer, value = asm.slot(op.arg("ptr")), asm.slot(op.arg("value"))
    elements = _elements(asm, op) if op.args("mask") else None

    def step(gang: Gang) -> None:
        lanes = gang.lanes
        rows = lanes.bytes_of(gang.regs[value], dtype)
        if elements is None:
            threads, addresses = lanes.threads, lanes.pick(gang.regs[pointer], np.int64)
        else:
            chosen, threads, addresses = elements(gang)
            rows = rows.reshape(*chosen.shape, -1)[chosen]
        gang.unit.spaces.write(access, threads, addresses, rows)

    asm.emit(step)


@handles("amdgcn.ds.read.tr16.b64", kind="")
def _op_read_transposed(asm: Assembler, op: Op) -> None:
    if not asm.gpu.memory.has_ds_read_tr:
        raise unknown(op, f"a transposing read on {asm.gpu.name}")
    access, type, wave = access_of(asm, op, Kind.READ, 8), op.value.type, 64
    pointer, result = asm.slot(op.operands[0]), asm.define(op.value)
    lane, element = transposed_read_source(np.arange(wave)[:, None], np.arange(4))
    sources = (lane * 4 + element).ravel()

    def step(gang: Gang) -> None:
        lanes = gang.lanes
        lanes.require_whole_waves("a transposing read")
        addresses = lanes.pick(gang.regs[pointer], np.int64)
        rows = gang.unit.spaces.read(access, lanes.threads, addresses, 8)
        moved = rows.view(np.uint16).reshape(-1, wave * 4).take(sources, axis=1)
        gang.regs[result] = register_of(gang, moved.reshape(-1, 4).view("u1"), type)

    asm.emit(step)


def _bind(asm: Assembler, op: Op, address: int) -> None:
    asm.alias(op.value, len(asm.program.registers))
    asm.program.registers.append(address)


@handles("shared_base", kind="")
def _op_shared_base(asm: Assembler, op: Op) -> None:
    _bind(asm, op, LDS_APERTURE)


@handles("amdgcn.implicitarg.ptr", kind="")
def _op_implicit_arguments(asm: Assembler, op: Op) -> None:
    _bind(asm, op, SIZES_APERTURE)


@handles("stack", "data", kind="")
def _op_memory(asm: Assembler, op: Op) -> None:
    memories = asm.program.memories
    _bind(asm, op, aperture(len(memories)))
    if op.name == "data":
        memories.append(("constant data", bytes.fromhex(op.text("hex"))))
    else:
        name = f" '{op.value.name}'" if op.value.name else ""
        memories.append((f"the private memory{name}", op.number("bytes")))
