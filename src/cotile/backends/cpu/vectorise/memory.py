"""Loads and stores of one element a lane, in the form that suits the CPU."""

from __future__ import annotations

from dataclasses import dataclass

from ....arch.cpu import CpuTarget
from ....ir.builder import IRBuilder
from ....ir.core import Value, as_int
from ....ir.types import F32, F64, I1, I64, ScalarType, VectorType


def masks_natively(cpu: CpuTarget, elem: ScalarType) -> bool:
    """Whether one instruction loads the chosen lanes of a vector."""
    return cpu.has_masks or ("avx2" in cpu.features and elem.size >= 4)


@dataclass(frozen=True)
class Memory:
    """Emits accesses of `lanes` lanes. A `mask` of None selects them all.

    Lane `n` is at `ptr + n * stride` or, if `stride` is a vector, `ptr + stride[n]`.
    """

    b: IRBuilder
    cpu: CpuTarget
    lanes: int

    def load(
        self, ptr: Value, stride: Value, elem: ScalarType, mask: Value | None
    ) -> Value:
        b, type, step = self.b, VectorType(elem, self.lanes), as_int(stride)
        if step == 1:
            return self._load_contiguous(ptr, type, mask)
        if step == -1:
            lowest = b.ptr_add(ptr, 1 - self.lanes)
            flipped = None if mask is None else self._reversed(mask)
            return self._reversed(self._load_contiguous(lowest, type, flipped))
        if step == 2 and mask is None:
            # The second load starts one early, so that it ends at the last lane.
            halves = [b.ptr_load(b.ptr_add(ptr, n), type) for n in (0, self.lanes - 1)]
            picks = [2 * n + (2 * n >= self.lanes) for n in range(self.lanes)]
            return b.shuffle(halves[0], halves[1], picks)
        if mask is not None or isinstance(stride.type, VectorType):
            return b.gather(ptr, self.offsets(stride), elem, self._explicit(mask))
        vector = b.const(1, type)
        for lane, address in enumerate(self._addresses(ptr, stride)):
            vector = b.vec_insert(vector, b.ptr_load(address, elem), lane)
        return vector

    def store(
        self, ptr: Value, stride: Value, value: Value, mask: Value | None
    ) -> None:
        b, step = self.b, as_int(stride)
        if step == 1:
            self._store_contiguous(ptr, value, mask)
        elif step == -1:
            lowest = b.ptr_add(ptr, 1 - self.lanes)
            flipped = None if mask is None else self._reversed(mask)
            self._store_contiguous(lowest, self._reversed(value), flipped)
        elif mask is not None or isinstance(stride.type, VectorType):
            b.scatter(ptr, self.offsets(stride), value, self._explicit(mask))
        else:
            for lane, address in enumerate(self._addresses(ptr, stride)):
                b.ptr_store(address, b.vec_extract(value, lane))

    def offsets(self, stride: Value) -> Value:
        """Each lane's distance from `ptr`."""
        if isinstance(stride.type, VectorType):
            return stride
        return self.b.arith("mul", self.b.iota(self.lanes, I64), stride)

    def _addresses(self, ptr: Value, stride: Value) -> list[Value]:
        b = self.b
        return [b.ptr_add(ptr, b.arith("mul", stride, n)) for n in range(self.lanes)]

    def _explicit(self, mask: Value | None) -> Value:
        return self.b.const(True, VectorType(I1, self.lanes)) if mask is None else mask

    def _reversed(self, vector: Value) -> Value:
        return self.b.shuffle(vector, vector, range(self.lanes - 1, -1, -1))

    def _load_contiguous(
        self, ptr: Value, type: VectorType, mask: Value | None
    ) -> Value:
        b = self.b
        if mask is None or masks_natively(self.cpu, type.elem):
            return b.ptr_load(ptr, type, mask)
        loaded = b.var(type)
        whole, partial = b.scf_if_else(b.fold_lanes("and", mask))
        with whole:
            b.set(loaded, b.ptr_load(ptr, type))
        with partial:
            b.set(loaded, b.ptr_load(ptr, type, mask))
        return b.get(loaded)

    def _store_contiguous(self, ptr: Value, value: Value, mask: Value | None) -> None:
        b = self.b
        if self.cpu.has_masks:
            b.ptr_store(ptr, value, mask)
            return
        # Where AVX2 has a masked store at all, AMD's takes a dozen cycles.
        if mask is None:
            b.ptr_store(ptr, self._fenced(value))
            return
        whole, partial = b.scf_if_else(b.fold_lanes("and", mask))
        with whole:
            b.ptr_store(ptr, value)
        with partial:
            b.ptr_store(ptr, value, mask)

    def _fenced(self, value: Value) -> Value:
        """`value`, hidden so that LLVM cannot make `x = c ? y : x` a masked store."""
        if not masks_natively(self.cpu, value.elem):
            return value
        b, floats = self.b, VectorType(F32 if value.elem.size == 4 else F64, self.lanes)
        fenced = b.intrinsic("arithmetic.fence", [b.bitcast(value, floats)], floats)
        return b.bitcast(fenced, value.type)
