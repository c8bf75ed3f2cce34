"""Which copies to LDS can keep their data in registers while other work goes on."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ...analysis.roots import roots_of
from ...ir import Op, Region, Value
from ..gpu.futures import awaited_by
from ..gpu.plan import Plan

_WORK = ("mma", "apply", "reduce", "for", "loop", "parallel")


class Prefetch(NamedTuple):
    """The next round's loads start just `before` an op of the loop's body, or its end.

    The pure ops of `recipe` compute the copy's views from the counter.
    """

    copy: Op
    before: Op | Region
    recipe: Sequence[Op]


def is_load(op: Op) -> bool:
    spaces = (view.tensor.space for view in op.operands)
    return op.name == "copy" and tuple(spaces) == ("global", "shared")


def _is_work(op: Op) -> bool:
    return any(inner.name in _WORK for inner in op.walk())


def _can_leave(op: Op) -> bool:
    return any(inner.definition.terminator for inner in op.walk())


class Overlaps:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._parents = {
            inner: (op, region)
            for op in plan.launch.walk()
            for region in op.regions
            for inner in region.ops
        }

    def landing(self, copy: Op) -> Op | Region | None:
        """The last place for the stores of an asynchronous copy, if work lies between.

        That is before an op or at the end of a region, and in this round of any loop.
        """
        works = False
        for place in self._following(copy):
            if isinstance(place, Region) or self._must_precede(copy, place):
                return place if works else None
            works |= _is_work(place)
        return None

    def _following(self, op: Op) -> Iterator[Op | Region]:
        """The ops up to the end of the innermost loop or level, and then its body."""
        parent, region = self._parents[op]
        yield from region.ops[region.ops.index(op) + 1 :]
        yield from self._following(parent) if parent.name == "if" else [region]

    def _must_precede(self, copy: Op, op: Op) -> bool:
        """A loop that may wait for the copy would keep its registers to the end."""
        sources = self._plan.futures.sources
        waits = (f for inner in op.walk() for f in awaited_by(inner))
        return (
            copy.value in awaited_by(op)
            or _can_leave(op)
            or (_is_work(op) and any(copy in sources(future) for future in waits))
        )

    def prefetches(self, loop: Op) -> Iterator[Prefetch]:
        """The copies that each round makes from memory that stays as it is."""
        plan, ops = self._plan, loop.body.ops
        if _can_leave(loop):
            return
        # A round that waits for an event gives the loads that much time.
        end = loop.body if any(op.name == "wait" for op in ops) else None
        for position, copy in enumerate(ops):
            if not is_load(copy) or any(
                map(plan.is_written, roots_of(copy.arg("src")))
            ):
                continue
            before = next(filter(_is_work, ops[position:]), end)
            recipe = _recipe(copy.operands, ops[:position])
            if before is not None and recipe is not None:
                yield Prefetch(copy, before, recipe)


def _recipe(values: Sequence[Value], ops: Sequence[Op]) -> list[Op] | None:
    """Those of `ops` that `values` come from, if they can all be repeated."""
    needed, found = set(values), []
    for op in reversed(ops):
        if op.result in needed:
            if not op.is_pure and op.name != "alloc":
                return None
            needed.update(op.operands)
            found.append(op)
    return found[::-1]
