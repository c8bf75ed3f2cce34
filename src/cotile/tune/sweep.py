"""One kernel's tuning on one set of arguments, from the baseline to the winner."""

from __future__ import annotations

import statistics
from collections import defaultdict
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from itertools import islice
from typing import Any, NamedTuple, TypeVar

from ..diagnostics import CompileError, Diagnostic, Error, LaunchError
from ..ops.dispatch import reread_winners
from ..runtime import cache, winners
from ..runtime.cpu.threads import get_num_threads, usable_cpus
from ..runtime.machine import Machine, cpu_model
from ..runtime.winners import Winner, sizes_of, spell_sizes
from . import trials
from .devices import Site
from .isolation import LocalProcesses
from .options import Options
from .results import Result
from .space import Field
from .subjects import Subject
from .trials import Baseline, Candidate, Final, Job, Trial

T = TypeVar("T")

_FINALISTS = 3
# A winner is this much faster than the default in all rounds but one.
_MARGIN = 1.02
_MOST_LOCAL_JOBS = 8
_REMOTE_JOBS = 64


class _Kept(NamedTuple):
    trial: Trial
    limit: float


def _failed(message: str, hint: str) -> LaunchError:
    return LaunchError(Diagnostic("tuning-failed", message, hint=hint))


def _champion(final: Final, default: str) -> str:
    usual = final.rounds[default]
    medians = {default: statistics.median(usual)}
    for digest, times in final.rounds.items():
        if sum(a * _MARGIN > b for a, b in zip(times, usual, strict=True)) <= 1:
            medians[digest] = statistics.median(times)
    return min(medians, key=medians.__getitem__)


