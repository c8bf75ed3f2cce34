"""Reductions, conversions, atomics and TMA that Triton compiled."""

import math

import ml_dtypes
import numpy as np
import pytest
import triton
import triton.language as tl
from support.triton_kernels import Run, Tiles
from triton.language.extra import libdevice

RANDOM = np.random.default_rng(0)


@triton.jit
def reductions(x, sums, maxima, places, scans, ranks, M: tl.constexpr, N: tl.constexpr):
    rows, columns = tl.arange(0, M), tl.arange(0, N)
    at = rows[:, None] * N + columns[None, :]
    tile = tl.load(x + at)
    tl.store(sums + columns, tl.sum(tile, 0))
    tl.store(maxima + rows, tl.max(tile, 1))
    tl.store(places + rows, tl.argmin(tile, 1))
    tl.store(scans + at, tl.cumsum(tile, 1))
    tl.store(ranks + columns, tl.sort(tl.load(x + columns)))


@pytest.mark.parametrize("dtype", ["f4", "f2", "i4", "i8"])
def test_reductions(dtype):
    x = RANDOM.integers(-9, 9, (8, 256)).astype(dtype)
    expected = x.sum(0), x.max(1), x.argmin(1), x.cumsum(1), np.sort(x[0])
    found = [np.zeros(result.shape, dtype) for result in expected]
    Run(reductions, (1,), x, *found, M=8, N=256)()
    for result, wanted in zip(found, expected, strict=True):
        np.testing.assert_array_equal(result, wanted)


@triton.jit
def convert(x, y):
    at = tl.program_id(0) * 1024 + tl.arange(0, 1024)
    tl.store(y + at, tl.load(x + at).to(y.dtype.element_ty))


@pytest.mark.parametrize(
    ("source", "target"),
    [
        ("f4", "f2"),
        ("f4", ml_dtypes.bfloat16),
        ("f4", ml_dtypes.float8_e4m3fn),
        ("f2", ml_dtypes.float8_e5m2),
        (ml_dtypes.float8_e4m3fn, "f4"),
        (ml_dtypes.float8_e5m2, ml_dtypes.bfloat16),
        ("i1", ml_dtypes.bfloat16),
        ("f4", "i1"),
        ("f8", "f2"),
    ],
)
def test_conversions(source, target):
    x = (RANDOM.uniform(-1, 1, 2048) ** 5 * 127).astype(source)
    y = np.zeros(len(x), target)
    Run(convert, (2,), x, y)()
    np.testing.assert_array_equal(y.astype("f8"), x.astype(target).astype("f8"))


@triton.jit
def functions(x, y):
    at = tl.arange(0, 128)
    value = tl.load(x + at)
    tl.store(y + at, libdevice.sin(value * value * value * 4096))
    tl.store(y + at + 128, libdevice.log(value))
    tl.store(y + at + 256, libdevice.erf(value / 4))
    tl.store(y + at + 384, libdevice.pow(value, value))
    tl.store(y + at + 512, libdevice.atan(value))
    tl.store(y + at + 640, libdevice.fmod(value * 64, 0.75 + value * 0))


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_the_math_library(dtype):
    """Its large sines take a slow path, with tables, local memory and calls."""
    x, y = RANDOM.uniform(0.01, 16, 128).astype(dtype), np.zeros((6, 128), dtype)
    x[:8] *= 8
    Run(functions, (1,), x, y)()
    wide = x.astype("f8")
    expected = [np.sin((x * x * x * 4096).astype("f8")), np.log(wide)]
    expected += [list(map(math.erf, wide / 4)), wide**wide, np.arctan(wide)]
    with np.errstate(over="ignore"):
        expected = np.array([*expected, np.fmod(wide * 64, 0.75)]).astype(dtype)
    np.testing.assert_allclose(y, expected, rtol=4 * np.finfo(dtype).eps)


@triton.jit
def histogram(x, counts, highest, weights):
    value = tl.load(x + tl.program_id(0) * 256 + tl.arange(0, 256))
    tl.atomic_add(counts + tl.arange(0, 32), tl.histogram(value, 32))
    tl.atomic_max(highest + value % 4, value)
    tl.atomic_add(weights + value, 0.5, sem="relaxed")


def test_atomics():
    x = RANDOM.integers(0, 32, 768).astype("i4")
    counts, highest, weights = np.zeros(32, "i4"), np.zeros(4, "i4"), np.zeros(32, "f2")
    Run(histogram, (3,), x, counts, highest, weights)()
    np.testing.assert_array_equal(counts, np.bincount(x))
    np.testing.assert_array_equal(weights, np.bincount(x) / 2)
    np.testing.assert_array_equal(highest, [28, 29, 30, 31])


@triton.jit
def under_a_lock(lock, total):
    while tl.atomic_cas(lock, 0, 1) == 1:
        pass
    at = total + tl.arange(0, 128)
    tl.store(at, tl.load(at) + tl.program_id(0))
    tl.debug_barrier()
    tl.atomic_xchg(lock, 0)


@pytest.mark.parametrize("cooperative", [False, True])
def test_a_lock_orders_blocks(cooperative):
    total = np.zeros(128, "i4")
    lock = np.zeros(1, "i4")
    Run(under_a_lock, (4,), lock, total, launch_cooperative_grid=cooperative)()
    assert (total == 6).all()


@triton.jit
def shift_box(source, target, copy, RANK: tl.constexpr):
    box = source.load([-1] * (RANK - 1) + [16])
    at = tl.arange(0, box.numel)
    tl.store(copy + at, box.reshape(box.numel))
    target.store([1] * (RANK - 1) + [16], box + 1)


@pytest.mark.parametrize(
    ("dtype", "shape", "box"),
    [
        ("f4", (44,), (32,)),
        ("u1", (9, 64), (16, 64)),
        ("f2", (3, 7, 24), (4, 8, 16)),
        ("i4", (2, 3, 5, 36), (2, 2, 8, 32)),
        ("f8", (2, 3, 2, 9, 18), (2, 2, 2, 8, 4)),
    ],
)
def test_boxes_of_each_rank_cross_the_edges(dtype, shape, box):
    source = RANDOM.integers(1, 99, shape).astype(dtype)
    target, copy = np.zeros(shape, dtype), np.zeros(box, dtype)
    tiles = Tiles(source, box), Tiles(target, box)
    Run(shift_box, (1,), *tiles, copy, RANK=len(box))()

    def window(outer):
        starts = [outer] * (len(box) - 1) + [16]
        return tuple(slice(at, at + n) for at, n in zip(starts, box, strict=True))

    padded = np.pad(source, [(1, n) for n in box[:-1]] + [(0, box[-1])])
    np.testing.assert_array_equal(copy, padded[window(0)])
    padded[...] = 0
    padded[window(1)] = copy + 1
    np.testing.assert_array_equal(target, padded[tuple(map(slice, shape))])


@triton.jit
def add_boxes(target):
    target.atomic_add([0, 0], tl.full((8, 32), 1, tl.float32) + tl.program_id(0))


def test_tma_reduces():
    target = np.ones((6, 32), "f4")
    Run(add_boxes, (3,), Tiles(target, (8, 32)))()
    assert (target == 7).all()
