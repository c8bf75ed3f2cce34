"""Segments, promotion and merged stores keep a kernel's meaning at its edges."""

import numpy as np
import pytest

import cotile
from cotile.ir import F32, I32, I64, U32, IRBuilder, verify
from cotile.ir.arithmetic import dtype_of
from cotile.passes import mark_independent


def builder():
    return IRBuilder("k", reuse=True)


def innermost_loop(kernel):
    marked = mark_independent(kernel)
    verify(marked)
    return [op for op in marked.body.walk() if op.name == "for"][-1]


@pytest.mark.parametrize("type", [I32, U32, I64], ids=str)
def test_quotients_and_remainders_of_a_counter(type):
    b = builder()
    out = b.tensor("out", type, [3, 90])
    base, divisor = b.param("base", type), b.param("divisor", type)
    with b.scf_for(0, 90) as i:
        flat = base + b.cast(i, type)
        for row, value in enumerate((flat // divisor, flat % divisor, flat % 32)):
            b.store(out, [row, i], value)
    loop = innermost_loop(b.kernel)
    assert loop.arg("start").op.name == "get"
    run, dtype = cotile.compile(b.kernel).k, dtype_of(type)
    low, high = int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)
    for base in (0, 5, high - 40, low, max(low, -33)):
        for divisor in (1, 7, 50, high, *([-7] if low else [])):
            run(out := np.zeros((3, 90), dtype), base, divisor)
            flat, n = np.arange(90, dtype=dtype) + dtype.type(base), dtype.type(divisor)
            rest = np.fmod(flat, n)
            np.testing.assert_array_equal(
                out, [(flat - rest) // n, rest, np.fmod(flat, 32)]
            )


def test_a_zero_divisor_fails_only_where_it_divides():
    b = builder()
    out, divisor = b.tensor("out", I64, [40]), b.param("divisor", I64)
    with b.scf_for(0, 40) as i, b.scf_if(b.load(out, [i]) > 0):
        b.store(out, [i], i // divisor)
    run, out = cotile.compile(b.kernel).k, np.zeros(40, np.int64)
    run(out, 0)
    out[33] = 1
    with pytest.raises(cotile.LaunchError, match="zero"):
        run(out, 0)


def test_a_flat_index_becomes_independent():
    b = builder()
    x = b.tensor("x", F32, ["M", "N"])
    with b.scf_for(0, b.size("M") * b.size("N")) as i:
        b.store(x, [i // b.size("N"), i % b.size("N")], b.cast(i, F32))
    assert innermost_loop(b.kernel).attrs["independent"]
    for shape in ((7, 37), (5, 1), (3, 0)):
        cotile.compile(b.kernel).k(x := np.full(shape, np.nan, np.float32))
        np.testing.assert_array_equal(x.ravel(), np.arange(x.size))


def test_an_empty_loop_does_not_touch_its_accumulator():
    b = builder()
    x, total = b.tensor("x", I32, ["K"]), b.tensor("total", I32, [1])
    at = b.param("at", I64)
    with b.scf_for(0, b.size("K")) as k:
        b.store(total, [at], b.load(total, [at]) + b.load(x, [k]))
    assert "store" not in [op.name for op in innermost_loop(b.kernel).walk()]
    run, total = cotile.compile(b.kernel).k, np.ones(1, np.int32)
    run(np.zeros(0, np.int32), total, 10**9)
    run(np.arange(100, dtype=np.int32), total, 0)
    assert total == [4951]
    with pytest.raises(cotile.LaunchError, match="index 1 is outside"):
        run(np.ones(1, np.int32), total, 1)


def test_an_accumulator_beyond_an_edge_keeps_reading_zero():
    b = builder()
    seen, total = b.tensor("seen", I32, [3]), b.tensor("total", I32, ["N"])
    view = b.window(total, [1], [1])
    with b.scf_for(0, 3) as k:
        b.store(view, [0], b.load(view, [0]) + 1)
        b.store(seen, [k], b.load(view, [0]))
    run, seen = cotile.compile(b.kernel).k, np.zeros(3, np.int32)
    for size, expected in ((2, [1, 2, 3]), (1, [0, 0, 0])):
        run(seen, np.zeros(size, np.int32))
        assert seen.tolist() == expected


def test_stores_in_every_branch_become_one():
    b = builder()
    x = b.tensor("x", I32, ["N"])
    with b.scf_for(0, b.size("N")) as i:
        value = b.load(x, [i])
        negative, other = b.scf_if_else(value < 0)
        with negative:
            b.store(x, [i], -1)
        with other:
            for side, sign in zip(b.scf_if_else(value > 0), (1, 0), strict=True):
                with side:
                    b.store(x, [i], sign)
    assert [op.name for op in innermost_loop(b.kernel).walk()].count("store") == 1
    data = np.arange(-30, 30, dtype=np.int32) * 7 % 5 - 2
    cotile.compile(b.kernel).k(x := data.copy())
    np.testing.assert_array_equal(x, np.sign(data))
