"""Each per-lane method computes what NumPy does, on a CPU and on an emulated GPU."""

import runpy

import ml_dtypes
import numpy as np
import pytest
from support.paths import ROOT

import cotile
from cotile import BF16, F16, F32, I8, I16, I32, I64, IRBuilder, PtrType, VectorType, ir

LANES = 64
RNG = np.random.default_rng(0)
T = np.arange(LANES, dtype=np.int32)
M, N = RNG.integers(-(2**31), 2**31, (2, LANES), dtype=np.int32)
K = (T % 31 + 1).astype(np.int32)
X, Y = (RNG.standard_normal((2, LANES)) * 100).astype(np.float32)
Y[:4] = X[0], np.nan, 1e6, -1e6
P = np.abs(X) / 50
V, W = RNG.integers(-9, 9, (2, LANES, 4)).astype(np.float32)
H = V.astype(np.float16)
E4M3 = V.astype(ml_dtypes.float8_e4m3fn)
UNSIGNED = M.view(np.uint32)
ORDERED = ~np.isnan(Y)


def rounded(values, name, largest):
    return np.clip(values, -largest, largest).astype(getattr(ml_dtypes, name))


def sum_in_a_loop(b, k, unroll):
    stop = b.const_i32(9) if unroll else k
    loop = b.scf_for_iter(1, stop, 2, [("sum", k), ("last", k)], unroll=unroll)
    with loop as (i, (total, last)):
        b.scf_yield(total + last, i)
    return loop.results[0] * 100 + loop.results[1]


def summed(k, stop):
    total = last = k
    for i in range(1, stop, 2):
        total, last = total + last, i
    return total * 100 + last


def branches(b, k):
    cell = b.var(k)
    with b.scf_if_else(k > 9) as (then, otherwise):
        with then, b.scf_for(b.const_i32(0), k, b.const_i32(4), "i") as i:
            b.set(cell, i)
        with otherwise, b.scf_if(k > 4):
            b.set(cell, -k)
    return b.get(cell)


def at_build_time(b, k):
    terms = [k * i for i in b.unroll(3)]
    b.static_for(1, 6, 2, lambda i: terms.append(k + i))
    b.static_if(False, terms.clear, lambda: terms.append(k))
    return sum(terms)


def through_lds(b, v):
    t, smem = b.thread_id_x(), b.smem_alloc(F32, [2, LANES, 4], "tile")
    b.smem_store_vN(smem, [1, t, 0], v, 4)
    b.smem_store(smem, [0, t, 3], b.vec_extract(v, 2))
    b.sync()
    other = b.smem_load_vN(smem, 1, 63 - t, 0, dtype=F32, n=4)
    return b.vec_insert(other, b.smem_load(smem, 0, t ^ 1, 3), 0)


def counted_in_lds(b, k):
    t, smem = b.thread_id_x(), b.smem_alloc(I32, [LANES])
    b.smem_store(smem, [t], 0)
    b.sync()
    b.lds_atomic_add(smem, [t % 4], k)
    b.sync()
    return b.smem_load(smem, t % 4)


def call(method, *more):
    return lambda b, *values: getattr(b, method)(*values, *more)


def predicate(name):
    return lambda b, x, y: b.fcmp(name, x, y)


