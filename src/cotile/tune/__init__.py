"""The autotuner, and timing against a roofline. docs/tuning.md is the manual."""

from ..runtime.winners import Winner
from .benches import Bench, bench
from .results import Result
from .trials import Trial
from .tuners import calls, file, spec
from .using import best, forget, load, winners

__all__ = [
    "Bench",
    "Result",
    "Trial",
    "Winner",
    "bench",
    "best",
    "calls",
    "file",
    "forget",
    "load",
    "spec",
    "winners",
]
