"""Checks and edges: what the main loop is spared, and what a failure reports."""

import numpy as np
import pytest
from support.loops import TARGETS, Function, main_loop
from support.memory import fenced

from cotile.ir import F16, F32, I8, I32, U32
from cotile.ir.arithmetic import dtype_of

pytestmark = pytest.mark.parametrize("cpu", TARGETS, ids=lambda cpu: cpu.name)


def checked(f, index, extent):
    f.b.require(index >= 0, index)
    f.b.require(index < extent, index)
    return index


def test_the_main_loop_has_neither_checks_nor_masks(cpu):
    f = Function(F32, F32)
    b, (x, y) = f.b, f.arrays
    with b.scf_for(0, f.n, independent=True) as i, b.scf_if((i >= 2) & (i < f.m)):
        f.store(y, checked(f, i, f.n), f.load(x, checked(f, i - 2, f.m)))
    ops = main_loop(f.vectorised(cpu))
    assert not [op for op in ops if op.name in ("assert", "if")]
    assert all(
        not op.args("mask") for op in ops if op.name in ("ptr_load", "ptr_store")
    )


@pytest.mark.parametrize("function", ["floor", "exp"])
def test_the_first_iteration_to_fail_is_reported(cpu, function):
    f = Function(F32, F32)
    b, (x, y) = f.b, f.arrays
    with b.scf_for(0, f.n, independent=True) as i:
        near = f.load(x, checked(f, i + 1, f.m))
        # This fails sooner, though it comes later in the body, and with its own number.
        b.require(i + 3 < f.m, 1000 + i)
        f.store(y, i, b.math(function, near))
    run = f.compile(cpu)
    for m in range(2, 80):
        y = np.full(70, -1, np.float32)
        failure = run(70, m, fenced(np.zeros(m, np.float32)), y)
        done = min(max(m - 3, 0), 70)
        assert failure == (None if done == 70 else 1000 + done)
        assert np.flatnonzero(y >= 0).tolist() == list(range(done))


def test_a_check_under_a_branch_counts_only_where_it_is_taken(cpu):
    f = Function(F32, F32)
    b, (x, y) = f.b, f.arrays
    with b.scf_for(0, f.n, independent=True) as i, b.scf_if(f.load(y, i) > 0.0):
        f.store(y, i, f.load(x, checked(f, i - 5, f.m)))
    run, x = f.compile(cpu), fenced(np.arange(40, dtype=np.float32))
    for stray in (None, 0, 4, 45, 63):
        y = np.zeros(64, np.float32)
        y[5:45] = 1
        if stray is not None:
            y[stray] = 1
        assert run(64, 40, x, y) == (None if stray is None else stray - 5)
        assert stray is not None or (y[5:45] == x).all()


def test_a_loaded_index_is_checked_before_it_is_used(cpu):
    f = Function(I32, F32, F32)
    b, (at, x, y) = f.b, f.arrays
    with b.scf_for(0, f.n, independent=True) as i:
        index = checked(f, b.index(f.load(at, i)), f.m)
        f.store(y, i, b.math("sqrt", f.load(x, index)))
    assert f.vectorised(cpu) is not b.kernel
    run, x = f.compile(cpu), fenced(np.arange(10, dtype=np.float32))
    for place in (0, 13, 36):
        at, y = np.arange(37, dtype=np.int32) % 10, np.zeros(37, np.float32)
        assert run(37, 10, at, x, y) is None
        np.testing.assert_array_equal(y, np.sqrt(x[at]))
        at[place:] = np.arange(37 - place) + 10**9
        assert run(37, 10, at, x, y) == 10**9


def test_a_check_that_an_inner_counter_reaches(cpu):
    f = Function(F32, F32)
    b, (x, y) = f.b, f.arrays
    with b.scf_for(0, 32, independent=True) as i:
        total = b.var(b.const(0, F32))
        with b.scf_for(0, f.n) as k:
            f.update(total, "add", f.load(x, checked(f, k * 32 + i, f.m)))
        f.store(y, i, b.get(total))
    run, y = f.compile(cpu), np.zeros(32, np.float32)
    for m in (96, 95, 70, 64, 3):
        failure = run(3, m, fenced(np.ones(m, np.float32)), y)
        indices = np.arange(96).reshape(3, 32).T.ravel()
        assert failure == next(iter(indices[indices >= m]), None)


@pytest.mark.parametrize("type", [F32, F16, I8], ids=str)
@pytest.mark.parametrize("stride", [1, -1, 2, 3])
def test_nothing_beyond_an_edge_is_touched(cpu, type, stride):
    f = Function(type, type)
    b, (x, y) = f.b, f.arrays
    with b.scf_for(-3, f.n, independent=True) as i, b.scf_if((i >= 0) & (i < f.m)):
        at = i * stride if stride > 0 else f.m - 1 - i
        f.store(y, i, b.arith("neg", f.load(x, at)))
    run = f.compile(cpu)
    for m in (1, 5, 16, 29, 64, 67):
        data = np.arange((m - 1) * abs(stride) + 1).astype(dtype_of(type))
        for side in ("before", "after"):
            y = fenced(np.ones(m, data.dtype), side)
            run(80, m, fenced(data, side), y)
            np.testing.assert_array_equal(y, -data[::stride])


@pytest.mark.parametrize("type", [I32, U32, I8], ids=str)
def test_a_narrow_index_that_wraps_within_the_loop(cpu, type):
    f = Function(F32)
    b, (y,) = f.b, f.arrays
    with b.scf_for(0, f.n, independent=True) as i:
        index = b.index(b.cast(i, type) + b.cast(f.m, type))
        f.store(y, i, b.cast(index > 50, F32))
    run, limit = f.compile(cpu), np.iinfo(dtype_of(type)).max
    for m in (0, limit - 21):
        y = np.zeros(60, np.float32)
        run(60, m, y)
        np.testing.assert_array_equal(
            y, (np.arange(60) + m).astype(dtype_of(type)) > 50
        )


@pytest.mark.parametrize("m", [2**63 - 11, -(2**63), -(2**63) + 5, 2**53, -7])
def test_an_offset_near_the_end_of_64_bits(cpu, m):
    f = Function(F32)
    b, (y,) = f.b, f.arrays
    with b.scf_for(0, f.n, independent=True) as i, b.scf_if(i + f.m >= 0):
        f.store(y, i, 1.0)
    y = np.zeros(50, np.float32)
    f.compile(cpu)(50, m, y)
    np.testing.assert_array_equal(y, np.arange(50) + np.int64(m) >= 0)
