"""Choosing among a kernel's stored winners, by the shapes of a call."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import MISSING, Field, fields, is_dataclass, replace
from typing import Any, Generic, TypeVar

from ..diagnostics import Error
from ..runtime.cpu.threads import get_num_threads
from ..runtime.machine import this_machine
from ..runtime.winners import Config, Sizes, Winner, sizes_of, spell_sizes, warn

T = TypeVar("T")

_REMEMBERED_SHAPES = 4096


def _default_of(field: Field[object]) -> object:
    factory = field.default_factory
    return field.default if factory is MISSING else factory()


def spec_name(spec: Any) -> str:
    """Fields at their defaults are left out, so that a new field loses no winner."""
    if not is_dataclass(spec):
        return repr(spec)
    values = {field: getattr(spec, field.name) for field in fields(spec)}
    stated = sorted(
        f"{field.name}={spec_name(value)}"
        for field, value in values.items()
        if value != _default_of(field)
    )
    return f"{type(spec).__name__}({', '.join(stated)})"


def field_names(spec: Any) -> list[str]:
    """Those of a nested dataclass have dots."""
    names = []
    for field in fields(spec):
        value = getattr(spec, field.name)
        inner = field_names(value) if is_dataclass(value) else ()
        names += [f"{field.name}.{name}" for name in inner] or [field.name]
    return names


def with_config(spec: T, config: Config) -> T:
    """Raises `ValueError` for a name that is not among the `field_names`."""
    for name in config.keys() - field_names(spec):
        raise ValueError(f"{type(spec).__name__} has no field '{name}'")
    changes: dict[str, Any] = {}
    nested: dict[str, dict[str, Any]] = {}
    for name, value in config.items():
        head, _, rest = name.partition(".")
        if rest:
            nested.setdefault(head, {})[rest] = value
        else:
            changes[head] = value
    for head, inner in nested.items():
        changes[head] = with_config(getattr(spec, head), inner)
    return replace(spec, **changes)  # type: ignore[type-var]


class Chooser(Generic[T]):
    """Gives what `build` makes of the winner for a call, or else of no changes.

    If `exact`, a winner serves only the shapes that it was tuned on.
    """

    def __init__(
        self,
        winners: Iterable[Winner],
        build: Callable[[Config], T],
        target: str,
        cpu: str | None = None,
        *,
        exact: bool = False,
    ) -> None:
        self._winners = {(each.machine, each.shape_class): each for each in winners}
        self._build, self._place, self._exact = build, (target, cpu), exact
        self._chosen: dict[tuple[int, Sizes], T] = {}

    def choose(self, args: Sequence[object]) -> T:
        key = get_num_threads(), sizes_of(args)
        try:
            return self._chosen[key]
        except KeyError:
            pass
        except TypeError:  # Something has a `shape` that is no tuple.
            return self._build({})
        if len(self._chosen) >= _REMEMBERED_SHAPES:
            self._chosen.clear()
        chosen = self._chosen[key] = self._look_up(key[1])
        return chosen

    def _look_up(self, sizes: Sizes) -> T:
        key = this_machine(*self._place), spell_sizes(sizes, rounded=True)
        winner = self._winners.get(key)
        if winner and not (self._exact and winner.shapes != spell_sizes(sizes)):
            try:
                return self._build(winner.config)
            except (Error, ValueError, TypeError, NotImplementedError) as error:
                self._winners.pop(key, None)
                reason = str(error).partition("\n")[0]
                message = f"the winner of {winner.kernel} no longer builds: {reason}"
                hint = "the default is used; tune again, or `cotile tune --forget` it"
                warn("stale-winner", message, winner.path, hint)
        return self._build({})
