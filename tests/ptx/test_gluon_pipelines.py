"""Pipelines in Gluon, Triton's lower-level language, which reaches more forms."""

import numpy as np
import pytest
from support.triton_kernels import Run, Tiles
from support.triton_products import operands
from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.nvidia import hopper
from triton.experimental.gluon.language.nvidia.ampere import async_copy
from triton.experimental.gluon.language.nvidia.hopper import mbarrier, tma


@gluon.jit
def square(layout: gl.constexpr):
    """The offsets of a matrix of 64 by 64."""
    rows = gl.arange(0, 64, gl.SliceLayout(1, layout))
    return rows[:, None] * 64 + gl.arange(0, 64, gl.SliceLayout(0, layout))[None, :]


@gluon.jit
def unswizzled(a, b, c, BASES: gl.constexpr):
    layout: gl.constexpr = gl.NVMMADistributedLayout([3, 0], [4, 1], [16, 64, 16])
    shared: gl.constexpr = linear(BASES)
    left = gl.allocate_shared_memory(
        gl.float16, [64, 64], shared, gl.load(a + square(layout))
    )
    right = gl.allocate_shared_memory(
        gl.float16, [64, 64], shared, gl.load(b + square(layout))
    )
    hopper.fence_async_shared()
    total = hopper.warpgroup_mma(left, right, gl.zeros([64, 64], gl.float32, layout))
    gl.store(c + square(layout), total)


@gluon.constexpr_function
def linear(bases):
    """Each letter doubles the rows or the columns that memory has passed."""
    steps = [1 << bases[:at].count(letter) for at, letter in enumerate(bases)]
    pairs = zip(bases, steps, strict=True)
    return gl.SharedLinearLayout([[n, 0] if c == "r" else [0, n] for c, n in pairs])


@pytest.mark.parametrize("bases", ["cccrrrcccrrr", "rrrccccccrrr"])
def test_core_matrices_without_a_swizzle(bases):
    """One layout makes A K-major and B N-major, and its transpose the others."""
    a, b, expected = operands(64, 64, 64, "f2", False, False)
    c = np.zeros((64, 64), "f4")
    statistics = Run(unswizzled, (1,), a, b, c, BASES=bases)()
    transposes = "0, 1;" if bases[0] == "c" else "1, 0;"
    assert transposes in statistics.matching("wgmma.mma_async")[0].text
    np.testing.assert_array_equal(c, expected)


@gluon.jit
def produce(a, b, left, right, full, empty, steps):
    for step in range(steps):
        slot = step % 2
        mbarrier.wait(empty.index(slot), (step // 2 & 1) ^ 1)
        mbarrier.expect(full.index(slot), a.block_type.nbytes + b.block_type.nbytes)
        tma.async_load(a, [0, 32 * step], full.index(slot), left.index(slot))
        tma.async_load(b, [32 * step, 0], full.index(slot), right.index(slot))


@gluon.jit
def consume(c, left, right, full, empty, steps):
    layout: gl.constexpr = gl.NVMMADistributedLayout([3, 0], [4, 1], [16, 64, 16])
    total = gl.zeros([64, 64], gl.float32, layout)
    for step in range(steps):
        slot = step % 2
        mbarrier.wait(full.index(slot), step // 2 & 1)
        total = hopper.warpgroup_mma(left.index(slot), right.index(slot), total)
        mbarrier.arrive(empty.index(slot))
    gl.store(c + square(layout), total)


@gluon.jit
def specialised(a, b, c, steps):
    left = gl.allocate_shared_memory(gl.float16, [2, 64, 32], a.layout)
    right = gl.allocate_shared_memory(gl.float16, [2, 32, 64], b.layout)
    full, empty = mbarrier.allocate_mbarrier(2), mbarrier.allocate_mbarrier(2)
    for slot in gl.static_range(2):
        mbarrier.init(full.index(slot), 1)
        mbarrier.init(empty.index(slot), 1)
    gl.warp_specialize(
        [
            (consume, (c, left, right, full, empty, steps)),
            (produce, (a, b, left, right, full, empty, steps)),
        ],
        [1],
        [24],
    )


@pytest.mark.parametrize("steps", [0, 1, 2, 3, 7])
def test_a_producer_warp_feeds_a_warpgroup(steps):
    a, b, _ = operands(64, 64, 256, "f2", False, False)
    layout, c = gl.NVMMASharedLayout(64, 16), np.ones((64, 64), "f4")
    tiles = Tiles(a, (64, 32), layout), Tiles(b, (32, 64), layout)
    statistics = Run(specialised, (1,), *tiles, c, steps, maxnreg=128)()
    np.testing.assert_array_equal(c, a[:, : 32 * steps] @ b[: 32 * steps])
    assert statistics.matching("setmaxnreg.inc")


@gluon.jit
def broadcast(source, target):
    tile = gl.allocate_shared_memory(gl.float16, [64, 64], source.layout)
    full = mbarrier.allocate_mbarrier()
    mbarrier.init(full, 1)
    mbarrier.expect(full, source.nbytes_per_cta)
    tma.async_load(source, [0, 0], full, tile, multicast=True)
    mbarrier.wait(full, 0)
    layout: gl.constexpr = gl.BlockedLayout([1, 8], [4, 8], [4, 1], [1, 0], [[1, 0]])
    gl.store(target + square(layout), tile.load(layout))


def test_each_block_of_a_cluster_stores_half_of_a_multicast():
    source, target = operands(64, 64, 64, "f2", False, False)[:2]
    layout = gl.NVMMASharedLayout(128, 16, cga_layout=[[0, 0]])
    run = Run(broadcast, (1,), Tiles(source, (64, 64), layout), target, num_ctas=2)
    assert run().matching("multicast::cluster")
    np.testing.assert_array_equal(target, source)


@gluon.jit
def signalled_copy(source, target):
    wide: gl.constexpr = gl.BlockedLayout([4], [32], [4], [0])
    narrow: gl.constexpr = gl.BlockedLayout([1], [32], [4], [0])
    tile = gl.allocate_shared_memory(
        gl.int32, [512], gl.SwizzledSharedLayout(1, 1, 1, [0])
    )
    full = mbarrier.allocate_mbarrier()
    mbarrier.init(full, 128)
    async_copy.async_load(tile, source + gl.arange(0, 512, wide))
    async_copy.mbarrier_arrive(full, increment_count=False)
    mbarrier.wait(full, 0)
    gl.store(target + gl.arange(0, 512, narrow), tile.load(narrow))


def test_copies_signal_an_mbarrier():
    source, target = np.arange(512, dtype="i4"), np.zeros(512, "i4")
    assert Run(signalled_copy, (1,), source, target)().matching("cp.async.mbarrier")
    np.testing.assert_array_equal(target, source)
