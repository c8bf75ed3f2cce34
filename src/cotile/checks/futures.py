"""Asynchronous ops that nothing waits for, and buffers that are touched too early."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

from ..analysis.demands import describe
from ..analysis.roots import (
    chain_of,
    roots_of,
    views_read,
    views_touched,
    views_written,
)
from ..diagnostics import Note
from ..ir import Op, Value
from ..ir.types import holds_future
from .survey import Survey

# After one of these, another thread may have waited for a future in this one's place.
_JOINS = frozenset(("if", "wait", "poll", "barrier", "converge", "call", "loop"))


def check_futures(survey: Survey) -> None:
    started = [op for op in survey.ops("copy", "mma") if op.attrs["asynchronous"]]
    if not started:
        return
    ends = _ends(survey)
    waited = set().union(*ends.values())
    for op in started:
        if op not in waited:
            _report_unwaited(survey, op)
    _Flights(survey, ends, waited).visit(survey.kernel.body.ops)


def _report_unwaited(survey: Survey, op: Op) -> None:
    target = describe(views_written(op)[0])
    message = f"nothing waits for this asynchronous {op.name} into {target}"
    hint = "add a `wait` for its future before the result is used, or remove .async"
    survey.error(op, "never-waited", message, hint)


def _ends(survey: Survey) -> dict[Op, set[Op]]:
    """For each op that waits for futures or hands them on, the ops behind them."""
    sources: dict[Value, list[Value]] = defaultdict(list)
    for op in survey.ops("set", "get", "select"):
        target = op.arg("var") if op.name == "set" else op.value
        if holds_future(target.type):
            sources[target] += [v for v in op.operands if holds_future(v.type)]
    origins: dict[Value, set[Op]] = {}
    ends: dict[Op, set[Op]] = defaultdict(set)
    for op in survey.ops("await", "bind", "copy", "call", "verbatim"):
        for future in (v for v in op.operands if holds_future(v.type)):
            if future.op is not None and future.op.name == "get":
                future = future.op.arg("var")
            if future not in origins:
                origins[future] = _origins(future, sources)
            ends[op] |= origins[future]
    return ends


def _origins(future: Value, sources: dict[Value, list[Value]]) -> set[Op]:
    pending, seen = [future], {future}
    while pending:
        fresh = set(sources.get(pending.pop(), ())) - seen
        seen |= fresh
        pending += fresh
    return {v.op for v in seen if v.op is not None and v.op.name in ("copy", "mma")}


class _Flights:
    """Follows the ops that are certainly in flight, filed under their buffers."""

    def __init__(
        self, survey: Survey, ends: dict[Op, set[Op]], waited: set[Op]
    ) -> None:
        self._survey, self._ends, self._waited = survey, ends, waited
        self._flying: set[Op] = set()
        self._uses: dict[Value, dict[Op, None]] = defaultdict(dict)
        # Those that a later op of an enclosing loop or level may have ended.
        self._doubtful: set[Op] = set()

    def visit(self, ops: Sequence[Op]) -> None:
        started = []
        for op in ops:
            if op.name in _JOINS:
                self._land(self._doubtful)
            self._land(self._ends.get(op, set()))
            if self._flying and (op.definition.reads or op.definition.writes):
                self._check(op)
            if op.regions:
                self._enter(op)
            elif op in self._waited:
                self._start(op)
                started.append(op)
        self._land(set(started))

    def _enter(self, op: Op) -> None:
        if self._flying and op.name != "if":
            for inner in op.walk():
                self._doubtful |= self._ends.get(inner, set()) & self._flying
        for region in op.regions:
            self.visit(region.ops)

    def _start(self, op: Op) -> None:
        self._flying.add(op)
        for root in _roots(op):
            self._uses[root][op] = None

    def _land(self, ops: set[Op]) -> None:
        for op in ops & self._flying:
            self._flying.remove(op)
            self._doubtful.discard(op)
            for root in _roots(op):
                self._uses[root].pop(op, None)

    def _check(self, op: Op) -> None:
        writes = views_written(op)
        for view in (*writes, *views_read(op)):
            # Looking at the latest few keeps the check linear.
            latest = zip(
                reversed(self._uses[roots_of(view)[0]]), range(8), strict=False
            )
            for flight, _ in latest:
                if _collides(flight, op, view, view in writes):
                    self._report(flight, op, view, view in writes)
                    self._land({flight})
                    return

    def _report(self, flight: Op, op: Op, view: Value, writes: bool) -> None:
        root = roots_of(view)[0]
        is_target = root in roots_of(views_written(flight)[0])
        message = (
            f"{describe(root)} is {'written' if writes else 'read'} while the "
            f"{flight.name} {'into' if is_target else 'from'} it is in flight"
        )
        hint = f"move the `wait` for that {flight.name} before this line"
        note = Note(f"the {flight.name} starts here", flight.loc)
        self._survey.error(op, "in-flight", message, hint, note)


def _roots(op: Op) -> Iterator[Value]:
    for view in views_touched(op):
        yield from roots_of(view)


def _collides(flight: Op, op: Op, view: Value, writes: bool) -> bool:
    """Whether `op`, through `view`, certainly touches what `flight` still uses."""
    if op.name in ("call", "address") or len(roots_of(view)) > 1:
        return False
    if op.name == flight.name == "mma" and view is op.arg("acc"):
        # Products into one accumulator are done in order.
        return False
    for held in (*views_written(flight), *(views_read(flight) if writes else ())):
        covers = op.definition.collective and view in chain_of(held)
        if held in chain_of(view) or (covers and len(roots_of(held)) == 1):
            return True
    return False
