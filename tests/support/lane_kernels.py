"""Kernels written for one lane, each with the NumPy check of a call to it.

A case is a function of `run` and `wave`: `run(builder)` compiles the builder's kernel
and gives the callable, and `wave` is the target's wave size.
"""

import ml_dtypes
import numpy as np

from cotile import BF16, F16, F32, I8, I16, I32, I64, IRBuilder, PtrType, VectorType, ir

CASES = {}


def case(function):
    CASES[function.__name__] = function
    return function


def pointers(b, **elems):
    return [b.param(name, PtrType(elem)) for name, elem in elems.items()]


def global_id(b):
    return b.block_id_x() * b.block_dim_x() + b.thread_id_x()


def integers(*shape, dtype=np.float32):
    return np.random.default_rng(0).integers(-8, 9, shape).astype(dtype)


def build_saxpy():
    b = IRBuilder("saxpy")
    x, y = pointers(b, x=F32, y=F32)
    alpha, n = b.param("alpha", F32), b.param("n", I32)
    i = global_id(b)
    with b.scf_if(i < n):
        b.global_store(
            y, i, alpha * b.global_load(x, i, F32) + b.global_load(y, i, F32)
        )
    return b


def build_tree_sum(threads=128):
    b = IRBuilder("tree_sum")
    x, sums = pointers(b, x=F32, sums=F32)
    n, t = b.param("n", I32), b.thread_id_x()
    b.launch(b.cdiv(n, threads), threads)
    part, i = b.smem_alloc(F32, [threads], "part"), global_id(b)
    b.smem_store(part, [t], b.masked_global_load(x, i, i < n, 0.0, F32))
    half = threads // 2
    while half:
        b.sync()
        with b.scf_if(t < half):
            b.smem_store(part, [t], b.smem_load(part, t) + b.smem_load(part, t + half))
        half //= 2
    with b.scf_if(b.cmp_eq(t, 0)):
        b.global_store(sums, b.block_id_x(), b.smem_load(part, 0))
    return b


