"""The register file: what a launch asks for, and how `setmaxnreg` shares it out."""

from __future__ import annotations

from ...analysis.nesting import THREADS_IN
from ...arch.limits import REGISTER_COUNTS, Limits
from ...diagnostics import Note
from ...ir import Op
from ..levels import launch_bound, widest_level
from ..survey import Survey

_GROUP4 = THREADS_IN["group4"]
_GRAIN = REGISTER_COUNTS.step


def check_registers(survey: Survey, chip: Limits, launch: Op) -> None:
    nesting, stated = survey.nesting(launch), launch.number("max_registers")
    if stated > chip.registers:
        message = f"maxnreg is {stated}, but {chip.name} allows {chip.registers}"
        hint = f"ask for at most {chip.registers} registers"
        survey.error(launch, "register-budget", message, hint)
    changes = [op for op in nesting.places if op.name == "registers"]
    if not changes or not chip.reallocates_registers:
        return
    for op in changes:
        if op.number("count") not in REGISTER_COUNTS:
            first, last = REGISTER_COUNTS[0], REGISTER_COUNTS[-1]
            message = f"setmaxnreg cannot give a thread {op.number('count')} registers"
            hint = f"use a multiple of {_GRAIN} from {first} to {last}"
            survey.error(op, "register-budget", message, hint)
    _check_budget(survey, chip, launch, changes)


def _groups_at(survey: Survey, launch: Op, op: Op) -> set[int]:
    """The groups-4 of which some thread certainly gets to `op`."""
    roles = survey.roles(launch)
    place = roles.nesting.places[op]
    members, first = roles.members(place), roles.first_threads(place)
    if first is None or not members.exact:
        return set()
    if not place.levels:
        return set(range(widest_level(roles.nesting)[0] // _GROUP4))
    numbers = (first + 1) * members.mask - 1
    return {int(number) // _GROUP4 for number in numbers.ravel() if number >= 0}


def _check_budget(survey: Survey, chip: Limits, launch: Op, changes: list[Op]) -> None:
    """A group that asks for more waits, for ever if no other gives up as many."""
    settings: dict[int, list[Op]] = {}
    for op in changes:
        groups = _groups_at(survey, launch, op)
        if not groups:
            return
        for group in groups:
            settings.setdefault(group, []).append(op)
    threads = max(widest_level(survey.nesting(launch))[0], launch_bound(launch, 0))
    threads = -(-threads // _GROUP4) * _GROUP4
    blocks = max(launch_bound(launch, 1), 1)
    start = min(chip.register_file // (threads * blocks), REGISTER_COUNTS[-1])
    start = min(start // _GRAIN * _GRAIN, launch.number("max_registers") or start)
    # Groups that change their allowance more than once may take turns.
    least = [min(ops, key=lambda op: op.number("count")) for ops in settings.values()]
    counts = [op.number("count") for op in least]
    if sum(counts) <= start * len(counts):
        return
    greediest = least[counts.index(max(counts))]
    launched = f"{blocks} blocks of {threads}" if blocks > 1 else str(threads)
    message = (
        f"these groups-4 ask for {' + '.join(map(str, counts))} = {sum(counts)} "
        f"registers a thread, but have {len(counts)} * {start} = {len(counts) * start} "
        f"to share: {launched} threads start with at most {start} each"
    )
    excess = sum(counts) - len(counts) * start
    hint = f"lower the counts by {excess} in all, or the launch would hang"
    others = dict.fromkeys(op for op in least if op is not greediest)
    notes = [Note(f"this asks for {op.number('count')}", op.loc) for op in others]
    survey.error(greediest, "register-budget", message, hint, *notes)
