"""The tasks that an executor runs. They need nothing of the caller's machine.

Only the `run_*` functions run in the worker itself, and the rest in its children.
"""

from __future__ import annotations

import pickle
import time
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal, NamedTuple

from ..diagnostics import CompileError, Error
from ..ir import from_text
from ..runtime import Kernel
from ..runtime.build import build_kernel
from ..runtime.cpu.threads import set_num_threads
from ..runtime.host import HostSource
from ..runtime.machine import Machine, cpu_model
from ..runtime.winners import Config
from .checking import Expected, Outputs, Rig
from .devices import Site
from .isolation import Lost, isolated
from .timing import spread_threads, take_turns

Status = Literal["ok", "invalid", "wrong", "failed", "crashed", "timeout"]

COMPILE_SECONDS = 300.0
TURN_SECONDS = 0.02
FINAL_ROUNDS = 7
_TRIAL_ROUNDS = 3


@dataclass(frozen=True)
class Trial:
    """What became of a configuration. Only an "ok" on hardware has `seconds`."""

    config: Config
    status: Status
    reason: str = ""
    seconds: float | None = None
    machine: Machine | None = None
    resumed: bool = False


@dataclass(frozen=True)
class Candidate:
    """`ir` is compressed text. Those with one `digest` are the same kernel."""

    config: Config
    ir: bytes
    host: HostSource | None
    digest: str


@dataclass(frozen=True)
class Job:
    """`threads` applies on the caller's model of CPU. Any other uses its own count."""

    site: Site
    args: tuple[object, ...]
    cpu_model: str
    threads: int
    seconds: float
    turn: float


class Baseline(NamedTuple):
    """`seconds` is how long two runs of the default took."""

    machine: Machine
    expected: Expected
    fault: str
    seconds: float


class Final(NamedTuple):
    """By digest: the seconds in each round, and the faults of those left out."""

    machine: Machine
    rounds: Mapping[str, Sequence[float]]
    faults: Mapping[str, str]


def first_error(error: Error) -> str:
    found = next(d for d in error.diagnostics if d.severity == "error")
    return f"{found.message} [{found.code}]"


def _settle(job: Job) -> Machine:
    if cpu_model() == job.cpu_model:
        set_num_threads(job.threads)
    return job.site.machine()


def _compile(site: Site, candidate: Candidate) -> bytes:
    definition = from_text(zlib.decompress(candidate.ir).decode())
    backend, host = site.backend(), candidate.host
    if host is None:
        (kernel,) = build_kernel(definition, backend, site.target).bind(backend)
    else:
        kernel = Kernel(definition, backend.compile(definition, host), backend, host)
    kernel.load()
    site.device()
    return pickle.dumps(kernel)


def _compiled(job: Job, candidate: Candidate) -> bytes:
    return isolated(
        partial(_compile, job.site, candidate), COMPILE_SECONDS, alone=False
    )


def _expect(job: Job, code: bytes, wanted: Outputs, share: float | None) -> Baseline:
    machine, rig = _settle(job), Rig(pickle.loads(code), job.args, job.site.device())
    expected, start = rig.expect(wanted, share), time.perf_counter()
    fault = rig.fault(expected)
    return Baseline(machine, expected, fault, time.perf_counter() - start)


def _race(job: Job, codes: Mapping[str, bytes], wanted: Expected, rounds: int) -> Final:
    machine, device = _settle(job), job.site.device()
    kernels, faults = {}, {}
    for digest, code in codes.items():
        kernel = pickle.loads(code)
        rig = Rig(kernel, job.args, device)
        if fault := rig.fault(wanted):
            faults[digest] = fault
        else:
            kernels[digest] = kernel
    if not job.site.is_hardware:
        return Final(machine, {}, faults)
    if job.site.target == "cpu":
        spread_threads()
    timers = dict(zip(kernels, rig.timers([*kernels.values()], wanted), strict=True))
    return Final(machine, take_turns(timers, rounds, job.turn), faults)


def run_baseline(
    job: Job, default: Candidate, reference: Outputs, tolerance: float | None
) -> Baseline | Error | str:
    """Text tells how the default was lost."""
    try:
        call = partial(_expect, job, _compiled(job, default), reference, tolerance)
        return isolated(call, job.seconds, alone=False)
    except Lost as lost:
        return f"{'crashed' if lost.end == 'crashed' else 'hung'}: {lost}"
    except Error as error:
        return error


def run_trial(job: Job, candidate: Candidate, expected: Expected) -> Trial:
    ended = partial(Trial, candidate.config)
    status: Status
    try:
        codes = {candidate.digest: _compiled(job, candidate)}
        call = partial(_race, job, codes, expected, _TRIAL_ROUNDS)
        machine, rounds, faults = isolated(call, job.seconds, alone=True)
    except Lost as lost:
        status, reason = lost.end, str(lost)
    except Error as error:
        status = "invalid" if isinstance(error, CompileError) else "failed"
        reason = first_error(error)
    else:
        if faults:
            return ended("wrong", faults[candidate.digest], machine=machine)
        # Whatever else runs on the machine can only add time.
        seconds = min(rounds[candidate.digest]) if rounds else None
        return ended("ok", seconds=seconds, machine=machine)
    ask = partial(_settle, replace(job, args=()))
    return ended(status, reason, machine=isolated(ask, COMPILE_SECONDS, alone=False))


def run_final(
    job: Job, finalists: Sequence[Candidate], wanted: Expected
) -> Final | str:
    """Text tells why there is no result."""
    try:
        codes = {each.digest: _compiled(job, each) for each in finalists}
        call = partial(_race, job, codes, wanted, FINAL_ROUNDS)
        return isolated(call, 2 * len(codes) * job.seconds, alone=True)
    except Lost as lost:
        return str(lost)
    except Error as error:
        return first_error(error)
