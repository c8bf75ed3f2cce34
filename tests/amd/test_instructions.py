"""The machine instructions that each op becomes, as LLVM's own assembly shows them."""

import numpy as np
import pytest
from support.amd_code import device, finished, instructions, matching

import cotile
from cotile import ir
from cotile.arch import AMD_GPUS
from cotile.backends.resources import read_amd_assembly
from cotile.ir import BF16, F16, F32, I32, PTR, IRBuilder, PtrType, VectorType

FAMILIES = ("gfx942", "gfx1030", "gfx1100", "gfx1201")


def computing(chip, compute, type=F32):
    """The instructions of a kernel that stores `compute(b, x)` of a loaded `x`."""
    b, p = device()
    address = b.ptr_add(p, b.thread_id_x() * 32)
    b.ptr_store(address, compute(b, b.ptr_load(address, type, align=16)))
    return instructions(b, chip)


@pytest.mark.parametrize("chip", FAMILIES[:3])
@pytest.mark.parametrize(
    "counts", [{"vmcnt": 37}, {"lgkmcnt": 9}, {"vmcnt": 5, "expcnt": 2, "lgkmcnt": 1}]
)
def test_a_wait_is_encoded_as_llvm_decodes_it(chip, counts):
    b, _ = device()
    b.s_waitcnt(**counts)
    wanted = " ".join(f"{name}({count})" for name, count in counts.items())
    assert matching(instructions(b, chip), "s_wait") == [f"s_waitcnt {wanted}"]


def test_rdna4_waits_on_each_of_its_counters():
    b, _ = device()
    b.s_waitcnt(vmcnt=3, lgkmcnt=2)
    waits = " ".join(matching(instructions(b, "gfx1201"), "s_wait"))
    assert all(name in waits for name in ("loadcnt", "storecnt", "dscnt", "kmcnt"))


@pytest.mark.parametrize("chip", FAMILIES[1:])
def test_waiting_for_all_of_memory_covers_stores_on_rdna(chip):
    b, p = device()
    b.ptr_store(p, b.thread_id_x())
    b.s_waitcnt(vmcnt=0)
    assert matching(instructions(b, chip), "s_waitcnt_vscnt null, 0x0|s_wait_storecnt")


def around_barrier(chip, barrier, *, direct):
    """The instructions from a global load, across a barrier, to a read of LDS."""
    b, p = device(threads=256, lds_bytes=4096)
    lds, t = b.compute("shared_base"), b.thread_id_x()
    buffer = b.buffer_rsrc(p, 4096)
    b.ptr_store(b.ptr_add(lds, t * 4), t)
    if direct:
        b.async_buffer_load_lds(buffer, b.ptr_add(lds, 2048), t * 4, 0, 1)
    loaded = b.buffer_load(buffer, t * 8, 0, I32)
    getattr(b, barrier)()
    other = b.ptr_load(b.ptr_add(lds, (t ^ 64) * 4), I32)
    b.sched_barrier()
    b.ptr_store(b.ptr_add(p, t * 4), loaded + other)
    lines = instructions(b, chip)
    first, last = (matching(lines, x)[0] for x in ("buffer_load", "ds_(read|load)"))
    return " ".join(lines[lines.index(first) : lines.index(last)])


@pytest.mark.parametrize("chip", AMD_GPUS)
def test_a_light_barrier_waits_for_lds_and_leaves_loads_in_flight(chip):
    direct = AMD_GPUS[chip].memory.has_async_lds
    text = around_barrier(chip, "sync_lds_only", direct=direct)
    before = text[: text.index("s_barrier")]
    assert "lgkmcnt(0)" in before or "s_wait_dscnt 0x0" in before
    assert "vmcnt" not in text
    assert "loadcnt" not in text


@pytest.mark.parametrize("chip", ["gfx90a", "gfx950", "gfx1030"])
def test_a_full_barrier_lands_direct_loads(chip):
    text = around_barrier(chip, "sync", direct=True)
    assert "vmcnt(0)" in text[: text.index("s_barrier")]


