"""Lane kernels that are refused, or whose faults a run finds."""

import numpy as np
import pytest
from support.lane_kernels import global_id, pointers

import cotile
from cotile import F16, F32, I32, I64, CompileError, IRBuilder, MfmaAtom, PtrType

CHECKED = pytest.mark.parametrize("target", ["cpu", "sim"])


def start():
    b = IRBuilder("k")
    return b, *pointers(b, x=F32), b.thread_id_x()


def finding(call, *args, **kwargs):
    with pytest.raises(cotile.Error) as caught:
        call(*args, **kwargs)
    return caught.value.diagnostics[0]


def launch(kernel, threads=64, blocks=1):
    return finding(kernel, np.zeros(64, np.float32), grid=blocks, block=threads)


@CHECKED
def test_an_access_outside_a_parameter(run):
    b, x, _ = start()
    b.global_store(x, global_id(b), 1.0)
    found = launch(run(b), 13, 5)
    assert found.code == "index-outside"
    assert "index 64 is outside" in found.message and "'x'" in found.message
    assert "b.global_store(x, global_id(b), 1.0)" in found.location.text


@pytest.mark.parametrize("target", ["sim"])
def test_the_simulator_names_the_thread_and_the_block(run):
    b, x, t = start()
    b.kernel.attrs["wave_size"] = 64
    last = b.cmp_eq(t, 70) & b.cmp_eq(b.block_id_x(), 1)
    with b.scf_if(last):
        b.global_store(x, b.readfirstlane(t) + 58, 1.0)
    found = finding(run(b), np.zeros(128, np.float32), grid=2, block=128)
    assert found.message.startswith("thread 70 of block (1, 0, 0) writes 'x' at [128]")


@CHECKED
def test_an_access_outside_shared_memory(run):
    b, x, t = start()
    tile = b.smem_alloc(F32, [8, 8], "tile")
    b.smem_store_vN(tile, [0, t * 4], b.zero_vec_f32(4), 4)
    b.global_store(x, t, b.smem_load(tile, 0, t * 4))
    found = launch(run(b), 17)
    assert "'tile'" in found.message and "smem_store_vN" in found.location.text


@CHECKED
def test_a_misaligned_vector(run):
    b, x, t = start()
    b.global_store_vN(x, t * 6, b.zero_vec_f32(4), 4)
    found = launch(run(b), 2)
    assert (found.code, found.message[:14]) == ("misaligned", "byte 24 of 'x'")


@pytest.mark.parametrize("target", ["sim"])
@pytest.mark.parametrize("shuffles", [False, True])
def test_a_race(run, shuffles):
    b, x, t = start()
    tile = b.smem_alloc(F32, [64], "tile")
    b.smem_store(tile, [t], 1.0)
    other = b.warp_shuffle_xor(t, 1) if shuffles else t
    b.global_store(x, t, b.smem_load(tile, other ^ 32))
    found = launch(run(b))
    assert found.code == "race" and "tile" in found.message


@pytest.mark.parametrize("target", ["sim"])
def test_a_barrier_that_splits_a_wave(run):
    b, x, t = start()
    with b.scf_if(t < 40):
        b.sync()
    b.global_store(x, t, 1.0)
    found = launch(run(b))
    assert (found.code, found.location.text.strip()) == (
        "divergent-barrier",
        "b.sync()",
    )


def test_too_much_shared_memory():
    b, x, t = start()
    big = b.smem_alloc(F32, [100, 256])
    b.global_store(x, t, b.smem_load(big, 0, t))
    for target in ("gfx942", "sm_86"):
        found = finding(cotile.compile, b.kernel, target)
        assert "needs 102400 bytes" in found.message and "big =" in found.location.text
    for target in ("gfx950", "sm_80"):
        assert cotile.compile(b.kernel, target).k.binary


@pytest.mark.parametrize("target", ["cpu", "sim", "sm_80"])
def test_a_matrix_instruction_elsewhere(run):
    b, x, t = start()
    atom, ones = MfmaAtom.f16_16x16x16(), b.zero_vec(F16, 4)
    b.global_store_vN(x, t * 4, atom.emit(b, ones, ones, atom.zero_acc(b)), 4)
    found = finding(run, b)
    assert (
        "mfma_f32_16x16x16_f16" in found.message and "atom.emit" in found.location.text
    )
    assert "gfx90a, gfx942, gfx950; with emulate=True" in found.hint


@pytest.mark.parametrize("target", ["sm_80", "gfx1100"])
def test_another_wave_size(run):
    b, x, t = start()
    b.global_store(x, t, b.warp_shuffle_xor(b.global_load(x, t, F32), 32))
    assert "names lane 32" in finding(run, b).message
    b.kernel.attrs["wave_size"] = 64
    assert "written for waves of 64" in finding(run, b).message


def tensor_parameter(b, x, t):
    b.tensor("y", F32, [4])


def tile_op(b, x, t):
    b.fill(b.alloc(F32, [4], "shared"), 0.0)


def result(b, x, t):
    b.ret(t)


def grid_from_a_thread(b, x, t):
    b.launch(t, 64)


def size_in_a_thread(b, x, t):
    b.global_store(x, b.elements_of(x) - 1, 0.0)


def broken_promise(b, x, t):
    b.global_store(b.param("y", PtrType(F32), readonly=True), t, 0.0)


def read_of_an_output(b, x, t):
    b.global_atomic_add(b.param("y", PtrType(F32), writeonly=True), t, 1.0)


def oversized_block(b, x, t):
    b.launch(1, 128)
    b.kernel.attrs["max_workgroup_size"] = 64


def unknown_attribute(b, x, t):
    b.kernel.attrs["waves_per_EU"] = 2


def grid_barrier(b, x, t):
    b.barrier("grid")


@pytest.mark.parametrize(
    "spoil",
    [
        *(tensor_parameter, tile_op, result, grid_from_a_thread, size_in_a_thread),
        *(
            broken_promise,
            read_of_an_output,
            oversized_block,
            unknown_attribute,
            grid_barrier,
        ),
    ],
)
def test_what_no_target_takes(run, spoil):
    b, x, t = start()
    with pytest.raises(CompileError) as caught:
        spoil(b, x, t)
        run(b)
    assert caught.value.diagnostics[0].location.file == __file__


@CHECKED
def test_a_pointer_from_memory(run):
    b, _, t = start()
    address = b.global_load(b.param("table", PtrType(I64)), t, I64)
    b.global_store(b.bitcast(address, PtrType(I32)), 0, t)
    assert "cannot follow a pointer" in finding(run, b).message
