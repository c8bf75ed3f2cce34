"""Where candidates run."""

import os
import signal
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from multiprocessing import get_context

import pytest
from support.commands import run_cotile
from support.gpus import TARGET, needs_gpu
from support.tuning import SCALE, Dictated, vectors

import cotile
from cotile import tune
from cotile.runtime.machine import Machine
from cotile.tune.isolation import LocalProcesses, Lost, isolated

SPAN = "(t := __import__('time')).monotonic(), t.sleep(0.05), t.monotonic()"


def test_a_timed_job_overlaps_no_other():
    def run(alone):
        return isolated(partial(eval, SPAN, {}), 60, alone=alone)[::2]

    kinds = [True, False, False, True, True, False]
    with ThreadPoolExecutor(2) as pool:
        spans = list(pool.map(run, kinds))
    for timed, (start, end) in enumerate(spans):
        others = spans[:timed] + spans[timed + 1 :] if kinds[timed] else []
        assert all(end < begins or ends < start for begins, ends in others)


def test_one_supervisor_outlives_its_jobs():
    supervisor = isolated(os.getppid, 60, alone=False)
    with pytest.raises(Lost, match="Segmentation fault"):
        isolated(partial(signal.raise_signal, signal.SIGSEGV), 60, alone=True)
    with pytest.raises(Lost, match="ZeroDivisionError"):
        isolated(partial(divmod, 1, 0), 60, alone=True)
    assert isolated(os.getppid, 60, alone=True) == supervisor


def test_leaving_the_local_executor_ends_its_jobs(tmp_path):
    mark = tmp_path / "pid"
    job = (
        f"import os, time; os.symlink(str(os.getpid()), {str(mark)!r}); time.sleep(99)"
    )
    with LocalProcesses(1) as pool:
        future = pool.submit(isolated, partial(exec, job, {}), 99, alone=False)
        while not (mark.is_symlink() or future.done()):
            time.sleep(0.01)
    with pytest.raises(ProcessLookupError):
        os.kill(int(mark.readlink().name), 0)


def test_a_process_pool_needs_none_of_the_callers_files(tmp_path):
    header, path = tmp_path / "scale.h", tmp_path / "outer.co"
    header.write_text(SCALE)
    path.write_text('#include "scale.h"\n')

    class Elsewhere(ProcessPoolExecutor):
        def submit(self, *call):
            header.unlink(missing_ok=True)
            return super().submit(*call)

    with Elsewhere(1, get_context("spawn")) as pool:
        result = tune.file(path, vectors(), {"TILE": [4]}, executor=pool, fresh=True)
    assert [trial.status for trial in result.trials] == ["ok", "ok"]
    with pytest.raises(cotile.LaunchError, match="the executor failed"):
        header.write_text(SCALE)
        tune.file(path, vectors(), {"TILE": [4]}, executor=pool)


def test_a_dask_cluster(scale, capfd):
    from distributed import LocalCluster

    where = {"host": "127.0.0.1", "scheduler_port": 0, "protocol": "tcp"}
    quiet = {"dashboard_address": None, "scheduler_kwargs": {"dashboard": False}}
    quiet["scheduler_kwargs"]["dashboard_address"] = "127.0.0.1:0"
    size = {"n_workers": 1, "threads_per_worker": 1, "processes": True}
    with LocalCluster(**where, **quiet, **size) as cluster:
        words = "-D", "FAULT=0,2", "--size", "N=20", "--fresh"
        address = cluster.scheduler_address
        outcome = run_cotile(capfd, "tune", scale, *words, "--dask", address)
        assert cluster.scheduler.n_tasks == 4
    assert outcome.status == 0, outcome.err
    assert "2 ok, 1 wrong" in outcome.out


def test_a_winner_is_filed_under_the_machine_that_measured_it(scale):
    other = Machine("another CPU", "avx2", 96)
    executor = Dictated(lambda config: 1.0 if config else 2.0, machine=other)
    result = tune.file(scale, vectors(), {"TILE": [4]}, executor=executor)
    assert [winner.machine for winner in tune.winners()] == [other] == [result.machine]
    kernel = tune.load(scale).scale
    assert kernel.choose(vectors()).ir == kernel.ir


@pytest.mark.parametrize("target", [pytest.param(TARGET, marks=needs_gpu)])
def test_on_a_gpu(scale, target):
    result = tune.file(scale, vectors(), [{"TILE": 4}, {"FAULT": 1}], target)
    assert sorted(trial.status for trial in result.trials) == ["ok", "ok", "wrong"]
    assert result.seconds > 0
    assert tune.bench(tune.load(scale, target).scale, vectors()).flops == 20