class Sweep:
    def __init__(
        self,
        subject: Subject,
        field: Field,
        frozen: tuple[object, ...],
        site: Site,
        options: Options,
    ) -> None:
        self._subject, self._field, self._options = subject, field, options
        self._sizes = sizes_of(frozen)
        self._class = spell_sizes(self._sizes, rounded=True)
        limit, turn = options.timeout or trials.COMPILE_SECONDS, trials.TURN_SECONDS
        self._job = Job(site, frozen, cpu_model(), get_num_threads(), limit, turn)
        self._done: dict[str, Trial] = {}
        self._trials: list[Trial] = []
        self._total = len(field.candidates) + len(field.pruned)

    def run(self) -> Result:
        site, options = self._job.site, self._options
        if site.is_hardware and options.store:
            winners.make_folder()
        local = min(usable_cpus(), _MOST_LOCAL_JOBS)
        self._jobs = options.jobs or (_REMOTE_JOBS if options.executor else local)
        with ExitStack() as stack:
            self._executor: Executor = options.executor or stack.enter_context(
                LocalProcesses(self._jobs)
            )
            baseline = self._baseline()
            self._machine, self._expected = baseline.machine, baseline.expected
            if options.timeout is None:
                self._job = replace(self._job, seconds=10 + 50 * baseline.seconds)
            candidates = [*self._field.candidates, *self._incumbent()]
            for trial in self._field.pruned:
                self._note(trial)
            self._screen(candidates)
            found = self._finals(candidates) if site.is_hardware else []
        if options.store:
            self._store(found)
        best = next((w for w in found if w.machine == self._machine), None)
        best = best or next(iter(found), None)
        return Result(
            self._subject.name,
            spell_sizes(self._sizes),
            best.machine if best else self._machine,
            (best or self._field.default).config,
            best.seconds if best else None,
            best.default_seconds if best else None,
            bool(options.store and best and best.config),
            tuple(self._trials),
        )

    def _map(
        self, task: Callable[..., T], calls: Sequence[tuple[Any, ...]]
    ) -> Generator[tuple[int, T], None, None]:
        """Each position and result, as they come. A task holds a copy of the tensors,
        so only some are submitted at a time.
        """
        waiting, running = enumerate(calls), dict[Future[T], int]()
        try:
            while True:
                for position, call in islice(waiting, self._jobs - len(running)):
                    running[self._executor.submit(task, self._job, *call)] = position
                if not running:
                    return
                done = wait(running, return_when=FIRST_COMPLETED).done
                for future in sorted(done, key=running.__getitem__):
                    yield running.pop(future), future.result()
        except Error:
            raise
        except Exception as error:
            if self._options.executor is None:
                raise
            message = f"the executor failed: {type(error).__name__}: {error}"
            hint = "give every worker this version of cotile, and tune again to resume"
            raise _failed(message, hint) from error
        finally:
            for future in running:
                future.cancel()

    def _baseline(self) -> Baseline:
        options = self._options
        call = self._field.default, options.reference, options.tolerance
        ((_, baseline),) = self._map(trials.run_baseline, [call])
        if isinstance(baseline, Error):
            raise baseline
        if isinstance(baseline, str):
            hint = "find the fault with the target sim, or allow more with --timeout"
            raise _failed(f"the default of {self._subject.name} {baseline}", hint)
        if baseline.fault:
            other = "the reference" if options.reference else "its own earlier run"
            message = f"the default disagrees with {other}: {baseline.fault}"
            raise _failed(message, "correct it, or raise the tolerance")
        if not baseline.expected.plain:
            message = f"{self._subject.name} has no result that could be checked"
            raise _failed(message, "write an output, or return a value")
        return baseline

    def _stored(self, machine: Machine) -> Winner | None:
        return winners.read(winners.path_of(self._subject.name, machine, self._class))

    def _incumbent(self) -> list[Candidate]:
        """The stored winner takes part, so that a narrower sweep cannot lose it."""
        winner = self._stored(self._machine) if self._options.store else None
        known = [each.config for each in self._field.candidates]
        if winner and winner.source == self._subject.source:
            with suppress(CompileError):
                if winner.config not in known:
                    found = self._subject.candidate(winner.config)
                    self._total += 1
                    return [found]
        return []

    def _note(self, trial: Trial) -> None:
        self._trials.append(trial)
        if tell := self._options.progress:
            tell(self._subject.name, trial, len(self._trials), self._total)

    def _key(self, digest: str, machine: Machine | None) -> str:
        """New values in the same tensors leave it as it is."""
        options, job = self._options, self._job
        judge = self._field.default.digest, sorted(options.reference), options.tolerance
        facts = digest, machine, job.site, list(map(str, job.args)), judge
        return cache.make_key("trial", repr(facts))

    def _recall(self, digest: str) -> Trial | None:
        kept = cache.read(self._key(digest, self._machine), _Kept)
        if kept is None or self._options.fresh:
            return None
        if kept.trial.status == "timeout" and kept.limit < (self._options.timeout or 0):
            return None
        return replace(kept.trial, resumed=True)

    def _keep(self, digest: str, trial: Trial) -> None:
        cache.write(self._key(digest, trial.machine), _Kept(trial, self._job.seconds))

    def _screen(self, candidates: Sequence[Candidate]) -> None:
        """Try each distinct kernel that no earlier sweep has."""
        alike = defaultdict(list)
        for candidate in candidates:
            alike[candidate.digest].append(candidate)

        def finish(digest: str, trial: Trial) -> None:
            self._done[digest] = trial
            for candidate in alike[digest]:
                self._note(replace(trial, config=candidate.config))

        for digest in alike:
            if trial := self._recall(digest):
                finish(digest, trial)
        new = [same[0] for digest, same in alike.items() if digest not in self._done]
        calls = [(candidate, self._expected) for candidate in new]
        with closing(self._map(trials.run_trial, calls)) as results:
            for position, trial in results:
                self._keep(new[position].digest, trial)
                finish(new[position].digest, trial)

    def _finals(self, candidates: Sequence[Candidate]) -> list[Winner]:
        """Race the fastest against the default, once for each kind of machine."""
        default = self._field.default
        ranked = defaultdict(list)
        for digest, trial in self._done.items():
            if trial.seconds is not None and digest != default.digest:
                ranked[trial.machine].append((trial.seconds, digest))
        by_digest = {each.digest: each for each in reversed(candidates)}
        best = {d for times in ranked.values() for _, d in sorted(times)[:_FINALISTS]}
        call = [default, *map(by_digest.get, sorted(best))], self._expected
        found = {}
        for _, final in list(self._map(trials.run_final, [call] * (len(ranked) or 1))):
            if isinstance(final, str) or default.digest in final.faults:
                reason = (
                    final if isinstance(final, str) else final.faults[default.digest]
                )
                message = f"a kernel that had passed failed in the final: {reason}"
                raise _failed(message, "look for a race with the target sim")
            for digest, fault in final.faults.items():
                self._disqualify(by_digest[digest], fault, final.machine)
            champion = _champion(final, default.digest)
            found[final.machine] = Winner(
                *(self._subject.name, self._subject.source, final.machine),
                *(self._class, spell_sizes(self._sizes), by_digest[champion].config),
                statistics.median(final.rounds[champion]),
                statistics.median(final.rounds[default.digest]),
            )
        return list(found.values())

    def _disqualify(self, candidate: Candidate, fault: str, machine: Machine) -> None:
        wrong = Trial(candidate.config, "wrong", fault, machine=machine)
        self._keep(candidate.digest, wrong)
        self._trials = [wrong if t.config == wrong.config else t for t in self._trials]

    def _store(self, found: Sequence[Winner]) -> None:
        for winner in found:
            if winner.config:
                winners.write(winner)
            else:
                winners.remove([winner])
        reread_winners()