def test_rdna4_splits_its_barrier():
    text = around_barrier("gfx1201", "sync", direct=False)
    assert text.index("s_barrier_signal -1") < text.index("s_barrier_wait -1")


@pytest.mark.parametrize(
    ("chip", "mask", "word"),
    [
        ("gfx942", 1, "quad_perm:[1,0,3,2]"),
        ("gfx942", 2, "quad_perm:[2,3,0,1]"),
        ("gfx942", 4, "swizzle(SWAP,4)"),
        ("gfx942", 7, "row_half_mirror"),
        ("gfx942", 8, "row_ror:8"),
        ("gfx942", 15, "row_mirror"),
        ("gfx942", 16, "swizzle(SWAP,16)"),
        ("gfx942", 32, "ds_bpermute_b32"),
        ("gfx1100", 4, "row_xmask:4"),
        ("gfx1030", 16, "v_permlanex16_b32"),
    ],
)
def test_a_shuffle_takes_the_cheapest_way(chip, mask, word):
    assert word in " ".join(computing(chip, lambda b, x: b.warp_shuffle_xor(x, mask)))


@pytest.mark.parametrize("chip", ["gfx942", "gfx1201"])
def test_every_shuffle_reaches_its_lane(chip):
    wave = AMD_GPUS[chip].wave_size
    masks = range(wave)
    b = IRBuilder("partners")
    out, t = b.param("out", PtrType(I32)), b.thread_id_x()
    b.launch(1, wave)
    for mask in masks:
        b.global_store(out, t + mask * wave, b.warp_shuffle_xor(t, mask))
    found = np.empty((len(masks), wave), np.int32)
    cotile.compile(b.kernel, chip, emulate=True).partners(found)
    np.testing.assert_array_equal(found, np.arange(wave) ^ np.c_[masks])


@pytest.mark.parametrize(
    ("chip", "type", "name"),
    [
        ("gfx950", BF16, "v_cvt_pk_bf16_f32"),
        ("gfx950", F16, "v_cvt_pk_f16_f32"),
        ("gfx942", ir.FP8E4M3FNUZ, "v_cvt_pk_fp8_f32"),
        ("gfx950", ir.BF8E5M2, "v_cvt_pk_bf8_f32"),
        ("gfx1201", ir.FP8E4M3, "v_cvt_pk_fp8_f32"),
    ],
    ids=str,
)
def test_two_lanes_take_one_conversion(chip, type, name):
    lines = computing(chip, lambda b, x: b.cast(x, type), VectorType(F32, 4))
    assert len(matching(lines, name)) == len(matching(lines, "v_cvt")) == 2


@pytest.mark.parametrize(
    ("chip", "type"), [("gfx942", ir.FP8E4M3), ("gfx950", ir.FP8E4M3FNUZ)], ids=str
)
def test_the_other_kind_of_fp8_is_not_given_to_the_hardware(chip, type):
    lines = computing(chip, lambda b, x: b.cast(b.cast(x, type), F32))
    assert not matching(lines, "v_cvt.*fp8")


def test_rounding_to_f16_is_not_merged_into_an_approximation():
    quotient = computing("gfx942", lambda b, x: 1.0 / x, F16)
    product = computing("gfx942", lambda b, x: b.cast(x * 0.3, F16))
    assert not matching([*quotient, *product], "v_rcp_f16|v_fma_mixlo")
    assert matching(quotient, "v_div_fixup_f32")


def test_rdna_puts_back_the_sign_of_a_rounded_product():
    product = computing("gfx1201", lambda b, x: b.cast(x * 0.3, F16))
    assert matching(product, r"v_and.*8000")


@pytest.mark.parametrize(
    ("fn", "name"),
    [("exp2", "v_exp"), ("exp", "v_exp"), ("log", "v_log"), ("rsqrt", "v_rsq")],
)
def test_a_function_is_the_chips_instruction(fn, name):
    lines = computing("gfx942", lambda b, x: b.math(fn, x))
    assert len(matching(lines, name)) == 1
    assert len(matching(lines, "v_")) < 24


