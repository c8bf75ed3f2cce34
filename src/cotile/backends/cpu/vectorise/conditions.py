"""The comparisons that can be decided for a whole range of iterations at once."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Mapping
from dataclasses import dataclass, field

from ....ir.core import Const, Op, Region, Value
from ....ir.types import I1
from ....passes.loops import Variance
from .body import reached_from
from .cost import trips
from .shapes import Shapes, is_whole_integer

_ORDERINGS = ("lt", "le", "gt", "ge")
# A longer inner loop is likely to cross an edge in every iteration of the outer one.
_SHORT_LOOP = 16


@dataclass
class Conditions:
    """What is known in the main loop. The tables give each condition's truth value.

    The launch fails unless the `required` ones hold in every iteration. The `expected`
    ones, such as being inside an edge, delimit the main loop's iterations. An iteration
    has no effect unless all `guards` hold. `clamps` are the `min` and `max` ops that
    leave an index as it is, each with that index.
    """

    required: dict[Value, bool] = field(default_factory=dict)
    expected: dict[Value, bool] = field(default_factory=dict)
    guards: dict[Value, bool] = field(default_factory=dict)
    clamps: dict[Op, Value] = field(default_factory=dict)

    @property
    def truths(self) -> Mapping[Value, bool]:
        return ChainMap(self.required, self.expected, self.guards)

    @property
    def settled(self) -> dict[Value, Value]:
        """The values that the main loop does not compute, and what each equals."""
        return as_constants(self.truths) | {
            op.value: v for op, v in self.clamps.items()
        }

    def decides(self, cond: Value, truth: bool) -> bool:
        """Whether `cond` has this truth value throughout the main loop."""
        return all(self.truths.get(c) is t for c, t in conjuncts(cond, truth))


def as_constants(truths: Mapping[Value, bool]) -> dict[Value, Value]:
    return {cond: Const(I1, truth) for cond, truth in truths.items()}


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


def ordered_sides(cond: Value, truth: bool) -> tuple[Value, Value, bool]:
    """`small`, `large` and `strict`: what a comparison says if it is `truth`."""
    op = cond.op
    assert op is not None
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


def _address_parts(loop: Op) -> set[Value]:
    """The values from which a loop computes addresses."""
    parts: set[Value] = set()
    for op in reversed(list(loop.body.walk())):
        if op.name == "ptr_add" or (op.is_pure and op.value in parts):
            parts.update(op.operands)
    return parts


class _Search:
    def __init__(self, loop: Op, shapes: Shapes, variance: Variance) -> None:
        self._shapes, self._variance = shapes, variance
        inner = shapes.inner_loops
        long = (counter for counter, op in inner.items() if trips(op) > _SHORT_LOOP)
        self._sweeping = reached_from(long, loop)
        self._addressing = _address_parts(loop)
        self.found = Conditions()
        self._visit(loop.body, certain=True)
        nested = reached_from(inner, loop)
        self.found.guards = {
            cond: truth
            for cond, truth in (self._guards(loop.body) or {}).items()
            if variance.is_invariant(cond)
            or (self.found.expected.get(cond) is truth and cond not in nested)
        }

    def _visit(self, region: Region, certain: bool) -> None:
        """Every iteration runs a `certain` region, unless an inner loop is empty."""
        for op in region.ops:
            if op.name == "assert" and not op.attrs["warning"]:
                self._add(op.arg("cond"), True, required=certain)
            elif op.name in ("min", "max") and op.value in self._addressing:
                moving = [v for v in op.operands if not self._shapes.is_uniform(v)]
                if len(moving) == 1 and self._is_decidable(op):
                    self.found.clamps[op] = moving[0]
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
            self._add(op.arg("cond"), taken, required=False)
        for region, truth in ((then, True), (otherwise, False)):
            if not self.found.decides(op.arg("cond"), not truth):
                self._visit(region, certain=False)

    def _is_decidable(self, op: Op, required: bool = False) -> bool:
        return (
            all(map(self._shapes.is_affine, op.operands))
            and not self._shapes.is_uniform(op.value)
            and (required or op.value not in self._sweeping)
        )

    def _add(self, cond: Value, truth: bool, required: bool) -> None:
        table = self.found.required if required else self.found.expected
        for part, want in conjuncts(cond, truth):
            op = part.op
            if op is None or op.name not in _ORDERINGS or part in self.found.truths:
                continue
            if self._is_decidable(op, required):
                table[part] = want

    def _guards(self, region: Region) -> dict[Value, bool] | None:
        """What must hold for `region` to have an effect. None if it has none."""
        options: list[dict[Value, bool]] = []
        for op in region.ops:
            for inner, truth in zip(op.regions, (True, False), strict=False):
                if (guards := self._guards(inner)) is not None:
                    taken = conjuncts(op.arg("cond"), truth) if op.name == "if" else []
                    options.append(guards | dict(taken))
            if self._has_effect(op):
                return {}
        if not options:
            return None
        common = options[0].items()
        return {c: t for c, t in common if all(o.get(c) is t for o in options)}

    def _has_effect(self, op: Op) -> bool:
        if op.name == "assert":
            parts = set(conjuncts(op.arg("cond"), True))
            return not self.found.required.items() >= parts
        if op.name == "set":
            return op.arg("var") not in self._variance.defined
        return op.name == "ptr_store"


def find_conditions(loop: Op, shapes: Shapes, variance: Variance) -> Conditions:
    return _Search(loop, shapes, variance).found
