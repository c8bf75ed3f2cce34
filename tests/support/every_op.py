"""Well-formed functions that between them use every op that an author can emit."""

from cotile import ir
from cotile.diagnostics import Location, Note
from cotile.ir import F16, F32, I32, I64, IRBuilder, PtrType, VectorType


def _views(b, a):
    tile = b.window(a, [0, 1], [4, 4], [1, 2])
    flat = b.reshape(b.permute(tile, 1, 0), [16])
    return b.choose(b.size("M"), [tile, b.strided(flat, 0, [4, 4], [1, 4])])


def _synchronisation(b, tile, shared):
    full = b.event(2, count=1, ready=True, name="full")
    pending = b.var(b.compute("no_future"), "a name with spaces")
    b.set(pending, b.copy(tile, shared, asynchronous=True, engine="tma", swizzle=128))
    b.trigger(full, 1, after=[b.get(pending)], ring=True)
    b.wait(full, 1)
    b.await_future(b.get(pending))
    b.require(b.compute("poll", full, b.index(0)), "late", hint='say "when"')
    b.emit("fence", scope="cluster")
    b.emit("converge")
    b.barrier()


def _threads(b, out):
    with b.parallel("thread", 32) as (t,):
        b.atomic("cas", out, [t], 1.5, float("nan"))
        address = b.compute("address", out, [t])
        b.emit("call", [address, t], callee="f<2>", symbol="f0", casts=("int*", ""))
        b.emit(
            "verbatim", [], [t], language="asm", text="nop;\n\t\\", constraints=("r",)
        )
        b.emit("registers", count=40, direction="dec")
        with b.scf_if(t > 3, role=True):
            b.exit()


def build_tile_kernel():
    b = IRBuilder("tiles é", capture_loc=False)
    b.loc = b.kernel.loc = Location("dir/k\udcff.co", 1, 8, "__co__ f32 tiles(")
    a = b.tensor("a", F16, ["M", 16], host=True)
    out = b.tensor("out", F32, ["M * 2"])
    stream = b.param("stream", ir.STREAM)
    b.loc = Location("k.h", 7, 3, "\tX ≤ 1", Note("in macro X", b.loc))
    with b.parallel("block", b.size("M"), 2, cluster=2, stream=stream):
        shared, acc = b.alloc(F16, [4, 4], "shared"), b.alloc(F32, [4, 4], "frag")
        _synchronisation(b, _views(b, a), shared)
        b.fill(acc, -0.0)
        b.tile_mma(acc, shared, shared, atom=(16, 8, 16))
        b.reduce("max", b.window(out, [0], [4]), acc, 1)
        with b.apply(4) as (i,):
            b.store(out, [i], b.math("exp", b.load(acc, [i, i])) * 1e-30)
        _threads(b, out)
    b.print("M = ", b.size("M"), "\n")
    b.ret(b.load(out, [0]))
    return b.kernel


def _arithmetic(b, n):
    for name in ("add", "sub", "mul", "div", "mod", "min", "max", "and", "or", "xor"):
        n = b.arith(name, n, n * 3 + 7)
    n = b.arith("abs", ~-(n << 2 >> n))
    for name in ("lt", "le", "gt", "ge", "eq", "ne"):
        n = b.select(b.arith(name, n, 5), n, n + 1)
    return b.intrinsic("ctpop", [n], I64)


def _memory(b, p, i):
    mask = b.iota(4) < b.cast(i, I32)
    v = b.ptr_load(b.ptr_add(p, i), VectorType(F32, 4), mask)
    v = b.fma(v, b.gather(p, b.iota(4), F32, mask), float("-inf"))
    v = b.vec_insert(b.shuffle(v, v, [1, 0, 7, 6]), b.fold_lanes("max", v), 2)
    b.scatter(p, b.iota(4), v, mask)
    b.ptr_store(b.stack(64), b.bitcast(b.vec_extract(v, 1), I32), atomic=True)
    b.ptr_atomic("add", b.symbol("counter", 8), i)
    b.prefetch(p, 2, write=True)


def build_low_function():
    b = IRBuilder("low")
    b.kernel.attrs["exported"] = True
    p, n = b.param("p", PtrType(F32)), b.param("n", I64)
    with b.scf_for(0, _arithmetic(b, n), 2, "i") as i, b.loop():
        _memory(b, p, i)
        then, otherwise = b.scf_if_else(b.cmp_eq(p, 0))
        with then:
            b.continue_loop(1)
        with otherwise:
            b.break_loop()
    b.invoke("printf", [b.data("%ld\n"), n], I32, fixed=1)
    b.emit("asm", [], text="", constraints="~{memory}")
    cells = b.var(n), b.var(I64)
    b.emit("asm", b.compute("shared_base"), *cells, text="", constraints="=r,=r,r,0")
    return b.kernel


def _amd(b, p, smem, t, v):
    buffer = b.get(b.var(b.buffer_rsrc(p, 256)))
    b.async_buffer_load_lds(buffer, smem, t, 0, 4, coherency=2)
    b.async_global_load_lds(b.ptr_add(p, t), smem, 1)
    b.s_waitcnt(vmcnt=0)
    b.sync_lds_only()
    a, c = b.ds_read_tr16_b64(smem, t, 0), b.buffer_load_vN(buffer, t, 16, F32, 4)
    b.buffer_store(buffer, t, 0, b.mfma_f32_16x16x16_f16(a, v, c))
    b.sched_barrier(8)
    b.sched_group_barrier(8, 2, 1)
    b.iglp_opt(1)
    b.s_setprio(3)
    b.s_sleep(2)


def build_lane_kernel():
    b = IRBuilder("lanes")
    b.kernel.attrs["waves_per_eu"] = 2
    p = b.param("p", PtrType(F16), noalias=True, readonly=False, align=16)
    b.launch([b.elements_of(p), 2], [32, 2])
    t = b.thread_id_y() + b.block_id_z() * b.block_dim_x() + b.grid_dim_y()
    t = b.readfirstlane(t + b.lane_id() * b.wave_size()) + b.wave_any(t)
    smem = b.smem_alloc(F16, [64, 4], "tile")
    b.lds_atomic_add(smem, [t, 1], 0.5, ordering="acq_rel")
    _amd(b, p, smem, t, b.warp_shuffle_xor(b.global_load_vN(p, t, F16, 4), 1))
    return b.kernel