@pytest.mark.parametrize(
    ("chip", "name"),
    [
        ("gfx90a", "global_atomic_cmpswap"),
        ("gfx942", "global_atomic_add_f32"),
        ("gfx950", "global_atomic_add_f32"),
        ("gfx1030", "global_atomic_cmpswap"),
        ("gfx1201", "global_atomic_add_f32"),
    ],
)
def test_a_relaxed_float_sum_flushes_no_cache_and_no_subnormal(chip, name):
    b, p = device()
    b.global_atomic_add(b.bitcast(p, PtrType(F32)), b.thread_id_x(), 1.5)
    lines = instructions(b, chip)
    assert [line.split()[0] for line in matching(lines, ".*atomic")] == [name]
    assert not matching(lines, "(buffer|global)_(wb|inv|gl)")


@pytest.mark.parametrize(
    ("scope", "flushes"),
    [
        ("block", []),
        ("device", ["buffer_wbl2 sc1"]),
        ("system", ["buffer_wbl2 sc0 sc1"]),
    ],
)
def test_a_release_writes_back_as_far_as_its_scope(scope, flushes):
    b, p = device()
    b.ptr_store(p, b.thread_id_x(), atomic=True, ordering="release", scope=scope)
    assert matching(instructions(b, "gfx942"), "buffer_wb") == flushes


@pytest.mark.parametrize("chip", FAMILIES)
def test_a_spin_reads_lds_each_time(chip):
    b, _ = device(lds_bytes=4)
    with b.loop():
        order = {"ordering": "monotonic", "scope": "block"}
        flag = b.ptr_load(b.compute("shared_base"), I32, atomic=True, **order)
        with b.scf_if(flag > 0):
            b.break_loop()
    (loop,) = read_amd_assembly(finished(b, chip).asm())[0].loops
    assert loop.mix["shared"] == 1


def either_memory(b, p, t):
    """A pointer to the stack in odd lanes, and to `p` in even ones."""
    return b.select(b.cmp_eq(t & 1, 1), b.stack(256), b.ptr_add(p, t * 4))


def test_pointers_are_flat_only_where_spaces_mix():
    for choose, kinds in (
        (lambda b, p, t: b.ptr_add(b.stack(4096), t * 4), {"scratch", "global"}),
        (either_memory, {"flat"}),
    ):
        b, p = device()
        t = b.thread_id_x()
        ptr = choose(b, p, t)
        b.ptr_store(ptr, t)
        b.ptr_store(p, b.ptr_load(b.ptr_add(ptr, t & 4), I32))
        lines = matching(instructions(b, "gfx942"), r"\w+_(load|store)")
        assert (
            kinds <= {line.split("_")[0] for line in lines} <= {*kinds, "s", "global"}
        )


def test_a_mixed_pointer_reaches_both_memories():
    b = IRBuilder("mixed")
    p, t = b.bitcast(b.param("out", PtrType(I32)), PTR), b.thread_id_x()
    b.launch(1, 4)
    ptr = either_memory(b, p, t)
    b.ptr_store(ptr, t + 10)
    b.ptr_store(b.ptr_add(p, t * 4 + 16), b.ptr_load(ptr, I32))
    out = np.zeros(8, np.int32)
    cotile.compile(b.kernel, "gfx942", emulate=True).mixed(out)
    assert out.tolist() == [10, 0, 12, 0, 10, 11, 12, 13]


def test_promises_and_limits_reach_llvm():
    b, p = device(threads=512, waves_per_eu=2)
    x = b.param("x", PtrType(F32), noalias=True, readonly=True, align=16)
    huge = b.param("huge", PTR, align=1 << 40)
    b.ptr_store(p, b.ptr_load(x, F32) + b.ptr_load(huge, F32, align=1 << 40))
    module = finished(b, "gfx942")
    assert "ptr addrspace(1) noalias readonly align 16 %p1" in module.llvm()
    assert '"amdgpu-flat-work-group-size"="512,512"' in module.llvm()
    assert '"amdgpu-waves-per-eu"="2"' in module.llvm()
    assert "hidden_" not in module.asm()
    assert ".amdhsa_float_denorm_mode_32 3" in module.asm()


