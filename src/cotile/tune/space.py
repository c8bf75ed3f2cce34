"""From the values that a user lists to the candidates that are worth compiling."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from ..diagnostics import CompileError
from ..runtime.winners import Config, Setting
from .subjects import FileSubject, Subject, bad_space
from .trials import Candidate, Trial, first_error

# Values for each name, of which all combinations are tried, or the configurations.
Space = Mapping[str, Iterable[Setting]] | Sequence[Config]

MAX_CONFIGS = 100_000
_SHAPE_HINT = 'pass {"TILE": [64, 96]}, or a list such as [{"TILE": 64}, {"TILE": 96}]'


def _setting(name: object, value: Any) -> Setting:
    plain = value.item() if isinstance(value, np.generic) else value
    if not isinstance(name, str) or not isinstance(plain, Setting):
        hint = 'give numbers, text or None; name a nested field as "tile.tile_m"'
        raise bad_space(f"{name!r} cannot be tuned over {value!r}", hint)
    return plain


def expand(space: Space) -> list[Config]:
    """Each configuration, once."""
    if isinstance(space, Mapping):
        lists = []
        for name, values in space.items():
            is_many = isinstance(values, Iterable) and not isinstance(values, str)
            lists.append(list(values) if is_many else [])
            if not lists[-1]:
                raise bad_space(f"{name!r} has no list of values", _SHAPE_HINT)
        if (count := math.prod(map(len, lists))) > MAX_CONFIGS:
            message = f"there are {count} configurations, and {MAX_CONFIGS} at most"
            raise bad_space(message, "tune fewer names at a time")
        space = [dict(zip(space, each, strict=True)) for each in product(*lists)]
    if not isinstance(space, Sequence) or not all(
        isinstance(c, Mapping) for c in space
    ):
        raise bad_space(f"cannot tune over {space!r}", _SHAPE_HINT)
    configs = [{n: _setting(n, v) for n, v in each.items()} for each in space]
    if not any(configs):
        raise bad_space("there are no values to try", _SHAPE_HINT)
    return list({repr(sorted(each.items())): each for each in configs}.values())


@dataclass(frozen=True)
class Field:
    """`default` is what a winner must beat, and is the first of the `candidates`."""

    candidates: list[Candidate]
    pruned: list[Trial]

    @property
    def default(self) -> Candidate:
        return self.candidates[0]


def _check_effect(name: str, field: Field) -> None:
    """A `#define` without `#ifndef` silently overrides what is given."""
    kernels = defaultdict(list)
    for each in field.candidates:
        if name in each.config:
            others = sorted(item for item in each.config.items() if item[0] != name)
            kernels[repr(others)].append(each.digest)
    compared = [digests for digests in kernels.values() if len(digests) > 1]
    if compared and all(len(set(digests)) == 1 for digests in compared):
        message = f"all the values of {name} give the same kernel"
        raise bad_space(message, f"put its #define under `#ifndef {name}`, and use it")


def prune(subject: Subject, configs: Sequence[Config]) -> Field:
    """Run the front end and the checks, but not LLVM.

    Where the kernel cannot be built without a configuration, the first valid one
    serves as the default.
    """
    names = list(dict.fromkeys(name for config in configs for name in config))
    is_file = isinstance(subject, FileSubject)
    if not is_file:
        subject.check_names(names)
    field = Field([], [])
    errors: list[CompileError] = []
    for config in ({}, *filter(None, configs)):
        try:
            field.candidates.append(subject.candidate(config))
        except CompileError as error:
            if config:
                errors = errors or [error]
                field.pruned.append(Trial(config, "invalid", first_error(error)))
    if not field.candidates:
        raise errors[0]
    if is_file:
        subject.check_names(names)
        for name in names:
            _check_effect(name, field)
    return field
