"""`mma` in each form that picks other instructions, layouts or reads."""

import numpy as np
import pytest
from support.commands import run_cotile
from support.emulation import check_against_sim, integers, unwritten
from support.products import CHAINED, build, chained_arguments
from support.sweeps import rotation

import cotile
from cotile import ir, record_statistics
from cotile.arch import AMD_GPUS

# One of each kind of lane map and of LDS.
KINDS = ("gfx942", "gfx950", "gfx1030", "gfx1100", "gfx1201")


def check(target, *args, **options):
    """The emulated kernel, and the bank conflicts of its reads."""
    kernel, arguments = build(*args, **options)
    with record_statistics() as launches:
        emulated = check_against_sim(kernel, target, *arguments)
    (launch,) = launches
    reads = [line for line in launch.lines if "store" not in line.text]
    return emulated, sum(line.bank_conflicts for line in reads)


def instructions(kernel):
    names = (word.strip('"]') for word in kernel.low_ir.split())
    return {n.split("amdgcn.")[1] for n in names if ".mfma." in n or ".wmma." in n}


# With each shape, each operand is stored either way.
@pytest.mark.parametrize(
    ("target", "majors", "shape"),
    rotation(KINDS, ["kk", "km", "mm", "mk"], [(128, 128, 32), (64, 128, 64)]),
    ids=str,
)
def test_no_major_has_bank_conflicts(target, majors, shape):
    kernel, conflicts = check(target, shape, majors=majors)
    assert bool(instructions(kernel)) == (target != "gfx1030")
    assert ("ds.read.tr" in kernel.low_ir) == (target == "gfx950" and majors != "kk")
    assert conflicts == 0


@pytest.mark.parametrize(
    ("target", "elem", "acc", "instruction"),
    [
        ("gfx90a", ir.BF16, ir.F32, "16x16x16bf16"),
        ("gfx90a", ir.BF8E5M2, ir.F32, "16x16x16bf16"),
        ("gfx90a", ir.I8, ir.I32, "16x16x16i8"),
        ("gfx90a", ir.F64, ir.F64, "f64.16x16x4"),
        ("gfx942", ir.F16, ir.F16, "16x16x16f16"),
        ("gfx942", ir.F32, ir.F32, "16x16x4f32"),
        ("gfx942", ir.FP8E4M3FNUZ, ir.F32, "16x16x32.fp8.fp8"),
        ("gfx942", ir.FP8E4M3, ir.F32, "16x16x16f16"),
        ("gfx942", ir.I4, ir.I32, "16x16x32.i8"),
        ("gfx950", ir.BF16, ir.F32, "16x16x32.bf16"),
        ("gfx950", ir.FP8E4M3, ir.F32, "16x16x32.fp8.fp8"),
        ("gfx950", ir.FP4E2M1, ir.F32, "16x16x32.f16"),
        ("gfx950", ir.I8, ir.I32, "16x16x64.i8"),
        ("gfx1151", ir.BF16, ir.F32, "16x16x16.bf16"),
        ("gfx1151", ir.I8, ir.I32, "iu8"),
        ("gfx1201", ir.BF8E5M2, ir.F32, "bf8.bf8"),
    ],
    ids=str,
)
@pytest.mark.parametrize("majors", ["kk", "km"])
def test_element_types(target, elem, acc, instruction, majors):
    kernel, _ = check(target, (32, 64, 64), elem, acc, majors)
    (name,) = instructions(kernel)
    assert instruction in name


@pytest.mark.parametrize(
    ("target", "elem", "word"),
    [
        ("gfx1100", ir.F32, None),
        ("gfx1201", ir.F64, None),
        ("gfx942", ir.I32, None),
        ("gfx942", ir.F16, ir.U8),
    ],
    ids=str,
)
def test_products_that_no_matrix_core_takes(target, elem, word):
    assert not instructions(check(target, (20, 30, 16), elem, elem, word=word)[0])


@pytest.mark.parametrize("target", ["gfx90a", "gfx942", "gfx1100"])
def test_f32_is_rounded_to_tf32_only_when_asked(target):
    for tf32 in (False, True):
        kernel, arguments = build((16, 8, 8), ir.F32, tf32=tf32)
        arguments[0] = np.eye(16, 8, dtype=np.float32) * (1 + 3 * 2**-12)
        emulated = check_against_sim(kernel, target, *arguments)
        assert ("xf32" in emulated.low_ir) == (tf32 and target == "gfx942")


