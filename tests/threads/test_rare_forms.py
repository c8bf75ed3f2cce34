"""What only the builder can write, and what a CPU refuses."""

import numpy as np
import pytest
from support.thread_sources import ops_named

import cotile
from cotile.backends.cpu.threads import sequentialise
from cotile.ir import I64, IRBuilder, as_int, verify

# Barriers on different paths are meant here.
pytestmark = pytest.mark.filterwarnings("ignore::cotile.KernelWarning")


def start():
    b = IRBuilder("k")
    return b, b.tensor("y", I64, [4])


def result(b, *initial):
    verify(sequentialise(b.kernel))
    y = np.array(initial or [0] * 4, np.int64)
    cotile.compile(b.kernel).k(y)
    return y.tolist()


def refusal(b):
    with pytest.raises(cotile.CompileError) as caught:
        sequentialise(b.kernel)
    (diagnostic,) = caught.value.diagnostics
    assert diagnostic.location.file == __file__
    return diagnostic.code


def build_shared_apply(also_stores):
    """Two groups that are fibers sum `y` in one `apply`."""
    b, y = start()
    with b.parallel("block", 1), b.parallel("group", 2) as (g,):
        for branch in b.scf_if_else(g < 1):
            with branch:
                b.barrier()
        total = b.var(b.index(0))
        with b.apply(4) as (i,):
            b.set(total, b.get(total) + b.load(y, [i]))
            if also_stores:
                b.store(y, [i], 0)
        b.store(y, [g], b.get(total))
    return b


def test_every_fiber_of_a_team_gets_what_its_apply_sets():
    assert result(build_shared_apply(False), 1, 2, 3, 4) == [10, 10, 3, 4]


def test_an_apply_of_several_fibers_cannot_set_both_cells_and_memory():
    assert refusal(build_shared_apply(True)) == "unsupported-apply"


@pytest.mark.parametrize("ring", [False, True])
def test_a_role_may_poll_an_event(ring):
    b, y = start()
    with b.parallel("block", 1):
        event = b.event()
        with b.parallel("group", 2) as (g,):
            first, second = b.scf_if_else(g < 1)
            with first:
                complete = b.compute("poll", event, b.index(0), ring=ring)
                b.store(y, [0], b.index(complete))
                with (
                    b.loop(),
                    b.scf_if(b.compute("poll", event, b.index(0), ring=ring)),
                ):
                    b.break_loop()
                b.store(y, [2], b.load(y, [1]))
            with second:
                b.store(y, [1], 7)
                b.trigger(event)
    assert result(b, -1, 0, 0, 0) == [0, 7, 7, 0]


def test_the_host_and_its_launches_signal_each_other():
    b, y = start()
    go, done = b.event(), b.event(name="done")
    b.trigger(go)
    with b.parallel("block", 4) as (block,), b.parallel("thread", 1):
        b.wait(go)
        b.store(y, [block], block)
        b.trigger(done)
    b.wait(done)
    assert result(b) == [0, 1, 2, 3]
    b.wait(done)
    with pytest.raises(cotile.LaunchError, match="waits for event 'done'"):
        result(b)


def test_a_call_is_told_its_thread_and_block():
    b, _ = start()
    with (
        b.parallel("block", 2, 3, 4, 5),
        b.parallel("group", 3) as (g,),
        b.scf_if(b.cmp_eq(g, 2)),
    ):
        b.emit("call", [], callee="f", symbol="f")
    (call,) = ops_named(sequentialise(b.kernel), "call")
    assert list(map(as_int, call.operands)) == [64, 96, None, None, None, 2, 3, 20]


def test_clusters_must_divide_the_grid():
    b, y = start()
    with b.parallel("block", b.load(y, [0]), cluster=2):
        b.barrier("cluster")
    assert result(b, 4, 0, 0, 0) == [4, 0, 0, 0]
    with pytest.raises(cotile.LaunchError, match="3 blocks"):
        result(b, 3, 0, 0, 0)


def test_one_atomic_cannot_change_every_threads_buffer():
    b, y = start()
    with b.parallel("block", 1):
        own = b.alloc(I64, [1], "local")
        b.atomic("exch", own, [0], 1)
        with b.parallel("thread", 4) as (t,):
            b.store(y, [t], b.atomic("add", own, [0], t))
    assert refusal(b) == "unsupported-private-buffer"


def test_a_level_whose_size_is_in_memory_cannot_be_prepared_for():
    b, y = start()
    with b.parallel("block", 1):
        own = b.var(b.index(0))
        with b.parallel("thread", b.load(y, [0])) as (t,):
            b.set(own, t)
        b.store(y, [1], b.get(own))
    assert refusal(b) == "unsupported-level-size"
    b, y = start()
    with b.parallel("block", 1):
        event = b.event()
        with b.parallel("thread", b.load(y, [0])):
            b.trigger(event)
    assert refusal(b) == "unknown-arrival-count"