@pytest.mark.parametrize("count", [5, 7, 12])
def test_an_access_of_an_uneven_width_converts_and_keeps_its_lanes(count):
    b = IRBuilder("uneven")
    x, out = b.param("x", PtrType(F32)), b.param("out", PtrType(F16))
    b.launch(1, 2)
    first = b.thread_id_x() * count
    b.global_store_vN(
        out, first, b.cast(b.global_load_vN(x, first, F32, count), F16), count
    )
    kernel = cotile.compile(b.kernel, "gfx942", emulate=True).uneven
    given, found = np.arange(2 * count, dtype=np.float32), np.zeros(25, np.float16)
    kernel(given, found)
    assert found.tolist() == [*given, *[0] * (25 - 2 * count)]
    assert kernel.binary.startswith(b"\x7fELF")


def test_vectors_of_one_lane_keep_their_meaning():
    b = IRBuilder("singles")
    x, out = (b.param(name, PtrType(ir.I64)) for name in ("x", "out"))
    b.launch(1, 4)
    t, single = b.thread_id_x(), VectorType(ir.I64, 1)
    odd, own = b.spread(b.cmp_eq(t & 1, 1), 1), b.spread(t, 1)
    loaded = b.ptr_load(b.ptr_add(x, t), single, odd)
    gathered = b.gather(x, 3 - own, ir.I64, ~odd)
    pair = b.shuffle(loaded % (gathered + 7), gathered, [1, 0])
    cell = b.var(b.vec_insert(loaded, b.fold_lanes("add", gathered) + 100, 0))
    b.global_store_vN(out, t * 2, pair, 2)
    b.scatter(out, own + 8, b.get(cell), ~odd)
    b.ptr_store(b.ptr_add(out, t + 8), b.shuffle(pair, pair, [3]), odd)
    found = np.zeros(12, np.int64)
    cotile.compile(b.kernel, "gfx90a", emulate=True).singles(np.arange(10, 14), found)
    assert found.tolist() == [13, 0, 0, 4, 11, 0, 0, 6, 113, 4, 111, 6]
    assert "<1 x" not in cotile.lower_kernel_to_llvm(b.kernel, arch="gfx90a")


@pytest.mark.parametrize("static", [0, 256])
def test_lds_is_declared_by_the_code_or_left_to_the_launch(static):
    b, p = device(lds_bytes=static)
    t, private = b.thread_id_x(), b.stack(64)
    b.ptr_store(b.ptr_add(private, t & 15), b.cast(t, ir.U8))
    b.ptr_store(b.ptr_add(b.compute("shared_base"), t * 4), b.ptr_load(private, I32))
    b.sync()
    b.ptr_store(p, b.ptr_load(b.ptr_add(b.compute("shared_base"), 512), I32))
    (report,) = read_amd_assembly(finished(b, "gfx942").asm())
    assert (report.shared_bytes, report.mix["shared"]) == (static, 2)


@pytest.mark.parametrize("chip", ["gfx950", "gfx1100"])
def test_a_lane_prints_and_fails_through_the_report_buffer(chip, capfd):
    b = IRBuilder("talk")
    x, t = b.param("x", PtrType(F16)), b.thread_id_x()
    b.launch(1, 4)
    value = b.global_load(x, t, F16)
    with b.scf_if(b.cmp_eq(t, 2)):
        b.print("lane ", t, " has ", value, "\n")
    b.require(value >= 0.0, "lane ", t, " has a negative ", value)
    kernel = cotile.compile(b.kernel, chip, emulate=True).talk
    kernel(np.float16([0, 1, 2.5, 3]))
    assert capfd.readouterr().out == "lane 2 has 2.5\n"
    with pytest.raises(cotile.LaunchError, match="lane 3 has a negative -3"):
        kernel(np.float16([0, 1, 2, -3]))
    assert kernel.binary.startswith(b"\x7fELF")
