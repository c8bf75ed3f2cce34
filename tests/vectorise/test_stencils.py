"""Vector loops that hold a few sums in a `local` array, and run along several rows."""

import numpy as np
from support.tensors import guards_intact, poisoned, random

import cotile

STENCIL = """
__co__ void k(global f32 [M, C] x, global f32 [M, C] y) {
  parallel by 1 : block foreach {strip, c} in [M / ROWS, C] {
    local f32 [ROWS] held;
    foreach j in ROWS : unroll held.at(j) = x.at(strip * ROWS + j, c);
    if (held.at(0) > 0.0f) held.at(1) = 7.0f;
    foreach j in ROWS : unroll y.at(strip * ROWS + j, c) = held.at(ROWS - 1 - j);
  }
}
"""


def test_several_runs_of_a_tensor_are_prefetched(cpu):
    kernel = cotile.compile(STENCIL, defines={"ROWS": 4}, cpu=cpu.name).k
    assert "llvm.prefetch" in kernel.llvm
    for channels in (1, 16, 45):
        x, y = random(12, channels), poisoned(12, channels)
        kernel(x, y)
        held = x.reshape(3, 4, channels).copy()
        held[:, 1] = np.where(held[:, 0] > 0, 7, held[:, 1])
        np.testing.assert_array_equal(y, held[:, ::-1].reshape(x.shape))
        assert guards_intact(y)


def test_two_runs_are_left_to_the_hardware():
    assert "llvm.prefetch" not in cotile.compile(STENCIL, defines={"ROWS": 2}).k.llvm
