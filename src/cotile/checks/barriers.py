"""Barriers that only some threads of their scope reach."""

from __future__ import annotations

from collections.abc import Iterator

from ..analysis.nesting import THREADS_IN, Guard, conjuncts, unit_of
from ..diagnostics import Location, Note
from ..ir import Op, Value
from .survey import Survey, is_launch

_SCOPE_NAMES = {"group4": "group-4"}


def check_barriers(survey: Survey) -> None:
    """Such a barrier pairs with whichever one the other threads reach next."""
    for barrier in survey.ops("barrier"):
        launch = next(filter(is_launch, survey.around(barrier)), None)
        if launch is None:
            continue
        for value, where in _deciders(survey, barrier, launch):
            indices = _indices_within(survey, barrier, launch, value)
            if indices and not _is_uniform(survey, barrier, launch, value):
                _report(survey, barrier, indices, where)
                break


def _deciders(
    survey: Survey, barrier: Op, launch: Op
) -> Iterator[tuple[Value, Location]]:
    """What decides whether, and how often, a thread that has not ended gets here."""
    for control in survey.scopes[barrier].controls():
        if control is launch:
            return
        if isinstance(control, Guard):
            for cond, _ in conjuncts([control]):
                if cond.op is not None:
                    yield cond, cond.op.loc
        elif control.name == "for":
            yield from ((bound, control.loc) for bound in control.operands)


def _indices_within(
    survey: Survey, barrier: Op, launch: Op, value: Value
) -> list[Value]:
    """The indices behind `value` that tell threads of the barrier's scope apart."""
    if survey.outset.lift(value) is not None:
        return []
    nesting, scope = survey.nesting(launch), barrier.text("scope")
    indices = [
        axis
        for axis in nesting.places[barrier].axes
        if scope not in THREADS_IN
        or unit_of(nesting.level_of[axis]) < THREADS_IN[scope]
    ]
    indices += launch.body.args if scope == "grid" else ()
    sources = nesting.sources(value)
    return [index for index in indices if index in sources]


def _is_uniform(survey: Survey, barrier: Op, launch: Op, value: Value) -> bool:
    """Whether the threads of each scope agree on `value` in spite of their indices."""
    roles, scope = survey.roles(launch), barrier.text("scope")
    table = roles.table(value)
    first = roles.first_threads(roles.nesting.places[barrier])
    if table is None or first is None:
        return False
    scopes = first // THREADS_IN[scope] if scope in THREADS_IN else first * 0
    numbers, values = (scopes + table * 0).ravel(), (table + scopes * 0).ravel()
    return len(set(zip(numbers, values, strict=True))) == len(set(numbers))


def _report(survey: Survey, barrier: Op, indices: list[Value], where: Location) -> None:
    scope = _SCOPE_NAMES.get(barrier.text("scope"), barrier.text("scope"))
    names = ", ".join(f"'{i.name}'" if i.name else "a level's index" for i in indices)
    message = (
        f"this barrier is for a whole {scope}, but whether a thread gets here depends "
        f"on {names}"
    )
    hint = (
        "move it out to where every thread comes, or order some threads with an event"
    )
    note = Note("the threads part here", where)
    survey.warn(barrier, "divergent-barrier", message, hint, note)
