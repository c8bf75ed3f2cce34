"""The fiber scheduler, called as compiled code and C++ call it."""

import threading
from pathlib import Path

import numpy as np
import pytest

import cotile
from cotile.backends.cpu import ops  # noqa: F401
from cotile.backends.cpu.abi import UNITS
from cotile.ir import I32, I64, U32, U64, IRBuilder


def fibers_doing(emit):
    """A kernel with a fiber for each element of `y`, which holds its result."""
    b = IRBuilder("k")
    y = b.tensor("y", I64, ["N"])
    with b.parallel("block", 1):
        body = b.new_region(I64)
        b.emit("cpu.fibers", [b.size("N")], regions=(body,))
        with b.inside(body):
            (t,), worker = body.args, b.compute("cpu.worker")
            b.invoke_void("cotile_join", worker, UNITS.index("thread"), t)
            b.invoke_void("cotile_join", worker, UNITS.index("group"), t // 32)
            b.store(y, [t], emit(b, t))
    kernel = cotile.compile(b.kernel).k

    def run(count):
        y = np.zeros(count, np.int64)
        kernel(y)
        return y.tolist()

    return run


def call(b, name, *args):
    status = b.invoke(
        name, [b.compute("cpu.context"), b.compute("cpu.worker"), *args], I32
    )
    with b.scf_if(b.cmp_ne(status, 0)):
        b.ret()


def shuffle(b, value, lane, mask=0xFFFF_FFFF):
    word = b.stack(8)
    b.ptr_store(word, b.cast(value, U64))
    call(b, "cotile_call_shuffle", word, b.cast(lane, I32), b.const(mask, U32))
    return b.ptr_load(word, I64)


def test_each_warp_shuffles_by_itself_and_an_absent_lane_gives_the_own_value():
    run = fibers_doing(lambda b, t: shuffle(b, t, t + 1))
    assert run(40) == [*range(1, 32), 0, *range(33, 40), 39]


def test_a_shuffle_of_some_lanes_does_not_pair_with_a_later_one_of_all():
    def emit(b, t):
        value = b.var(t)
        with b.scf_if(t < 16):
            b.set(value, shuffle(b, 100 + t, t ^ 1, 0xFFFF))
        return shuffle(b, b.get(value), t ^ 16)

    assert fibers_doing(emit)(32) == [
        *range(16, 32),
        *(100 + (t ^ 1) for t in range(16)),
    ]


def test_shuffles_that_wait_for_each_other_fail_the_launch():
    def emit(b, t):
        for own, mask in enumerate((0b011, 0b111)):
            with b.scf_if(b.cmp_eq(t, own)):
                shuffle(b, t, t, mask)
        return t

    with pytest.raises(cotile.LaunchError, match=r"deadlock.*waits in a shuffle"):
        fibers_doing(emit)(2)


def guard_pages():
    maps = Path("/proc/self/maps").read_text().splitlines()
    spans = (line.split()[0].split("-") for line in maps if " ---p " in line)
    return sum(int(end, 16) - int(start, 16) == 128 << 10 for start, end in spans)


@pytest.mark.skipif(not Path("/proc/self/maps").exists(), reason="needs Linux")
def test_stacks_are_guarded_and_reused():
    def meet(b, t):
        call(b, "cotile_call_barrier", b.const(0, I32))
        return t

    blocking, plain, grown = fibers_doing(meet), fibers_doing(lambda b, t: t), []

    def on_a_new_thread():
        before = guard_pages()
        for run, count in ((plain, 5000), (blocking, 100), (blocking, 100)):
            assert run(count) == list(range(count))
            grown.append(guard_pages() - before)

    thread = threading.Thread(target=on_a_new_thread)
    thread.start()
    thread.join()
    assert grown == [1, 100, 100]
