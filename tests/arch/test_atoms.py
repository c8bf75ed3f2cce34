"""Finding an instruction, and being told what to use where there is none."""

import pytest

import cotile
from cotile.arch import (
    AMD_GPUS,
    ArchTarget,
    MfmaAtom,
    WmmaAtom,
    mfma_atom,
    mma_atom,
    why_no_atom,
    why_no_op,
)
from cotile.arch.mma import amd_name
from cotile.ir import (
    BF8E5M2,
    BF8E5M2FNUZ,
    F16,
    F32,
    FP8E4M3,
    FP8E4M3FNUZ,
    I32,
    IRBuilder,
    PtrType,
    VectorType,
)

UNCATALOGUED = ["f16_4x4x4", "fp4_16x16x128", "fp6_16x16x96"]
FACTORIES = [
    (kind, name)
    for kind in (MfmaAtom, WmmaAtom)
    for name in vars(kind)
    if ("x16" in name or "x32" in name) and name not in UNCATALOGUED
]


@pytest.mark.parametrize(("kind", "name"), FACTORIES)
def test_a_factory_gives_what_it_is_named_for(kind, name):
    atom = getattr(kind, name)()
    assert type(atom) is kind
    assert name.endswith(f"_{atom.m}x{atom.n}x{atom.k}")
    assert amd_name(atom.dtype_in) == name.split("_")[0]


def test_every_unmixed_instruction_has_a_factory():
    for gpu in AMD_GPUS.values():
        made = set()
        for kind, name in FACTORIES:
            if (op := gpu.mma.by_op_id(getattr(kind, name)().name)) is not None:
                assert getattr(kind, name)(gpu).op == op
                made.add(op)
        assert made == {op for op in gpu.mma if op.a_dtype is op.b_dtype}


@pytest.mark.parametrize("name", UNCATALOGUED)
def test_what_the_catalogue_leaves_out_is_not_blamed_on_the_chip(name):
    with pytest.raises(ValueError, match="in cotile's catalogue: use"):
        getattr(MfmaAtom, name)()
    dtype, shape = name.split("_")
    b = IRBuilder("k")
    x = b.zero_vec_f32(4)
    product = getattr(b, f"mfma_f32_{shape}_{dtype}")(x, x, x)
    b.global_store_vN(b.param("out", PtrType(F32)), b.thread_id_x() * 4, product, 4)
    with pytest.raises(cotile.CompileError, match="in cotile's catalogue") as caught:
        cotile.compile(b.kernel, "gfx950")
    assert "use its mfma instructions" in caught.value.diagnostics[0].hint


def test_fp8_is_the_chip_s_own():
    assert MfmaAtom.fp8_16x16x32("gfx942").dtype_in is FP8E4M3FNUZ
    assert MfmaAtom.fp8_16x16x32().dtype_in is FP8E4M3
    assert WmmaAtom.bf8_16x16x16("gfx1201").dtype_in is BF8E5M2
    assert MfmaAtom.fp8_32x32x16("gfx942", b_dtype="bf8").op.b_dtype is BF8E5M2FNUZ


def test_the_catalogue_s_searches():
    mma = ArchTarget.from_gfx("gfx950").mma
    assert mma.has_shape(F16, F16, F32, m=16, n=16, k=32)
    assert mma.has_shape(a_dtype="fp16", c_dtype="fp32", m=32, n=32, k=8)
    assert not mma.has_shape(F16, F16, F16, m=16, n=16, k=32)
    assert mma.select_largest_k("fp8", m=16, n=16).k == 128
    assert mma.select_largest_k("fp8", m=16, n=16, k_max=127).k == 32
    assert mma.select_largest_k("fp8", m=16, n=16, k_max=31) is None
    assert mma.by_op_id("mfma_f32_16x16x32_bf8").b_dtype is BF8E5M2
    assert mfma_atom("i8", 16, 16, 16).op in AMD_GPUS["gfx90a"].mma
    assert WmmaAtom.f16_16x16x16().a_layout("gfx1201").slots == 8


def test_a_call_names_one_instruction():
    value = IRBuilder("k").param("x", I32)
    for gpu in AMD_GPUS.values():
        for op in gpu.mma:
            assert gpu.mma.by_intrinsic(op.intrinsic, op.operands(*[value] * 3)) is op
            assert why_no_op(gpu, op.op_id) is None


@pytest.mark.parametrize(
    ("arch", "asked", "words"),
    [
        (
            "gfx942",
            ("f16", 16, 16, 32),
            ["mfma_f32_16x16x16_f16", "compile for gfx950"],
        ),
        ("gfx942", (FP8E4M3, 16, 16, 32), ["on f8e4m3fnuz", "compile for gfx950"]),
        ("gfx90a", ("fp8", 16, 16), ["for f16, bf16, f32, i8", "gfx942 or gfx950"]),
        ("gfx1100", ("f16", 32, 32), ["use wmma_f32_16x16x16_f16"]),
        ("gfx1030", ("f16", 16, 16), ["use fma", "gfx1100"]),
        ("gfx950", ("f17", 16, 16), ["for f17", "for f16, bf16"]),
    ],
)
def test_a_missing_atom_names_the_alternatives(arch, asked, words):
    reason = why_no_atom(AMD_GPUS[arch], *asked)
    assert all(word in reason for word in words), reason
    with pytest.raises(ValueError) as caught:
        mma_atom(*asked, arch=arch)
    assert str(caught.value) == reason


def test_other_mistakes():
    with pytest.raises(ValueError, match="use gfx90a, gfx942"):
        ArchTarget.from_gfx("gfx906")
    with pytest.raises(ValueError, match="gfx1201 has no mfma instructions"):
        MfmaAtom.f16_16x16x16("gfx1201")
    assert "mfma_f32_16x16x16_f16" in why_no_op(
        AMD_GPUS["gfx942"], "wmma_f32_16x16x16_f16"
    )
    b, atom = IRBuilder("k"), MfmaAtom.f16_16x16x32()
    short = b.const(0, VectorType(F16, 4))
    with pytest.raises(TypeError, match="vec<f16, 8>"):
        atom.emit(b, short, short, atom.zero_acc(b))
