"""Waits that can never end.

An event is *live* if it starts ready, or if some trigger of it can be reached without
first waiting for an event that is not live. A wait for any other event is a deadlock.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from ..diagnostics import Note
from ..ir import EVENT, Op, Value, as_int
from .spelling import spell_event
from .survey import Survey


def check_events(survey: Survey) -> None:
    waits = [op for op in survey.ops("wait") if survey.may_run(op)]
    if not waits or _escapes(survey):
        return
    graph = _Graph(survey)
    stuck = [op for op in waits if op in graph.blocking and not graph.is_live(op)]
    untriggered = [op for op in stuck if not graph.triggers[op.arg("event")]]
    for op in untriggered:
        name = spell_event(op.arg("event"))
        hint = "add a `trigger` where the awaited work is done"
        survey.error(op, "deadlock", f"deadlock: nothing triggers {name}", hint)
    if stuck and not untriggered:
        _report_cycle(survey, graph.cycle_from(stuck[0]))
    if not stuck:
        for op in waits:
            _check_slots(survey, op, graph.triggers[op.arg("event")])


def _escapes(survey: Survey) -> bool:
    """Whether an event may be triggered in a way that no `trigger` op shows."""
    if any(value.op is None or value.op.name != "event" for value in _events(survey)):
        return True
    foreign = survey.ops("call", "verbatim")
    return any(value.type is EVENT for op in foreign for value in op.operands)


def _events(survey: Survey) -> list[Value]:
    return [op.arg("event") for op in survey.ops("wait", "trigger")]


def _declaration(use: Op) -> Op:
    declaration = use.arg("event").op
    assert declaration is not None
    return declaration


def _slots(survey: Survey, use: Op) -> tuple[int | None, int | None]:
    """The least and the greatest index of an op on an event, if constant."""
    span = survey.reach(use).spans.of(use.arg("index"))
    if span is None:
        return None, None
    return as_int(span.low), as_int(span.high)


class _Graph:
    """`blocking` waits need a first generation. Each trigger has those before it."""

    def __init__(self, survey: Survey) -> None:
        self._survey = survey
        self.blocking: set[Op] = set()
        self.triggers: dict[Value, dict[Op, dict[Value, Op]]] = defaultdict(dict)
        self._visit(survey.kernel.body.ops, {})
        self._live = {op.value for op in survey.ops("event") if op.attrs["ready"]}
        while fresh := set(
            filter(self._can_trigger, self.triggers.keys() - self._live)
        ):
            self._live |= fresh

    def is_live(self, use: Op) -> bool:
        return use.arg("event") in self._live

    def _can_trigger(self, event: Value) -> bool:
        return any(map(self._live.issuperset, self.triggers[event].values()))

    def _visit(self, ops: Sequence[Op], before: dict[Value, Op]) -> None:
        for op in ops:
            if op.name == "wait" and self._blocks(op):
                self.blocking.add(op)
                before = {op.arg("event"): op, **before}
            elif op.name == "trigger" and self._survey.may_run(op):
                self.triggers[op.arg("event")][op] = before
            for region in op.regions:
                self._visit(region.ops, before)

    def _blocks(self, wait: Op) -> bool:
        """In a ring only parity counts, so a wait for the second lap passes at once."""
        if not wait.attrs["ring"] or wait not in self._survey.scopes:
            return wait in self._survey.scopes
        first, _ = _slots(self._survey, wait)
        is_first_lap = first is not None and first < _declaration(wait).number("slots")
        return is_first_lap and self._survey.reach(wait).exact

    def cycle_from(self, wait: Op) -> list[tuple[Op, Op]]:
        """Waits that block each other, each with a trigger that it needs."""
        path: dict[Op, Op] = {}
        while wait not in path:
            trigger, before = next(iter(self.triggers[wait.arg("event")].items()))
            path[wait] = trigger
            wait = next(op for op in before.values() if not self.is_live(op))
        return list(path.items())[list(path).index(wait) :]


def _report_cycle(survey: Survey, cycle: list[tuple[Op, Op]]) -> None:
    first = cycle[0][0]
    names = [spell_event(wait.arg("event")) for wait, _ in cycle]
    links, notes = [], []
    for name, (_, trigger), later in zip(
        names, cycle, [*cycle[1:], cycle[0]], strict=True
    ):
        needed = spell_event(later[0].arg("event"))
        links.append(f"{name} is triggered only after a wait for {needed}")
        notes.append(Note(f"{name} is triggered here", trigger.loc))
        if later[0] is not first:
            notes.append(Note("after this wait", later[0].loc))
    hint = (
        "if one of them stands for a free buffer, declare it `= ready` or trigger it "
        "once before the first wait; else trigger one before waiting for the other"
    )
    survey.error(first, "deadlock", f"deadlock: {', and '.join(links)}", hint, *notes)


def _check_slots(survey: Survey, wait: Op, triggers: dict[Op, dict[Value, Op]]) -> None:
    """Refuse a wait for a slot beyond all those that are triggered."""
    declaration, ranges = _declaration(wait), []
    slots = declaration.number("slots")
    if slots == 1 or declaration.attrs["ready"] or not survey.reach(wait).exact:
        return
    for trigger in triggers:
        low, high = _slots(survey, trigger)
        if low is None or high is None or high >= slots:
            return
        ranges.append(range(low, high + 1))
    for slot in _slots(survey, wait):
        if (
            slot is not None
            and 0 <= slot < slots
            and not any(slot in r for r in ranges)
        ):
            message = f"deadlock: nothing triggers slot {slot} of "
            hint = "trigger every slot that is waited for: compare the two indices"
            notes = [Note("other slots are triggered here", op.loc) for op in triggers]
            name = spell_event(wait.arg("event"))
            survey.error(wait, "deadlock", message + name, hint, *notes[:1])
