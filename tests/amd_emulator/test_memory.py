"""Bounds, alignment, unwritten memory, buffer resources and statistics."""

import numpy as np
import pytest
from support.amd_device import (
    CHIPS,
    finding,
    line_of,
    run,
    run_function,
    start,
    wave_of,
    zeros,
)

import cotile
from cotile.ir import F32, I8, I32, IRBuilder, PtrType, VectorType


@pytest.mark.parametrize(("shift", "byte"), [(1, 256), (-1, -4)])
@pytest.mark.parametrize("space", ["global", "shared", "private"])
def test_an_access_outside_its_memory(space, shift, byte):
    b, t, out = start("out")
    memory = {
        "global": lambda: out,
        "shared": lambda: b.smem_alloc(I32, [64]),
        "private": lambda: b.bitcast(b.stack(256), PtrType(I32, "local")),
    }[space]()
    b.ptr_store(b.ptr_add(memory, t + shift), t)
    found = finding("index-outside", run, b, "gfx942", 1, 64, zeros(64))
    assert f"writes 4 bytes at byte {byte} of" in found.message
    assert found.message.endswith("which has 256")
    assert line_of(found).startswith("b.ptr_store")


def test_an_address_in_no_allocation():
    b, t, out = start("out")
    b.global_store(out, t, t)
    finding("invalid-address", run, b, "gfx942", 1, 64, np.int64(0))


def test_a_global_instruction_does_not_reach_lds():
    b = IRBuilder("k")
    b.ptr_store(b.bitcast(b.compute("shared_base"), PtrType(I32)), b.const_i32(1))
    found = finding("invalid-address", run_function, b.kernel, "gfx942", 1, 1, lds=4)
    assert found.message.endswith("writes LDS through a pointer to global memory")


@pytest.mark.parametrize("align", [4, 16])
def test_an_access_is_as_aligned_as_it_promises(align):
    b, t, out, data = start("out", "data")
    b.global_store_vN(out, t * 4, b.global_load_vN(data, t, I32, 4, align=align), 4)
    args = b, "gfx942", 1, 64, (out := zeros(256)), np.arange(67, dtype=np.int32)
    if align == 16:
        assert "thread 1 " in finding("misaligned", run, *args).message
    else:
        run(*args)
        assert (out.reshape(64, 4) == np.arange(64)[:, None] + np.arange(4)).all()


def half_written(use):
    b, t, out = start("out", elem=F32)
    tile, copy = b.smem_alloc(F32, [64]), b.smem_alloc(F32, [64])
    with b.scf_if(t < 32):
        b.smem_store(tile, [t], 1.0)
    harmless = b.select(t < 32, b.smem_load(tile, t), 0.0)
    b.smem_store(copy, [t], b.smem_load(tile, t))
    b.sync()
    b.global_store(out, t, harmless + use(b, t, b.smem_load(copy, t)))
    return b


def test_unwritten_lds_may_be_copied_and_discarded():
    b = half_written(lambda b, t, x: b.select(t < 32, x, 5.0))
    run(b, "gfx942", 1, 64, out := np.zeros(64, np.float32))
    assert out.tolist() == [2] * 32 + [5] * 32


@pytest.mark.parametrize("factor", [1.0, 0.0])
def test_unwritten_lds_that_reaches_a_result_is_reported_where_it_is_read(factor):
    b = half_written(lambda b, t, x: x * factor)
    found = finding("uninitialised", run, b, "gfx942", 1, 64, zeros(64))
    assert found.message.startswith("thread 32 of block 0 reads byte 128 of LDS")
    assert line_of(found).startswith("b.smem_store(copy")


def test_an_unwritten_index_is_reported_rather_than_where_it_leads():
    b, t, out = start("out")
    b.global_store(out, t + b.smem_load(b.smem_alloc(I32, [64]), t), t)
    finding("uninitialised", run, b, "gfx942", 1, 64, zeros(64))


