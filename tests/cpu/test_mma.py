"""`mma` against float64, in each form that the CPU back end treats differently."""

import dataclasses
import itertools
import re

import numpy as np
import pytest
from support.cpus import PLAIN_CPUS
from support.memory import fenced

import cotile
from cotile.arch.cpu import CPUS, runnable_cpus
from cotile.backends.cpu.matmul import prepare_products
from cotile.ir import BF16, F16, F32, F64, FP8E4M3, I8, I32, I64, U8, U32, IRBuilder
from cotile.ir.arithmetic import dtype_of
from cotile.ir.text import to_text

RANDOM = np.random.default_rng(0)
SHAPES = [(1, 1, 1), (7, 19, 5), (50, 70, 33), (97, 129, 530), (0, 4, 4), (5, 6, 0)]
SHAPES += [(21, 28, 9), (21, 92, 600), (2, 75, 37), (75, 1, 37), (1, 40, 0)]


def integers(shape, dtype=np.float32):
    """Small enough that every product and sum is exact."""
    return RANDOM.integers(-3, 4, shape).astype(dtype)


def poisoned(shape, dtype=np.float32):
    return np.full(shape, 77, dtype)


def product(a, b):
    return a.astype(np.float64) @ b.astype(np.float64)


def build_gemm(
    tile=(24, 40, 16), types=(F32, F32, F32), start=0, between=None, **attrs
):
    """A tiled GEMM. `between(b, acc)` runs after each step of K."""
    operand, total, result = types
    b = IRBuilder("gemm", reuse=True)
    left, right = b.tensor("a", operand, "MK"), b.tensor("b", operand, "KN")
    out = b.tensor("c", result, "MN")
    (tm, tn, tk), (rows, columns, depth) = tile, map(b.size, "MNK")
    with b.parallel("block", b.cdiv(rows, tm), b.cdiv(columns, tn)) as (m, n):
        acc = b.alloc(total, [tm, tn], "frag")
        b.fill(acc, start)
        with b.scf_for(0, b.cdiv(depth, tk)) as k:
            tiles = [
                b.alloc(operand, shape, "shared") for shape in ([tm, tk], [tk, tn])
            ]
            b.copy(b.window(left, [m * tm, k * tk], [tm, tk]), tiles[0])
            b.copy(b.window(right, [k * tk, n * tn], [tk, tn]), tiles[1])
            b.tile_mma(acc, *tiles, **attrs)
            if between:
                between(b, acc)
        b.copy(acc, b.window(out, [m * tm, n * tn], [tm, tn]))
    return b.kernel


def check_shapes(gemm, operand=np.float32, result=np.float32, start=0):
    for m, n, k in SHAPES:
        a, b, c = (
            integers((m, k), operand),
            integers((k, n), operand),
            poisoned((m, n), result),
        )
        gemm(a, b, c)
        np.testing.assert_array_equal(c, (product(a, b) + start).astype(result))


@pytest.mark.parametrize("cpu", PLAIN_CPUS, ids=lambda cpu: cpu.name)
@pytest.mark.parametrize("tile", [(24, 40, 16), (13, 7, 5), (128, 600, 64)], ids=str)
def test_any_tile(cpu, tile):
    check_shapes(cotile.compile(build_gemm(tile), cpu=cpu.name).gemm)


def test_a_split_product_is_written_the_same_way_every_time():
    """The kernels stay alive, so that their values lie at different addresses."""
    kernels = [build_gemm() for _ in range(20)]
    (text,) = {to_text(prepare_products(kernel)) for kernel in kernels}
    assert "cotile_threads" in text