@case
def saxpy(run, wave):
    kernel = run(build_saxpy())
    for n, block in ((300, 64), (70, 33), (0, 1)):
        x, y = integers(n), np.ones(n, np.float32)
        kernel(x, y, 2.0, n, grid=-(-n // block), block=block)
        np.testing.assert_array_equal(y, 2 * x + 1)


@case
def tree_sum(run, wave):
    x, sums = integers(300), np.zeros(3, np.float32)
    run(build_tree_sum())(x, sums, 300)
    np.testing.assert_array_equal(sums, np.add.reduceat(x, [0, 128, 256]))


@case
def transpose(run, wave):
    b = IRBuilder("transpose")
    src, dst = pointers(b, src=F16, dst=F16)
    m, n = b.param("m", I32), b.param("n", I32)
    b.launch((b.cdiv(n, 8), b.cdiv(m, 8)), (8, 8))
    tile, x, y = b.smem_alloc(F16, [8, 9]), b.thread_id_x(), b.thread_id_y()
    top, left = b.block_id_y() * 8, b.block_id_x() * 8
    with b.scf_if((top + y < m) & (left + x < n)):
        b.smem_store(tile, [y, x], b.global_load(src, (top + y) * n + left + x, F16))
    b.sync()
    with b.scf_if((top + x < m) & (left + y < n)):
        b.global_store(dst, (left + y) * m + top + x, b.smem_load(tile, x, y))
    a, out = integers(13, 21, dtype=np.float16), np.zeros((21, 13), np.float16)
    run(b)(a, out, 13, 21)
    np.testing.assert_array_equal(out, a.T)


@case
def three_axes(run, wave):
    b = IRBuilder("ids")
    (out,) = pointers(b, out=I32)
    place = b.const_i32(0)
    for whole, part in (("grid", "block"), ("block", "thread")):
        for axis in "zyx":
            extent = getattr(b, f"{whole}_dim_{axis}")()
            place = place * extent + getattr(b, f"{part}_id_{axis}")()
    b.global_store(out, place, place * 100 + b.lane_id())
    got = np.zeros((2, 3, 2, 3, 5, 7), np.int32)
    run(b)(got, grid=(2, 3, 2), block=(7, 5, 3))
    place = np.arange(got.size)
    np.testing.assert_array_equal(got.ravel(), place * 100 + place % 105 % wave)


@case
def shuffled_sum(run, wave):
    """Only the first wave takes part in the second round."""
    b = IRBuilder("shuffled_sum")
    x, sums = pointers(b, x=F32, sums=F32)
    b.kernel.attrs["wave_size"] = wave

    def wave_sum(value):
        for bit in range(wave.bit_length() - 1):
            value += b.warp_shuffle_xor(value, 1 << bit)
        return value

    t, lane, part = b.thread_id_x(), b.lane_id(), b.smem_alloc(F32, [4])
    total = wave_sum(b.global_load(x, global_id(b), F32))
    with b.scf_if(b.cmp_eq(lane, 0)):
        b.smem_store(part, [t // wave], total)
    b.sync()
    with b.scf_if(t < wave):
        total = wave_sum(b.select(lane < 4, b.smem_load(part, lane & 3), 0.0))
        with b.scf_if(b.cmp_eq(lane, 0)):
            b.global_store(sums, b.block_id_x(), total)
    data, got = integers(2, 4 * wave), np.zeros(2, np.float32)
    run(b)(data, got, grid=2, block=4 * wave)
    np.testing.assert_array_equal(got, data.sum(1))


@case
def votes_of_active_lanes(run, wave):
    b = IRBuilder("votes")
    x, out = pointers(b, x=I32, out=I64)
    t = b.thread_id_x()
    value = b.global_load(x, t, I32)
    with b.scf_if(value < -6):
        b.ret()
    for number, side in enumerate(b.scf_if_else(value > 0)):
        with side:
            results = (
                b.wave_ballot(value & 1),
                b.readfirstlane(t),
                b.wave_all(value < 8) + 2 * b.wave_any(value < -5) + 4 * number,
            )
            for n, result in enumerate(results):
                b.global_store(out, t * 3 + n, b.index(result))
    threads = wave + 9
    data, got = integers(threads, dtype=np.int32), np.zeros((threads, 3), np.int64)
    run(b)(data, got, grid=1, block=threads)
    want, waves = np.zeros((threads, 3), np.uint64), np.arange(threads) // wave
    for t in np.flatnonzero(data >= -6):
        alike = (waves == waves[t]) & (data >= -6) & ((data > 0) == (data[t] > 0))
        peers, values = np.flatnonzero(alike).tolist(), data[alike]
        want[t, 0] = sum(1 << p % wave for p in peers if data[p] & 1)
        flags = (values < 8).all() + 2 * (values < -5).any() + 4 * (data[t] <= 0)
        want[t, 1:] = peers[0], flags
    np.testing.assert_array_equal(got.view(np.uint64), want)


@case
def votes_in_a_ragged_loop(run, wave):
    b = IRBuilder("ragged")
    (out,) = pointers(b, out=I64)
    t, seen = b.thread_id_x(), b.var(b.index(0))
    with b.scf_for(0, t % 5) as step:
        with b.scf_if(b.cmp_eq(t % 3, step)):
            b.continue_loop()
        with b.scf_if(b.cmp_eq(t % 7, step)):
            b.break_loop()
        b.set(seen, b.get(seen) * 3 + b.wave_ballot(t < 20))
    mirrored = b.ds_bpermute((b.wave_size() - 1 - b.lane_id()) * 4, b.get(seen))
    b.global_store(out, t, mirrored)
    got = np.zeros(wave, np.int64)
    run(b)(got, grid=1, block=wave)
    t, want, going = np.arange(wave), np.zeros(wave, np.int64), True
    for step in range(4):
        going &= (step < t % 5) & ((t % 3 == step) | (t % 7 != step))
        active = going & (t % 3 != step)
        want[active] = want[active] * 3 + sum(1 << p for p in t[active & (t < 20)])
    np.testing.assert_array_equal(got, want[::-1])


@case
def histogram(run, wave):
    b = IRBuilder("histogram")
    x, counts = pointers(b, x=I8, counts=I32)
    n, t, bins = b.param("n", I32), b.thread_id_x(), b.smem_alloc(I32, [17])
    with b.scf_if(t < 17):
        b.smem_store(bins, [t], 0)
    b.sync()
    with b.scf_for(global_id(b), n, b.grid_dim_x() * b.block_dim_x()) as i:
        b.lds_atomic_add(bins, [b.sext(b.global_load(x, i, I8), I32) + 8], 1)
    b.sync()
    with b.scf_if(t >= 17):
        b.ret()
    b.global_atomic_add(counts, t, b.smem_load(bins, t))
    data, got = integers(500, dtype=np.int8), np.zeros(17, np.int32)
    run(b)(data, got, 500, grid=3, block=64)
    np.testing.assert_array_equal(got, np.bincount(data + 8))


@case
def carried_vectors(run, wave):
    b = IRBuilder("row_sums")
    x, out = pointers(b, x=BF16, out=F16)
    rows, k, row = b.param("rows", I32), b.param("k", I32), global_id(b)
    with b.scf_if(row >= rows):
        b.ret()
    loop = b.scf_for_iter(0, k, 8, [("acc", b.zero_vec_f32(8))])
    with loop as (step, (acc,)):
        b.scf_yield(acc + b.cast(b.global_load_vN(x, row * k + step, BF16, 8), F32))
    pair = b.scf_for_iter(0, 2, 1, [("pair", b.zero_vec_f32(2))], unroll=True)
    with pair as (n, (both,)):
        total = b.vector_sum(loop.results[0]) + b.vec_extract(loop.results[0], n)
        b.scf_yield(b.vec_insert(both, total, n))
    b.global_store_vN(out, row * 2, b.vec_cast_f32_to(pair.results[0], F16), 2)
    data, got = integers(37, 24, dtype=ml_dtypes.bfloat16), np.zeros((37, 2), "f2")
    run(b)(data, got, 37, 24, grid=2, block=32)
    lanes = data.astype(np.float32).reshape(37, 3, 8).sum(1)
    np.testing.assert_array_equal(got, lanes.sum(1, keepdims=True) + lanes[:, :2])


@case
def narrow_floats(run, wave):
    b = IRBuilder("quantise")
    x, out = pointers(b, x=F16, out=ir.FP8E4M3)
    scale, negate = b.param("scale", BF16), b.param("negate", ir.I1)
    t = b.thread_id_x()
    value = b.cast_to_f32(b.global_load(x, t, F16)) * b.cast_to_f32(scale)
    b.global_store(out, t, b.cast(b.select(negate, -value, value), ir.FP8E4M3))
    data = np.linspace(-9, 9, 50).astype(np.float16)
    got = np.zeros(50, ml_dtypes.float8_e4m3fn)
    run(b)(data, got, 1.5, True, grid=1, block=50)
    want = (data.astype(np.float32) * -1.5).astype(got.dtype)
    np.testing.assert_array_equal(got.view(np.uint8), want.view(np.uint8))


@case
def other_types_through_a_pointer(run, wave):
    b = IRBuilder("puns")
    halves, words, out = pointers(b, halves=I16, words=I32, out=I32)
    t, staged = b.thread_id_x(), b.smem_alloc(I16, [64])
    b.smem_store_vN(staged, [t * 2], b.global_load(halves, t, I32), 1)
    b.sync()
    pair = b.bitcast(b.smem_load_vN(staged, 62 - t * 2, dtype=I16, n=2), I32)
    four = b.bitcast(pair, VectorType(I8, 4))
    total = b.vec_extract(four, t & 3) + b.global_load(words, t, I8)
    b.global_store(b.bitcast(out, PtrType(I8)), t, total)
    first = np.arange(64, dtype=np.int16) * 517
    second, got = np.arange(8, dtype=np.int32) * 70_000_001, np.zeros(8, np.int32)
    run(b)(first, second, got, grid=1, block=32)
    t = np.arange(32)
    want = first.view(np.int8).reshape(32, 4)[31 - t, t & 3] + second.view(np.int8)
    np.testing.assert_array_equal(got.view(np.int8), want)


@case
def pointers_in_cells(run, wave):
    b = IRBuilder("ping_pong")
    x, y, out = pointers(b, x=F32, y=F32, out=F32)
    t, ping, pong = b.thread_id_x(), b.smem_alloc(F32, [40]), b.smem_alloc(F32, [40])
    b.smem_store(ping, [t], b.global_load(b.select(t < 10, x, y), t, F32))
    loop = b.scf_for_iter(0, b.param("n", I32), 1, [("old", ping), ("new", pong)])
    with loop as (_, (old, new)):
        b.sync()
        b.smem_store(new, [t], b.smem_load(old, (t + 1) % 40))
        b.scf_yield(new, old)
    b.global_store(out, t, b.smem_load(loop.results[0], t))
    data, got = integers(2, 40), np.zeros(40, np.float32)
    run(b)(*data, got, 3, grid=1, block=40)
    np.testing.assert_array_equal(got, np.roll([*data[0, :10], *data[1, 10:]], -3))


@case
def buffers(run, wave):
    b = IRBuilder("buffers")
    x, out = pointers(b, x=F16, out=F16)
    source = b.buffer_rsrc(x, b.param("have", I32))
    sink, offset = b.buffer_rsrc(out, b.param("room", I32)), b.thread_id_x() * 16
    data = b.buffer_load_vN(source, offset, 0, F16, 8)
    b.s_waitcnt(vmcnt=0)
    b.sched_barrier()
    b.buffer_store(sink, offset, 0, data + 1.0)
    data, got = integers(42, dtype=np.float16), np.full(64, 77, np.float16)
    run(b)(data, got, 84, 108, grid=1, block=16)
    np.testing.assert_array_equal(got, [*data + 1, *[1] * 12, *[77] * 10])


@case
def masks_and_gathers(run, wave):
    b = IRBuilder("masks")
    x, flags, out = pointers(b, x=F32, flags=ir.I1, out=F32)
    t = b.thread_id_x()
    places = b.iota(4) + t * 4
    inside = places < b.param("n", I32)
    backwards = b.gather(x, 9 - places, F32, inside)
    total = backwards * 10.0 + b.ptr_load(b.ptr_add(x, t * 4), backwards.type, inside)
    b.scatter(out, places, total, inside & b.spread(b.global_load(flags, t, ir.I1), 4))
    data, got = integers(10), np.zeros(10, np.float32)
    run(b)(data, np.array([True, False, True]), got, 10, grid=1, block=3)
    want = (data[::-1] * 10 + data) * (np.arange(10) // 4 != 1)
    np.testing.assert_array_equal(got, want)


@case
def last_block_adds_up(run, wave):
    """The ticket's ordering is all that makes the other blocks' parts visible."""
    b = IRBuilder("last_block")
    parts, ticket, halves = pointers(b, parts=I32, ticket=I32, halves=F16)
    b.launch(5, 1)
    b.global_store(parts, b.block_id_x(), b.block_id_x() + 1)
    b.global_atomic_add(halves, b.block_id_x() & 1, 1.5)
    with b.scf_if(b.cmp_eq(b.global_atomic_add(ticket, 0, 1, ordering="acq_rel"), 4)):
        total = sum(b.global_load(parts, n, I32) for n in range(5))
        b.global_store(parts, 5, total)
    got, sums = np.zeros(6, np.int32), np.zeros(2, np.float16)
    run(b)(got, np.zeros(1, np.int32), sums)
    assert (got.tolist(), sums.tolist()) == ([1, 2, 3, 4, 5, 15], [4.5, 3])


@case
def single_bytes_and_buffers_in_cells(run, wave):
    b = IRBuilder("bytes")
    (x,), t = pointers(b, x=I32), b.thread_id_x()
    bytes = b.bitcast(x, PtrType(I8))
    b.global_store(bytes, t * 4 + 1, b.bitcast(b.iota(8) < t, I8))
    buffer = b.var(b.buffer_rsrc(x, 8))
    with b.scf_for(0, 2):
        old = b.buffer_load(b.get(buffer), t * 4, 0, I32)
        b.buffer_store(b.get(buffer), t * 4, 0, old + 1)
        b.set(buffer, b.buffer_rsrc(x, 16))
    got = np.zeros(6, np.int32)
    run(b)(got, grid=1, block=6)
    np.testing.assert_array_equal(
        got, (2 ** np.arange(6) - 1) * 256 + [2, 2, 1, 1, 0, 0]
    )
