"""What a sweep reports, as values and as text."""

from __future__ import annotations

import sys
from collections import Counter
from dataclasses import dataclass

from ..runtime.machine import Machine
from ..runtime.winners import Config
from .trials import Trial


def spell_config(config: Config) -> str:
    return " ".join(f"{name}={value}" for name, value in config.items()) or "default"


def spell_time(seconds: float) -> str:
    unit, scale = ("s", 1) if seconds >= 1 else ("ms", 1e3)
    return (
        f"{seconds * 1e6:.1f} us" if seconds < 1e-3 else f"{seconds * scale:.2f} {unit}"
    )


def print_progress(kernel: str, trial: Trial, done: int, total: int) -> None:
    if done == 1:
        print(f"tuning {kernel}", file=sys.stderr)
    outcome = ": ".join(filter(None, (trial.status, trial.reason)))
    if trial.seconds is not None:
        outcome = spell_time(trial.seconds)
    count = f"[{done:{len(str(total))}}/{total}]"
    line = f"{count} {spell_config(trial.config)}: {outcome}"
    print(line + " (earlier)" * trial.resumed, file=sys.stderr, flush=True)


@dataclass(frozen=True)
class Result:
    """`config` is the winner's, and is empty where nothing clearly beat the default.

    The times come from the final. Without hardware there are none.
    """

    kernel: str
    shapes: str
    machine: Machine
    config: Config
    seconds: float | None
    default_seconds: float | None
    stored: bool
    trials: tuple[Trial, ...]

    def __str__(self) -> str:
        counts = Counter(trial.status for trial in self.trials)
        tally = ", ".join(f"{n} {status}" for status, n in sorted(counts.items()))
        if self.seconds is None or self.default_seconds is None:
            verdict = "only results were checked: nothing is timed or stored"
        elif not self.config:
            verdict = f"the default stays, at {spell_time(self.seconds)}"
        else:
            speed = f"{self.default_seconds / self.seconds:.2f}x the default's speed"
            verdict = (
                f"{spell_config(self.config)}: {spell_time(self.seconds)}, {speed}"
            )
            verdict += "; stored" * self.stored
        head = f"{self.kernel} on {self.shapes} ({self.machine})"
        return f"{head}\n  {tally}\n  {verdict}"