@pytest.mark.parametrize("other", ["avx512", "neon"])
def test_the_register_tiles_of_other_cpus(other, monkeypatch):
    """Their tile shapes and lane counts, in this machine's instructions."""
    host = PLAIN_CPUS[0]
    widths = {
        name: getattr(CPUS[other], name)
        for name in ("vector_bytes", "vector_registers")
    }
    runnable = dataclasses.replace(host, name=f"{other}-shapes", **widths)
    monkeypatch.setitem(CPUS, runnable.name, runnable)
    runnable_cpus.cache_clear()
    try:
        gemm = cotile.compile(build_gemm((48, 128, 32)), cpu=runnable.name).gemm
        check_shapes(gemm)
        a, b, c = integers((40, 50)).T, integers((70, 40)).T, poisoned((70, 50)).T
        gemm(a, b, c)
        np.testing.assert_array_equal(c, product(a, b))
    finally:
        runnable_cpus.cache_clear()


@pytest.mark.parametrize(
    ("cpu", "instruction", "register"),
    [("avx512", "vfmadd", "zmm"), ("avx2", "vfmadd", "ymm"), ("neon", "fmla", ".4s")],
)
def test_inner_loops_are_whole_vector_fmas_without_spills(cpu, instruction, register):
    asm = cotile.compile(build_gemm((96, 256, 32)), cpu=cpu).gemm.asm
    strips = "".join(re.findall(r"^\S*strip\.\d+:.*?^\.Lfunc_end", asm, re.M | re.S))
    loops = re.findall(r"^(\.LBB\w+):\n((?:\t.*\n)*?)\t\S+\t\1$", strips, re.MULTILINE)
    bodies = [body for _, body in loops if instruction in body]
    assert max(body.count(instruction) for body in bodies) >= 24
    for body in bodies:
        assert not re.search(r"%rsp|\[sp", body)
        assert all(register in line for line in body.split("\n") if instruction in line)


@pytest.mark.parametrize(
    "types",
    [
        (F16, F32, F32),
        (F16, F16, F16),
        (BF16, F32, BF16),
        (FP8E4M3, F32, F16),
        (F64, F64, F64),
        (I8, I32, I32),
        (I32, I64, I64),
    ],
    ids=str,
)
def test_element_types(types):
    gemm = cotile.compile(build_gemm(types=types)).gemm
    check_shapes(gemm, dtype_of(types[0]), dtype_of(types[2]))


def test_a_narrow_accumulator_rounds_when_it_is_read():
    a, b = np.float32([[2049]]), np.float32([[1]])
    c = poisoned((1, 1))
    cotile.compile(build_gemm(types=(F32, F16, F32))).gemm(a, b, c)
    assert c[0, 0] == 2048


def test_tf32_rounds_the_operands_only_when_asked():
    a, b = np.float32([[1 + 2**-12]]), np.float32([[1]])
    for tf32, expected in ((False, a[0, 0]), (True, 1)):
        c = poisoned((1, 1))
        cotile.compile(build_gemm(tf32=tf32)).gemm(a, b, c)
        assert c[0, 0] == expected


def test_an_accumulator_that_starts_above_zero():
    check_shapes(cotile.compile(build_gemm(start=5)).gemm, start=5)


def test_a_loop_that_reads_its_accumulator_keeps_its_steps():
    def negate(b, acc):
        with b.apply(*b.shape(acc)) as at:
            b.store(acc, at, -b.load(acc, at))

    a, b, c = integers((30, 48)), integers((48, 50)), poisoned((30, 50))
    cotile.compile(build_gemm(between=negate)).gemm(a, b, c)
    np.testing.assert_array_equal(c, product(a * np.repeat([-1, 1, -1], 16), b))


def test_copies_the_loop_the_fill_and_the_store_fold_into_one_op():
    effects = [
        op for op in prepare_products(build_gemm()).body.walk() if not op.is_pure
    ]
    (product,) = (
        op for op in effects if op.name not in ("assert", "parallel", "alloc", "invoke")
    )
    assert product.attrs["zeroed"]
    assert product.args("out")


def test_any_strides():
    gemm = cotile.compile(build_gemm()).gemm
    layouts = [
        np.asfortranarray,
        lambda x: np.repeat(x, 2, 1)[:, ::2],
        lambda x: x[::-1, ::-1].copy()[::-1, ::-1],
        lambda x: np.pad(x, 3)[3:-3, 3:-3],
    ]
    for position in range(3):
        for layout in layouts:
            arrays = [integers((45, 37)), integers((37, 90)), poisoned((45, 90))]
            arrays[position] = layout(arrays[position])
            gemm(*arrays)
            np.testing.assert_array_equal(arrays[2], product(*arrays[:2]))