@pytest.mark.parametrize("target", ["gfx950", "gfx1030", "gfx1100"])
@pytest.mark.parametrize(
    ("shape", "majors", "staged"),
    [
        ((1, 1, 1), "km", True),
        ((17, 9, 23), "mk", False),
        ((17, 9, 23), "km", True),
        ((80, 176, 40), "km", True),
        ((40, 24, 48), "mk", True),
        ((16, 8, 400), "kk", True),
    ],
    ids=str,
)
def test_any_extents(target, shape, majors, staged):
    check(target, shape, majors=majors, staged=staged)


@pytest.mark.parametrize(
    "level", [("group", 1), ("group4", 1), ("thread", 128)], ids=str
)
def test_teams_of_whole_waves(level):
    assert instructions(check("gfx942", (32, 32, 16), level=level)[0])


@pytest.mark.parametrize("majors", ["kk", "km"])
@pytest.mark.parametrize("target", ["gfx942", "gfx950"])
def test_a_wished_instruction_shape(target, majors):
    kernel, conflicts = check(target, (128, 128, 32), majors=majors, atom=(32, 32, 8))
    assert (instructions(kernel), conflicts) == ({"mfma.f32.32x32x8f16"}, 0)


def test_a_wished_order_along_k():
    plain, _ = check("gfx942", (16, 16, 64))
    assert check("gfx942", (16, 16, 64), k_order=(1, 0))[0].low_ir != plain.low_ir


@pytest.mark.parametrize("target", AMD_GPUS)
def test_a_result_is_the_next_operand(target):
    check_against_sim(CHAINED, target, *chained_arguments())


@pytest.mark.parametrize("target", ["gfx942", "gfx950", "gfx1100", "gfx1201"])
@pytest.mark.parametrize("inner", [24, 64])
def test_a_result_of_any_width_is_the_next_operand(target, inner):
    source = """
    __co__ void k(global bf16 [48, 32] q, global bf16 [INNER, 32] keys,
                  global bf16 [INNER, 64] v, global f32 [48, 64] out) {
      parallel by 1 : block {
        x = dma.copy q => shared;
        y = dma.copy keys => shared;
        z = dma.copy v => shared;
        scores = mma.fill.f32 1.0f;
        mma.op.row.row scores, x.data, y.data;
        frag bf16 [48, INNER] weights;
        copy(weights, scores);
        sums = mma.fill.f32 0.0f;
        mma.op.row.col sums, weights, z.data;
        mma.store sums, out;
      }
    }"""
    bf16 = ir.arithmetic.dtype_of(ir.BF16)
    shapes = (48, 32), (inner, 32), (inner, 64)
    inputs = [integers(*shape, dtype=bf16) for shape in shapes]
    kernel = check_against_sim(
        source, target, *inputs, unwritten(48, 64), defines={"INNER": inner}
    )
    # Only the three inputs are in LDS.
    assert f"lds_bytes = {sum(x.nbytes for x in inputs)}," in kernel.low_ir


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("target", ["gfx942", "gfx950", "gfx1100"])
def test_the_check_warns_of_just_the_products_that_are_slow(target, tmp_path, capfd):
    source = """
    __co__ void k(global {} [16, 32] a, global {} [16, 32] b, global f32 [16, 16] c) {{
      parallel by 1 : block {{
        sums = mma.fill.{} 0;
        mma.op.row.row sums, a, b;
        mma.store sums, c;
      }}
    }}"""
    for types, narrow in {
        ("f16", "f8_e4m3", "f32"): "f16",
        ("bf16", "f8_e5m2", "f32"): "bf16",
        ("f16", "bf16", "f32"): "f16",
        ("f16", "f16", "f64"): "f16",
        ("f64", "f64", "f32"): "f64",
        ("s8", "s8", "s64"): "8",
        ("s8", "u8", "s32"): "iu8",
    }.items():
        (path := tmp_path / "k.co").write_text(text := source.format(*types))
        found = run_cotile(capfd, "check", "--json", "-t", target, path).out
        (kernel,) = cotile.compile(text, target, emulate=True)
        is_fast = any(narrow in name for name in instructions(kernel))
        assert ("mma-fallback" in found) != is_fast, types
