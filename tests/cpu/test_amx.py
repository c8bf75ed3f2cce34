"""Products on Intel's AMX. A CPU without it runs them with its widest instructions."""

import itertools
import subprocess
import sys

import numpy as np
import pytest
from support.matrices import matrix
from support.memory import fenced

import cotile
from cotile.arch import runnable_cpus
from cotile.ir import BF16, F32, I8, I32, U8
from cotile.ir.arithmetic import dtype_of

GEMM = """
__co__ void gemm(global A [M, K] a, global B [K, N] b, global C [M, N] c) {
  parallel {m, n} by [cdiv(M, TM), cdiv(N, TN)] : block {
    frag C [TM, TN] acc {START};
    foreach k in [cdiv(K, 24)]
      mma.op.row.col acc, a.subspan(TM, 24).at(m, k), b.subspan(24, TN).at(k, n);
    mma.store acc, c.subspan(TM, TN).at(m, n);
  }
}
"""
NAMES = {BF16: "bf16", F32: "f32", I8: "s8", U8: "u8", I32: "s32"}
VALUES = {BF16: (-3, 4), I8: (-128, 128), U8: (0, 256)}
# The instruction, the types, the tile and the value that sums start from.
CASES = [
    ("tdpbf16ps", (BF16, BF16, F32), (70, 80), 5),
    ("tdpbf16ps", (BF16, BF16, F32), (12, 48), 3),
    ("tdpbssd", (I8, I8, I32), (70, 16), 0),
    ("tdpbsud", (I8, U8, I32), (70, 600), 0),
    ("tdpbusd", (U8, I8, I32), (70, 40), -7),
    ("tdpbuud", (U8, U8, I32), (70, 64), 0),
]
# Either side of a register and of a strip, along each axis, and several blocks of K.
SHAPES = [
    *itertools.product((2, 5, 16, 17, 32, 33, 75), (15, 32, 97), (1, 31, 64, 65)),
    (49, 640, 2200),
    (7, 130, 1152),
    (20, 40, 0),
]
# A signal stack of 8 KB cannot hold AMX's registers.
SIGNAL_STACKS = """
import ctypes, ml_dtypes, numpy as np, sys, cotile

def set_stack(size, room=ctypes.create_string_buffer(1 << 16)):
    stack = (ctypes.c_size_t * 3)(ctypes.addressof(room), 0, size)
    print(ctypes.CDLL(None).sigaltstack(stack, None))

def run(kernel, dtype):
    a, c = np.ones((40, 40), dtype), np.zeros((40, 40), np.float32)
    try:
        kernel(a, a, c)
    except cotile.LaunchError as error:
        print(error.diagnostics[0].code)
    print(*np.unique(c))

library = cotile.load(sys.argv[1])
run(library.wide, np.float32)
set_stack(1 << 13)
run(library.narrow, ml_dtypes.bfloat16)
set_stack(1 << 16)
run(library.narrow, ml_dtypes.bfloat16)
"""


def defines(types, tile, start):
    names = dict(zip("ABC", map(NAMES.get, types), strict=True))
    return {**names, "TM": tile[0], "TN": tile[1], "START": start}


@pytest.mark.parametrize("case", CASES, ids=lambda case: case[0])
def test_products_touch_nothing_beyond_their_edges(case):
    instruction, types, _, start = case
    gemm = cotile.compile(GEMM, defines=defines(*case[1:]), cpu="amx").gemm
    assert instruction in gemm.asm and "tilerelease" in gemm.asm
    if runnable_cpus()[0].name != "amx":
        gemm = cotile.compile(GEMM, defines=defines(*case[1:])).gemm
    for (m, n, k), layout in itertools.product(SHAPES, np.ndindex(2, 2)):
        a = matrix(m, k, dtype_of(types[0]), layout[0], VALUES[types[0]])
        b = matrix(k, n, dtype_of(types[1]), layout[1], VALUES[types[1]])
        c = fenced(np.full(m * n, 77, dtype_of(types[2]))).reshape(m, n)
        gemm(a, b, c)
        expected = a.astype(float) @ b.astype(float) + start
        assert np.array_equal(c, expected), (m, n, k, layout)


def test_padding_holds_nothing_of_an_earlier_product():
    gemm = cotile.compile(GEMM, defines=defines((BF16, BF16, F32), (70, 64), 0)).gemm
    c = np.zeros((40, 64), np.float32)
    for depth, value in ((96, np.nan), (34, 1), (96, np.inf), (33, 1)):
        a, b = (np.full(s, value, dtype_of(BF16)) for s in ((40, depth), (depth, 64)))
        gemm(a, b, c)
        np.testing.assert_array_equal(c, np.full_like(c, depth * value))


def test_only_a_kernel_that_uses_amx_asks_for_it_and_a_refusal_is_an_error(tmp_path):
    sources = {
        name: "".join(
            f"#define {macro} {value}\n"
            for macro, value in defines((type, type, F32), (70, 64), 0).items()
        )
        + GEMM
        for name, type in (("wide", F32), ("narrow", BF16))
    }
    cpu = runnable_cpus()[0]
    cotile.export(sources, tmp_path, cpus=cpu.name)
    command = [sys.executable, "-c", SIGNAL_STACKS, tmp_path]
    first = ["unsupported-cpu", "0.0"] if cpu.has_amx else ["40.0"]
    expected = ["40.0", "0", *first, "0", "40.0"]
    assert subprocess.check_output(command, text=True).split() == expected
