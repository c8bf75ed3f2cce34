"""What the loops over threads must know about each op and value of a launch."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from ....analysis.nesting import Place
from ....analysis.roots import views_written
from ....analysis.variation import INDIVIDUAL, NO_AXES, Axes, Variation
from ....ir import Op, ScalarType, Value

_ORDERED = INDIVIDUAL | {"trigger", "wait", "poll", "ptr_store", "scatter"}


class Lifetimes:
    """`recomputed` ops are emitted wherever their result is needed; the others once.

    `needs` has the axes that an op must be repeated for. `sets` has the outer cells
    that it writes, and `setters` the places where a cell is written.
    """

    def __init__(self, variation: Variation) -> None:
        self.variation = variation
        self.recomputed: set[Op] = set()
        self.needs: dict[Op, Axes] = {}
        self.sets: dict[Op, set[Value]] = {}
        self.setters: dict[Value, list[Place]] = defaultdict(list)
        self._end: dict[Op, int] = {}
        self._last_use: dict[Value, int] = defaultdict(int)
        self._exact: set[Value] = set()
        places = variation.nesting.places
        self._depth: dict[Op, int] = {}
        for position, (op, place) in reversed(list(enumerate(places.items()))):
            self._add_uses(op, position)
            if op not in self.recomputed:
                self._add_effects(op, place)

    def outlives(self, value: Value, ops: Sequence[Op]) -> bool:
        """Whether `value` is used after the last of `ops`."""
        return self._last_use[value] > self._end[ops[-1]]

    def leaves(self, op: Op) -> bool:
        """Whether `op` may jump to the end of a loop around it."""
        return op in self._depth

    def are_independent(self, ops: Sequence[Op], axis: Value) -> bool:
        """Whether no thread along `axis` writes what another touches in `ops`.

        Threads that write to places of their own do not, unless the kernel has a race.
        """
        for op in (inner for outer in ops for inner in outer.walk()):
            if op.name in _ORDERED or op.definition.collective:
                return False
            for view in views_written(op):
                choosing = self.variation.axes_of(view).union(
                    *map(self.variation.axes_of, op.args("indices"))
                )
                if view.tensor.space != "local" and axis not in choosing:
                    return False
        return True

    def _add_uses(self, op: Op, position: int) -> None:
        inner = [self._end[r.ops[-1]] for r in op.regions if r.ops]
        reach = self._end[op] = max([position, *inner])
        if op.name == "address":
            reach = len(self.variation.nesting.places)
        # Floats are dear to compute, and no count of threads needs another thread's.
        if op.is_pure and (op.result in self._exact or not _is_float(op.value)):
            self.recomputed.add(op)
            self._exact.update(op.operands)
            reach = self._last_use[op.value]
        for group in op.groups:
            for value in group:
                if reach > self._last_use[value]:
                    self._last_use[value] = reach

    def _add_effects(self, op: Op, place: Place) -> None:
        variation = self.variation
        if op.definition.collective:
            needs = NO_AXES if op.name == "converge" else variation.team(op)
        elif op.name in INDIVIDUAL:
            needs = frozenset(place.axes)
        else:
            needs = variation.operand_axes(op)
        sets = set(op.groups[0]) if op.name in ("set", "verbatim") else set()
        for cell in sets:
            self.setters[cell].append(place)
        depths = [op.number("depth")] if op.name in ("break", "continue") else []
        for inner in (inner for region in op.regions for inner in region.ops):
            if op.name != "apply":
                needs |= self.needs.get(inner, NO_AXES)
            sets.update(self.sets.get(inner, ()))
            if inner in self._depth:
                depths.append(self._depth[inner] - (op.name != "if"))
        if op.regions:
            sets.difference_update(o.result for r in op.regions for o in r.ops)
        self.needs[op] = needs
        if sets:
            self.sets[op] = sets
        if max(depths, default=-1) >= 0:
            self._depth[op] = max(depths)


def _is_float(value: Value) -> bool:
    return isinstance(value.type, ScalarType) and value.type.is_float
