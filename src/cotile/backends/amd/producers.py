"""Gives a thread that is elected to start copies the help of its neighbours.

One thread can feed a copy engine, but here the threads make each copy themselves. So
all the threads of the level run such a role, and the elected one only triggers.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from functools import reduce
from operator import and_

from ...analysis.nesting import (
    THREADS_IN,
    Guard,
    Place,
    conjuncts,
    instances_of,
    unit_of,
)
from ...analysis.roots import views_touched
from ...analysis.variation import is_private
from ...ir import I1, KernelDef, Op, Value
from ...ir.rewrite import Rewriter
from ..gpu.capacities import Capacities
from ..gpu.extract import launch_of
from ..gpu.teams import Block, Team

# Many threads can do these in place of one.
_SHARED_OPS = (
    *("copy", "await", "bind", "wait", "trigger", "fence", "registers", "assert"),
    *("if", "for", "loop", "break", "continue", "var", "get", "set", "load", "alloc"),
)
_MEETINGS = ("wait", "trigger", "poll", "barrier")


def share_producers(kernel: KernelDef) -> KernelDef:
    launch = launch_of(kernel)
    levels = (op for op in launch.body.walk() if op.name == "parallel")
    if not any(unit_of(level) == 1 and _copies(level) for level in levels):
        return kernel
    roles = _Roles(Block(launch, Capacities(kernel), THREADS_IN["group"]))
    return _Sharing(kernel, roles).run() if roles.found else kernel


def _copies(op: Op) -> bool:
    return any(
        inner.name == "copy" and not any(map(is_private, views_touched(inner)))
        for inner in op.walk()
    )


class _Roles:
    """`found` are `if`s that elect one thread, and levels of one thread in a group."""

    def __init__(self, block: Block) -> None:
        self._block, self._variation = block, block.variation
        self._places, level_of = block.nesting.places, block.nesting.level_of
        self._own = {axis for axis, level in level_of.items() if unit_of(level) == 1}
        self.found: set[Op] = set()
        inside: set[Op] = set()
        for op in self._places:
            if op not in inside and op.regions and self._is_role(op):
                self.found.add(op)
                inside.update(op.walk())

    def differs(self, value: Value) -> bool:
        """Whether the threads of a group may disagree on `value`."""
        return not self._own.isdisjoint(self._variation.axes_of(value))

    def _parts(self, op: Op) -> bool:
        """Whether only some threads of a group may get to `op`."""
        divergence = self._variation.divergence
        return any(self._own & divergence(c) for c in self._places[op].controls)

    def _is_role(self, op: Op) -> bool:
        place = self._places[op]
        if not place.levels or self._parts(op) or not _copies(op):
            return False
        if op.name == "parallel":
            alone = unit_of(op) == 1 and instances_of(op) == 1
            return alone and self._is_shareable(op, self._block.instance(op))
        if op.name != "if" or op.regions[1].ops or not self.differs(op.arg("cond")):
            return False
        guards = conjuncts([Guard(op.arg("cond"), True)])
        common = reduce(
            Place.under, (g for g in guards if not self.differs(g.cond)), place
        )
        axes = frozenset(place.axes) - self._own
        crew = self._block.grouped(common, axes)
        elected = self._block.grouped(self._places[op.regions[0].ops[0]], axes)
        return (
            not (crew.open or elected.open)
            and elected.is_alone
            and len(elected.groups) == len(crew.groups)
            and self._is_shareable(op, crew)
            and self._follow(op, crew, elected)
        )

    def _is_shareable(self, role: Op, crew: Team) -> bool:
        """Whether each of the `crew` would do the same in `role`, with no trace."""
        inside = set(role.regions[0].walk())
        if not all(
            (op.is_pure or op.name in _SHARED_OPS)
            and not any(self.differs(v) or is_private(v) for v in op.operands)
            for op in inside
        ):
            return False
        written = {op.arg("var") for op in inside if op.name == "set"}
        read = {op.arg("var") for op in inside if op.name == "get"}
        counted = {_counted_event(op) for op in inside} - {None}
        levels = self._places[role].levels
        for op in self._places.keys() - inside:
            if op.name == "get" and op.arg("var") in written:
                return False
            if op.name == "set" and op.arg("var") in read:
                own_levels = self._places[op].levels
                enclosing = own_levels == levels[: len(own_levels)]
                if not enclosing or self._parts(op) or self.differs(op.arg("value")):
                    return False
            if _counted_event(op) in counted and self._block.team(op).mask & crew.mask:
                return False
        return True

    def _follow(self, role: Op, crew: Team, elected: Team) -> bool:
        """Whether helpers wait and signal only along with the thread that they help.

        Then nothing that it waits for can depend on their being ahead of it.
        """
        inside = set(role.walk())
        helpers = crew.mask & ~elected.mask
        for op in self._places[role].levels[-1].body.walk():
            if op in inside or op.is_pure:
                continue
            team = self._block.team(op)
            if not team.mask & helpers:
                continue
            if op.name in ("atomic", "call") or _has_stated_count(op):
                return False
            meets = op.name in _MEETINGS or (
                op.definition.collective and not team.is_alone
            )
            if meets and not all(
                team.covers(Team((group,)))
                for group, mask in zip(crew.groups, crew.masks, strict=True)
                if mask & team.mask
            ):
                return False
        return True


def _counted_event(op: Op) -> Value | None:
    """The event of which `op` must know how many generations its thread has seen."""
    counts = op.name in ("wait", "poll") and not op.attrs["ring"]
    return op.arg("event") if counts else None


def _has_stated_count(op: Op) -> bool:
    event = op.arg("event").op if op.name == "trigger" else None
    return event is not None and bool(event.number("count"))


class _Sharing(Rewriter):
    def __init__(self, kernel: KernelDef, roles: _Roles) -> None:
        super().__init__(kernel)
        self._roles = roles
        self._role: Op | None = None

    def rewrite(self, op: Op) -> None:
        b = self.b
        if op in self._roles.found:
            self._share(op)
        elif op.name == "trigger" and self._role is not None:
            b.emit("converge")
            with self._as_elected(self._role):
                self.clone(op)
        else:
            self.clone(op)

    def _share(self, role: Op) -> None:
        b, body = self.b, role.regions[0]
        self.values.update(dict.fromkeys(body.args, b.index(0)))
        with b.scf_if(self._condition(role, differing=False)):
            self._role = role
            b.emit("converge")
            self.rewrite_ops(body.ops)
            b.emit("converge")
            self._role = None

    def _condition(self, role: Op, *, differing: bool) -> Value:
        """The part of the role's condition on which threads differ, or the rest."""
        guards = conjuncts(
            Guard(cond, True) for cond in role.operands if role.name == "if"
        )
        terms = (
            self.value(cond) if truth else ~self.value(cond)
            for cond, truth in guards
            if self._roles.differs(cond) == differing
        )
        return reduce(and_, terms, self.b.const(True, I1))

    @contextmanager
    def _as_elected(self, role: Op) -> Iterator[None]:
        if role.name == "if":
            with self.b.scf_if(self._condition(role, differing=True)):
                yield
        else:
            with self.b.parallel("thread", 1):
                yield
