"""One kernel's tuning on one set of arguments, from the baseline to the winner."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import replace
from statistics import median

from ..diagnostics import CompileError, Error
from ..ops.dispatch import reread_winners
from ..runtime import winners
from ..runtime.cpu.threads import get_num_threads
from ..runtime.machine import cpu_model
from ..runtime.winners import Winner, sizes_of, spell_sizes
from . import trials
from .devices import Site
from .journal import Journal
from .options import Options
from .results import Result
from .space import Field
from .subjects import Subject
from .trials import Baseline, Candidate, Final, Job, Trial, run_final
from .workers import Workers, failure

_FINALISTS = 3
# A winner is this much faster than the default in all rounds but one.
_MARGIN = 1.02


def _champion(final: Final, default: str) -> str:
    usual = final.rounds[default]
    medians = {default: median(usual)}
    for digest, times in final.rounds.items():
        if sum(a * _MARGIN > b for a, b in zip(times, usual, strict=True)) <= 1:
            medians[digest] = median(times)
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
        self._subject, self._options, self._default = subject, options, field.default
        self._candidates, self._pruned = [*field.candidates], field.pruned
        self._shapes = spell_sizes(sizes_of(frozen))
        self._class = spell_sizes(sizes_of(frozen), rounded=True)
        limit, turn = options.timeout or trials.COMPILE_SECONDS, trials.TURN_SECONDS
        self._job = Job(site, frozen, cpu_model(), get_num_threads(), limit, turn)
        self._stores = site.is_hardware and options.store
        self._done: dict[str, Trial] = {}
        self._trials: list[Trial] = []

    def run(self) -> Result:
        if self._stores:
            winners.make_folder()
        with closing(Workers(self._options)) as self._workers:
            baseline = self._baseline()
            self._machine, self._expected = baseline.machine, baseline.expected
            if self._options.timeout is None:
                self._job = replace(self._job, seconds=10 + 50 * baseline.seconds)
            self._journal = Journal(self._job, self._default.digest, self._options)
            if self._stores:
                self._add_incumbent()
            self._screen()
            found = self._finals() if self._job.site.is_hardware else []
        if self._stores:
            for winner in found:
                if winner.config:
                    winners.write(winner)
                else:
                    winners.remove([winner])
            reread_winners()
        head, tried = (self._subject.name, self._shapes), tuple(self._trials)
        if not found:
            return Result(*head, self._machine, {}, None, None, False, tried)
        best = max(found, key=lambda winner: winner.machine == self._machine)
        stored = self._stores and bool(best.config)
        times = best.seconds, best.default_seconds
        return Result(*head, best.machine, best.config, *times, stored, tried)

    def _baseline(self) -> Baseline:
        options, name = self._options, self._subject.name
        call = self._job, self._default, options.reference, options.tolerance
        baseline = self._workers.run(trials.run_baseline, *call)
        if isinstance(baseline, Error):
            raise baseline
        if isinstance(baseline, str):
            hint = "find the fault with the target sim, or allow more with --timeout"
            raise failure(f"the default of {name} {baseline}", hint)
        if baseline.fault:
            other = "the reference" if options.reference else "its own earlier run"
            message = f"the default disagrees with {other}: {baseline.fault}"
            raise failure(message, "correct it, or raise the tolerance")
        if not baseline.expected.plain:
            message = f"{name} has no result that could be checked"
            raise failure(message, "write an output, or return a value")
        return baseline

    def _add_incumbent(self) -> None:
        """The stored winner takes part, so that a narrower sweep cannot lose it."""
        subject = self._subject
        path = winners.path_of(subject.name, subject.source, self._machine, self._class)
        winner = winners.read(path)
        if winner and all(each.config != winner.config for each in self._candidates):
            with suppress(CompileError):
                self._candidates.append(subject.candidate(winner.config))

    def _note(self, trial: Trial) -> None:
        self._trials.append(trial)
        if tell := self._options.progress:
            total = len(self._candidates) + len(self._pruned)
            tell(self._subject.name, trial, len(self._trials), total)

    def _screen(self) -> None:
        """Try each distinct kernel that no earlier sweep has."""
        alike = defaultdict(list)
        for candidate in self._candidates:
            alike[candidate.digest].append(candidate)

        def finish(digest: str, trial: Trial) -> None:
            self._done[digest] = trial
            for candidate in alike[digest]:
                self._note(replace(trial, config=candidate.config))

        for pruned in self._pruned:
            self._note(pruned)
        for digest in alike:
            if earlier := self._journal.recall(digest, self._machine):
                finish(digest, earlier)
        new = [same[0] for digest, same in alike.items() if digest not in self._done]
        calls = ((self._job, candidate, self._expected) for candidate in new)
        with closing(self._workers.map(trials.run_trial, calls)) as results:
            for position, trial in results:
                self._journal.keep(new[position].digest, trial)
                finish(new[position].digest, trial)

    def _race(self, rivals: Sequence[Candidate], count: int = 1) -> list[Final | str]:
        call = self._job, [self._default, *rivals], self._expected
        return [final for _, final in self._workers.map(run_final, [call] * count)]

    def _finals(self) -> list[Winner]:
        """Race the fastest against the default, once for each kind of machine."""
        default, ranked = self._default.digest, defaultdict(list)
        for digest, trial in self._done.items():
            if trial.seconds is not None and digest != default:
                ranked[trial.machine].append((trial.seconds, digest))
        named = {each.digest: each for each in reversed(self._candidates)}
        best = [d for times in ranked.values() for _, d in sorted(times)[:_FINALISTS]]
        rivals, count = [named[digest] for digest in best], len(ranked) or 1
        finals = self._race(rivals, count)
        if any(isinstance(final, str) for final in finals):
            finals = self._race(list(filter(self._is_steady, rivals)), count)
        found = {}
        for final in finals:
            if isinstance(final, str) or default in final.faults:
                reason = final if isinstance(final, str) else final.faults[default]
                message = f"a kernel that had passed failed in the final: {reason}"
                raise failure(message, "look for a race with the target sim")
            for digest, fault in final.faults.items():
                self._disqualify(named[digest], "wrong", fault)
            champion = _champion(final, default)
            found[final.machine] = Winner(
                *(self._subject.name, self._subject.source, final.machine),
                *(self._class, self._shapes, named[champion].config),
                *(median(final.rounds[champion]), median(final.rounds[default])),
            )
        return list(found.values())

    def _is_steady(self, rival: Candidate) -> bool:
        """One that fails only now and then may have passed its trial."""
        (final,) = self._race([rival])
        if isinstance(final, str):
            self._disqualify(rival, "crashed", final)
        return not isinstance(final, str)

    def _disqualify(self, rival: Candidate, status: trials.Status, why: str) -> None:
        out = Trial(rival.config, status, why, machine=self._done[rival.digest].machine)
        self._journal.keep(rival.digest, out)
        self._trials = [out if t.config == out.config else t for t in self._trials]
