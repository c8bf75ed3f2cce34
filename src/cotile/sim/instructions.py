"""The table of lane instructions, to which a back end adds its own ops."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..ir import Op, Value, VectorType
from ..ir.arithmetic import Array
from .assembler import Assembler, unsupported
from .detect import Kind, Site, Waiter
from .ops import pointers
from .strands import STOP, Strand
from .values import bits_of, dtype_for, per_lane


class Lanes:
    """The threads that execute an instruction, wave after wave."""

    def __init__(self, strand: Strand, op: Op, site: Site) -> None:
        self.op, self._strand, self._site = op, strand, site

    @property
    def threads(self) -> Array:
        """Each lane's number within its block."""
        strand = self._strand
        return per_lane(strand.actors, len(strand.lanes)) % strand.unit.threads

    def load(self, addresses: Array, dtype: Any, mask: Array | None = None) -> Array:
        """A checked read. `addresses` has a row for each lane, and counts in bytes."""
        return pointers.load(
            self._strand, self._site, addresses, np.dtype(dtype), mask
        )[0]

    def store(self, addresses: Array, values: Array, mask: Array | None = None) -> None:
        site = self._site._replace(kind=Kind.WRITE)
        pointers.store(self._strand, site, addresses, values, mask)


@dataclass(frozen=True)
class Instruction:
    """`function` takes the `Lanes` and an array for each operand, and gives the result.

    Each array has an entry, or for a vector a row, for each lane. With a `wave` of more
    than 1, lanes come in whole waves of that many, which a reshape makes an axis of;
    a wave that never becomes whole is a deadlock. If it `synchronises`, the threads of
    a wave pass a barrier before and after.
    """

    function: Callable[..., Array | None]
    wave: int = 1
    synchronises: bool = False


def _count_ones(lanes: Lanes, value: Array) -> Array:
    bits = np.unpackbits(
        np.ascontiguousarray(bits_of(value))[..., None].view(np.uint8), -1
    )
    return np.asarray(bits.sum(axis=-1))


# Keyed by an op's name, or for `intrinsic` and `invoke` by "<op> <name attribute>".
INSTRUCTIONS: dict[str, Instruction] = {"intrinsic ctpop": Instruction(_count_ones)}


def emit_instruction(asm: Assembler, op: Op) -> None:
    """The steps of an op that the simulator itself does not define."""
    key = (
        f"{op.name} {op.text('name')}"
        if op.name in ("intrinsic", "invoke")
        else op.name
    )
    if key not in INSTRUCTIONS:
        what = (
            f"this inline code: {' '.join(op.text('text').split())}"
            if op.name in ("verbatim", "asm")
            else f"`{key}`"
        )
        raise unsupported(
            op, what, "leave it out with `#if`, or use the language's own ops"
        )
    instruction, site = INSTRUCTIONS[key], asm.site(op)
    if instruction.wave > 1 and site.span != 1:
        raise unsupported(op, f"`{key}` outside a thread level", "move it into one")
    result = None if op.result is None else asm.define(op.result)

    def excuse(strand: Strand) -> list[Waiter]:
        reason = f"waiting at `{key}` for the rest of a wave of {instruction.wave}"
        hint = "let every thread of the wave reach it"
        return [Waiter(strand.unit.name(strand.lanes, 1), reason, op.loc, hint)]

    def step(strand: Strand) -> int | None:
        if instruction.wave > 1:
            waves = strand.unit.blocks.chunks(instruction.wave)[strand.lanes]
            if not strand.hold(np.bincount(waves)[waves] == instruction.wave, excuse):
                return STOP
        _synchronise(strand, instruction)
        operands = [_operand(strand, value) for value in op.operands]
        values = instruction.function(Lanes(strand, op, site), *operands)
        _synchronise(strand, instruction)
        if result is not None:
            values = np.asarray(values).astype(dtype_for(op.value.type))
            strand.regs[result] = strand.spread(values)
        return None

    asm.emit(step)


def _operand(strand: Strand, value: Value) -> Array:
    count, register = len(strand.lanes), strand.read(value)
    if isinstance(value.type, VectorType):
        return np.broadcast_to(register, (count, value.type.count))
    return per_lane(register, count, dtype_for(value.type))


def _synchronise(strand: Strand, instruction: Instruction) -> None:
    for wave in (
        strand.lanes.reshape(-1, instruction.wave) if instruction.synchronises else ()
    ):
        strand.unit.order.synchronise(wave)
