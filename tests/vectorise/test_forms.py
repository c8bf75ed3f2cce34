"""Which form a loop takes, with NumPy as the reference for its result."""

import numpy as np
import pytest
from support.lanes import module_text
from support.loops import TARGETS, Function, main_loop, vector_ops

from cotile.arch.cpu import CPUS
from cotile.backends.llvm.codegen import compile_assembly
from cotile.ir import F32, F64, I32, I64, VectorType, verify
from cotile.ir.arithmetic import dtype_of
from cotile.ir.types import SCALAR_TYPES

every_cpu = pytest.mark.parametrize("cpu", TARGETS, ids=lambda cpu: cpu.name)
AVX2 = CPUS["avx2"]


def numbers(*shape):
    return np.random.default_rng(0).standard_normal(shape, np.float32)


def reduction(kind, type=F32, **flags):
    f = Function(type, type)
    b, (x, out) = f.b, f.arrays
    total = b.var(f.load(out, 0))
    with b.scf_for(0, f.n, independent=True, **flags) as i:
        value = f.load(x, i)
        f.update(total, kind, b.math("sqrt", value) if kind == "add" else value)
    f.store(out, 0, b.get(total))
    return f


def naive_matmul():
    f = Function(F32, F32, F32)
    b, (x, y, z) = f.b, f.arrays
    with b.scf_for(0, 5, independent=True) as i:  # noqa: SIM117
        with b.scf_for(0, f.n, independent=True) as j:
            total = b.var(b.const(0, F32))
            with b.scf_for(0, f.m, independent=True) as k:
                product = f.load(x, i * f.m + k) * f.load(y, k * f.n + j)
                f.update(total, "add", product)
            f.store(z, i * f.n + j, b.get(total))
    return f


@every_cpu
def test_a_sequential_sum_keeps_its_order(cpu):
    f, x = reduction("add"), np.exp(numbers(1003) * 8)
    out = np.zeros(1, np.float32)
    f.compile(cpu)(len(x), 0, x, out)
    assert "math" in vector_ops(f.vectorised(cpu))
    assert out[0] == np.cumsum(np.sqrt(x))[-1] != np.sqrt(x).sum(dtype=np.float64)


@every_cpu
def test_a_free_sum_has_several_accumulators(cpu):
    f, x = reduction("add", reorder=True), np.abs(numbers(1003))
    out = np.ones(1, np.float32)
    f.compile(cpu)(len(x), 0, x, out)
    sums = [op.value.type for op in f.vectorised(cpu).body.walk() if op.name == "add"]
    assert max(t.count for t in sums if isinstance(t, VectorType)) > cpu.lanes(4)
    assert out[0] == pytest.approx(1 + np.sqrt(x.astype(np.float64)).sum(), rel=1e-6)


@every_cpu
@pytest.mark.parametrize("type", [F32, F64], ids=str)
@pytest.mark.parametrize("kind", ["min", "max"])
def test_extremes_keep_nan_and_the_sign_of_zero(cpu, type, kind):
    run, dtype = reduction(kind, type).compile(cpu), dtype_of(type)
    ordered = [-np.inf, -2.0, -1e-40, -0.0, 0.0, 1e-40, 3.0, np.inf]
    ranking = [*(ordered if kind == "max" else ordered[::-1]), np.nan, -np.nan]
    for rank, winner in enumerate(ranking):
        for loser in ranking[:rank]:
            for place in (0, 1, 40, 74):
                data = np.full(75, loser, dtype)
                data[place] = winner
                run(74, 0, data[1:], data[:1])
                expected = dtype.type(winner)
                assert repr(data[0]) == repr(expected), (loser, place)


@every_cpu
def test_a_naive_matmul_runs_across_its_columns(cpu):
    f, x, y = naive_matmul(), numbers(5, 9), numbers(9, 77)
    z = np.full((5, 77), np.nan, np.float32)
    f.compile(cpu)(77, 9, x, y, z)
    np.testing.assert_allclose(z, x.astype(np.float64) @ y, atol=1e-5)
    assert {"mul", "ptr_store"} <= vector_ops(f.vectorised(cpu))
    assert not {"gather", "insert", "extract"} & vector_ops(f.vectorised(cpu))


@pytest.mark.parametrize("type", SCALAR_TYPES, ids=str)
def test_every_element_type(type):
    f = Function(type, type)
    b, (x, y) = f.b, f.arrays
    with b.scf_for(0, f.n, independent=True) as i, b.scf_if(i < f.m):
        new, old = f.load(x, i), f.load(y, i)
        f.store(y, i, b.select(new > old, new, old))
    assert "select" in vector_ops(f.vectorised(TARGETS[0]))
    x, y = np.random.default_rng(0).choice(
        [0, 1] if type.bits < 3 else [1, 2], (2, 150)
    )
    x, y = (np.asarray(v, np.float32).astype(dtype_of(type)) for v in (x, y))
    expected = y.copy()
    f.compile(TARGETS[0], vector=False)(150, 139, x, expected)
    f.compile(TARGETS[0])(150, 139, x, y)
    assert y.tobytes() == expected.tobytes()


