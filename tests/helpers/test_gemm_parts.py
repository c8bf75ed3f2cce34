"""The parts of the production GEMM, each on its own."""

import numpy as np
import pytest
from support.authoring import compiled

from cotile.arch import AMD_GPUS
from cotile.helpers import (
    AsyncTileLoader,
    CoalescedTileLoader,
    LdsAccess,
    LdsLayout,
    Matrix,
    SoftwarePipeline,
    ThreadMap,
    block_tile,
)
from cotile.ir import F16, F32, I32, U8, IRBuilder, PtrType


def column_read(gpu):
    return [LdsAccess(np.arange(gpu.wave_size), 0, 16)]


@pytest.mark.parametrize("columns", [32, 64, 128])
@pytest.mark.parametrize("gpu", AMD_GPUS.values(), ids=str)
def test_a_chosen_layout_has_no_conflicts_and_no_overlap(gpu, columns):
    plain, accesses = LdsLayout(F16, 64, columns), column_read(gpu)
    assert plain.conflicts(gpu, accesses)
    for layout in plain.xor_swizzled(gpu, accesses), plain.padded(gpu, accesses):
        assert layout.conflicts(gpu, accesses) == 0
        offsets = layout.offset(*np.indices((64, columns)))
        assert len(np.unique(offsets)) == offsets.size and offsets.max() < layout.size


@pytest.mark.parametrize(
    ("columns", "swizzle"), [(64, (8,)), (48, (1, 2)), (64, (-1,))]
)
def test_a_swizzle_that_would_lose_elements_is_refused(columns, swizzle):
    with pytest.raises(ValueError, match="would collide"):
        LdsLayout(F16, 16, columns, swizzle=swizzle)


@pytest.mark.parametrize(("rows", "columns"), [(1, 1), (3, 7), (11, 5), (8, 8)])
def test_blocks_take_each_tile_once_and_chiplets_take_neighbours(rows, columns):
    b = IRBuilder("order")
    out = b.param("out", PtrType(I32, "global"))
    b.launch(rows * columns, 1)
    row, column = block_tile(b, b.const_i32(rows), b.const_i32(columns), 4, 8)
    b.global_store(out, b.block_id_x(), row * columns + column)
    tiles = np.empty(rows * columns, np.int32)
    compiled(b.kernel, "sim")(tiles)
    by_chiplet = np.concatenate([tiles[chiplet::8] for chiplet in range(8)])
    numbers = np.arange(rows * columns).reshape(rows, columns)
    bands = [numbers[top : top + 4].T.ravel() for top in range(0, rows, 4)]
    np.testing.assert_array_equal(by_chiplet, np.concatenate(bands))


@pytest.mark.parametrize(
    ("kind", "target", "buffers"),
    [
        (CoalescedTileLoader, "gfx1100", 1),
        (AsyncTileLoader, "gfx950", 2),
        (CoalescedTileLoader, "sim", 2),
    ],
)
def test_a_pipeline_sums_columns(kind, target, buffers):
    b = IRBuilder("column_sums")
    x, out = (b.param(name, PtrType(F32, "global")) for name in ("x", "out"))
    rows, width = b.param("rows", I32), b.const_i32(64)
    b.launch(1, 64)
    layout = LdsLayout(F32, 8, 64, swizzle=(1, 2, 4))
    threads = ThreadMap(F32, 8, 64, 64)
    loader = kind(b, Matrix(x, rows, width, width), threads, layout, axis=0)
    cursor = layout.cursor(b, lambda t: (t * 0, t), 64, [(row, 0) for row in range(8)])

    def add(tiles, carried):
        values = [b.ptr_load(at, F32) for at in cursor.pointers(b, tiles[0])]
        return [sum(values, carried[0])]

    pipeline = SoftwarePipeline([loader], buffers)
    lds, steps = b.smem_alloc(U8, [pipeline.lds_bytes]), b.cdiv(rows, 8)
    (total,) = pipeline.run_ping_pong(b, lds, steps, [b.const_f32(0)], add)
    b.global_store(out, b.thread_id_x(), total)
    kernel = compiled(b.kernel, target)
    for count in 0, 5, 8, 16, 29:
        data = np.arange(count * 64, dtype=np.float32).reshape(count, 64)
        sums = np.empty(64, np.float32)
        kernel(data, sums, count)
        np.testing.assert_array_equal(sums, data.sum(axis=0))
