"""Checks and prints in device code, and what the emulator tells through a launch."""

import numpy as np
import pytest

import cotile
from cotile import record_statistics
from cotile.backends.gpu import reports
from cotile.backends.gpu.host import launches
from cotile.ir import BF16, I32, IRBuilder


def emulated(source):
    return cotile.compile(source, "sm_80", emulate=True)


def test_prints_keep_their_order_with_the_hosts(capfd):
    module = emulated("""
        __co__ void talk(f16 [2] x, s64 big) {
          println("before");
          parallel p by 1 : block, t by 2 : thread {
            if (t == 1) println("x ", x.at(t), " ", t > 0, " ", big);
          }
          println("after");
        }""")
    module.talk(np.float16([0, -1.5]), -(2**40))
    assert capfd.readouterr().out == "before\nx -1.5 true -1099511627776\nafter\n"


def test_output_beyond_the_buffer_is_dropped_with_a_warning(capfd, monkeypatch):
    for module in (reports, launches):
        monkeypatch.setattr(module, "MAX_PRINTS", 5)
    source = "__co__ void loud() { parallel p by 2 : block, t by 4 : thread print(7); }"
    with pytest.warns(cotile.KernelWarning, match="8 times, and only the first 5"):
        emulated(source).loud()
    assert capfd.readouterr().out == "77777"


def checked():
    b = IRBuilder("checked")
    x, y = b.tensor("x", I32, [4]), b.tensor("y", BF16, [4])
    with b.parallel("block", 1), b.parallel("thread", 4) as (t,):
        value = b.load(x, [t])
        b.require(value < 10, "large: ", value, code="large", warning=True)
        b.require(value >= 0, "x is ", value, " beside ", b.load(y, [t]), code="minus")
    b.print("done")
    return emulated(b.kernel).checked


def test_a_warning_comes_once_and_a_failure_stops_the_host(capfd, recwarn):
    from ml_dtypes import bfloat16

    kernel, y = checked(), np.arange(4).astype(bfloat16)
    for _ in range(2):
        kernel(np.int32([1, 12, 3, 4]), y)
    (warning,) = recwarn
    assert "large: 12" in str(warning.message) and warning.filename == __file__
    with pytest.raises(cotile.LaunchError, match=r"x is -3 beside 2 \[minus\]"):
        kernel(np.int32([1, 2, -3, 4]), y)
    assert capfd.readouterr().out == "donedone"


def test_a_finding_of_the_emulator_is_raised_and_the_next_call_works():
    race = emulated("""
        __co__ void race(s32 [32] at, s32 [32] y) {
          parallel p by 1 : block, t by 32 : thread y.at(at.at(t)) = t;
        }""").race
    y = np.zeros(32, np.int32)
    with pytest.raises(cotile.SimulationError, match=r"race\.ptx"):
        race(y.copy(), y)
    with record_statistics() as launched:
        race(np.arange(32, dtype=np.int32)[::-1], y)
    assert list(y) == list(range(32))[::-1]
    (statistics,) = launched
    assert statistics.matching("st.global")
