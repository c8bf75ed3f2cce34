"""Shared and private memory."""

from __future__ import annotations

from itertools import accumulate

from ...analysis.roots import roots_of, views_touched
from ...arch.limits import EVENT_BYTES, Limits
from ...diagnostics import Note
from ...ir import Op, Value
from ..buffers import elements_in
from ..spelling import spell_bytes
from ..survey import Survey

_MOST_LISTED = 4


def _bytes_of(value: Value) -> int:
    """A buffer's or an event's. One whose size the launch decides is checked then."""
    if value.op is not None and value.op.name == "event":
        return value.op.number("slots") * EVENT_BYTES
    return (elements_in(value) or 0) * value.elem.size


def _lives(survey: Survey, launch: Op) -> dict[Value, range]:
    """The statements of the block from each one's first use to its last."""
    statements, lives = launch.body.ops, {}
    for position, statement in enumerate(statements):
        for op in statement.walk():
            if op.name == "event":
                lives[op.value] = range(len(statements))
            views = views_touched(op)
            shared = [view for view in views if view.tensor.space == "shared"]
            for view in shared if shared and survey.may_run(op) else ():
                for root in roots_of(view):
                    first = lives[root].start if root in lives else position
                    lives[root] = range(first, position + 1)
    return lives


def check_shared(survey: Survey, chip: Limits, launch: Op) -> None:
    """Buffers share memory unless one statement of the block needs both to be kept."""
    lives = _lives(survey, launch)
    changes = [0] * (len(launch.body.ops) + 1)
    for value, life in lives.items():
        changes[life.start] += _bytes_of(value)
        changes[life.stop] -= _bytes_of(value)
    totals = list(accumulate(changes))
    if (peak := max(totals)) <= chip.shared_bytes:
        return
    position = totals.index(peak)
    live = [value for value, life in lives.items() if position in life]
    live.sort(key=_bytes_of, reverse=True)
    largest, *others = [value.op for value in live[:_MOST_LISTED] if value.op]
    message = (
        f"the block needs {spell_bytes(peak)} of shared memory at one time, but "
        f"{chip.name} has {spell_bytes(chip.shared_bytes)}; {_takes(largest)}"
    )
    excess = spell_bytes(peak - chip.shared_bytes)
    hint = f"save {excess} with smaller tiles or fewer stages"
    notes = [Note(_takes(op), op.loc) for op in others]
    survey.error(largest, "shared-overflow", message, hint, *notes)


def _takes(op: Op) -> str:
    name = f"'{op.value.name}'" if op.value.name else "this buffer"
    return f"{name} takes {spell_bytes(_bytes_of(op.value))}"


def check_private(survey: Survey, chip: Limits, alloc: Op) -> None:
    if (
        alloc.value.tensor.space == "local"
        and _bytes_of(alloc.value) > chip.local_bytes
    ):
        message = (
            f"{_takes(alloc)} of local memory, but a thread of {chip.name} has at "
            f"most {spell_bytes(chip.local_bytes)}"
        )
        hint = "work on a smaller tile at a time, or use a global buffer"
        survey.error(alloc, "local-overflow", message, hint)
