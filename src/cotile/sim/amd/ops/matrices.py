"""MFMA and WMMA, by the lane maps in `cotile.arch`."""

from __future__ import annotations

from functools import cache
from typing import Any

import numpy as np

from ....arch import MmaOp
from ....arch.lane_maps import LaneMap
from ....ir import Op, ScalarType, as_int
from ....ir.arithmetic import Array, dtype_of
from ...gpu.faults import Fault
from ...values import dtype_for
from ..assembler import Assembler, handles, name_of, unknown
from ..gangs import Gang
from .accesses import bytes_in, register_of

# Its matrix cores take subnormal 16-bit inputs for zero.
_FLUSHES = "gfx90a"
_LEAST_NORMAL = {"f16": 2.0**-14, "bf16": 2.0**-126}


class Operand:
    """Turns the bytes that the lanes of each wave hold into its matrix, and back."""

    def __init__(
        self, layout: LaneMap, elem: ScalarType, wave_size: int, *, flushes: bool
    ) -> None:
        lanes, slots = np.indices((wave_size, layout.slots)).reshape(2, -1)
        rows, columns = layout.coord(None, lanes, slots)
        self.size, self._shape = layout.slots * elem.size, layout.shape
        # The cell that each slot of the wave holds, and the first slot of each cell.
        self._cells = rows * layout.shape[1] + columns
        self._firsts = np.unique(self._cells, return_index=True)[1]
        self._dtype, self._bits = dtype_of(elem), f"u{elem.size}"
        self._wide: Any = np.float64 if elem.is_integer else np.float32
        self._values = None
        if elem.size <= 2:
            codes = np.arange(1 << 8 * elem.size).astype(self._bits)
            with np.errstate(invalid="ignore"):
                self._values = codes.view(self._dtype).astype(self._wide)
            least = _LEAST_NORMAL.get(str(elem), 0) * flushes
            self._values[np.abs(self._values) < least] = 0

    def matrices(self, gang: Gang, rows: Array, name: str) -> Array:
        held = rows.view(self._bits).reshape(-1, len(self._cells))
        codes = held.take(self._firsts, axis=1)
        if len(self._firsts) < len(self._cells):
            self._check_copies(gang, codes.take(self._cells, axis=1) != held, name)
        if self._values is None:
            values = codes.view(self._dtype).astype(self._wide, copy=False)
        else:
            values = self._values.take(codes)
        return values.reshape(-1, *self._shape)

    def rows(self, matrices: Array) -> Array:
        values = matrices.reshape(len(matrices), -1).take(self._cells, axis=1)
        if self._dtype.kind == "i":
            values = values.astype(np.int64)
        rows: Array = values.astype(self._dtype).view(np.uint8)
        return rows.reshape(-1, self.size)

    def _check_copies(self, gang: Gang, differs: Array, name: str) -> None:
        if differs.any():
            at = differs.reshape(gang.lanes.count, -1).any(axis=1).argmax()
            raise Fault(
                "divergent",
                f"holds another {name} than the lane 16 before it",
                int(gang.lanes.threads[at]),
                "on this chip, both halves of a wave must hold the whole of A and B",
            )


@cache
def _operands(mma: MmaOp, flushes: bool) -> list[Operand]:
    types = mma.a_dtype, mma.b_dtype, mma.c_dtype
    return [
        Operand(layout, elem, mma.wave_size, flushes=flushes)
        for layout, elem in zip(mma.lane_maps, types, strict=True)
    ]


@handles("amdgcn.mfma.*", "amdgcn.wmma.*", kind="matrix")
def _op_matrix(asm: Assembler, op: Op) -> None:
    name, given = f"llvm.{name_of(op)}", op.operands
    key = name, *(map(as_int, given))
    if (found := asm.memo.get(key)) is None:
        if (mma := asm.gpu.mma.by_intrinsic(name, given)) is None:
            raise unknown(op, f"`{name}` with these modifiers on {asm.gpu.name}")
        found = asm.memo[key] = mma, _operands(mma, asm.gpu.name == _FLUSHES)
    mma, operands = found
    values = [given[mma.arguments.index(letter)] for letter in "abc"]
    if [bytes_in(value.type) for value in values] != [o.size for o in operands]:
        types = ", ".join(str(value.type) for value in values)
        raise unknown(op, f"`{name}` of {types} on {asm.gpu.name}")
    sources = [
        (operand, asm.slot(value), dtype_for(value.type), letter)
        for operand, value, letter in zip(operands, values, "ABC", strict=True)
    ]
    type, result = op.value.type, asm.define(op.value)

    def step(gang: Gang) -> None:
        lanes, regs = gang.lanes, gang.regs
        lanes.require_whole_waves(mma.op_id)
        a, b, c = (
            operand.matrices(gang, lanes.bytes_of(regs[slot], dtype), letter)
            for operand, slot, dtype, letter in sources
        )
        regs[result] = register_of(gang, operands[2].rows(a @ b + c), type)

    asm.emit(step)
