"""The `sim` target behind the Python API and the command."""

from contextlib import ExitStack

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided
from support.commands import run_cotile
from support.manual import blocks
from support.paths import EXAMPLES, ROOT
from support.tensors import misaligned, random, sparse_zeros

import cotile
from cotile import ir
from cotile.ir.core import MAX_NESTING
from cotile.sim import Simulator

SHIFT = """
__co__ void k(f32 [N, 4] x, f32 [N, 4] y, f32 [N, 4] z) {
  parallel i by N : block parallel t by 4 : thread {
    y.at(i, t) = x.at(N - 1 - i, t);
    z.at(i, t) = 1.0f;
  }
}"""


def matrix():
    return random(3, 4)


@pytest.mark.parametrize(
    "change",
    [
        lambda x, y, z: (x.astype(np.float64), y, z),
        lambda x, y, z: (x.ravel(), y, z),
        lambda x, y, z: (x[:, :3], y, z),
        lambda x, y, z: (x[:2], y, z),
        lambda x, y, z: (x, np.broadcast_to(y, y.shape), z),
        lambda x, y, z: (x, as_strided(y, strides=(8, 4)), z),
        lambda x, y, z: (x, y, y[::-1]),
        lambda x, y, z: (x, y, [1.0]),
    ],
)
def test_arguments_are_refused_as_on_the_cpu(change):
    found = []
    for target in ("cpu", "sim"):
        arrays = matrix(), matrix(), matrix()
        with pytest.raises(cotile.LaunchError) as caught:
            cotile.compile(SHIFT, target).k(*change(*arrays))
        found.append(caught.value.diagnostics[0].code)
        assert all((array == matrix()).all() for array in arrays)
    assert found[0] == found[1]


def test_an_input_that_is_also_an_output_is_read_as_it_was():
    x, z = matrix(), misaligned(matrix())
    cotile.compile(SHIFT, "sim").k(x, x, z)
    np.testing.assert_array_equal(x, matrix()[::-1])
    assert (z == 1).all()


def test_outputs_may_interleave():
    both = np.zeros((3, 8), np.float32)
    cotile.compile(SHIFT, "sim").k(matrix(), both[:, ::2], both[:, 1::2])
    np.testing.assert_array_equal(both[:, ::2], matrix()[::-1])


def test_an_empty_grid_launches_nothing():
    assert cotile.compile(SHIFT, "sim").k(*np.zeros((3, 0, 4), np.float32)) is None


def test_offsets_beyond_32_bits():
    text = """__co__ void k(u8 [N] x) {
      parallel t by 2 : thread x.at(N - 1 - t) = x.at(t) + 5;
    }"""
    x = sparse_zeros(2**31 + 16, np.uint8)
    cotile.compile(text, "sim").k(x)
    assert x[-3:].tolist() == [0, 5, 5]


def test_results_come_back():
    module = cotile.compile(
        """
        __co__ int twice(int n) { return 2 * n; }
        __co__ auto flip(f32 [M, N] x) {
          f32 [N, M] y;
          parallel by 1 : block dma.transp<1, 0> x => y;
          return y;
        }""",
        "sim",
    )
    assert module.twice(21) == 42
    np.testing.assert_array_equal(module.flip(matrix()), matrix().T)


def test_a_failed_assertion_is_a_launch_error():
    text = '__co__ void k(int n) { parallel t by 4 : thread assert(t < n, "too few"); }'
    kernel = cotile.compile(text, "sim").k
    kernel(4)
    with pytest.raises(cotile.LaunchError, match="too few"):
        kernel(3)


def test_there_is_no_code_to_show():
    with pytest.raises(cotile.CompileError, match="no stage 'llvm'"):
        _ = cotile.compile(SHIFT, "sim").k.llvm


def test_main_reaches_the_simulator(capfd):
    native = run_cotile(capfd, "run", EXAMPLES / "hybrid.co")
    simulated = run_cotile(capfd, "run", "-t", "sim", EXAMPLES / "hybrid.co")
    assert (simulated.status, simulated.out) == (0, native.out)


CALLS = """
__device__ int warp_sum(int x) {
  for (int step = 16; step; step /= 2) x += __shfl_xor_sync(0xffffffff, x, step);
  return x;
}
__device__ void mirror(int* s, int* out) {
  s[threadIdx.x] = threadIdx.x + 100 * blockIdx.x;
  __syncthreads();
  *out = s[blockDim.x - 1 - threadIdx.x];
}
__device__ void stuck() { if (threadIdx.x) __syncthreads(); else __syncwarp(); }

__co__ void sums(s32 [2, 64] y) {
  parallel b by 2 : block parallel t by 64 : thread y.at(b, t) = call warp_sum(t + b);
}
__co__ void mirrors(s32 [2, 64] y, int mask) {
  parallel b by 2 : block parallel t by 64 : thread {
    shared s32 [64] s;
    local s32 [1] own;
    call mirror(s, own);
    y.at(b, t & mask) = own.at(0);
  }
}
__co__ void hangs() { parallel t by 2 : thread call stuck(); }
"""


def test_calls_run_and_reports_say_that_they_are_opaque():
    module, y = cotile.compile(CALLS, "sim"), np.zeros((2, 64), np.int32)
    module.sums(y)
    assert y[:, ::32].tolist() == [[496, 1520], [528, 1552]]
    with pytest.warns(cotile.KernelWarning, match=r"'mirror' is opaque.* 's'"):
        module.mirrors(y, 63)
    np.testing.assert_array_equal(y, np.arange(64)[::-1] + np.c_[[0, 100]])
    with pytest.raises(cotile.SimulationError, match=r"note: .* 'mirror' is opaque"):
        module.mirrors(y, 31)
    with pytest.raises(cotile.SimulationError, match=r"'stuck'.*\[deadlock\]"):
        module.hangs()


def test_the_deepest_nest_and_the_farthest_tile():
    b = ir.IRBuilder("k")
    x, far = b.tensor("x", ir.F32, [3, 4]), b.param("far", ir.I64)
    with b.parallel("block", 1), ExitStack() as nest:
        for _ in range(MAX_NESTING - 3):
            nest.enter_context(b.scf_for(0, 1))
        b.store(x, [0, 0], b.load(b.window(x, [far, 0], [2, 2]), [1, 1]))
        b.copy(b.window(x, [far, 0], [1, 4]), b.window(x, [1, 0], [1, 4]))
    x = matrix()
    Simulator(b.kernel).run([x, np.asarray(2**62)], warn=pytest.fail)
    assert x[:, 0].tolist() == [0, 0, matrix()[2, 0]]


def test_the_manual(capfd, monkeypatch):
    monkeypatch.chdir(ROOT)
    (command,) = blocks("simulator.md", "sh")
    assert run_cotile(capfd, *command.split()[1:]).status == 0
    exec(blocks("simulator.md", "python")[0], {})
    assert [capfd.readouterr().out] == blocks("simulator.md", "text")
