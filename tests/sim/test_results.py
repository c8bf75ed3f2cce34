"""The simulator computes what NumPy, a model of threads and the CPU target do."""

import itertools
import re

import numpy as np
import pytest
from support import thread_programs
from support.generator import Program, compare_with_cpu
from support.paths import EXAMPLES, ROOT
from support.simulation import kernels_of, simulate
from support.tensors import random
from support.thread_model import run_model

import cotile
from cotile import ir
from cotile.cli.inputs import make_inputs
from cotile.ir.arithmetic import dtype_of, evaluate
from cotile.ir.ops.scalar import OPERATORS
from cotile.ir.types import SCALAR_TYPES, integer_range
from cotile.sim.pure import function_of

pytestmark = pytest.mark.filterwarnings("error::cotile.KernelWarning")


@pytest.mark.parametrize("seed", range(100))
def test_a_generated_program_agrees_with_the_cpu(seed):
    assert compare_with_cpu(Program(seed)) == []


def test_the_generator_covers_the_tile_ops_and_types():
    ops = [op for seed in range(300) for op in Program(seed).kernel.body.walk()]
    wanted = "window permute reshape strided choose copy fill mma reduce apply atomic"
    wanted += " if for loop break continue exit barrier await trigger bind wait"
    assert {op.name for op in ops} >= set(wanted.split())
    assert any(op.name == "mma" and op.args("meta") for op in ops)
    copies = [op for op in ops if op.name == "copy"]
    assert {op.arg("dst").elem for op in copies} >= set(SCALAR_TYPES)


@pytest.mark.parametrize("first", range(0, 150, 30))
def test_divergent_threads_give_what_the_model_does(first):
    sizes = thread_programs.THREADS, thread_programs.SUMS
    for seed in range(first, first + 30):
        data = np.random.default_rng(seed).integers(0, 50, thread_programs.DATA)
        found, expected = ([np.zeros(n, np.int64) for n in sizes] for _ in range(2))
        run_model(thread_programs.build_program(seed, model=True), data, *expected)
        assert simulate(thread_programs.build_program(seed), data, *found).codes == []
        np.testing.assert_array_equal(np.concatenate(found), np.concatenate(expected))


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("*.co")), ids=lambda p: p.stem)
def test_an_example_is_sound_and_agrees_with_the_cpu(path):
    for simulated, native in zip(
        cotile.load(path, "sim"), cotile.load(path), strict=True
    ):
        kernel = native.definition
        names = {
            dim
            for param in kernel.params
            for dim in param.dims
            if str(dim).isidentifier()
        }
        sizes = dict(zip(sorted(names), itertools.cycle([200, 70, 264])))
        found, expected = (
            make_inputs(kernel, native.code.written, sizes, {}, 0) for _ in range(2)
        )
        results = simulated(**found), native(**expected)
        for pair in (*zip(found.values(), expected.values(), strict=True), results):
            if pair[0] is not None:
                np.testing.assert_allclose(*map(np.float64, pair), rtol=2e-3, atol=1e-3)


@pytest.mark.parametrize(
    "path", sorted((ROOT / "tests/lang/printing").glob("*.co")), ids=lambda p: p.stem
)
def test_the_language_tests_print_what_they_say(path, capsys):
    text = path.read_text(encoding="utf-8")
    for kernel in kernels_of(text):
        assert kernel.params or simulate(kernel).error is None
    printed = [line.rstrip() for line in capsys.readouterr().out.splitlines()]
    assert printed == re.findall(r"// prints: ?(.*)", text)


