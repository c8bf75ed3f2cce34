"""Lane kernels against NumPy, on every target."""

import os

import numpy as np
import pytest
from support.lane_kernels import CASES, integers, pointers

import cotile
from cotile import F16, I32, IRBuilder
from cotile.arch import AMD_GPUS

# One chip of each kind runs every case, unless this variable asks for all.
USUAL = ("cpu", "sim", "sm_80", "gfx942")
OTHERS = [name for name in cotile.runtime.TARGETS if name not in USUAL]
PAIRS = [(target, name) for target in USUAL for name in CASES] + [
    (target, name)
    for target in OTHERS
    for name in (CASES if os.environ.get("COTILE_ALL_TARGETS") else ["shuffled_sum"])
]
WAVE_CASES = ("three_axes", "shuffled_sum", "votes_of_active_lanes")


@pytest.mark.parametrize(("target", "name"), PAIRS)
def test_result(target, name):
    def run(b):
        on_gpu = target not in ("cpu", "sim")
        (kernel,) = cotile.compile(b.kernel, target, emulate=on_gpu)
        assert not on_gpu or kernel.binary.startswith(b"\x7fELF")
        return kernel

    CASES[name](run, AMD_GPUS[target].wave_size if target in AMD_GPUS else 32)


@pytest.mark.parametrize("target", ["cpu", "sim"])
@pytest.mark.parametrize("name", WAVE_CASES)
def test_waves_of_64_without_a_gpu(target, name):
    def run(b):
        b.kernel.attrs["wave_size"] = 64
        return cotile.compile(b.kernel, target)[b.kernel.name]

    CASES[name](run, 64)


@pytest.mark.parametrize("target", ["cpu", "sim", "gfx950"])
@pytest.mark.parametrize("dwords", [1, 4])
def test_direct_loads_to_shared_memory(run, dwords):
    b, size = IRBuilder("k"), 256 * dwords
    b.kernel.attrs["wave_size"] = 64
    x, out = pointers(b, x=F16, out=F16)
    t, tile = b.thread_id_x(), b.smem_alloc(F16, [size])
    start = b.smem_ptr_add(b.smem_addr_of(tile), b.readfirstlane(t) * 4 * dwords)
    source = b.buffer_rsrc(x, 400 * dwords)
    b.async_buffer_load_lds(source, start, t * 4 * dwords, 0, dwords)
    b.s_waitcnt(vmcnt=0)
    b.sync_lds_only()
    with b.scf_for(t, size, 128) as i:
        b.global_store(out, size - 1 - i, b.smem_load(tile, i))
    data, got = integers(200 * dwords, dtype=np.float16), np.ones(size, np.float16)
    run(b)(data, got, grid=1, block=128)
    np.testing.assert_array_equal(got[::-1], np.pad(data, (0, 56 * dwords)))


def test_checks_and_prints_in_threads(run, capfd):
    b = IRBuilder("k")
    t, most = b.thread_id_x(), b.param("most", I32)
    with b.scf_if(b.cmp_eq(t, 2)):
        b.print("thread ", t, "\n")
    b.require(t < most, "thread ", t, " is one too many")
    kernel = run(b)
    kernel(4, grid=1, block=4)
    assert capfd.readouterr().out == "thread 2\n"
    with pytest.raises(cotile.LaunchError, match="thread 3 is one too many"):
        kernel(3, grid=1, block=4)


@pytest.mark.parametrize("target", ["sm_80"])
def test_more_shared_memory_than_a_cubin_can_declare(run):
    b = IRBuilder("k")
    (out,), t = pointers(b, out=I32), b.thread_id_x()
    tile = b.smem_alloc(I32, [4, 8192])
    b.smem_store(tile, [t, 8191], t)
    b.sync()
    b.global_store(out, t, b.smem_load(tile, 3 - t, 8191))
    got = np.zeros(4, np.int32)
    run(b)(got, grid=1, block=4)
    assert got.tolist() == [3, 2, 1, 0]
