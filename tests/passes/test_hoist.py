"""Checks that sizes decide are made before anything is written."""

import numpy as np
import pytest
from support.programs import kernel_of

import cotile
from cotile.ir import IRBuilder, remove_dead, verify
from cotile.passes import hoist_checks

HEAD = "__co__ void k(global s32 [N] x, global s32 [M] y, s64 pitch) {"
GRID = "parallel b by cdiv(N, 4) : block parallel t by 4 : thread"


def kernel(body):
    return kernel_of(f"{HEAD} {body} }}")


def checks_left(compiled):
    """The ops of launches that may still fail."""
    hoisted = hoist_checks(remove_dead(compiled.definition))
    verify(hoisted)
    launches = [op for op in hoisted.body.ops if op.name == "parallel"]
    ops = [op for launch in launches for op in launch.walk()]
    return [op.name for op in ops if op.attrs.get("proved") is False]


def run(compiled, x, size, pitch=0):
    """`y`, or the message of a failure that left `y` as it was."""
    y = np.zeros(size, np.int32)
    try:
        compiled(np.array(x, np.int32), y, pitch)
    except cotile.LaunchError as error:
        assert not y.any()
        return error.diagnostics[0].message
    return y.tolist()


def test_a_guarded_store_needs_just_the_room_that_it_uses():
    k = kernel(f"{GRID} if (b#t < N) y.at(b#t) = x.at(b#t);")
    assert checks_left(k) == []
    assert run(k, [1, 2, 3, 4, 5], 5) == [1, 2, 3, 4, 5]
    assert run(k, [], 0) == []
    assert run(k, [1] * 5, 4) == "index 4 is outside axis 0 of 'y', whose extent is 4"


def test_a_later_launch_is_checked_before_the_first_runs():
    k = kernel("""parallel i by M : block y.at(i) = 1;
                  parallel i by M : block y.at(i) += x.at(i);""")
    assert run(k, [1, 2], 2) == [2, 3]
    assert "index 2 is outside axis 0 of 'x'" in run(k, [1, 2], 3)


def test_an_assertion_holds_only_where_it_runs():
    k = kernel("""parallel i by M : block {
                    y.at(i) = 1;
                    if (i > 1) assert(N % 2 == 0 && i < N, "odd or short"); }""")
    assert checks_left(k) == []
    assert run(k, [0], 2) == [1, 1]
    assert run(k, [0] * 4, 3) == [1, 1, 1]
    assert "odd or short" in run(k, [0] * 5, 3)
    assert "odd or short" in run(k, [0] * 2, 3)


def test_a_divisor_is_checked_only_if_it_is_used():
    k = kernel("parallel i by M : block { y.at(i) = 1; y.at(i) = x.at(i / N); }")
    assert run(k, [], 0) == []
    assert run(k, [], 2) == "cannot divide a number by zero"


def test_a_size_that_the_host_reads_is_checked_before_its_launch():
    k = kernel("n = x.at(0); parallel i by n : block y.at(i) = 7;")
    assert checks_left(k) == []
    assert run(k, [2], 3) == [7, 7, 0]
    assert "index 3 is outside" in run(k, [4], 3)


def test_an_index_from_memory_keeps_its_check():
    k = kernel("parallel i by N : block y.at(x.at(i)) = 1;")
    assert checks_left(k) == ["store"]
    assert "index 9 is outside" in run(k, [9], 3)


@pytest.mark.parametrize("pitch", [1 << 62, -(1 << 62), 3])
def test_an_index_that_wraps_is_not_taken_for_a_small_one(pitch):
    k = kernel("parallel i by 5 : block y.at(i * pitch) = 0;")
    assert "is outside" in run(k, [], 9, pitch)
    assert run(k, [], 9, 2) == [0] * 9


def test_a_product_of_narrow_values_may_wrap_too():
    k = kernel_of("""__co__ void k(global s32 [M] y, int a, int b) {
                       parallel i by 5 : block y.at(i * a * b) = 0; }""")
    with pytest.raises(cotile.LaunchError, match="is outside"):
        k(np.zeros(9, np.int32), 2**31 - 1, 2**31 - 1)


def test_a_kernel_without_checks_is_returned_as_it_is():
    b = IRBuilder("k")
    with b.parallel("block", 2):
        b.print("hello")
    assert hoist_checks(b.kernel) is b.kernel