@pytest.mark.parametrize("elem", [t for t in SCALAR_TYPES if t.is_integer], ids=str)
def test_shortcuts_on_integers_follow_the_arithmetic_table(elem):
    b, (low, high) = ir.IRBuilder("k"), integer_range(elem)
    x, y = b.param("x", elem), b.param("y", elem)
    numbers = sorted({low, low + 1, 0, 1, high // 2, high - 1, high, max(low, -1)})
    left, right = np.array(list(itertools.product(numbers, repeat=2)), dtype_of(elem)).T
    for name in sorted(OPERATORS - {"neg", "abs", "not", "fma"}):
        function = function_of(b.emit(name, x, y))
        expected = evaluate(name, elem, left, right).tolist()
        assert list(map(function, left.tolist(), right.tolist())) == expected, name
        assert function(left, right).tolist() == expected, name


@pytest.mark.parametrize("target", ["sim", "cpu"])
def test_the_zeros_after_a_smaller_source_are_converted_like_the_rest(target):
    b, y = ir.IRBuilder("k"), np.zeros(2, dtype_of(ir.E8M0))
    source, scales = b.tensor("x", ir.F32, [1]), b.tensor("y", ir.E8M0, [2])
    with b.parallel("block", 1):
        b.copy(source, scales)
    cotile.compile(b.kernel, target).k(np.array([4], np.float32), y)
    np.testing.assert_array_equal(y.astype(np.float32), [4, np.nan])


def test_a_copy_reads_its_whole_source_before_it_writes():
    (kernel,) = kernels_of("""__co__ void k(s32 [4] x) {
      parallel by 1 : block dma.copy x.view(3).from(0) => x.view(3).from(1);
    }""")
    x = np.arange(4, dtype=np.int32)
    assert simulate(kernel, x).codes == []
    assert x.tolist() == [0, 0, 1, 2]


def product(elem, total, a, b_values, *, meta=None, **attrs):
    b = ir.IRBuilder("k")
    arrays = [np.array(x, dtype_of(elem)) for x in (a, b_values)]
    arrays += [np.zeros((len(a), len(b_values[0])), np.float32)]
    x, y, out = (
        b.tensor(n, t, v.shape)
        for n, t, v in zip("abc", (elem, elem, ir.F32), arrays, strict=True)
    )
    if meta is not None:
        arrays.append(np.array(meta, np.uint8))
        meta = b.tensor("meta", ir.U8, arrays[-1].shape)
    with b.parallel("block", 1):
        acc = b.alloc(total, arrays[2].shape, "frag")
        b.fill(acc, 0)
        for _ in range(3):
            b.tile_mma(acc, x, y, meta, **attrs)
        b.copy(acc, out)
    assert simulate(b.kernel, *arrays).codes == []
    return arrays[2].tolist()


def test_an_accumulator_is_held_in_f32_and_rounded_when_read():
    # Rounded after each product, the sum would be 3 * 2048.
    assert product(ir.F16, ir.F16, [[2048, 1]], [[1], [1]]) == [[6148.0]]


def test_tf32_rounds_the_operands_only_when_asked():
    operands = [[1 + 2**-12]], [[1]]
    assert product(ir.F32, ir.F32, *operands) == [[3 + 3 * 2**-12]]
    assert product(ir.F32, ir.F32, *operands, tf32=True) == [[3.0]]


def test_a_sparse_product_does_not_touch_what_it_skips():
    column = [[1], [np.inf], [np.nan], [10], [np.inf], [100], [1000], [np.inf]]
    meta = [[(0 | 3 << 2) | (1 | 2 << 2) << 4]]
    assert product(ir.F16, ir.F32, [[1, 2, 3, 4]], column, meta=meta) == [[3 * 4321]]


@pytest.mark.parametrize("steps", [0, 1, 3, 4, 5, 9])
def test_the_hopper_example_at_any_trip_count(steps):
    a, b = (random(n, max(64 * steps - 7, 0), dtype=np.float16) for n in (130, 40))
    c = np.full((130, 40), np.nan, np.float16)
    cotile.load(EXAMPLES / "matmul_hopper.co", "sim").matmul(a, b, c)
    np.testing.assert_allclose(c, a.astype(np.float32) @ b.T, rtol=2e-3, atol=1e-3)