@every_cpu
def test_a_clamped_index_is_contiguous_between_its_limits(cpu):
    f = Function(F32, F32)
    b, (x, y) = f.b, f.arrays
    with b.scf_for(0, f.n, independent=True) as i:
        f.store(y, i, f.load(x, b.max(i - 3, 0)) - f.load(x, b.min(i + 2, f.m)))
    assert "gather" not in {op.name for op in main_loop(f.vectorised(cpu))}
    run, x, y, i = f.compile(cpu), numbers(110), numbers(100), np.arange(100)
    for m in (0, 17, 66, 99, 109):
        run(100, m, x, y)
        np.testing.assert_array_equal(y, x[(i - 3).clip(0)] - x[(i + 2).clip(max=m)])


@every_cpu
def test_iterations_without_an_effect_are_skipped(cpu):
    f = Function(F32)
    b, (y,) = f.b, f.arrays
    with (
        b.scf_for(0, f.n, independent=True) as i,
        b.scf_if((i >= f.m) & (i < f.m + 45)),
    ):
        f.store(y, i - f.m, 1.0)
    y = np.zeros(50, np.float32)
    f.compile(cpu)(2**40, 2**39 + 3, y)
    np.testing.assert_array_equal(y, np.arange(50) < 45)


@every_cpu
def test_one_lane_stores_to_an_address_that_all_share(cpu):
    f = Function(F32, F32)
    b, (x, y) = f.b, f.arrays
    with b.scf_for(0, f.n, independent=True) as i:
        value = b.math("sqrt", f.load(x, i))
        with b.scf_if(b.cmp_eq(i, f.m)):
            f.store(y, 0, value)
    run, x = f.compile(cpu), np.arange(50, dtype=np.float32) ** 2
    for m in (0, 19, 49, 50):
        y = np.full(1, -1, np.float32)
        run(50, m, x, y)
        assert y[0] == (m if m < 50 else -1)


def running_total(f, i, cell):
    f.update(cell, "add", f.load(f.arrays[0], i))
    f.store(f.arrays[0], i, f.b.get(cell))


def mixed_updates(f, i, cell):
    f.update(cell, "add", f.load(f.arrays[0], i))
    f.update(cell, "max", 3)


def early_exit(f, i, cell):
    with f.b.scf_if(f.load(f.arrays[0], i) > 0):
        f.b.break_loop()
    f.store(f.arrays[0], i, 1)


def alternating_sum(f, i, cell):
    f.b.set(cell, f.load(f.arrays[0], i) - f.b.get(cell))


def atomic(f, i, cell):
    f.b.ptr_atomic("add", f.b.ptr_add(f.arrays[0], i), f.b.const(1, I32))


def already_vectors(f, i, cell):
    f.b.ptr_store(f.b.ptr_add(f.arrays[0], i * 8), f.b.iota(8))


def native_call(f, i, cell):
    f.store(f.arrays[0], i, f.b.cast(f.b.invoke("labs", [i], I64), I32))


@pytest.mark.parametrize(
    "body",
    [
        running_total,
        mixed_updates,
        early_exit,
        alternating_sum,
        atomic,
        already_vectors,
        native_call,
    ],
)
def test_what_stays_scalar(body):
    f = Function(I32)
    cell = f.b.var(f.b.const(0, I32))
    with f.b.scf_for(0, f.n, independent=True) as i:
        body(f, i, cell)
    assert f.vectorised(AVX2) is f.b.kernel


def test_a_loop_that_is_not_marked_stays_scalar():
    f = Function(I32)
    with f.b.scf_for(0, f.n) as i:
        f.store(f.arrays[0], i, 1)
    assert f.vectorised(AVX2) is f.b.kernel


@pytest.mark.parametrize(
    ("name", "register"), [("avx512", "zmm"), ("avx2", "ymm"), ("neon", ".4s")]
)
def test_each_instruction_set_gets_its_widest_registers(name, register):
    cpu = CPUS[name]
    function = naive_matmul().vectorised(cpu)
    verify(function)
    assert register in compile_assembly(module_text([function], cpu), cpu)


@pytest.mark.parametrize("type", [F32, I32, F64], ids=str)
def test_a_choice_in_place_is_not_a_masked_store_on_avx2(type):
    f = Function(type)
    b, (x,) = f.b, f.arrays
    with b.scf_for(0, 64, independent=True) as i:
        f.store(x, i, b.select(i > f.m, 7, f.load(x, i)))
    assembly = compile_assembly(module_text([f.vectorised(AVX2)], AVX2), AVX2)
    assert "blendv" in assembly
    assert "maskmov" not in assembly