# A method's name or a function of the builder, its operands, and the right result.
INTEGERS = [
    (lambda b: b.const_i32(0xFFFFFFFF), [], np.int32(-1)),
    (lambda b: b.const_i64(1 << 40), [], np.int64(1 << 40)),
    ("add", [M, N], M + N),
    ("sub", [M, N], M - N),
    ("mul", [M, N], M * N),
    ("div", [M, K], (M - np.fmod(M, K)) // K),
    ("mod", [M, K], np.fmod(M, K)),
    (lambda b, t, k: b.cdiv(2**31 - 1 - t, k), [T, K], -((T - (2**31 - 1)) // K)),
    ("cdiv", [T, K], -(-T // K)),
    ("land", [M, N], M & N),
    ("lor", [M, N], M | N),
    ("xor", [M, N], M ^ N),
    ("lnot", [M], ~M),
    ("shl", [M, K], M << K),
    ("lshr", [M, K], (UNSIGNED >> K.view(np.uint32)).view(np.int32)),
    ("smin", [M, N], np.minimum(M, N)),
    ("smax", [M, N], np.maximum(M, N)),
    ("umul_hi_i32", [M, M], (UNSIGNED.astype(np.uint64) ** 2 >> 32).astype(np.int32)),
    ("cmp_lt", [T, K], np.less(T, K)),
    ("cmp_le", [T + 1, K], np.less_equal(T + 1, K)),
    ("cmp_gt", [T + 1, K], np.greater(T + 1, K)),
    ("cmp_ge", [T + 1, K], np.greater_equal(T + 1, K)),
    ("cmp_eq", [T + 1, K], T + 1 == K),
    ("cmp_ne", [T + 1, K], T + 1 != K),
    (lambda b, m, n: b.select(m < 0, m, n), [M, N], np.where(M < 0, M, N)),
    (lambda b, k: (1 << k) ^ (100 % k), [K], (1 << K) ^ (100 % K)),
    (call("zext", I64), [M], UNSIGNED.astype(np.int64)),
    (call("sext", I64), [M], M.astype(np.int64)),
    (call("trunc", I8), [M], M.astype(np.int8)),
    (call("trunc", ir.I1), [M], M % 2 == 1),
    (lambda b, m: b.sext(m < 0, I16), [M], -(M < 0).astype(np.int16)),
    (lambda b, k: sum_in_a_loop(b, k, False), [K], np.int32([*map(summed, K, K)])),
    (lambda b, k: sum_in_a_loop(b, k, True), [K], summed(K, 9)),
    (branches, [K], np.where(K > 9, (K - 1) // 4 * 4, np.where(K > 4, -K, K))),
    (at_build_time, [K], 7 * K + 9),
]
FLOATS = [
    (lambda b: b.const_f32(0.1), [], np.float32(0.1)),
    ("fadd", [X, Y], X + Y),
    ("fsub", [X, Y], X - Y),
    ("fmul", [X, Y], X * Y),
    ("fdiv", [X, Y], X / Y),
    ("fmax", [X, Y], np.maximum(X, Y)),
    ("fmin", [X, Y], np.minimum(X, Y)),
    ("fmax3", [X, Y, P], np.max([X, Y, P], 0)),
    ("fmin3", [X, Y, P], np.min([X, Y, P], 0)),
    ("fma", [X, Y, P], (X.astype(float) * Y + P).astype(np.float32)),
    ("fneg", [Y], -Y),
    ("fabs", [Y], np.abs(Y)),
    ("exp2", [P], np.exp2(P)),
    ("log2", [P], np.log2(P)),
    ("sqrt", [P], np.sqrt(P)),
    ("rsqrt", [P], 1 / np.sqrt(P)),
    ("rcp", [X], 1 / X),
    ("tanh", [P], np.tanh(P)),
    ("rint_f32", [X], np.rint(X)),
    (call("clamp_f32", -1, 50), [Y], np.clip(Y, -1, 50)),
    (predicate("olt"), [X, Y], X < Y),
    (predicate("ole"), [X, Y], X <= Y),
    (predicate("ogt"), [X, Y], X > Y),
    (predicate("oge"), [X, Y], X >= Y),
    (predicate("oeq"), [X, Y], X == Y),
    (predicate("one"), [X, Y], (X != Y) & ORDERED),
    (predicate("une"), [X, Y], X != Y),
    (predicate("ord"), [X, Y], ORDERED),
    (predicate("uno"), [Y, X], ~ORDERED),
]
CASTS = [
    ("cast_to_f32", [H], V),
    (call("cast_f32_to", BF16), [X], X.astype(ml_dtypes.bfloat16)),
    (call("vec_cast_f32_to", F16), [V], H),
    ("trunc_f32_to_f16", [X], X.astype(np.float16)),
    (call("bitcast", I32), [X], X.view(np.int32)),
    (call("vec_bitcast", VectorType(I32, 2)), [H], H.view(np.int32)),
    ("sitofp_f32", [M], M.astype(np.float32)),
    ("cvt_f32_to_fp8", [Y], rounded(Y, "float8_e4m3fn", 448)),
    ("cvt_f32_to_bf8", [Y], rounded(Y, "float8_e5m2", 57344)),
    (
        lambda b, y: b.cvt_f32_to_fp8(y, fnuz=True),
        [Y],
        rounded(Y, "float8_e4m3fnuz", 240),
    ),
    ("cvt_f32_to_i8_sat", [X * 2], np.clip(np.rint(X * 2), -128, 127).astype(np.int8)),
    ("cvt_fp8_to_f32", [E4M3], V),
    ("cvt_bf8_to_f32", [(V // 2).astype(ml_dtypes.float8_e5m2)], V // 2),
]
VECTORS = [
    (lambda b: b.zero_vec(F16, 4), [], H * 0),
    (lambda b: b.zero_vec_f32(4), [], V * 0),
    (call("vec_extract", 2), [V], V[:, 2]),
    (call("vec_insert", 1), [V, X], np.c_[V[:, 0], X, V[:, 2:]]),
    (lambda b, x, y: b.vec_pack([y, x], F32), [X, Y], np.c_[Y, X]),
    ("vec_concat", [V, W], np.c_[V, W]),
    (lambda b, v: b.vec_concat(b.vec_slice(v, 1, 2), v), [V], np.c_[V[:, 1:3], V]),
    (call("vector_splat", 2), [X], np.c_[X, X]),
    ("vector_add", [V, W], V + W),
    ("vector_mul", [V, W], V * W),
    ("vector_max", [V, W], np.maximum(V, W)),
    ("vector_sum", [V], V.sum(1)),
    ("vector_reduce_max", [V], V.max(1)),
    (through_lds, [V], np.c_[V[T ^ 1, 2], V[::-1, 1:]]),
    (counted_in_lds, [K], K.reshape(-1, 4).sum(0, dtype=np.int32)[T % 4]),
]
WAVES = [
    ("lane_id", [], T),
    ("wave_size", [], np.int32(64)),
    (call("warp_shuffle_xor", 33), [X], X[T ^ 33]),
    (call("warp_shuffle_xor", 1), [H], H[T ^ 1]),
    (call("warp_shuffle_xor", 2), [H[:, 0]], H[T ^ 2, 0]),
    (lambda b, h: b.warp_shuffle_xor(b.vec_slice(h, 0, 3), 4), [H], H[T ^ 4, :3]),
    (lambda b, m: b.warp_shuffle_xor(m < 0, 8), [M], M[T ^ 8] < 0),
    ("warp_shuffle", [M.astype(np.int64) << 9, K], M[K].astype(np.int64) << 9),
    ("ds_bpermute", [K * 4, M], M[K]),
    ("readfirstlane", [X], X[0]),
    ("to_sgpr_u32", [M], M[0]),
    ("wave_ballot", [T % 2], np.uint64(0xAAAAAAAAAAAAAAAA).astype(np.int64)),
    (lambda b, t: b.wave_any(t > 62) + 2 * b.wave_any(t > 63), [T], np.int32(1)),
    (lambda b, t: b.wave_all(t + 1) + 2 * b.wave_all(t), [T], np.int32(1)),
]


def stored(method, *n):
    """A value after a round trip through memory, which `method` writes."""

    def emit(b, v):
        t, elem, count = b.thread_id_x(), v.elem, getattr(v.type, "count", 1)
        smem = (
            b.smem_alloc_f32([LANES, 4]) if elem is F32 else b.smem_alloc(F16, [64, 4])
        )
        b.smem_store_vN(smem, [t, 0], b.zero_vec(elem, 4), 4)
        if method.startswith("smem"):
            getattr(b, method)(smem, [t, 0], v, *n)
        else:
            getattr(b, method)(smem, t * 4, v, *n)
        if count == 1:
            return b.smem_load(smem, t, 0)
        if elem is F32:
            return b.smem_load_vN_f32(smem, t, 0, n=4)
        return b.smem_load_v4_f16(smem, t, 0) - b.smem_load_vN_f16(smem, t, 0, n=4) * 2

    return emit


def reloaded(method, *n):
    """What `method` reads from the pointer that the operand came from."""

    def emit(b, v):
        ptr, t = v.op.arg("ptr").op.operands[0], b.thread_id_x()
        place = (63 - t) * getattr(v.type, "count", 1)
        if not method.startswith("buffer"):
            return getattr(b, method)(ptr, place, *n)
        return getattr(b, method)(b.buffer_rsrc(ptr, 512), place * 2, 0, *n)

    return emit


E5M2 = (V // 2).astype(ml_dtypes.float8_e5m2)
HALF, BRAIN, WIDE = H[:, 0], X.astype(ml_dtypes.bfloat16), M.astype(np.int64) << 9
MS, NS, KS = (np.c_[x, x[::-1]] for x in (M, N, K))
SHORTHANDS = [
    ("fp16_zero", [], np.float16(0)),
    (lambda b: b.zero_vec_f16(4), [], H * 0),
    ("zero_vec_f32_4", [], V * 0),
    ("vector_smin", [MS, NS], np.minimum(MS, NS)),
    ("vector_smax", [MS, NS], np.maximum(MS, NS)),
    ("vector_and", [MS, NS], MS & NS),
    ("vector_or", [MS, NS], MS | NS),
    ("vector_shl", [MS, KS], MS << KS),
    ("vector_lshr", [MS, KS], (MS.view("u4") >> KS.view("u4")).view("i4")),
    (call("vector_trunc", I16), [MS], MS.astype(np.int16)),
    (call("vector_sext", I64), [MS], MS.astype(np.int64)),
    ("vector_sub", [V, W], V - W),
    ("vector_fma", [V, W, V], V * W + V),
    (lambda b, v, w: b.vector_select(v < 0, v, w), [V, W], np.where(V < 0, V, W)),
    (lambda b, x, p: b.masked_select(x < 0, x, p), [X, P], np.where(X < 0, X, P)),
    ("exp2_fast", [P], np.exp2(P)),
    ("rcp_fast", [X], 1 / X),
    ("trunc_f32_to_bf16", [X], BRAIN),
    ("vec_trunc_f32_to_f16", [V], H),
    ("cvt_pk_f32_fp8x4", [E4M3], V),
    ("cvt_pk_f32_bf8x4", [E5M2], V // 2),
    ("cvt_pk_fp8_f32x4", [V], E4M3),
    ("cvt_pk_bf8_f32x4", [V // 2], E5M2),
    ("cvt_pk_i8_f32x4", [V * 20], np.clip(V * 20, -128, 127).astype(np.int8)),
    (call("ds_swizzle_xor", 5), [M], M[T ^ 5]),
    ("pin_sgpr", [M], M[0]),
    (reloaded("global_load_f16"), [HALF], HALF[::-1]),
    (reloaded("global_load_bf16"), [BRAIN], BRAIN[::-1]),
    (reloaded("global_load_f32"), [X], X[::-1]),
    (reloaded("global_load_fp8e4m3"), [E4M3[:, 0]], E4M3[::-1, 0]),
    (reloaded("global_load_i32"), [M], M[::-1]),
    (reloaded("global_load_i64"), [WIDE], WIDE[::-1]),
    (reloaded("global_load_vN_f16", 4), [H], H[::-1]),
    (reloaded("buffer_load_f16"), [HALF], HALF[::-1]),
    (reloaded("buffer_load_vN_f16", 2), [H], H[::-1]),
    (stored("store_f16"), [HALF], HALF),
    (stored("smem_store_f16"), [HALF], HALF),
    (stored("global_atomic_add_f32"), [X], X),
    (stored("global_store_vN_f16", 4), [H], -H),
    (stored("smem_store_vN_f16", 4), [H], -H),
    (stored("smem_store_vN_f32", 4), [V], V),
]


def type_of(array):
    kinds = [
        type for type in ir.types.SCALAR_TYPES if type.numpy_name == array.dtype.name
    ]
    return max(kinds, key=lambda type: (type.bits, type is F32))


def load(b, array):
    elem, t = type_of(array), b.thread_id_x()
    ptr = b.param(f"p{len(b.kernel.params)}", PtrType(elem), readonly=True)
    if array.ndim == 1:
        return b.global_load(ptr, t, elem)
    return b.global_load_vN(ptr, t * array.shape[1], elem, array.shape[1])


def store(b, value):
    """Store each lane's value. Gives the array that will hold them."""
    ptr = b.param(f"p{len(b.kernel.params)}", PtrType(value.elem), noalias=True)
    if not isinstance(value.type, VectorType):
        b.global_store(ptr, b.thread_id_x(), value)
        return np.ones(LANES, value.elem.numpy_name)
    count = value.type.count
    b.global_store_vN(ptr, b.thread_id_x() * count, value, count)
    return np.ones((LANES, count), value.elem.numpy_name)


def run(b, target, *args, **launch):
    module = cotile.compile(b.kernel, target, emulate=target != "cpu")
    getattr(module, b.kernel.name)(*args, **launch)


@pytest.fixture(params=["cpu", "gfx942"])
def target(request):
    return request.param


@pytest.mark.parametrize(
    "family", ["INTEGERS", "FLOATS", "CASTS", "VECTORS", "WAVES", "SHORTHANDS"]
)
def test_values(family, target):
    b, args, loaded, results = IRBuilder("k"), [], {}, []
    b.kernel.attrs["wave_size"] = 64
    for method, operands, _ in globals()[family]:
        for array in operands:
            if id(array) not in loaded:
                loaded[id(array)] = load(b, array)
                args.append(np.ascontiguousarray(array))
        emit = call(method) if isinstance(method, str) else method
        results.append(store(b, emit(b, *(loaded[id(array)] for array in operands))))
        args.append(results[-1])
    run(b, target, *args, grid=1, block=LANES)
    for row, (method, _, wanted) in enumerate(globals()[family]):
        found, name = results[row], f"row {row}: {method}"
        assert found.dtype == wanted.dtype, name
        tolerance = 1e-6 if found.dtype == np.float32 else 0
        if found.dtype.kind in "biu":
            assert (found == wanted).all(), name
        else:
            found, wanted = found.astype(float), wanted.astype(float)
            np.testing.assert_allclose(found, wanted, tolerance, err_msg=name)


def test_ids_count_along_three_axes(target):
    b = IRBuilder("k")
    out, depth = b.param("out", PtrType(I32)), b.param("depth", I32)
    b.launch([2, 3, b.get_param("depth")], [4, 2, 3])
    place, code = 0, 0
    for index, extent in ("block_id", "grid_dim"), ("thread_id", "block_dim"):
        for axis in "zyx":
            i = getattr(b, f"{index}_{axis}")()
            place, code = place * getattr(b, f"{extent}_{axis}")() + i, code * 10 + i
    with b.scf_if(b.cmp_eq(code, depth)):
        b.ret()
    b.global_store(out, place, code)
    found = np.full((2, 3, 2, 3, 2, 4), -1, np.int32)
    run(b, target, found, 2)
    wanted = np.tensordot(10 ** np.arange(5, -1, -1), np.indices(found.shape), 1)
    assert (found == np.where(wanted == 2, -1, wanted)).all()


def test_masked_loads_and_atomics(target):
    b = IRBuilder("k")
    src, total = b.param("src", PtrType(F32)), b.param("total", PtrType(F32))
    t = b.thread_id_x()
    b.global_atomic_add(
        total, t % 2, b.masked_global_load(src, t - 3, t >= 3, 0.5, F32)
    )
    found, source = np.zeros(2, np.float32), V.ravel()[:61]
    run(b, target, source, found, grid=2, block=LANES)
    assert (found == 2 * np.r_[0.5, 0.5, 0.5, source].reshape(-1, 2).sum(0)).all()


def test_buffers_read_zeros_and_drop_stores_past_their_end():
    b = IRBuilder("k")
    src, dst = b.param("src", PtrType(F16)), b.param("dst", PtrType(F16))
    offset = b.thread_id_x() * 8
    reads = b.buffer_rsrc(src, b.param("bytes", I64))
    v = b.buffer_load_vN(reads, offset, 0, F16, 4)
    b.buffer_store_vN_f16(b.buffer_rsrc(dst, 60 * 8), offset, 0, v, 2)
    for size, rows in (50 * 8, 50), (1 << 32, 60):
        found = np.ones_like(H)
        run(b, "gfx942", H, found, size, grid=1, block=LANES)
        assert (found == np.r_[H[:rows], H[rows:60] * 0, np.ones((4, 4))]).all()


@pytest.mark.parametrize("through_buffer", [True, False])
def test_a_direct_load_and_a_transposing_read(through_buffer):
    b = IRBuilder("k")
    src, t = b.param("src", PtrType(F16)), b.thread_id_x()
    smem = b.smem_alloc(F16, [LANES, 4])
    for half in 0, 256:
        lds = b.smem_ptr_add(b.smem_addr_of(smem), half)
        if through_buffer:
            start = b.async_buffer_load_lds_addr if half else b.async_buffer_load_lds
            start(b.buffer_rsrc(src, 512), lds, t * 4, half, 1)
        else:
            b.async_global_load_lds(b.ptr_add(src, t * 2 + half // 2), lds, 1)
    b.s_waitcnt(vmcnt=0)
    b.sync_lds_only()
    for hint in b.sched_barrier, b.iglp_opt, b.s_setprio, b.s_sleep:
        hint(1)
    found = store(b, b.ds_read_tr16_b64(smem, t, 0))
    b.sched_group_barrier(0x100, 1)
    run(b, "gfx950", H, found, grid=1, block=LANES)
    assert (found == H.reshape(4, 4, 16).transpose(0, 2, 1).reshape(LANES, 4)).all()


def test_a_matrix_instruction_by_its_name():
    b, other = IRBuilder("k"), W.astype(np.float16)
    found = store(b, b.mfma_f32_16x16x16_f16(load(b, H), load(b, other), load(b, V)))
    run(b, "gfx942", H, other, V, found, grid=1, block=LANES)

    def matrix(fragments):
        return fragments.reshape(4, 16, 4).transpose(0, 2, 1).reshape(16, 16)

    assert (matrix(found) == matrix(V).T @ matrix(W) + matrix(V)).all()


def test_every_catalogued_instruction_has_a_method():
    tool = runpy.run_path(str(ROOT / "tools/update_instruction_methods.py"))
    assert tool["updated_module"]() == tool["MODULE"].read_text(), "run the tool"
    b = IRBuilder("k")
    x = b.param("x", F32)
    for name, op_id in (
        ("mfma_f32_16x16x32_fp8", "mfma_f32_16x16x32_fp8_fp8"),
        ("mfma_f32_16x16x32_fp8_bf8", "mfma_f32_16x16x32_fp8_bf8"),
        ("wmma_gfx12_f32_16x16x16_f16", "wmma_f32_16x16x16_f16"),
    ):
        for result in getattr(b, name)(x, x, x), b.mma(name, x, x, x):
            assert result.op.attrs == {"op": op_id}


def test_a_clamp_takes_its_bounds_by_name():
    b = IRBuilder("k")
    assert b.clamp_f32(v=b.const_f32(9), hi=2.0, lo=-1.0).value == 2.0