def test_a_counter_in_lds_must_be_cleared():
    b, t, out = start("out")
    counter = b.smem_alloc(I32, [1])
    b.lds_atomic_add(counter, [0], 1)
    b.sync()
    b.global_store(out, t, b.smem_load(counter, 0))
    finding("uninitialised", run, b, "gfx942", 1, 64, zeros(64))


def buffer_copy(readable, writable, soffset=0):
    b, t, out, data = start("out", "data")
    source, target = b.buffer_rsrc(data, readable), b.buffer_rsrc(out, writable)
    words = b.buffer_load(source, (t - 1) * 16, soffset, VectorType(I32, 4))
    b.buffer_store(target, t * 16, 0, words)
    return b


@pytest.mark.parametrize("chip", CHIPS)
def test_a_buffer_checks_each_dword(chip):
    out, data = np.full(128, -1, np.int32), np.arange(1, 129, dtype=np.int32)
    run(buffer_copy(40, 68), chip, 1, 32, out, data)
    assert out.tolist() == [0] * 4 + [*range(1, 11)] + [0] * 3 + [-1] * 111


@pytest.mark.parametrize(
    ("readable", "soffset", "words"), [(42, 0, "within a dword"), (48, 16, "soffset")]
)
def test_what_chips_disagree_on_is_reported(readable, soffset, words):
    b = buffer_copy(readable, 512, soffset)
    found = finding("index-outside", run, b, "gfx942", 1, 32, zeros(128), zeros(128))
    assert words in found.message


def test_a_buffer_does_not_excuse_leaving_the_allocation():
    b = buffer_copy(512, 512)
    finding("index-outside", run, b, "gfx942", 1, 32, zeros(128), zeros(8))


def test_neighbouring_bytes_do_not_race():
    b, t, out = start("out", elem=I8)
    b.global_store(out, t, b.cast(t, I8))
    run(b, "gfx942", 1, 100, out := np.zeros(100, np.int8))
    assert (out == np.arange(100)).all()


def strided_rounds(stride):
    b, t, out = start("out")
    b.launch(1, 64)
    tile = b.smem_alloc(I32, [64 * 33])
    b.smem_store(tile, [t * stride], t)
    with b.scf_for(0, 3):
        b.global_atomic_add(out, t, b.smem_load(tile, t * stride))
    return b


@pytest.mark.parametrize("chip", ["gfx942", "gfx1100"])
@pytest.mark.parametrize(("stride", "each"), [(1, 0), (2, 1), (32, 31), (33, 0)])
def test_bank_conflicts_are_counted_for_each_line(chip, stride, each):
    statistics = run(strided_rounds(stride), chip, 1, 64, zeros(64))
    (store,), (load,) = map(statistics.matching, ("ptr_store", "ptr_load"))
    waves = 64 // wave_of(chip)
    assert store[2:] == (waves, 2 * each, "shared", 0)
    assert load[2:] == (3 * waves, 6 * each, "shared", 1)
    assert "smem_load" in load.location.text
    assert statistics.loop_conflicts == [load] * bool(each)
    assert statistics.instructions["global"] == 3 * waves


@pytest.mark.parametrize("target", ["gfx942", "sm_80"])
def test_both_vendors_record_statistics(target):
    kernel = cotile.compile(strided_rounds(32).kernel, target, emulate=True).k
    with cotile.record_statistics() as launches:
        kernel(zeros(64))
    (statistics,) = launches
    assert statistics.bank_conflicts >= 4 * 31
    assert statistics.instructions["shared"] >= 2
    assert statistics.loop_conflicts
    assert "in a loop" in str(statistics)


@pytest.mark.parametrize(
    ("grid", "threads", "options", "words"),
    [
        (0, 64, {}, "is empty"),
        (1, 128, {}, "blocks of 64 threads, not 128"),
        (1, 64, {"lds": 60000}, "65536 bytes of LDS"),
        (1 << 26, 64, {}, "along an axis"),
        (5000, 64, {"cooperative": True}, "cooperative"),
    ],
)
def test_a_launch_that_a_driver_would_refuse(grid, threads, options, words):
    with pytest.raises(cotile.LaunchError, match=words):
        run(strided_rounds(1), "gfx942", grid, threads, zeros(64), **options)
