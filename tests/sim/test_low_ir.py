"""Per-lane IR: vectors and pointers."""

import numpy as np
import pytest
from support.every_op import build_low_function, build_tile_kernel
from support.lanes import Native, exported
from support.simulation import simulate
from support.tensors import random

import cotile
from cotile import ir, sim
from cotile.arch import host_cpu
from cotile.ir import F32, I1, I32, U8, IRBuilder, PtrType, VectorType
from cotile.ir.declare import OPS
from cotile.ir.lanes import LANE_OPS
from cotile.sim.assembler import HANDLERS


def per_lane(body, threads=32):
    """`k(x, y)` runs `body(b, x, y, shared, t)`, on f32 pointers, in each thread."""
    b = IRBuilder("k")
    x, y = b.param("x", PtrType(F32)), b.param("y", PtrType(F32))
    with b.parallel("block", 1):
        memory = b.alloc(U8, [16 * threads], "shared", "lds")
        shared = b.bitcast(
            b.compute("address", memory, [b.index(0)]), PtrType(F32, "shared")
        )
        with b.parallel("thread", threads) as (t,):
            body(b, x, y, shared, t)
    ir.verify(b.kernel)
    return b.kernel


def arrays():
    return random(128), np.zeros(128, np.float32)


def reverse_rows(b, x, y, shared, t, *, barrier=True):
    b.ptr_store(
        b.ptr_add(shared, t * 4), b.ptr_load(b.ptr_add(x, t * 4), VectorType(F32, 4))
    )
    if barrier:
        b.barrier()
    row = b.ptr_load(b.ptr_add(shared, (31 - t) * 4), VectorType(F32, 4))
    b.ptr_store(b.ptr_add(y, t * 4), b.shuffle(row, row, [3, 2, 1, 0]))


def test_vectors_pass_through_shared_memory():
    x, y = arrays()
    cotile.compile(per_lane(reverse_rows), "sim").k(x, y)
    np.testing.assert_array_equal(y, x[::-1])


def test_a_missing_barrier_is_found_on_its_python_lines():
    kernel = per_lane(lambda *values: reverse_rows(*values, barrier=False))
    error = simulate(kernel, *arrays()).error
    assert error.code == "race"
    assert "lds.at(496)" in error.message
    assert "ptr_load" in error.location.text
    assert "ptr_store" in error.notes[0].location.text


def test_threads_may_write_different_bytes_of_one_element():
    def body(b, x, y, shared, t):
        b.ptr_store(b.ptr_add(b.bitcast(y, ir.PTR), t), b.cast(t, U8))

    x, y = arrays()
    assert simulate(per_lane(body), x, y).codes == []
    assert y.view(np.uint8)[:32].tolist() == list(range(32))


@pytest.mark.parametrize(
    ("code", "pointer"),
    [
        ("index-outside", lambda b, x, shared, t: b.ptr_add(x, t + 97)),
        ("index-outside", lambda b, x, shared, t: b.ptr_add(shared, t - 1)),
        ("uninitialised", lambda b, x, shared, t: shared),
        ("uninitialised", lambda b, x, shared, t: b.stack(8)),
        ("misaligned", lambda b, x, shared, t: b.ptr_add(b.bitcast(x, ir.PTR), t)),
        ("invalid-address", lambda b, x, shared, t: b.const(0, ir.PTR)),
    ],
)
def test_a_raw_access_is_checked(code, pointer):
    def body(b, x, y, shared, t):
        b.ptr_store(b.ptr_add(y, t), b.ptr_load(pointer(b, x, shared, t), F32))

    assert simulate(per_lane(body), *arrays()).codes == [code]


@pytest.mark.parametrize(("step", "codes"), [(4, []), (2, ["misaligned"])])
def test_a_promised_alignment_is_checked(step, codes):
    def body(b, x, y, shared, t):
        b.emit("ptr_load", b.ptr_add(x, t * step), type=VectorType(F32, 2), align=16)

    assert simulate(per_lane(body), *arrays()).codes == codes


