"""Loops that go round until another thread changes memory or completes an event."""

from __future__ import annotations

from typing import NamedTuple

from ..ir.core import Op, Value, as_int
from .nesting import Nesting
from .roots import roots_of, roots_written, views_written
from .variation import is_private

_VISIBLE = frozenset(("trigger", "wait", "barrier", "call", "verbatim", "print"))


class Spin(NamedTuple):
    """A loop that must let others run.

    `spaces` are where it watches memory. An `idle` one changes nothing that could end
    it or help another thread, so that only such loops running is a deadlock.
    """

    spaces: frozenset[str]
    idle: bool


def find_spins(nesting: Nesting) -> dict[Op, Spin]:
    loops = [op for op in nesting.places if op.name == "loop"]
    written = roots_written(nesting.launch) if loops else set()
    found = ((loop, _Loop(loop, nesting).spin(written)) for loop in loops)
    return {loop: spin for loop, spin in found if spin is not None}


class _Loop:
    def __init__(self, loop: Op, nesting: Nesting) -> None:
        self.loop, self.nesting = loop, nesting
        self.ops = set(loop.walk())
        self.sets: dict[Value, list[Op]] = {}
        for op in self.ops:
            if op.name == "set":
                self.sets.setdefault(op.arg("var"), []).append(op)

    def spin(self, written: set[Value]) -> Spin | None:
        deciding = self._behind(self._conditions(self.nesting.escapes[self.loop]))
        watches = {op for op in deciding if self._watches(op, written)}
        changes = [op for op in self.ops - watches if views_written(op)]
        changed = {r for op in changes for v in views_written(op) for r in roots_of(v)}
        watches = {op for op in watches if changed.isdisjoint(roots_of(op.operands[0]))}
        counts = any(self._counts(op, changed) for op in deciding - watches)
        polls = any(op.name == "poll" for op in self.ops)
        if not polls and (counts or not watches):
            return None
        visible = not all(map(is_private, changed))
        visible |= any(op.name in _VISIBLE for op in self.ops)
        spaces = frozenset(op.operands[0].tensor.space for op in watches)
        return Spin(spaces, not counts and not visible)

    def _conditions(self, ops: list[Op]) -> list[Value]:
        """The conditions in the loop under which any of `ops` runs."""
        depth = len(self.nesting.places[self.loop].guards)
        return [g.cond for op in ops for g in self.nesting.places[op].guards[depth:]]

    def _behind(self, values: list[Value], *, guards: bool = True) -> set[Op]:
        """The ops of the loop that `values` depend on, through cells too."""
        found: set[Op] = set()
        while values:
            op = values.pop().op
            if op is None or op not in self.ops or op in found:
                continue
            found.add(op)
            values += op.operands
            if op.name == "get":
                sets = self.sets.get(op.arg("var"), [])
                values += [write.arg("value") for write in sets]
                values += self._conditions(sets) if guards else []
        return found

    def _counts(self, op: Op, changed: set[Value]) -> bool:
        """Whether the loop itself moves on what `op` reads."""
        if op.name == "load":
            return not changed.isdisjoint(roots_of(op.arg("src")))
        if op.name != "get":
            return op.name in ("atomic", "call")
        stored = [write.arg("value") for write in self.sets.get(op.arg("var"), [])]
        behind = self._behind(stored, guards=False)
        return any(o.name == "get" and o.groups == op.groups for o in behind)

    def _watches(self, op: Op, written: set[Value]) -> bool:
        """Whether `op` reads the same element each time, and another may write it."""
        if op.name not in ("load", "atomic") or is_private(op.operands[0]):
            return False
        reads = op.name == "load" or op.text("kind") in ("cas", "exch", "min", "max")
        if not reads and as_int(op.arg("value")) != 0:
            return False
        moving = any(
            source.name == "get" and source.arg("var") in self.sets
            for source in self._behind(op.operands)
        )
        return not moving and not written.isdisjoint(roots_of(op.operands[0]))
