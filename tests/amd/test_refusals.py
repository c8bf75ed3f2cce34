"""What a chip cannot do is a located error, and never LLVM's abort."""

import re

import pytest
from support.amd_code import device, finished

from cotile import CompileError
from cotile.arch import AMD_GPUS
from cotile.backends.amd.toolchain import link
from cotile.ir import F16, F32, I32, VectorType


def refusal(chip, emit, **attrs):
    b, p = device(**attrs)
    if (value := emit(b, p)) is not None:
        b.ptr_store(p, value)
    with pytest.raises(CompileError) as caught:
        finished(b, chip).object()
    (found,) = caught.value.diagnostics
    assert found.location.file in (__file__, device.__code__.co_filename)
    return found


def product(op):
    def emit(b, p):
        return b.mma(op, *(b.ptr_load(p, t) for t in (op.a_type, op.b_type, op.c_type)))

    return emit


@pytest.mark.parametrize("chip", AMD_GPUS)
def test_each_atom_of_another_chip_is_refused_with_an_alternative(chip):
    def form(op):
        return op.op_id, op.a_type, op.b_type, op.c_type

    own = set(map(form, AMD_GPUS[chip].mma))
    others = {form(op): op for gpu in AMD_GPUS.values() for op in gpu.mma}
    for op in (op for key, op in others.items() if key not in own):
        found = refusal(chip, product(op))
        assert found.code == "amd-instruction"
        assert op.op_id in found.message
        assert re.search("compile for gfx|types of the chip's", found.hint)


def test_operands_that_fit_another_atom_name_it():
    def emit(b, p):
        a, c = b.ptr_load(p, VectorType(F16, 8)), b.zero_vec_f32(4)
        return b.mma("mfma_f32_16x16x16_f16", a, a, c)

    found = refusal("gfx950", emit)
    assert "takes vec<f16, 4>, vec<f16, 4>, vec<f32, 4>" in found.message
    assert found.hint.endswith("use mfma_f32_16x16x32_f16")


def direct_load(dwords):
    def emit(b, p):
        lds = b.compute("shared_base")
        b.async_buffer_load_lds(b.buffer_rsrc(p, 64), lds, 0, 0, dwords)
        b.async_global_load_lds(p, lds, dwords)

    return emit


def transposing_read(b, p):
    return b.ds_read_tr16_b64(b.compute("shared_base"))


@pytest.mark.parametrize("chip", AMD_GPUS)
def test_a_memory_instruction_compiles_or_names_the_chips_that_have_it(chip):
    memory = AMD_GPUS[chip].memory
    cases = {direct_load(n): 4 * n in memory.direct_to_lds_bytes for n in (1, 3, 4)}
    for emit, exists in (cases | {transposing_read: memory.has_ds_read_tr}).items():
        if not exists:
            assert "gfx950" in refusal(chip, emit).hint
            continue
        b, p = device(lds_bytes=1024)
        if (value := emit(b, p)) is not None:
            b.ptr_store(p, value)
        assert re.search(r" lds\n|ds_read_b64_tr_b16", finished(b, chip).asm())


@pytest.mark.parametrize("chip", AMD_GPUS)
def test_every_hint_compiles_at_its_limits(chip):
    for level in range(4):
        b, p = device()
        buffer, t = b.buffer_rsrc(p, 64), b.thread_id_x()
        b.iglp_opt(level)
        b.s_setprio(level)
        value = b.buffer_load(buffer, t, 0, I32, coherency=level)
        if mma := next(iter(AMD_GPUS[chip].mma), None):
            b.ptr_store(p, product(mma)(b, p))
        b.buffer_store(buffer, t, 4, value, coherency=level)
        b.s_waitcnt(vmcnt=63, lgkmcnt=63, expcnt=7)
        b.s_sleep(127)
        with b.scf_if(t > 0):
            b.sched_barrier(2047)
            b.sched_group_barrier(2047, 65535, 65535)
            b.prefetch(p)
        assert f"s_setprio {level}" in finished(b, chip).asm()


@pytest.mark.parametrize(
    ("emit", "attrs", "words"),
    [
        (lambda b, p: None, {"lds_bytes": 65537}, "`lds_bytes` is 65537"),
        (lambda b, p: None, {"waves_per_eu": 9}, "`waves_per_eu` is 9"),
        (lambda b, p: None, {"waves_per_eu": "2"}, "`waves_per_eu` is '2'"),
        (lambda b, p: None, {"threads": 2048}, "`threads` is 2048"),
        (lambda b, p: b.ptr_load(b.stack(1 << 17), I32), {}, "arrays exceed"),
        (lambda b, p: b.ptr_load(p, I32, atomic=True, align=2), {}, "alignment of 2"),
        (lambda b, p: b.invoke("sinf", [b.const(1, F32)], F32), {}, "refer to 'sinf'"),
        (lambda b, p: b.emit("barrier", scope="grid").result, {}, "barrier for a grid"),
        (lambda b, p: b.emit("converge").result, {}, "cannot run 'converge'"),
    ],
)
def test_a_limit_is_named(emit, attrs, words):
    found = refusal("gfx942", emit, **attrs)
    assert (found.code, words in found.message) == ("gpu-unsupported", True)


def convert(b, p):
    return b.intrinsic("amdgcn.cvt.f32.fp8", [b.thread_id_x(), b.const(0, I32)], F32)


def test_an_authors_intrinsic_compiles_where_the_chip_has_it():
    b, p = device()
    b.ptr_store(p, convert(b, p))
    assert "v_cvt_f32_fp8" in finished(b, "gfx942").asm()


def assembly(text, constraints="=v"):
    return lambda b, p: b.compute("asm", type=I32, text=text, constraints=constraints)


@pytest.mark.parametrize(
    ("emit", "code", "words"),
    [
        (convert, "amd-llvm", "Cannot select"),
        (lambda b, p: b.intrinsic("no.such", [], I32), "amd-llvm", "no.such"),
        (assembly("v_mov_b32 $0, 1", "=q"), "amd-llvm", "inline assembly"),
        (assembly("v_fly_b32 $0"), "amd-assembler", "invalid instruction, in `v_fly"),
    ],
)
def test_an_authors_mistake_does_not_end_the_process(emit, code, words):
    found = refusal("gfx90a", emit)
    assert (found.code, found.location.file) == (code, __file__)
    assert words in found.message


def test_inline_assembly_reaches_the_hsaco():
    b, p = device()
    b.ptr_store(p, assembly("v_mov_b32 $0, 0x1234abcd")(b, p))
    assert (0x1234ABCD).to_bytes(4, "little") in link(finished(b, "gfx950").object())
