"""Copies, fills, reductions and the checks on element accesses."""

from itertools import product

import numpy as np
import pytest
from support.cpus import PLAIN_CPUS

import cotile
from cotile.ir import BF16, F16, F32, F64, I1, I8, I16, I32, I64, IRBuilder
from cotile.ir.arithmetic import dtype_of


def numbered(shape, elem=F32):
    return (np.arange(np.prod(shape)) % 101).reshape(shape).astype(dtype_of(elem))


@pytest.mark.parametrize("cpu", PLAIN_CPUS, ids=lambda cpu: cpu.name)
@pytest.mark.parametrize(
    ("source", "target"),
    [(F32, F32), (F16, F32), (F32, BF16), (I8, I8), (I16, F64), (I32, I1), (I1, F32)],
)
def test_a_transposing_copy_converts(cpu, source, target):
    b = IRBuilder("k")
    src, dst = b.tensor("src", source, "MN"), b.tensor("dst", target, "NM")
    with b.parallel("block", 1):
        b.copy(b.permute(src, 1, 0), dst)
    kernel = cotile.compile(b.kernel, cpu=cpu.name).k
    for shape in [(3, 50), (16, 16), (37, 21), (0, 5)]:
        x, y = numbered(shape, source), np.ones(shape[::-1], dtype_of(target))
        kernel(x, y)
        np.testing.assert_array_equal(y, x.T.astype(y.dtype))


@pytest.mark.parametrize("cpu", PLAIN_CPUS, ids=lambda cpu: cpu.name)
@pytest.mark.parametrize("step", [1, 2, 3, 4, 5])
def test_a_stepped_copy_of_any_width_zeroes_its_margins(cpu, step):
    source = f"""
        __co__ void k(global f16 [M, N] x, global f32 [M, W] y, int left) {{
          parallel by 1 : block {{
            y.at(0, 0) = x.at(0, 0);  // Both now have rows of stride 1.
            copy(y, x.view(M, W * {step}).from(0, -left).every(1, {step}).view(M, W));
          }}
        }}"""
    kernel = cotile.compile(source, cpu=cpu.name).k
    for width in [*range(1, 20), 32, 33, 70]:
        for left, spare in [(0, 1), (0, step), (2 * step + 1, -3)]:
            x = numbered((3, max((width - 1) * step + spare, 1)), F16)
            y = np.full((3, width), np.nan, np.float32)
            kernel(x, y, left)
            padded = np.pad(x, ((0, 0), (left, width * step)))
            np.testing.assert_array_equal(y, padded[:, ::step][:, :width])


def test_a_step_must_be_positive():
    source = "__co__ f32 k(f32 [N] x, int n) { return x.every(n).at(0); }"
    with pytest.raises(cotile.LaunchError, match="a step is 0"):
        cotile.compile(source).k(numbered(4), 0)


def test_overlapping_rows_read_zeros_beyond_their_line():
    source = """
        __co__ void k(global f32 [1, N] x, global f32 [M, W] y, int step, int start) {
          parallel by 1 : block dma.copy x.view(M, W : step, 1).from(0, start) => y;
        }"""
    kernel, x = cotile.compile(source).k, numbered((1, 40)) + 1
    for step, start, width in product([-3, 0, 1, 6], [-60, -7, 0, 30, 45], [1, 9, 50]):
        y = np.full((8, width), np.nan, np.float32)
        kernel(x, y, step, start)
        places = start + step * np.arange(8)[:, None] + np.arange(width)
        np.testing.assert_array_equal(y, np.pad(x[0], 200)[places + 200])


def test_a_copy_within_one_buffer_reads_before_it_writes():
    b = IRBuilder("k")
    x = b.tensor("x", F32, [100])
    with b.parallel("block", 1):
        b.copy(b.window(x, [0], [99]), b.window(x, [1], [99]))
    data = numbered([100])
    cotile.compile(b.kernel).k(data)
    np.testing.assert_array_equal(data, [0, *range(99)])


def test_a_smaller_source_leaves_zeros():
    b = IRBuilder("k")
    src, dst = b.tensor("src", F32, "MN"), b.tensor("dst", F32, [9, 9])
    with b.parallel("block", 1):
        b.copy(src, dst)
    x, y = numbered([4, 7]), np.full((9, 9), np.nan, np.float32)
    cotile.compile(b.kernel).k(x, y)
    np.testing.assert_array_equal(y, np.pad(x, ((0, 5), (0, 2))))


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("elem", [F32, F16, I32])
@pytest.mark.parametrize(
    ("kind", "function"), [("add", np.sum), ("max", np.max), ("min", np.min)]
)
def test_reductions_see_zeros_beyond_an_edge(kind, function, elem, axis):
    b = IRBuilder("k")
    src, dst = b.tensor("src", elem, "MN"), b.tensor("dst", elem, [20 if axis else 37])
    with b.parallel("block", 1):
        b.reduce(kind, dst, b.window(src, [0, 0], [20, 37]), axis)
    x, y = (
        numbered([19, 35], elem) % 7 + 1,
        np.full(20 if axis else 37, 99, dtype_of(elem)),
    )
    cotile.compile(b.kernel).k(x, y)
    np.testing.assert_array_equal(y, function(np.pad(x, ((0, 1), (0, 2))), axis))


@pytest.mark.parametrize("index", [-1, 5, 1 << 40])
def test_an_index_outside_fails_the_launch(index):
    b = IRBuilder("k")
    x, at = b.tensor("x", F32, "N"), b.param("at", I64)
    with b.parallel("block", 1):
        b.store(x, [at], 1)
    message = f"index {index} is outside axis 0 of 'x', whose extent is 5"
    with pytest.raises(cotile.LaunchError, match=message):
        cotile.compile(b.kernel).k(np.zeros(5, np.float32), index)


def test_a_provable_index_costs_no_check():
    b = IRBuilder("k")
    x = b.tensor("x", F32, "N")
    with b.parallel("block", b.cdiv(b.size("N"), 64)) as (p,), b.scf_for(0, 64) as i:
        at = p * 64 + i
        with b.scf_if(at < b.size("N")):
            b.store(x, [at], 1)
    assert "is outside axis" not in cotile.compile(b.kernel).k.llvm


def test_integer_division_by_zero_fails_the_launch():
    b = IRBuilder("k")
    b.ret(b.param("a", I32) % b.param("b", I32))
    kernel = cotile.compile(b.kernel).k
    assert kernel(-7, 2) == -1
    with pytest.raises(cotile.LaunchError, match="cannot divide 7 by zero"):
        kernel(7, 0)


def test_a_buffer_too_large_for_memory_fails_the_launch():
    b = IRBuilder("k")
    x, n = b.tensor("x", F32, [4, 4]), b.param("n", I64)
    with b.parallel("block", 1):
        tile = b.alloc(F32, [n, n], "shared")
        b.copy(x, tile)
        b.copy(b.window(tile, [0, 0], [4, 4]), x)
    with pytest.raises(cotile.LaunchError, match="memory"):
        cotile.compile(b.kernel).k(numbered([4, 4]), 1 << 32)
