"""The trials of earlier sweeps. They hold for one compiler, so lie in the cache."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

from ..runtime import cache
from ..runtime.machine import Machine
from .options import Options
from .trials import Job, Trial


class _Kept(NamedTuple):
    trial: Trial
    limit: float


class Journal:
    """For one call, judged in one way. The values in its tensors do not matter."""

    def __init__(self, job: Job, default: str, options: Options) -> None:
        judge = default, sorted(options.reference), options.tolerance
        self._call = repr((job.site, list(map(str, job.args)), judge))
        self._limit, self._options = job.seconds, options

    def _key(self, digest: str, machine: Machine | None) -> str:
        return cache.make_key("trial", self._call, digest, repr(machine))

    def recall(self, digest: str, machine: Machine) -> Trial | None:
        kept = cache.read(self._key(digest, machine), _Kept)
        if kept is None or self._options.fresh:
            return None
        if kept.trial.status == "timeout" and kept.limit < (self._options.timeout or 0):
            return None
        return replace(kept.trial, resumed=True)

    def keep(self, digest: str, trial: Trial) -> None:
        cache.write(self._key(digest, trial.machine), _Kept(trial, self._limit))
