"""The thread pool: every block once, from any number of callers and processes."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support.commands import run_python, run_script
from support.kernels import VISIT, kernel_of
from support.paths import EXAMPLES
from support.tensors import random

import cotile
from cotile.ir import I32, IRBuilder
from cotile.runtime.cpu.threads import quota_cpus


@pytest.fixture(autouse=True)
def restore_threads():
    before = cotile.get_num_threads()
    yield
    cotile.set_num_threads(before)


@pytest.mark.parametrize("threads", [1, 2, 3, 8, 33])
def test_every_block_runs_once(threads):
    cotile.set_num_threads(threads)
    assert cotile.get_num_threads() == threads
    for blocks in [0, 1, 2, 3, 7, 32, 33, 1000, 100_003]:
        counts = np.zeros(blocks, np.int32)
        for _ in range(30):
            kernel_of(VISIT)(counts)
        assert (counts == 30).all()


def emit_wait(b, flags, index, value):
    """Spin until `flags[index]` reaches `value`, and fail after some seconds."""
    with (
        b.scf_for(0, 2_000_000_000),
        b.scf_if(b.atomic("add", flags, [index], 0) >= value),
    ):
        b.break_loop()
    b.require(b.atomic("add", flags, [index], 0) >= value, "nobody came")


def test_sleeping_threads_wake_and_run_together():
    b = IRBuilder("meet")
    arrived = b.tensor("arrived", I32, [1])
    with b.parallel("block", 5):
        b.atomic("add", arrived, [0], 1)
        emit_wait(b, arrived, 0, 5)
    meet = cotile.compile(b.kernel).meet
    cotile.set_num_threads(5)
    for pause in (0, 0.05, 0.001, 0.05):
        time.sleep(pause)
        count = np.zeros(1, np.int32)
        meet(count)
        assert count[0] == 5


def test_python_and_other_kernels_run_during_a_kernel():
    b = IRBuilder("hold")
    flags = b.tensor("flags", I32, [2])
    with b.parallel("block", 2):
        b.atomic("add", flags, [0], 1)
        emit_wait(b, flags, 1, 1)
    hold = cotile.compile(b.kernel).hold
    cotile.set_num_threads(2)
    flags, counts = np.zeros(2, np.int32), np.zeros(100, np.int32)
    with ThreadPoolExecutor(1) as executor:
        holding = executor.submit(hold, flags)
        while not flags[0] and not holding.done():
            time.sleep(0.001)
        kernel_of(VISIT)(counts)
        flags[1] = 1
        holding.result()
    assert (counts == 1).all()


def test_concurrent_callers():
    cotile.set_num_threads(3)
    matmul = cotile.load(EXAMPLES / "matmul.co").matmul
    start = threading.Barrier(6)

    def work(seed):
        a, b = random(400, 20 + seed), random(20 + seed, 300)
        expected = a.astype(float) @ b
        start.wait()
        for _ in range(10):
            c = np.full((400, 300), np.nan, np.float32)
            matmul(a, b, c)
            assert np.abs(c - expected).max() < 1e-4
            with pytest.raises(cotile.LaunchError):
                kernel_of(VISIT)(np.full(50, -1, np.int32))

    with ThreadPoolExecutor(6) as executor:
        list(executor.map(work, range(6)))


def test_threads_start_only_for_a_grid_that_can_use_them():
    script = """
        import os, sys, numpy as np, cotile
        visit = cotile.compile(sys.argv[1]).visit
        before = len(os.listdir("/proc/self/task"))
        for threads, blocks in (4, 1), (1, 100), (4, 2), (4, 100), (2, 100):
            cotile.set_num_threads(threads)
            visit(np.zeros(blocks, np.int32))
            print(len(os.listdir("/proc/self/task")) - before)
    """
    assert run_script(script, VISIT).split() == ["0", "0", "1", "3", "3"]


def test_fork_while_kernels_run_and_compile():
    script = """
        import os, signal, sys, threading, numpy as np, cotile
        cotile.set_num_threads(3)
        visit = cotile.compile(sys.argv[1]).visit
        visit(np.zeros(9, np.int32))
        done = threading.Event()

        def keep_running():
            counts = np.zeros(100_000, np.int32)
            while not done.is_set():
                visit(counts)

        def keep_compiling():
            while not done.is_set():
                cotile.compile(sys.argv[1], defines={"NEW": os.urandom(8).hex()})

        others = [threading.Thread(target=f) for f in (keep_running, keep_compiling)]
        cotile.compile(sys.argv[1], defines={"NEW": 0})
        for thread in others:
            thread.start()
        for child in range(6):
            if not os.fork():
                signal.alarm(60)
                counts = np.zeros(1000, np.int32)
                visit(counts)
                cotile.compile(sys.argv[1], defines={"CHILD": child}).visit(counts)
                threads = len(os.listdir("/proc/self/task"))
                os._exit(not ((counts == 2).all() and threads == 3))
            print(os.wait()[1])
        done.set()
    """
    assert run_script(script, VISIT).split() == ["0"] * 6


def test_calls_and_ended_threads_leave_no_memory_behind():
    script = """
        import resource, sys, threading, numpy as np, cotile
        matmul = cotile.load(sys.argv[1]).matmul
        fresh = cotile.compile('''__co__ auto fresh(global f32 [N] x) {
          global f32 [N] y;
          parallel i by N : block y.at(i) = x.at(i);
          return y;
        }''').fresh
        x = np.ones((400, 400), np.float32)

        def call():
            matmul(x.T, x, x.copy())
            fresh(x.ravel())

        def peak_after(rounds):
            for _ in range(rounds):
                thread = threading.Thread(target=call)
                thread.start()
                thread.join()
            return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10

        warm = peak_after(10)
        print(peak_after(100) - warm)
    """
    assert int(run_script(script, EXAMPLES / "matmul.co")) < 20


def test_the_default_count(monkeypatch):
    script = """
        import os, cotile
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        print(cotile.get_num_threads())
    """
    assert run_script(script) == "1\n"
    monkeypatch.setenv("COTILE_NUM_THREADS", "5")
    assert run_script(script) == "5\n"
    monkeypatch.setenv("COTILE_NUM_THREADS", "0")
    outcome = run_python("-m", "cotile", "run", EXAMPLES / "matmul.co")
    assert outcome.status == 1
    assert "COTILE_NUM_THREADS is '0'" in outcome.err


@pytest.mark.parametrize(
    ("content", "expected"), [("150000 100000\n", 2), ("max 100000\n", None)]
)
def test_a_container_quota(tmp_path, content, expected):
    (tmp_path / "cpu.max").write_text(content)
    assert quota_cpus(tmp_path) == expected


@pytest.mark.parametrize("count", [0, -1, 1025, 1.5])
def test_a_bad_count(count):
    with pytest.raises((TypeError, ValueError)):
        cotile.set_num_threads(count)
