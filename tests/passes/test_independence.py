"""Which loops are marked independent."""

import pytest

from cotile.ir import F32, I32, IRBuilder
from cotile.passes import mark_independent


def marks(kernel):
    """The flag of each loop, by the name of its counter."""
    loops = [op for op in mark_independent(kernel).body.walk() if op.name == "for"]
    return {op.body.args[0].name: op.attrs["independent"] for op in loops}


def builder():
    return IRBuilder("k", reuse=True)


@pytest.mark.parametrize(
    ("written", "read", "expected"),
    [
        (lambda i, k, n: i, lambda i, k, n: i, "i"),
        (lambda i, k, n: n - i, lambda i, k, n: n - i, "i"),
        (lambda i, k, n: i + 1, lambda i, k, n: i, ""),
        (lambda i, k, n: i, lambda i, k, n: n - i, ""),
        (lambda i, k, n: i, lambda i, k, n: i + n, ""),
        (lambda i, k, n: i, lambda i, k, n: i + n + 15, ""),
        (lambda i, k, n: i, lambda i, k, n: i + 16, "i"),
        (lambda i, k, n: i * 2, lambda i, k, n: i * 2 + 1, "i"),
        (lambda i, k, n: i * 2, lambda i, k, n: i * 2 + 2, ""),
        (lambda i, k, n: i * 4 + k, lambda i, k, n: i * 4 + k, "ik"),
        (lambda i, k, n: i * 4 - k, lambda i, k, n: i * 4 - k, "ik"),
        (lambda i, k, n: i * 3 + k, lambda i, k, n: i * 3 + k, "k"),
        (lambda i, k, n: k * 16 + i, lambda i, k, n: k * 16 + i, "ik"),
        (lambda i, k, n: k * 15 + i, lambda i, k, n: k * 15 + i, "k"),
        (lambda i, k, n: k * 16 + i, lambda i, k, n: k * 24 + i, ""),
        (lambda i, k, n: i * n + k, lambda i, k, n: i * n + k, "k"),
        (lambda i, k, n: i * i + k, lambda i, k, n: i * i + k, "k"),
        (lambda i, k, n: i // 2 + k, lambda i, k, n: i // 2 + k, "k"),
    ],
)
def test_indices_of_one_buffer(written, read, expected):
    b = builder()
    x = b.tensor("x", F32, ["N"])
    with b.scf_for(0, 16, iv_name="i") as i, b.scf_for(0, 4, iv_name="k") as k:
        n = b.size("N")
        with b.scf_if(b.load(x, [read(i, k, n)]) > 0.0):
            b.store(x, [written(i, k, n)], 1.0)
    assert {name for name, on in marks(b.kernel).items() if on} == set(expected)


@pytest.mark.parametrize(
    ("written", "read", "expected"),
    [
        (lambda x: (x // 4, x % 4 + 3), None, True),
        (lambda x: (x % 3, x // 3), lambda x: (x % 3, x // 3), True),
        (lambda x: (x // 4, x % 2), None, False),
        (lambda x: (x // 2 // 4, x // 2 % 4), None, False),
        (lambda x: (x // 4 + x % 4, 0), None, False),
        (lambda x: (x // 4, x % 4), lambda x: (x // 4, x % 4 + 1), False),
        (lambda x: (x // 4, x % 4), lambda x: (x % 4, x // 4), False),
    ],
)
def test_a_quotient_and_its_remainder_on_two_axes(written, read, expected):
    b = builder()
    out = b.tensor("out", F32, "MN")
    with b.scf_for(0, 16, iv_name="i") as i:
        x = i + b.size("M")
        b.store(out, written(x), b.load(out, read(x)) if read else 1.0)
    assert marks(b.kernel)["i"] is expected


def test_a_clamped_offset_moves_all_iterations_alike():
    b = builder()
    x = b.tensor("x", F32, ["N"])
    with b.scf_for(0, 4, iv_name="k") as k:
        start = b.min(k * 16, b.dim(x, 0) - 16)
        with b.scf_for(0, 16, iv_name="i") as i:
            b.store(x, [start + i], b.const(0, F32))
    assert marks(b.kernel) == {"k": False, "i": True}


def test_rows_of_a_flat_buffer_with_a_dynamic_pitch():
    b = builder()
    x, n = b.tensor("x", F32, [""]), b.index(b.param("n", I32))
    with b.scf_for(0, n, iv_name="i") as i, b.scf_for(0, n, iv_name="j") as j:
        b.store(x, [i * n + j], 1.0)
    with b.scf_for(0, n, iv_name="p") as p, b.scf_for(0, n, iv_name="q") as q:
        b.store(x, [q * n + p], 1.0)
    assert all(marks(b.kernel)[name] for name in "ijp")


@pytest.mark.parametrize(
    ("view", "expected"),
    [
        (lambda b, x: x, True),
        (lambda b, x: b.window(x, [0, 0], [8, 8]), True),
        (lambda b, x: b.window(x, [1, 1], [8, 8]), False),
        (lambda b, x: b.permute(x, 1, 0), False),
        (lambda b, x: b.permute(b.permute(x, 1, 0), 1, 0), True),
        (lambda b, x: b.take(b.reshape(x, [1, 8, 8]), 0), True),
        (lambda b, x: b.reshape(x, [4, 16]), False),
    ],
)
def test_a_store_beside_a_load_through_a_view(view, expected):
    b = builder()
    x = b.tensor("x", F32, [8, 8])
    with b.scf_for(0, 4, iv_name="i") as i, b.scf_for(0, 8) as j:
        b.store(x, [i, j], b.load(view(b, x), [i, j]))
    assert marks(b.kernel)["i"] is expected


def test_a_strided_view_may_overlap_itself():
    b = builder()
    view = b.strided(b.tensor("x", F32, [8]), 0, [8], [0])
    with b.scf_for(0, 8, iv_name="i") as i:
        b.store(view, [i], b.load(view, [i]) + 1.0)
    assert marks(b.kernel) == {"i": False}


def test_loaded_indices_may_be_read_through_but_not_written_through():
    b = builder()
    x, y, at = (
        b.tensor("x", F32, [8]),
        b.tensor("y", F32, [8]),
        b.tensor("at", I32, [8]),
    )
    with b.scf_for(0, 8, iv_name="gather") as i:
        b.store(y, [i], b.load(x, [b.load(at, [i])]))
    with b.scf_for(0, 8, iv_name="scatter") as i:
        b.store(y, [b.load(at, [i])], b.load(x, [i]))
    assert marks(b.kernel) == {"gather": True, "scatter": False}


def test_an_index_is_followed_through_a_cell():
    b = builder()
    x = b.tensor("x", F32, [8])
    with b.scf_for(0, 4, iv_name="plain") as i:
        cell = b.var(i + 2)
        b.store(x, [b.get(cell)], b.load(x, [b.get(cell)]))
    with b.scf_for(0, 4, iv_name="changed") as i:
        cell = b.var(i + 2)
        with b.scf_if(i > 1):
            b.set(cell, 0)
        b.store(x, [b.get(cell)], 1.0)
    assert marks(b.kernel) == {"plain": True, "changed": False}


def test_apply_becomes_a_nest_with_the_last_axis_innermost():
    b = builder()
    x = b.tensor("x", F32, [3, 5])
    with b.apply(3, 5) as index:
        b.store(x, index, 1.0)
    ops = list(mark_independent(b.kernel).body.walk())
    assert [op.name for op in ops] == ["for", "for", "store"]
    assert [op.arg("stop").value for op in ops[:2]] == [3, 5]
    assert all(op.attrs["independent"] for op in ops[:2])
    assert [op.name for op in b.kernel.body.walk()] == ["apply", "store"]


def test_a_loop_that_prints_keeps_its_order():
    b = builder()
    with b.scf_for(0, 4, iv_name="i") as i:
        b.print(i)
    assert mark_independent(b.kernel) is b.kernel


def test_an_accumulated_element_leaves_its_loop():
    b = builder()
    x, total = b.tensor("x", F32, ["M", "K"]), b.tensor("total", F32, ["M"])
    with b.scf_for(0, b.size("M"), iv_name="i") as i:  # noqa: SIM117
        with b.scf_for(0, b.size("K"), iv_name="k") as k:
            b.store(total, [i], b.load(total, [i]) + b.load(x, [i, k]))
    *_, inner = (
        op for op in mark_independent(b.kernel).body.walk() if op.name == "for"
    )
    assert [op.name for op in inner.body.ops] == ["get", "load", "add", "set"]
    assert marks(b.kernel) == {"i": True, "k": True}


@pytest.mark.parametrize(("shift", "expected"), [(0, True), (1, False)])
def test_the_two_halves_of_a_row(shift, expected):
    b = builder()
    x = b.tensor("x", F32, ["N"])
    half = b.size("N") // 2
    with b.scf_for(0, half + shift, iv_name="i") as i:
        b.store(x, [i + half], b.load(x, [i]))
    assert marks(b.kernel) == {"i": expected}


def test_a_row_computed_from_the_one_before():
    b = builder()
    x = b.tensor("x", F32, [9, 9])
    with b.scf_for(0, 8, iv_name="i") as i, b.scf_for(0, 8, iv_name="j") as j:
        b.store(x, [i + 1, j], b.load(x, [i, j + 1]))
    assert marks(b.kernel) == {"i": False, "j": True}


@pytest.mark.parametrize(("count", "expected"), [(256, True), (2**32 + 1, False)])
def test_an_index_of_32_bits_repeats_only_in_a_very_long_loop(count, expected):
    b = builder()
    x, base = b.tensor("x", F32, ["N"]), b.param("base", I32)
    with b.scf_for(0, count, iv_name="i") as i:
        b.store(x, [base + b.cast(i, I32)], 1.0)
    assert marks(b.kernel) == {"i": expected}
