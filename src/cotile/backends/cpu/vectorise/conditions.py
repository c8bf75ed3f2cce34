"""The comparisons that can be decided for a whole range of iterations at once."""

from __future__ import annotations

from dataclasses import dataclass, field

from ....ir.core import Op, Region, Value
from .body import reached_from
from .cost import trips
from .shapes import Shapes, is_whole_integer

_ORDERINGS = ("lt", "le", "gt", "ge")
# A longer inner loop is likely to cross an edge in every iteration of the outer one.
_SHORT_LOOP = 16


@dataclass
class Conditions:
    """Comparisons of affine values, each with the truth value that the main loop has.

    The launch fails unless the `required` ones hold in every iteration. The `expected`
    ones, such as being inside an edge, delimit the main loop's iterations.
    """

    required: dict[Value, bool] = field(default_factory=dict)
    expected: dict[Value, bool] = field(default_factory=dict)

    @property
    def settled(self) -> dict[Value, bool]:
        return self.expected | self.required

    def decides(self, cond: Value, truth: bool) -> bool:
        """Whether `cond` has this truth value throughout the main loop."""
        settled = self.settled
        return all(settled.get(part) is want for part, want in conjuncts(cond, truth))


def conjuncts(cond: Value, truth: bool) -> list[tuple[Value, bool]]:
    """Conditions, and the values that they must all have for `cond` to be `truth`."""
    found, pending = [], [(cond, truth)]
    while pending:
        cond, truth = pending.pop()
        op = cond.op
        if op is not None and op.name == "not":
            pending.append((op.arg("a"), not truth))
        elif op is not None and op.name == ("and" if truth else "or"):
            pending += [(operand, truth) for operand in op.operands]
        else:
            found.append((cond, truth))
    return found


def ordered_sides(op: Op, truth: bool) -> tuple[Value, Value, bool]:
    """`small`, `large` and `strict`: what a comparison says if it is `truth`."""
    small, large = op.operands
    if (op.name in ("gt", "ge")) == truth:
        small, large = large, small
    return small, large, (op.name in ("lt", "gt")) == truth


def is_monotonic(cond: Value, shapes: Shapes) -> bool:
    """Whether the first and the last lane tell if `cond` holds in all."""
    return all(
        shapes.is_uniform(part)
        or (
            part.op is not None
            and part.op.name in _ORDERINGS
            and all(
                is_whole_integer(side)
                and side.elem.bits >= 32
                and isinstance(shapes.of(side), int)
                for side in part.op.operands
            )
        )
        for part, _ in conjuncts(cond, True)
    )


def _touches_memory(region: Region) -> bool:
    return any(op.name in ("ptr_load", "ptr_store") for op in region.walk())


class _Search:
    def __init__(self, loop: Op, shapes: Shapes) -> None:
        self._shapes = shapes
        inner = shapes.inner_loops.items()
        long = (counter for counter, op in inner if trips(op) > _SHORT_LOOP)
        self._sweeping = reached_from(long, loop)
        self.found = Conditions()
        self._visit(loop.body, certain=True)

    def _visit(self, region: Region, certain: bool) -> None:
        """Every iteration runs a `certain` region, unless an inner loop is empty."""
        for op in region.ops:
            if op.name == "assert" and not op.attrs["warning"]:
                table = self.found.required if certain else self.found.expected
                self._add(table, op.arg("cond"), True)
            elif op.name == "if":
                self._visit_branch(op)
            elif op.regions:
                counted = op.name == "for" and op.body.args[0] in self._shapes.affine
                jumps = any(inner.definition.terminator for inner in op.walk())
                self._visit(op.body, certain and counted and not jumps)

    def _visit_branch(self, op: Op) -> None:
        then, otherwise = op.regions
        taken = _touches_memory(then)
        if taken or _touches_memory(otherwise):
            self._add(self.found.expected, op.arg("cond"), taken)
        for region, truth in ((then, True), (otherwise, False)):
            if not self.found.decides(op.arg("cond"), not truth):
                self._visit(region, certain=False)

    def _add(self, table: dict[Value, bool], cond: Value, truth: bool) -> None:
        shapes = self._shapes
        for part, want in conjuncts(cond, truth):
            op = part.op
            if (
                op is not None
                and op.name in _ORDERINGS
                and all(map(shapes.is_affine, op.operands))
                and not shapes.is_uniform(part)
                and part not in self.found.settled
                and (table is self.found.required or part not in self._sweeping)
            ):
                table[part] = want


def find_conditions(loop: Op, shapes: Shapes) -> Conditions:
    return _Search(loop, shapes).found
