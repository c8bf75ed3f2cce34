"""Which axes a value depends on, and so which threads form a collective's team.

Two threads that agree on `axes_of(v)` and reach its op together see the same `v`. That
takes the kernel to be free of races: a load from one address gives one value.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from typing import TypeVar

import numpy as np

from ..ir.core import Op, Value
from ..ir.types import FUTURE, TensorType
from .nesting import LOOPS, Guard, Nesting, Place, same_shape, unit_of
from .roles import Roles
from .roots import roots_of, views_written

Axes = frozenset[Value]
NO_AXES: Axes = frozenset()
_Key = TypeVar("_Key")

# Ops that every thread performs for itself, whatever its operands.
INDIVIDUAL = frozenset(
    ("print", "atomic", "call", "verbatim", "ptr_atomic", "invoke", "asm")
)


def is_private(tensor: Value) -> bool:
    """Whether threads or groups have their own copies of what `tensor` shows."""
    return isinstance(tensor.type, TensorType) and tensor.type.space in (
        "local",
        "frag",
    )


class Variation:
    """The dependences of one launch."""

    def __init__(self, launch: Op) -> None:
        self.nesting = Nesting(launch)
        self.roles = Roles(self.nesting)
        self._values = {axis: frozenset([axis]) for axis in self.nesting.level_of}
        self._opaque: dict[Value, Axes] = {}
        self._stored: dict[Value, Axes] = {}
        self._divergence: dict[Op, Axes] = {}
        self._applied: dict[Op, Axes] = {}
        self._sets: dict[Value, dict[Place, Axes]] = defaultdict(dict)
        self._visible: dict[tuple[Value, Place, Place], list[Guard | Op] | None] = {}
        self._readers: dict[Value, set[tuple[Op, ...]]] = defaultdict(set)
        for op, place in self.nesting.places.items():
            if op.name == "get":
                self._readers[op.arg("var")].add(place.levels)
        self._changed = bool(self._values)
        while self._changed:
            self._changed = False
            for op, place in self.nesting.places.items():
                self._update(op, place)

    def axes_of(self, value: Value) -> Axes:
        """For a view, this leaves out whose copy of a private buffer it shows."""
        return self._values.get(value, NO_AXES)

    def stored(self, storage: Value) -> Axes:
        """The axes, of any nest, along which copies of a cell or buffer may differ."""
        return self._stored.get(storage, NO_AXES)

    def opaque(self, value: Value) -> Axes:
        """The axes along which one thread cannot work out another's `value`."""
        return self._opaque.get(value, NO_AXES)

    def divergence(self, control: Guard | Op) -> Axes:
        """The axes along which threads may part ways at a guard or in a loop."""
        if isinstance(control, Guard):
            return self.axes_of(control.cond)
        return self._divergence.get(control, NO_AXES)

    def operand_axes(self, op: Op) -> Axes:
        """What the operands of `op` depend on, private buffers and cells included."""
        if op.name == "get":
            return self.axes_of(op.value)
        axes = self._applied.get(op, NO_AXES)
        for group in op.groups:
            for value in group:
                if value in self._values and value.type is not FUTURE:
                    axes |= self._values[value]
                if self._stored and is_private(value):
                    for root in roots_of(value):
                        place = self.nesting.places[op]
                        axes |= self._seen_from(place, root, self.stored(root))
        return axes

    def team(self, op: Op) -> Axes:
        """The axes that tell the teams of a collective apart.

        A team is the threads that agree on these and meet the guards of the op.
        """
        place, axes = self.nesting.places[op], self.operand_axes(op)
        for control in place.controls:
            if isinstance(control, Guard):
                axes |= self.opaque(control.cond)
            else:
                axes |= self.divergence(control)
        return axes.intersection(place.axes)

    def _seen_from(self, place: Place, storage: Value, axes: Axes) -> Axes:
        """The axes of `place` that choose among copies that differ along `axes`."""
        if axes.issubset(place.axes):
            return axes
        declared, level_of = self.nesting.declared(storage), self.nesting.level_of
        outer = declared.axes if declared else ()
        finest = min(unit_of(level_of[axis]) for axis in axes.difference(outer))
        if finest not in map(unit_of, place.levels):
            finest = 1
        inner = [a for a in place.axes[len(outer) :] if unit_of(level_of[a]) >= finest]
        return axes.intersection(outer).union(inner)

    def _grow(self, known: dict[_Key, Axes], key: _Key, axes: Axes) -> None:
        if axes and not axes <= known.get(key, NO_AXES):
            known[key] = axes | known.get(key, NO_AXES)
            self._changed = True

    def _update(self, op: Op, place: Place) -> None:
        if op.is_pure:
            self._update_pure(op)
            return
        axes = self._read(op, place) if op.name == "get" else self.operand_axes(op)
        if place.apply is not None:
            self._grow(self._applied, place.apply, axes)
        elif op.name in INDIVIDUAL:
            axes = frozenset(place.axes)
        if op.name == "poll":
            axes |= self._group_axes(place)
        if op.name in LOOPS or op.name == "parallel":
            self._update_loop(op, axes)
        elif op.name == "alloc":
            self._grow(self._stored, op.value, axes)
        elif op.name in ("set", "verbatim"):
            for cell in op.groups[0]:
                self._update_cell(cell, place, axes)
        elif op.definition.writes:
            for view in filter(is_private, views_written(op)):
                self._update_buffer(op, place, view)
        if op.result is not None:
            self._grow(self._values, op.result, axes)
            self._grow(self._opaque, op.result, axes)

    def _update_pure(self, op: Op) -> None:
        for group in op.groups:
            for value in group:
                if value in self._values:
                    self._grow(self._values, op.value, self._values[value])
                    self._grow(self._opaque, op.value, self.opaque(value))

    def _update_loop(self, loop: Op, bounds: Axes) -> None:
        self._grow(self._divergence, loop, bounds)
        for escape in self.nesting.escapes[loop]:
            controls = self.nesting.places[escape].controls
            inner = controls[controls.index(loop) + 1 :]
            self._grow(self._divergence, loop, self._parting(inner))
        if loop.name == "for":
            axes = self.axes_of(loop.arg("start")) | self.axes_of(loop.arg("step"))
            self._grow(self._values, loop.body.args[0], axes)
            self._grow(self._opaque, loop.body.args[0], axes)

    def _update_cell(self, cell: Value, place: Place, axes: Axes) -> None:
        declared = self.nesting.declared(cell) or Place()
        if place.apply is not None and declared.apply is None:
            axes |= self.team(place.apply)
        # A reader in a level of another shape may be a thread that is not in this one.
        if not all(
            all(map(same_shape, levels, place.levels)) for levels in self._readers[cell]
        ):
            axes = axes.union(place.axes[len(declared.axes) :])
        self._sets[cell].setdefault(place, NO_AXES)
        self._grow(self._sets[cell], place, axes)
        self._grow(self._stored, cell, axes | self._parting(place.inside(declared)))

    def _update_buffer(self, op: Op, place: Place, view: Value) -> None:
        collective = place.apply or (op if op.definition.collective else None)
        if view.tensor.space == "local":
            own = frozenset(place.axes)
        else:
            own = self._group_axes(place)
            if collective is not None:
                own |= self.team(collective) - self.axes_of(view)
        for root in roots_of(view):
            declared = self.nesting.declared(root) or Place()
            if declared.apply is None:
                self._grow(self._stored, root, own)

    def _group_axes(self, place: Place) -> Axes:
        level_of = self.nesting.level_of
        return frozenset(axis for axis in place.axes if unit_of(level_of[axis]) > 1)

    def _parting(self, controls: Iterable[Guard | Op]) -> Axes:
        return NO_AXES.union(*map(self.divergence, controls))

    def _read(self, get: Op, place: Place) -> Axes:
        """A cell that roles set apart may still hold one value within each of them."""
        cell, axes = get.arg("var"), NO_AXES
        if cell in self._stored:
            for origin, written in self._sets[cell].items():
                key = cell, origin, place
                if key not in self._visible:
                    self._visible[key] = self._dividing(*key)
                if (controls := self._visible[key]) is not None:
                    axes |= self._seen_from(
                        place, cell, written | self._parting(controls)
                    )
        return axes

    def _dividing(
        self, cell: Value, origin: Place, place: Place
    ) -> list[Guard | Op] | None:
        """The controls of a write at `origin` that split the threads at `place`.

        None means that none of those threads ever writes there.
        """
        controls = origin.inside(self.nesting.declared(cell) or Place())
        if not controls or not frozenset(origin.axes).issubset(place.axes):
            return list(controls)
        readers = self.roles.members(place).mask
        if not np.any(readers & self.roles.members(origin).mask):
            return None
        dividing: list[Guard | Op] = []
        repeats = False
        for control in controls:
            if isinstance(control, Guard):
                met = self.roles.holds(control)
                shared = not repeats and control in place.controls
                if shared or (met is not None and np.all(met | ~readers)):
                    continue
            else:
                repeats = True
            dividing.append(control)
        return dividing
