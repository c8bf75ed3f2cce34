"""The loops, levels and conditions under which each op of some code runs."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ..ir.core import Op
from .nesting import LOOPS, Guard


@dataclass(eq=False)
class Scope:
    """Code that runs under one more `control` than its `parent`.

    A control is a guard, an op that repeats its body, or None where code that went
    before may have jumped away for a reason that no guard states. After such a jump,
    the rest of a region is a scope whose `head` is that of the whole region. A loop is
    `cut` if a jump may keep later iterations from running.
    """

    parent: Scope | None = None
    control: Guard | Op | None = None
    head: Scope | None = None
    cut: bool = False

    def controls(self) -> Iterator[Guard | Op]:
        """The branches, loops and levels around this code, innermost first."""
        scope = self.head or self
        while scope.parent is not None and scope.control is not None:
            yield scope.control
            scope = scope.parent.head or scope.parent


def scopes_of(ops: Sequence[Op]) -> dict[Op, Scope]:
    """Every op that control can get to, in program order, with its scope."""
    walk = _Walk()
    walk.visit(ops, Scope())
    return walk.scopes


class _Walk:
    """The *height* of a jump is how many of the `_around` scopes it stays inside."""

    def __init__(self) -> None:
        self.scopes: dict[Op, Scope] = {}
        self._around: list[tuple[Op, Scope]] = []

    def visit(self, ops: Sequence[Op], scope: Scope) -> list[int]:
        """Gives the heights of the jumps that leave `ops`."""
        jumps: list[int] = []
        for op in ops:
            self.scopes[op] = scope
            if op.definition.terminator:
                return [*jumps, self._jump(op)]
            if not op.regions:
                continue
            leaving = self._branches(op, scope) if op.name == "if" else self._body(op)
            if any(leaving):
                scope = Scope(scope, _way_on(op, leaving), head=scope.head or scope)
                jumps += {height for heights in leaving for height in heights}
        return jumps

    def _branches(self, op: Op, scope: Scope) -> list[list[int]]:
        return [
            self.visit(region.ops, Scope(scope, Guard(op.arg("cond"), truth)))
            for region, truth in zip(op.regions, (True, False), strict=True)
        ]

    def _body(self, op: Op) -> list[list[int]]:
        inner = Scope(self.scopes[op], op)
        self._around.append((op, inner))
        heights = self.visit(op.body.ops, inner)
        self._around.pop()
        return [[height for height in heights if height <= len(self._around)]]

    def _jump(self, op: Op) -> int:
        kinds = {"exit": ("parallel",), "return": ()}.get(op.name, LOOPS)
        targets = [n for n, (o, _) in enumerate(self._around, 1) if o.name in kinds]
        depth = op.number("depth") if kinds is LOOPS else 0
        height = targets[-1 - depth] if depth < len(targets) else 0
        for _, scope in self._around[max(height - (op.name == "break"), 0) :]:
            scope.cut = True
        return height


def _way_on(op: Op, leaving: list[list[int]]) -> Guard | None:
    """What holds after an `if` with one branch that always jumps, and one never."""
    if op.name != "if" or all(leaving):
        return None
    jumping = op.regions[0 if leaving[0] else 1]
    if not jumping.ops[-1].definition.terminator:
        return None
    return Guard(op.arg("cond"), not leaving[0])