@pytest.mark.parametrize("start", [0, 5])
def test_a_few_rows_or_columns_in_any_layout(cpu, start):
    """The operands end at a fence, which a register that overhangs would touch."""

    def laid_out(shape, transposed):
        flat = fenced(integers(shape).ravel())
        return flat.reshape(shape[::-1]).T if transposed else flat.reshape(shape)

    gemm = cotile.compile(build_gemm((70, 70, 16), start=start), cpu=cpu.name).gemm
    sizes = itertools.product((1, 3, 4), (1, 7, 8, 33, 70), (1, 21))
    sizes = [*sizes, (3, 9, 4099)]
    for (few, many, k), layout in itertools.product(sizes, np.ndindex(2, 2)):
        for m, n in ((few, many), (many, few)):
            a, b = map(laid_out, ((m, k), (k, n)), layout)
            gemm(a, b, c := poisoned((m, n)))
            np.testing.assert_array_equal(c, product(a, b) + start)


@pytest.mark.parametrize("operand", [F32, BF16, I8], ids=str)
def test_vectors_that_are_left_over_from_a_group(cpu, operand):
    """Whole lines and parts of lines, with and without a last band and a last piece."""
    total = F32 if operand.is_float else I32
    kernel = build_gemm((16, 1280, 16), (operand, total, total))
    gemm = cotile.compile(kernel, cpu=cpu.name).gemm
    sizes = itertools.product((1, 2, 5, 6, 7), (128, 201, 1400), (7, 64, 75))
    sizes = [*sizes, (1, 70, 8219), (2, 70, 2075)]
    for (m, n, k), transposed in itertools.product(sizes, (False, True)):
        a, flat = (
            integers((m, k), dtype_of(operand)),
            integers(k * n, dtype_of(operand)),
        )
        b = fenced(flat).reshape(n, k).T if transposed else fenced(flat).reshape(k, n)
        gemm(a, b, c := poisoned((m, n), dtype_of(total)))
        np.testing.assert_array_equal(c, product(a, b))


def test_panels_kept_from_one_call_do_not_reach_the_next():
    gemm = cotile.compile(build_gemm()).gemm
    a, b, c = integers((100, 20)), integers((20, 30)), poisoned((100, 30))
    for _ in range(3):
        b[:] = integers(b.shape)
        gemm(a, b, c)
        np.testing.assert_array_equal(c, product(a, b))


def test_more_panels_than_a_worker_keeps():
    a, b, c = integers((20, 9000)), integers((9000, 260)), poisoned((20, 260))
    cotile.compile(build_gemm((6, 256, 8))).gemm(a, b, c)
    np.testing.assert_array_equal(c, product(a, b))


@pytest.mark.parametrize(("m", "n"), [(30, 45), (2, 37), (21, 2)])
def test_nan_and_infinity_spread_as_in_numpy(m, n):
    a, b, c = integers((m, 21)), integers((21, n)), poisoned((m, n))
    a[1, 20], b[20, -1], b[0, 0] = np.inf, np.nan, -np.inf
    cotile.compile(build_gemm()).gemm(a, b, c)
    with np.errstate(invalid="ignore"):
        np.testing.assert_array_equal(c, (a[:, :, None] * b).sum(1))


def run_block(body, **arrays):
    """Run `body(b, *tensors)` as one block."""
    elems = {np.dtype(dtype_of(t)): t for t in (F16, F32, U8, U32)}
    b = IRBuilder("k", reuse=True)
    tensors = [b.tensor(name, elems[x.dtype], x.shape) for name, x in arrays.items()]
    with b.parallel("block", 1):
        body(b, *tensors)
    cotile.compile(b.kernel).k(*arrays.values())


