"""Failures, warnings and printing from inside a kernel."""

import math
import warnings

import numpy as np
import pytest
from support.kernels import VISIT, kernel_of

import cotile
from cotile import ir
from cotile.ir import IRBuilder


def test_a_failed_assertion_is_located_and_the_kernel_lives_on():
    counts = np.zeros(500, np.int32)
    counts[[7, 400]] = -1
    with pytest.raises(cotile.LaunchError, match="a negative count") as caught:
        kernel_of(VISIT)(counts)
    (found,) = caught.value.diagnostics
    assert (found.location.file, found.location.line) == ("<source>", 3)
    counts[:] = 0
    kernel_of(VISIT)(counts)
    assert (counts == 1).all()


def test_a_message_has_its_values_and_is_cut_to_fit():
    b = IRBuilder("picky")
    n = b.param("n", ir.I32)
    b.require(n > 0, "got ", n, ", 100%s wrong", code="picky", hint="pass more")
    b.require(n > 1, "x" * 5000, n, "y" * 5000)
    picky = cotile.compile(b.kernel).picky
    with pytest.raises(cotile.LaunchError) as caught:
        picky(-3)
    (found,) = caught.value.diagnostics
    assert found.message == "got -3, 100%s wrong"
    assert (found.code, found.hint) == ("picky", "pass more")
    with pytest.raises(cotile.LaunchError) as caught:
        picky(1)
    assert caught.value.diagnostics[0].message == "x" * 1023


def test_each_warning_is_given_once():
    b = IRBuilder("uneasy")
    n = b.param("n", ir.I64)
    with b.parallel("block", 100):
        b.require(n > 0, "first ", n, warning=True)
        b.require(n > 1, "second ", n, warning=True)
    b.ret(n)
    uneasy = cotile.compile(b.kernel).uneasy
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        assert [uneasy(n) for n in (2, 1, 0, 0)] == [2, 1, 0, 0]
    assert [w.message.args[0].message for w in caught] == ["second 1", "first 0"]
    assert {(w.category, w.filename) for w in caught} == {
        (cotile.KernelWarning, __file__)
    }


def test_printing(capfd):
    b = IRBuilder("show")
    types = ir.I8, ir.U64, ir.F16, ir.F64, ir.I1
    for n, type in enumerate(types):
        b.print(b.param(f"x{n}", type), " ")
    b.print("é%d" * 1000, "\n")
    with b.parallel("block", 200) as (i,):
        b.print(i, ",")
    show = cotile.compile(b.kernel).show
    print("before", end=" ")
    show(-5, 2**64 - 1, 0.5, -math.nan, True)
    blocks = "".join(f"{i}," for i in range(200))
    line = f"before -5 {2**64 - 1} 0.5 nan true {'é%d' * 1000}\n"
    assert capfd.readouterr().out == line + blocks


@pytest.mark.parametrize("size", [2**26, 2**31, 2**40])
def test_a_buffer_that_cannot_be_had(size):
    b = IRBuilder("greedy")
    n = b.param("n", ir.I64)
    b.ret(b.alloc(ir.F64, [n, n], "global"))
    greedy = cotile.compile(b.kernel).greedy
    with pytest.raises(cotile.LaunchError, match="out-of-memory"):
        greedy(size)
    assert greedy(3).shape == (3, 3)
