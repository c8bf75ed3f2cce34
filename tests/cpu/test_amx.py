"""Products on Intel's AMX. A CPU without it runs them with its widest instructions."""

import itertools
import subprocess
import sys

import numpy as np
import pytest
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
SIGNAL_STACK = """
import ctypes, ml_dtypes, numpy as np, sys, cotile.arch
room = ctypes.create_string_buffer(int(sys.argv[2]))
stack = (ctypes.c_size_t * 3)(ctypes.addressof(room), 0, len(room))
assert ctypes.CDLL(None).sigaltstack(stack, None) == 0
library = ctypes.CDLL(sys.argv[1])
library.kernels_cpu_variant.restype = ctypes.c_char_p
print(library.kernels_cpu_variant().decode(), flush=True)
print(cotile.arch.host_cpu().name)
a = np.ones((40, 40), ml_dtypes.bfloat16)
cotile.load(sys.argv[3]).gemm(a, a, c := np.zeros((40, 40), np.float32))
assert (c == 40).all()
"""


def defines(types, tile, start):
    names = dict(zip("ABC", map(NAMES.get, types), strict=True))
    return {**names, "TM": tile[0], "TN": tile[1], "START": start}


def matrix(random, shape, type, transposed):
    flat = fenced(random.integers(*VALUES[type], np.prod(shape)).astype(dtype_of(type)))
    return flat.reshape(shape[::-1]).T if transposed else flat.reshape(shape)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case[0])
def test_products_touch_nothing_beyond_their_edges(case):
    instruction, types, _, start = case
    gemm = cotile.compile(GEMM, defines=defines(*case[1:]), cpu="amx").gemm
    assert instruction in gemm.asm and "tilerelease" in gemm.asm
    if runnable_cpus()[0].name != "amx":
        gemm = cotile.compile(GEMM, defines=defines(*case[1:])).gemm
    random = np.random.default_rng(0)
    for (m, n, k), layout in itertools.product(SHAPES, np.ndindex(2, 2)):
        a = matrix(random, (m, k), types[0], layout[0])
        b = matrix(random, (k, n), types[1], layout[1])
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


def test_a_process_that_is_refused_amx_takes_the_next_instruction_set(tmp_path):
    """Linux refuses a process whose signal stack cannot hold the registers."""
    names = [cpu.name for cpu in runnable_cpus()[:2]]
    options = {"defines": defines((BF16, BF16, F32), (70, 64), 0), "cpus": names}
    cotile.export(GEMM, tmp_path, **options)
    refused = next(name for name in names if name != "amx")
    for size, expected in ((1 << 16, names[0]), (1 << 13, refused)):
        arguments = tmp_path / "lib/libkernels.so", str(size), tmp_path
        command = [sys.executable, "-c", SIGNAL_STACK, *arguments]
        assert subprocess.check_output(command, text=True).split() == [expected] * 2
