"""The keyword arguments that every way of tuning takes."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from concurrent.futures import Executor
from dataclasses import dataclass, field, replace
from typing import Any, TypedDict

from ..diagnostics import Diagnostic, Error
from .checking import Outputs
from .devices import download
from .results import print_progress
from .trials import Trial

# It is told the kernel's name, a finished trial, and how many of all are finished.
Progress = Callable[[str, Trial, int, int], object]

_LONGEST_TIMEOUT = 100_000


class SweepOptions(TypedDict, total=False):
    executor: Executor | None
    jobs: int | None
    timeout: float | None
    tolerance: float | None
    fresh: bool
    store: bool
    progress: Progress | None


def bad_option(message: str, hint: str) -> Error:
    return Error(Diagnostic("bad-option", message, hint=hint))


def require_number(name: str, value: Any, kind: Any, low: float, high: float) -> None:
    if value is not None and not (isinstance(value, kind) and low <= value <= high):
        hint = f"pass {'an int' if kind is int else 'a number'} from {low} to {high}"
        raise bad_option(f"{name} is {value!r}", hint)


@dataclass(frozen=True)
class Options:
    executor: Executor | None = None
    jobs: int | None = None
    timeout: float | None = None
    tolerance: float | None = None
    fresh: bool = False
    store: bool = True
    progress: Progress | None = print_progress
    reference: Outputs = field(default_factory=dict)

    def __post_init__(self) -> None:
        require_number("jobs", self.jobs, int, 1, 10_000)
        require_number("timeout", self.timeout, int | float, 0.001, _LONGEST_TIMEOUT)
        require_number("tolerance", self.tolerance, int | float, 0, 1)
        if self.executor is not None and not isinstance(self.executor, Executor):
            hint = "pass a concurrent.futures executor, or a client's .get_executor()"
            raise bad_option(f"the executor is {self.executor!r}", hint)

    def with_reference(self, reference: object, names: list[str]) -> Options:
        """`names` are those that the kernel has."""
        if reference is None:
            return self
        hint = f"give the expected values by name: {', '.join(names)}"
        if not isinstance(reference, Mapping) or not reference:
            raise bad_option("the reference names no output", hint)
        arrays = {name: download(value) for name, value in reference.items()}
        for name, array in arrays.items():
            if name not in names or array.dtype.kind in "OSUcmM":
                raise bad_option(f"the reference for {name!r} fits no output", hint)
        return replace(self, reference=arrays)
