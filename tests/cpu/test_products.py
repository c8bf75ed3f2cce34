"""The CPU's forms of `mma`: thin, in pairs, with an epilogue, and split in parts."""

import itertools

import ml_dtypes
import numpy as np
import pytest
from support.cpus import PLAIN_CPUS, num_threads
from support.matrices import matrix

import cotile
from cotile.arch import host_cpu, runnable_cpus
from cotile.backends.cpu.matmul import choose_shape
from cotile.ir import F32

BF16 = ml_dtypes.bfloat16
GEMM = """
__co__ void gemm(global A [M, K] a, global B [K, N] b, global C [M, N] c,
                 global C [M, N] extra) {
  parallel {m, n} by [cdiv(M, 300), cdiv(N, 192)] : block {
    frag SUM [300, 192] acc {0};
    foreach k in [cdiv(K, 8)]
      mma.op.row.col acc, a.subspan(300, 8).at(m, k), b.subspan(8, 192).at(k, n);
    other = extra.subspan(300, 192).at(m, n);
    out = c.subspan(300, 192).at(m, n);
    EPILOGUE
    mma.store acc, out;
  }
}
"""
# Either side of a register, a piece, a panel, a group of rows, and a block of K.
SHAPES = [
    *itertools.product((1, 2, 5, 8, 16, 17), (3, 64, 81), (7, 32, 45)),
    *((70, n, 45) for n in (1, 4, 8, 20, 50)),
    *((m, 70, k) for m in (3, 20) for k in (0, 1030, 2051, 2100)),
]


def build(a="f32", b="f32", c="f32", total="f32", epilogue="", **options):
    defines = {"A": a, "B": b, "C": c, "SUM": total}
    text = GEMM.replace("EPILOGUE", epilogue)
    return cotile.compile(text, defines=defines, **options).gemm


def run(gemm, a, b, dtype=np.float32, extra=None):
    c = np.full((len(a), b.shape[1]), 77, dtype)
    gemm(a, b, c, np.zeros_like(c) if extra is None else extra)
    return c


def check_shapes(gemm, left, right, result=np.float32, values=((-3, 4),) * 2):
    for (m, n, k), layout in itertools.product(SHAPES, np.ndindex(2, 2)):
        a = matrix(m, k, left, layout[0], values[0])
        b = matrix(k, n, right, layout[1], values[1])
        expected = a.astype(float) @ b.astype(float)
        assert np.array_equal(run(gemm, a, b, result), expected), (m, n, k, layout)


def test_f32_in_every_form(cpu):
    check_shapes(build(cpu=cpu.name), np.float32, np.float32)


def test_operands_of_two_types():
    check_shapes(build(b="f16"), np.float32, np.float16)


@pytest.mark.parametrize("cpu", sorted({runnable_cpus()[0].name, PLAIN_CPUS[0].name}))
def test_bf16_in_every_form(cpu):
    gemm = build("bf16", "bf16", cpu=cpu)
    check_shapes(gemm, BF16, BF16)
    # Neither the half of a last pair nor a repeated step multiplies an infinity by 0.
    for m, k, transposed in itertools.product((1, 3, 20), (33, 46), (False, True)):
        a, b = np.ones((m, k), BF16), matrix(k, 70, BF16, transposed, (1, 2))
        a[0, -1] = b[-1, 0] = b[20, 1] = np.inf
        expected = np.full((m, 70), k, np.float32)
        expected[0] = expected[:, :2] = np.inf
        np.testing.assert_array_equal(run(gemm, a, b), expected)
    tiny = run(gemm, np.full((1, 1), 2.0**-130, BF16), np.full((1, 1), 2.0**100, BF16))
    assert tiny[0, 0] == (0 if cpu in ("zen4", "amx") else 2.0**-30)


def test_signed_bytes_over_their_whole_range():
    gemm = build("s8", "s8", "s32", "s32")
    check_shapes(gemm, np.int8, np.int8, np.int32, ((-128, 128),) * 2)


def test_unsigned_times_signed_bytes(cpu):
    gemm = build("u8", "s8", "s32", "s32", cpu=cpu.name)
    check_shapes(gemm, np.uint8, np.int8, np.int32, ((0, 256), (-128, 128)))


def test_narrow_factors_use_the_dot_product_instructions():
    assert "vdpbf16ps" in build("bf16", "bf16", cpu="zen4").asm
    asm = build("s8", "s8", "s32", "s32", cpu="zen4").asm
    assert "vpdpwssd" in asm
    assert "vpdpbusd" in asm


@pytest.mark.parametrize(("name", "dtype"), [("f32", np.float32), ("f16", np.float16)])
def test_an_epilogue_sees_its_own_indices_in_any_split(name, dtype):
    epilogue = """apply {i, j} in acc.span
      acc.at(i, j) = __max(acc.at(i, j), 0.0f) + other.at(i, j) + i - 2 * j;"""
    gemm = build(c=name, epilogue=epilogue)
    assert "cotile_threads" in gemm.low_ir
    shapes = [(299, 190, 200), (5, 400, 300), (310, 9, 700), (40, 130, 900), (1, 1, 1)]
    for (m, n, k), count in itertools.product(shapes, (1, 2, 3, 7)):
        a, b, extra = matrix(m, k), matrix(k, n), matrix(m, n, dtype)
        i, j = np.ogrid[:m, :n]
        expected = np.maximum(a @ b, 0) + extra + i % 300 - 2 * (j % 192)
        with num_threads(count):
            np.testing.assert_array_equal(run(gemm, a, b, dtype, extra), expected)


@pytest.mark.parametrize(
    ("statement", "reference"),
    [
        ("acc.at(i, j) += out.at(i, j);", lambda c: c + 77),
        ("if (j > 0) acc.at(i, j) += acc.at(i, j - 1);", lambda c: c.cumsum(1)),
    ],
    ids=["the old result", "a neighbour"],
)
def test_an_epilogue_that_reads_more_than_its_element(statement, reference):
    gemm = build(epilogue=f"apply {{i, j}} in acc.span {statement}")
    a, b = matrix(150, 200), matrix(200, 190)
    with num_threads(2):
        np.testing.assert_array_equal(run(gemm, a, b), reference(a @ b))


def test_a_buffer_that_is_one_panel_is_not_packed():
    text = """
    __co__ void gemm(global f32 [M, 600] a, global f32 [600, W] b,
                     global f32 [M, N] c) {
      parallel by 1 : block {
        shared f32 [600, W] twice;
        apply {k, j} in twice.span twice.at(k, j) = 2 * b.at(k, j);
        acc = mma.fill.f32 0.0f;
        mma.op.row.col acc, a.subspan(40, 600), twice;
        mma.store acc, c.subspan(40, W);
      }
    }"""
    width = choose_shape(host_cpu(), F32, 64).width
    gemm = cotile.compile(text, defines={"W": width}).gemm
    assert "pack." not in gemm.low_ir
    a, b = matrix(37, 600), matrix(600, width)
    for columns in (width, width // 2 + 1, width // 2):
        gemm(a, b, c := np.full((37, columns), 77, np.float32))
        np.testing.assert_array_equal(c, 2 * a @ b[:, :columns])
