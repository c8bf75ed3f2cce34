"""AMD's own instructions. `ops/amd.py` gives their exact meaning."""

from __future__ import annotations

from ..core import Value
from ..types import F16, I32, I64, U64, ScalarType, VectorType
from .base import Index
from .memory import MemoryBuilder


class AmdBuilder(MemoryBuilder):
    def buffer_rsrc(self, ptr: Value, num_bytes: Index) -> Value:
        """A range of global memory, outside which loads give 0 and stores are lost.

        A 32-bit size is unsigned. An i64 is clamped to what an offset can reach.
        """
        if isinstance(num_bytes, Value) and num_bytes.type in (I64, U64):
            num_bytes = self.clamp(num_bytes, 0, 2**32 - 1)
        return self.compute("amd.buffer", ptr, self._as_i32(num_bytes))

    def _offsets(self, voffset: Index, soffset: Index) -> tuple[Value, Value]:
        return self.operand(voffset, I32), self.operand(soffset, I32)

    def buffer_load(
        self,
        rsrc: Value,
        voffset: Index,
        soffset: Index,
        dtype: ScalarType | VectorType,
        *,
        coherency: int = 0,
    ) -> Value:
        """The value at byte `voffset + soffset`. Only `voffset` may leave the range."""
        offsets = self._offsets(voffset, soffset)
        return self.compute(
            "amd.buffer_load", rsrc, *offsets, type=dtype, cache=coherency
        )

    def buffer_load_vN(
        self, rsrc: Value, voffset: Index, soffset: Index, dtype: ScalarType, n: int
    ) -> Value:
        return self.buffer_load(rsrc, voffset, soffset, VectorType(dtype, n))

    def buffer_store(
        self,
        rsrc: Value,
        voffset: Index,
        soffset: Index,
        value: Value,
        *,
        coherency: int = 0,
    ) -> None:
        """Write a scalar or a vector where `buffer_load` reads."""
        offsets = self._offsets(voffset, soffset)
        self.emit("amd.buffer_store", rsrc, *offsets, value, cache=coherency)

    def async_buffer_load_lds(
        self,
        rsrc: Value,
        lds_ptr: Value,
        voffset: Index,
        soffset: Index,
        dwords: int,
        coherency: int = 0,
    ) -> None:
        """Start copying 1, 3 or 4 dwords a lane to consecutive places at `lds_ptr`."""
        operands = rsrc, lds_ptr, *self._offsets(voffset, soffset)
        size = self._direct_bytes(dwords)
        self.emit("amd.buffer_load_lds", *operands, bytes=size, cache=coherency)

    def _direct_bytes(self, dwords: int) -> int:
        if dwords not in (1, 3, 4):
            self.refuse(f"a direct load moves 1, 3 or 4 dwords a lane, not {dwords}")
        return 4 * dwords

    def async_global_load_lds(
        self, src: Value, lds_ptr: Value, dwords: int, coherency: int = 0
    ) -> None:
        """As `async_buffer_load_lds`, from each lane's own address `src`."""
        size = self._direct_bytes(dwords)
        self.emit("amd.global_load_lds", src, lds_ptr, bytes=size, cache=coherency)

    def ds_read_tr16_b64(
        self, smem: Value, *indices: Index, dtype: ScalarType = F16
    ) -> Value:
        """Four 16-bit elements, transposed among each 16 lanes.

        Without `indices`, `smem` is the lane's address itself.
        """
        address = self.smem_ptr(smem, indices) if indices else smem
        return self.compute("amd.ds_read_tr", address, type=VectorType(dtype, 4))

    def sync_lds_only(self) -> None:
        """A block barrier across which global and direct loads stay in flight."""
        self.emit("amd.barrier", lds=True)

    def s_barrier_bare(self) -> None:
        """A block barrier that orders no memory: `s_waitcnt` must do that."""
        self.emit("amd.barrier")

    def s_waitcnt(
        self, *, vmcnt: int = -1, lgkmcnt: int = -1, expcnt: int = -1
    ) -> None:
        """Wait until at most so many accesses are in flight. -1 sets no limit."""
        self.emit("amd.waitcnt", vmcnt=vmcnt, lgkmcnt=lgkmcnt, expcnt=expcnt)

    def sched_barrier(self, mask: int = 0) -> None:
        self.emit("amd.sched_barrier", mask=mask)

    def sched_group_barrier(self, mask: int, count: int, group: int = 0) -> None:
        self.emit("amd.sched_group_barrier", mask=mask, count=count, group=group)

    def iglp_opt(self, level: int = 0) -> None:
        self.emit("amd.iglp_opt", level=level)

    def s_setprio(self, level: int) -> None:
        self.emit("amd.setprio", level=level)

    def s_sleep(self, count: int) -> None:
        """Idle for about 64 * `count` cycles."""
        self.emit("amd.sleep", count=count)
