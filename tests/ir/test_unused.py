"""What a kernel does not use leaves no trace in its LLVM text."""

import pytest

import cotile
from cotile import F16, F32, I32, IRBuilder, PtrType


def litter(b, src, target):
    t = b.thread_id_y() + b.lane_id() * b.grid_dim_z() + b.const_i32(77)
    x = b.tanh(b.global_load(src, t // (t - 1), F32)) * b.const_f32(3)
    v = b.smem_load_vN(b.smem_alloc(F16, [64, 4], "unused"), t, 0, dtype=F16, n=4)
    b.wave_any(b.warp_shuffle_xor(x, 1) > b.masked_global_load(src, t, t > 0, x, F32))
    with b.scf_for_iter(0, t, 1, [("unread", x)]) as (_, (carried,)):
        b.scf_yield(b.exp2(carried))
    if target.startswith("gfx"):
        c = b.buffer_load_vN(b.buffer_rsrc(src, 64), t, 0, F32, 4)
        b.mfma_f32_16x16x16_f16(v, b.ds_read_tr16_b64(b.smem_alloc(F16, [4]), 0), c)


def build(between):
    b = IRBuilder("reverse")
    src, dst = b.param("src", PtrType(F32)), b.param("dst", PtrType(F32))
    n = b.param("n", I32)
    between(b, src)
    b.launch(b.cdiv(n, 64), 64)
    t, smem = b.thread_id_x(), b.smem_alloc(F32, [64])
    loop = b.scf_for_iter(0, n, 64, [("sum", b.const_f32(0))])
    with loop as (k, (total,)):
        between(b, src)
        b.scf_yield(total + b.global_load(src, k + t, F32))
    b.smem_store(smem, [t], loop.results[0])
    b.sync()
    with b.scf_if(t < n):
        between(b, src)
        b.global_store(dst, t, b.smem_load(smem, 63 - t))
    between(b, src)
    return b.kernel


@pytest.mark.parametrize("target", ["cpu", "sm_80", "gfx942"])
def test_unused_ops_do_not_change_the_text(target):
    plain = build(lambda b, src: None)
    littered = build(lambda b, src: litter(b, src, target))
    text = cotile.compile(plain, target).reverse.llvm
    assert "fadd" in text
    assert cotile.compile(littered, target).reverse.llvm == text
    if target == "gfx942":
        texts = {cotile.lower_kernel_to_llvm(k, arch=target) for k in (plain, littered)}
        assert len(texts) == 1