@pytest.mark.parametrize(("size", "codes"), [(512, []), (511, ["index-outside"])])
def test_all_of_a_blocks_shared_memory_is_one_buffer(size, codes):
    def body(b, x, y, _, t):
        reverse_rows(b, x, y, b.bitcast(b.compute("shared_base"), PtrType(F32)), t)
        b.ptr_load(b.compute("shared_base"), F32)

    kernel = per_lane(body)
    kernel.attrs["shared_bytes"] = size
    assert simulate(kernel, *arrays()).codes == codes


def test_masked_lanes_touch_nothing():
    def body(b, x, y, shared, t):
        mask = b.iota(8) + b.cast(t, I32) * 8 < 128
        row = b.ptr_load(b.ptr_add(x, t * 8), VectorType(F32, 8), mask)
        b.ptr_store(b.ptr_add(y, t * 8), row * 2, mask)

    x, y = arrays()
    assert simulate(per_lane(body), x, y).codes == []
    np.testing.assert_array_equal(y, x * 2)


@pytest.mark.parametrize(("atomic", "codes"), [(True, []), (False, ["race"])])
def test_an_atomic_flag_hands_data_over(atomic, codes):
    def body(b, x, y, shared, t):
        flag = b.symbol("flag", 4)
        with b.scf_if(b.cmp_eq(t, 0)):
            with b.loop(), b.scf_if(b.ptr_load(flag, I32, atomic=atomic) > 0):
                b.break_loop()
            b.ptr_store(y, b.ptr_load(shared, F32))
        with b.scf_if(b.cmp_eq(t, 9)):
            b.ptr_store(shared, b.ptr_load(x, F32))
            b.ptr_store(flag, b.const(1, I32), atomic=atomic)

    x, y = arrays()
    assert simulate(per_lane(body), x, y).codes == codes
    assert y[0] == x[0] * atomic


def emit_vector_ops(b, x, y, t):
    lanes = b.iota(8) * 3 + b.cast(t, I32)
    mask = lanes % 4 > 0
    v = b.gather(x, lanes, F32, mask)
    v = b.vec_insert(v, b.fold_lanes("max", v), t % 8)
    v = b.select(
        mask, b.fma(v, 2.0, b.vec_extract(v, (t + 3) % 8)), b.spread(b.cast(t, F32), 8)
    )
    bits = b.bitcast(v, VectorType(I32, 8)) >> 23
    packed = b.cast(b.bitcast(mask, U8), I32)
    table, own = b.data(bytes(range(7, 23))), b.stack(32)
    b.ptr_store(
        own,
        b.cast(bits + packed + b.cast(b.ptr_load(b.ptr_add(table, t), U8), I32), F32),
    )
    flipped = b.bitcast(b.cast(t * 17, U8), VectorType(I1, 8))
    b.scatter(
        b.ptr_add(y, t * 8),
        7 - b.iota(8),
        b.ptr_load(own, VectorType(F32, 8)) + v,
        flipped,
    )
    b.ptr_atomic("add", b.ptr_add(y, 127), b.cast(t, F32))


def test_vector_ops_agree_with_llvm():
    b = exported("f")
    x, y = b.param("x", PtrType(F32)), b.param("y", PtrType(F32))
    with b.scf_for(0, 15) as t:
        emit_vector_ops(b, x, y, t)
    expected = arrays()
    Native([b.kernel], host_cpu())("f", *expected)
    for kernel in (
        b.kernel,
        per_lane(lambda b, x, y, _, t: emit_vector_ops(b, x, y, t), 15),
    ):
        found = arrays()
        assert simulate(kernel, *found).codes == []
        np.testing.assert_array_equal(found[1], expected[1])


def test_every_op_is_simulated_or_refused_by_name():
    # Lane ops are lowered before the simulator sees a kernel.
    generic = {name for name in OPS if "." not in name} - LANE_OPS
    assert generic - HANDLERS.keys() == {"verbatim", "asm", "invoke", "intrinsic"}
    for kernel, words in (
        (build_tile_kernel(), "inline code: nop;"),
        (build_low_function(), "intrinsic ctpop"),
    ):
        with pytest.raises(cotile.CompileError, match=rf"{words}.*\[not-simulated\]"):
            sim.Simulator(kernel)