def multiply_into(b, out, left, right, meta=None):
    acc = b.alloc(F32, b.shape(out), "frag")
    b.fill(acc, 0)
    b.tile_mma(acc, left, right, meta)
    b.copy(acc, out)


def test_the_zeros_beyond_an_edge_meet_infinity():
    def body(b, left, right, out):
        multiply_into(b, out, b.window(left, [-1, 0], [4, 3]), right)

    a, c = np.ones((2, 2), np.float32), poisoned((4, 2))
    run_block(body, a=a, b=np.float32([[1, 1], [2, 2], [3, np.inf]]), c=c)
    np.testing.assert_array_equal(
        c, [[0, np.nan], [3, np.nan], [3, np.nan], [0, np.nan]]
    )


def test_a_tile_keeps_its_values_when_its_source_changes():
    def body(b, left, right, out):
        tile = b.alloc(F32, b.shape(left), "shared")
        b.copy(left, tile)
        b.fill(left, 9)
        multiply_into(b, out, tile, right)

    a, b, c = integers((9, 9)), integers((9, 9)), poisoned((9, 9))
    expected = product(a, b)
    run_block(body, a=a, b=b, c=c)
    np.testing.assert_array_equal(c, expected)


def test_a_result_may_replace_its_operands():
    a = integers((40, 40))
    expected = product(a, a)
    run_block(lambda b, x: multiply_into(b, x, x, x), a=a)
    np.testing.assert_array_equal(a, expected)


def test_an_accumulator_may_be_an_operand_or_part_of_a_fragment():
    def body(b, x, out):
        whole = b.alloc(F32, [10, 20], "frag")
        b.copy(x, whole)
        part = b.window(whole, [0, 3], [10, 10])
        b.tile_mma(part, part, b.window(whole, [0, 10], [10, 10]))
        b.copy(whole, out)

    x, out = integers((10, 20)), poisoned((10, 20))
    run_block(body, x=x, out=out)
    x[:, 3:13] += product(x[:, 3:13], x[:, 10:])
    np.testing.assert_array_equal(out, x)


def test_operands_that_are_not_affine():
    def body(b, left, right, out):
        multiply_into(b, out, b.reshape(b.permute(left, 1, 0), [6, 10]), right)

    a, b, c = integers((4, 15)), integers((10, 7)), poisoned((6, 7))
    run_block(body, a=a, b=b, c=c)
    np.testing.assert_array_equal(c, product(a.T.reshape(6, 10), b))


@pytest.mark.parametrize("word", [np.uint8, np.uint32])
@pytest.mark.parametrize("depth", [32, 1088])
def test_sparse(word, depth):
    m, n = 101, 21
    kept = np.sort(RANDOM.random((m, depth // 4, 4)).argsort()[..., :2])
    nibbles = (kept[..., 0] | kept[..., 1] << 2).astype(np.uint8)
    meta = (nibbles[:, ::2] | nibbles[:, 1::2] << 4).view(word)
    a, b = integers((m, depth // 2), np.float16), integers((depth, n), np.float16)
    b[5, 0] = np.inf
    c = poisoned((m, n))
    run_block(
        lambda b, x, y, z, out: multiply_into(b, out, x, y, z), a=a, b=b, meta=meta, c=c
    )
    columns = (kept + 4 * np.arange(depth // 4)[:, None]).reshape(m, -1)
    with np.errstate(invalid="ignore"):
        np.testing.assert_array_equal(c, (a[..., None] * b[columns]).sum(1, np.float64))


def test_extents_that_differ_at_launch():
    b = IRBuilder("k")
    tensors = [
        b.tensor(name, F32, dims)
        for name, dims in zip("cab", ("MN", "MK", "LN"), strict=True)
    ]
    with b.parallel("block", 1):
        multiply_into(b, *tensors)
    with pytest.raises(cotile.LaunchError, match="differ in K: 3 and 4"):
        cotile.compile(b.kernel).k(poisoned((2, 2)), integers((2, 3)), integers((4, 2)))
