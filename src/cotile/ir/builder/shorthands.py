"""Other names that rocKE's kernels use, mostly a general method with one type fixed."""

from __future__ import annotations

from collections.abc import Sequence

from ..core import Value
from ..types import BF16, F16, F32, FP8E4M3, I32, I64, size_of
from .amd import AmdBuilder
from .base import Index
from .lanes import LaneBuilder


class Shorthands(AmdBuilder, LaneBuilder):
    smin = vector_smin = LaneBuilder.min
    smax = vector_smax = LaneBuilder.max
    vector_and, vector_or = LaneBuilder.land, LaneBuilder.lor
    vector_shl, vector_lshr = LaneBuilder.shl, LaneBuilder.lshr
    vector_trunc, vector_sext = LaneBuilder.trunc, LaneBuilder.sext
    masked_select = LaneBuilder.select
    exp2_fast, rcp_fast = LaneBuilder.exp2, LaneBuilder.rcp
    cvt_pk_f32_fp8x4 = cvt_pk_f32_bf8x4 = LaneBuilder.cvt_fp8_to_f32
    cvt_pk_fp8_f32x4 = LaneBuilder.cvt_f32_to_fp8
    cvt_pk_bf8_f32x4 = LaneBuilder.cvt_f32_to_bf8
    cvt_pk_i8_f32x4 = LaneBuilder.cvt_f32_to_i8_sat
    ds_swizzle_xor = LaneBuilder.warp_shuffle_xor
    pin_sgpr = LaneBuilder.readfirstlane
    store_f16 = AmdBuilder.global_store
    global_store_vN_f16 = AmdBuilder.global_store_vN
    global_atomic_add_f32 = AmdBuilder.global_atomic_add
    smem_store_f16 = AmdBuilder.smem_store
    smem_store_vN_f16 = smem_store_vN_f32 = AmdBuilder.smem_store_vN
    buffer_store_f16 = AmdBuilder.buffer_store
    async_buffer_load_lds_addr = AmdBuilder.async_buffer_load_lds

    def fp16_zero(self) -> Value:
        return self.const(0, F16)

    def zero_vec_f16(self, n: int) -> Value:
        return self.zero_vec(F16, n)

    def zero_vec_f32_4(self) -> Value:
        return self.zero_vec(F32, 4)

    def fmax3(self, a: Value, b: Value, c: Value) -> Value:
        return self.max(self.max(a, b), c)

    def fmin3(self, a: Value, b: Value, c: Value) -> Value:
        return self.min(self.min(a, b), c)

    def rint_f32(self, v: Value) -> Value:
        return self.math("rint", v)

    def trunc_f32_to_f16(self, v: Value) -> Value:
        return self.cast(v, F16)

    def trunc_f32_to_bf16(self, v: Value) -> Value:
        return self.cast(v, BF16)

    vec_trunc_f32_to_f16 = trunc_f32_to_f16

    def global_load_f16(self, ptr: Value, idx: Index, *, align: int = 1) -> Value:
        return self.global_load(ptr, idx, F16, align=align)

    def global_load_bf16(self, ptr: Value, idx: Index, *, align: int = 1) -> Value:
        return self.global_load(ptr, idx, BF16, align=align)

    def global_load_f32(self, ptr: Value, idx: Index, *, align: int = 1) -> Value:
        return self.global_load(ptr, idx, F32, align=align)

    def global_load_fp8e4m3(self, ptr: Value, idx: Index, *, align: int = 1) -> Value:
        return self.global_load(ptr, idx, FP8E4M3, align=align)

    def global_load_i32(self, ptr: Value, idx: Index, *, align: int = 1) -> Value:
        return self.global_load(ptr, idx, I32, align=align)

    def global_load_i64(self, ptr: Value, idx: Index, *, align: int = 1) -> Value:
        return self.global_load(ptr, idx, I64, align=align)

    def global_load_vN_f16(
        self, ptr: Value, idx: Index, n: int, *, align: int | None = None
    ) -> Value:
        return self.global_load_vN(ptr, idx, F16, n, align=align)

    def smem_alloc_f32(self, shape: Sequence[int], name_hint: str = "smem") -> Value:
        return self.smem_alloc(F32, shape, name_hint)

    def smem_load_vN_f16(self, smem: Value, *indices: Index, n: int) -> Value:
        return self.smem_load_vN(smem, *indices, dtype=F16, n=n)

    def smem_load_vN_f32(self, smem: Value, *indices: Index, n: int) -> Value:
        return self.smem_load_vN(smem, *indices, dtype=F32, n=n)

    def smem_load_v4_f16(self, smem: Value, row: Index, col: Index) -> Value:
        return self.smem_load_vN(smem, row, col, dtype=F16, n=4)

    def buffer_load_f16(self, rsrc: Value, voffset: Index, soffset: Index) -> Value:
        return self.buffer_load(rsrc, voffset, soffset, F16)

    def buffer_load_vN_f16(
        self, rsrc: Value, voffset: Index, soffset: Index, dwords: int
    ) -> Value:
        return self.buffer_load_vN(rsrc, voffset, soffset, F16, 2 * dwords)

    def buffer_store_vN_f16(
        self, rsrc: Value, voffset: Index, soffset: Index, value: Value, dwords: int
    ) -> None:
        if size_of(value.type) != 4 * dwords:
            self.refuse(f"a store of {dwords} dwords was given {value.type}")
        self.buffer_store(rsrc, voffset, soffset, value)
