"""Wave ops as accesses to shared memory."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ...ir import I32, IRBuilder, Op, Value


@dataclass(frozen=True)
class Exchange:
    """`rows` has an i32 for each lane of each wave, and this thread is `wave`, `lane`.

    The first `present` lanes of the wave come, and meet at barriers of `scope`.
    """

    b: IRBuilder
    rows: Value
    wave: Value
    lane: Value
    present: Value
    scope: str

    def emit(self, op: Op, operands: Sequence[Value]) -> Value:
        b = self.b
        b.store(self.rows, [self.wave, self.lane], b.cast(operands[0], I32))
        b.barrier(self.scope)
        if op.name == "wave_ballot":
            result = self._ballot()
        elif op.name == "wave_first":
            result = self._read(b.index(0))
        else:
            result = self._shuffle(b.index(operands[1]), bool(op.attrs["xor"]))
        b.barrier(self.scope)
        return result

    def _read(self, lane: Value) -> Value:
        return self.b.compute("load", self.rows, [self.wave, lane], proved=True)

    def _shuffle(self, lane: Value, xor: bool) -> Value:
        b = self.b
        source = (lane ^ self.lane if xor else lane) & b.dim(self.rows, 1) - 1
        return self._read(b.min(source, self.present - 1))

    def _ballot(self) -> Value:
        b = self.b
        mask = b.var(b.index(0))
        with b.scf_for(0, self.present) as lane:
            b.set(mask, b.get(mask) | b.index(self._read(lane)) << lane)
        return b.get(mask)
