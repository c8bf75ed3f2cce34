"""Tensors of any layout, on either side, as launches and host code take turns."""

from itertools import product

import numpy as np
import pytest
from support.gpu_arrays import GpuArray
from support.tensors import misaligned, random

import cotile

LAYOUTS = {
    "dense": lambda make: make(9, 24),
    "odd rows": lambda make: make(9, 27)[:, :24],
    "offset": lambda make: make(9, 32)[:, 1:25],
    "transposed": lambda make: make(24, 9).T,
    "reversed": lambda make: make(9, 48)[::-1, ::-2],
}


def place(driver, array, far):
    """The argument, and a function that gives its contents."""
    if not far:
        return array, array.copy
    tensor = GpuArray(driver, array)
    return tensor, tensor.get


@pytest.mark.parametrize("far", [False, True], ids=["host", "device"])
@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_any_strides_are_staged_and_only_the_output_changes(driver, load, layout, far):
    a = layout(lambda *shape: random(*shape, dtype=np.float16))
    b, wanted = (layout(lambda *shape: np.full(shape, 7, np.float16)) for _ in range(2))
    wanted[...] = a
    (given, _), (output, read) = place(driver, a, far), place(driver, b, far)
    load("move", driver)(given, output)
    read()
    assert np.array_equal(
        b if b.base is None else b.base, wanted if b.base is None else wanted.base
    )


def test_a_tensor_that_suits_is_used_in_place(driver, load):
    a, b = (GpuArray(driver, random(9, 64, dtype=np.float16, seed=n)) for n in (1, 2))
    load("move", driver)(*(x.of(lambda array: array[::2, 8:29]) for x in (a, b)))
    assert len(driver.launches) == 1 and "cuMemAllocFromPoolAsync" not in driver.calls
    assert np.array_equal(b.get()[::2, 8:29], a.shadow[::2, 8:29])


def test_broadcast_misaligned_and_empty_arguments(driver, load):
    add, row = load("add", driver), random(40)
    c = misaligned(np.zeros((3, 40), np.float32))
    rows = GpuArray(driver, row).of(
        lambda x: np.ndarray((3, 40), x.dtype, x, strides=(0, 4))
    )
    add(rows, np.broadcast_to(row, (3, 40)), c)
    assert np.array_equal(c, [2 * row] * 3)
    launched = len(driver.launches)
    add(c[:0], c[:0], c[:0])
    assert len(driver.launches) == launched
    add(c[:, :0], c[:, :0], c[:, :0])


@pytest.mark.parametrize("far", [False, True], ids=["host", "device"])
def test_an_input_that_an_output_overlaps_is_read_as_it_was(driver, load, far):
    x = random(4, 40)
    wanted = np.concatenate([x[:1], 2 * x[:3]])
    whole, read = place(driver, x, far)
    view = whole.of if far else lambda change: change(whole)
    load("add", driver)(
        view(lambda a: a[:3]), view(lambda a: a[:3]), view(lambda a: a[1:])
    )
    assert np.array_equal(read(), wanted)


def test_bad_arguments_are_refused_by_name_before_the_driver_is_asked(driver, load):
    add, x = load("add", driver), GpuArray(driver, random(4, 40))
    add.load()
    del driver.calls[:]
    repeated = x.of(lambda a: np.ndarray(a.shape, a.dtype, a, strides=(0, 4)))
    for args, said in (
        ((x, x, repeated), "'c' overlaps itself"),
        ((x, x.of(lambda a: a.view(np.int32)), x), "'b' holds int32"),
        ((x.of(np.ravel), x, x), "'a' has rank 1"),
        ((x, [1.0], x), "'b' is of type list"),
    ):
        with pytest.raises(cotile.LaunchError, match=said):
            add(*args)
    assert not driver.calls


@pytest.mark.parametrize(("far", "step"), list(product([False, True], [1, 2])))
def test_host_code_and_launches_see_each_others_writes(driver, load, far, step):
    x = np.arange(32 * step, dtype=np.int32)[::step]
    expected = x.copy()
    total = cotile.compile(load("relay").definition).relay(expected, 3)
    given, read = place(driver, x, far)
    assert load("relay", driver)(given, 3) == total
    assert np.array_equal(read(), expected)


def test_a_returned_buffer_outlives_the_call(load):
    doubled, a = load("doubled"), random(3, 40)
    first, second = doubled(a), doubled(-a)
    assert np.array_equal(first, 2 * a) and np.array_equal(second, -2 * a)


def test_a_failed_check_leaves_a_host_array_as_it_was(driver, load):
    a, at, b = random(5), np.zeros(32, np.int32), np.zeros(32, np.float32)
    at[7] = 5
    with pytest.raises(cotile.LaunchError, match="5") as caught:
        load("gather", driver)(a, at, b)
    assert caught.value.diagnostics[0].code == "index-outside"
    assert "a.at(at.at(t))" in caught.value.diagnostics[0].location.text
    assert not b.any()


def test_a_buffer_is_staged_again_for_a_launch_with_other_demands(driver):
    source = """
        __co__ void twice(f16 [M, N] a, f16 [M, N] b) {
          f16 [M, N] between;
          flat = between.span_as(M * N);
          parallel p by M * N : block, t by 1 : thread flat.at(p) = a.at(p / N, p % N);
          parallel m by 1 : block, t by 32 : thread {
            tile = tma.copy between.subspan(8, 64).at(m, 0) => shared;
            tma.copy tile.data => b.subspan(8, 64).at(m, 0);
          }
        }"""
    a, b = random(3, 5, dtype=np.float16), np.zeros((3, 5), np.float16)
    cotile.compile(source, "sm_90a").twice(a, b)
    assert np.array_equal(a, b)


@pytest.mark.parametrize("far", [False, True], ids=["host", "device"])
def test_host_code_zeroes_an_argument_without_reading_it(driver, far):
    b = cotile.ir.IRBuilder("count")
    x = b.tensor("x", cotile.ir.I32, [4])
    b.fill(x, 0)
    with b.parallel("block", 3), b.parallel("thread", 4) as (t,):
        b.atomic("add", x, [t], b.const(1, cotile.ir.I32))
    memory = np.full(8, 9, np.int32)
    given, read = place(driver, memory[::2], far)
    cotile.compile(b.kernel, "sm_90a").count(given)
    read()
    assert list(memory) == [3, 9] * 4 and "cuMemcpyHtoDAsync" not in driver.calls


@pytest.mark.parametrize("start", [0, 1], ids=["aligned", "misaligned"])
def test_a_lane_kernel_updates_a_tensor_on_the_device(driver, start):
    b = cotile.IRBuilder("double")
    x, i = b.param("x", cotile.PtrType(cotile.F32)), b.thread_id_x() * 4
    b.global_store_vN(x, i, b.global_load_vN(x, i, cotile.F32, 4) * 2.0, 4)
    wanted = np.arange(40, dtype=np.float32)
    far = GpuArray(driver, wanted.copy())
    part = far.of(lambda array: array[start:])
    cotile.compile(b.kernel, "sm_90a").double(part, grid=1, block=8)
    wanted[start : start + 32] *= 2
    assert np.array_equal(far.get(), wanted)


def test_the_emulator_refuses_a_real_gpus_tensor(driver, load):
    x = GpuArray(driver, random(2, 2), start=1 << 40)
    with pytest.raises(
        cotile.LaunchError, match="'a' is on a GPU, but the kernel is emul"
    ):
        load("add")(x, x, random(2, 2))
