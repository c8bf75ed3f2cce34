"""The loops that can be vectorised at all, and the cells that they carry."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field

from ....ir.core import Op, Region, Value, as_int
from ....ir.types import ScalarType, VarType, VectorType
from ....passes.reductions import count_uses, reduction_kind, updates

_MEMORY = ("ptr_load", "ptr_store")
_STRUCTURE = ("var", "get", "set", "if", "for", "loop", "break", "continue")
_ALLOWED = frozenset((*_MEMORY, *_STRUCTURE, "assert", "stack"))
# Each nests the rest of the body one level deeper.
_MAX_CONTINUES = 16
# Each takes a walk over the body to classify.
_MAX_CARRIED = 64


class NotVectorisable(Exception):
    """The loop has to stay scalar."""


def is_scalar_code(op: Op) -> bool:
    """Whether `op` itself is of a kind that has a vector form."""
    if not (op.is_pure or op.name in _ALLOWED) or op.attrs.get("atomic"):
        return False
    if op.name == "intrinsic":
        return False
    values = op.operands if op.result is None else [op.result, *op.operands]
    return not any(isinstance(value.type, VectorType) for value in values)


def trip_count(loop: Op) -> int | None:
    """How often a `for` runs, if its bounds are constant."""
    start, stop, step = map(as_int, loop.operands)
    if start is None or stop is None or step is None:
        return None
    return max(0, -((start - stop) // step))


def content_of(cell: Value) -> ScalarType:
    """The type of a cell that is to hold a value for each lane."""
    if isinstance(cell.type, VarType) and isinstance(cell.type.content, ScalarType):
        return cell.type.content
    raise NotVectorisable


def reached_from(values: Iterable[Value], loop: Op) -> set[Value]:
    """`values`, and what the ops of a loop compute from them."""
    reached = set(values)
    for op in loop.body.walk():
        if op.result is not None and not reached.isdisjoint(op.operands):
            reached.add(op.result)
    return reached


def _continues(region: Region) -> bool:
    last = region.ops[-1] if region.ops else None
    return last is not None and last.name == "continue" and not last.number("depth")


def _without_continue(ops: list[Op]) -> list[Op]:
    """A loop's body, with `if c: continue` and what follows as the two branches."""
    for position, op in enumerate(ops):
        if op.name == "continue" and not op.number("depth"):
            return ops[:position]
        if op.name == "if" and any(map(_continues, op.regions)):
            branches = tuple(
                Region((), _without_continue([*region.ops, *ops[position + 1 :]]))
                for region in op.regions
            )
            branch = Op(op.definition, op.groups, op.attrs, op.loc, branches)
            return [*ops[:position], branch]
    return ops


def straightened(loop: Op) -> Op:
    """`loop`, with the early ends of its iterations as branches where they can be."""
    if sum(op.name == "continue" for op in loop.walk()) > _MAX_CONTINUES:
        raise NotVectorisable
    body = Region(loop.body.args, _without_continue(loop.body.ops))
    return Op(loop.definition, loop.groups, loop.attrs, loop.loc, (body,))


@dataclass
class Carried:
    """The cells from outside a loop that it sets.

    `reductions` are combined by the named op in any order. `ordered` sums take
    their terms one lane after another. `overwritten` cells are set by
    every iteration before it reads them, and keep the value of the last.
    """

    reductions: dict[Value, str] = field(default_factory=dict)
    ordered: list[Value] = field(default_factory=list)
    overwritten: list[Value] = field(default_factory=list)

    @property
    def cells(self) -> list[Value]:
        return [*self.reductions, *self.ordered, *self.overwritten]


def find_carried(loop: Op) -> Carried:
    """Raises `NotVectorisable` if an iteration depends on the one before it."""
    ops = list(loop.body.walk())
    private = {op.result for op in ops if op.name == "var"}
    cells = dict.fromkeys(op.arg("var") for op in ops if op.name == "set")
    uses = count_uses(loop)
    carried = Carried()
    outer = [cell for cell in cells if cell not in private]
    if len(outer) > _MAX_CARRIED:
        raise NotVectorisable
    for cell in outer:
        floating = content_of(cell).is_float
        first = next(op for op in ops if cell in op.operands)
        if first.name == "set" and first in loop.body.ops:
            carried.overwritten.append(cell)
            continue
        steps = updates(loop, cell, uses)
        if (kind := reduction_kind(cell, steps)) is None:
            raise NotVectorisable
        if not floating or kind in ("min", "max") or loop.attrs["reorder"]:
            carried.reductions[cell] = kind
        elif len(steps) == 1 and _is_one_addition(loop, steps[0]):
            carried.ordered.append(cell)
        else:
            raise NotVectorisable
    return carried


def _is_one_addition(loop: Op, step: Op) -> bool:
    """Whether `step` adds one rounded term, at most once in an iteration."""
    loops = (op for op in loop.body.walk() if op.name in ("for", "loop"))
    return step.name in ("add", "sub") and not any(step in op.walk() for op in loops)
