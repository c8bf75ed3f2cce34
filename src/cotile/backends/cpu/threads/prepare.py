"""Edits that leave less for the rest of the pass to know about.

Every asynchronous op completes at once, so futures go. What a block has one of moves to
its top, reads of the host's cells move before the launch, and `exit` becomes structured
control flow. The result shares its values and most ops with the input.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ....analysis.nesting import LOOPS, Nesting, exiting_branch, exits_in
from ....ir import KernelDef, Op, Region
from ....ir.declare import OPS

_DROPPED = frozenset(("await", "bind", "fence", "registers"))


def prepare(kernel: KernelDef) -> KernelDef:
    return replace(kernel, body=Region(kernel.body.args, _tidy(kernel.body.ops)))


def _with_bodies(op: Op, *bodies: list[Op]) -> Op:
    pairs = zip(op.regions, bodies, strict=True)
    regions = tuple(Region(region.args, ops) for region, ops in pairs)
    return Op(op.definition, op.groups, op.attrs, op.loc, regions)


def _tidy(ops: Sequence[Op]) -> list[Op]:
    tidied: list[Op] = []
    for op in ops:
        if op.name in ("copy", "mma"):
            tidied.append(_synchronous(op))
        elif op.regions:
            op = _with_bodies(op, *(_tidy(region.ops) for region in op.regions))
            tidied += _tidy_level(op) if op.name == "parallel" else [op]
        elif op.name not in _DROPPED:
            tidied.append(op)
        if op.definition.terminator:
            break
    return tidied


def _synchronous(op: Op) -> Op:
    groups = (*op.groups[:2], ()) if op.name == "copy" else op.groups
    return Op(op.definition, groups, {**op.attrs, "asynchronous": False}, op.loc)


def _tidy_level(level: Op) -> list[Op]:
    if level.text("level") != "block":
        return [_with_bodies(level, _without_exits(level.body.ops))]
    body = _replace_exits(level.body.ops, None)
    return _hoist(_with_bodies(level, body))


def _without_exits(ops: Sequence[Op]) -> list[Op]:
    """The body of a level below the block."""
    for position, op in enumerate(ops):
        if not exits_in(op):
            continue
        before, after = list(ops[:position]), list(ops[position + 1 :])
        if not op.regions:
            return before
        if (branch := exiting_branch(op)) is not None:
            bodies = [_without_exits([*op.regions[1 - branch].ops, *after])]
            bodies.insert(branch, op.regions[branch].ops[:-1])
            return [*before, _with_bodies(op, *bodies)]
        end = Op(OPS["break"], (), {"depth": 0}, op.loc)
        once = Region((), [*_replace_exits([op, *after], 0), end])
        return [*before, Op(OPS["loop"], (), {}, op.loc, (once,))]
    return list(ops)


def _replace_exits(ops: Sequence[Op], depth: int | None) -> list[Op]:
    """`ops` with a `break` out of `depth` more loops for each exit, or a `return`."""
    replaced = []
    for op in ops:
        if op.name in ("exit", "return"):
            name, groups = ("return", ((),)) if depth is None else ("break", ())
            attrs = {} if depth is None else {"depth": depth}
            op = Op(OPS[name], groups, dict(attrs), op.loc)
        elif op.regions and op.name != "parallel":
            inner = None if depth is None else depth + (op.name in LOOPS)
            op = _with_bodies(op, *(_replace_exits(r.ops, inner) for r in op.regions))
        replaced.append(op)
    return replaced


def _hoist(launch: Op) -> list[Op]:
    """The host's ops that come out of a launch, and then the launch."""
    inside = set(launch.body.walk())
    reads = [
        op
        for op in launch.body.walk()
        if op.name == "get" and op.arg("var").op not in inside
    ]
    if reads:
        launch = _with_bodies(launch, _leaving_out(launch.body.ops, set(reads)))
    nesting = Nesting(launch)
    moved: set[Op] = set()
    for op, place in nesting.places.items():
        if op.name == "event" or (_is_shared(op) and place.levels):
            moved |= _movable(op, nesting)
    top = [op for op in nesting.places if op in moved]
    return [*reads, _with_bodies(launch, top + _leaving_out(launch.body.ops, moved))]


def _is_shared(op: Op) -> bool:
    return op.name == "alloc" and op.value.tensor.space == "shared"


def _movable(op: Op, nesting: Nesting) -> set[Op]:
    """`op` and the ops that it needs, if all can stand at the top of the block."""
    needed, pending = {op}, op.operands
    while pending:
        value = pending.pop()
        if value in nesting.depth_of or value in nesting.singles:
            return set()
        if not nesting.is_fixed(value):
            return set()
        if (
            value.op is not None
            and value.op in nesting.places
            and value.op not in needed
        ):
            needed.add(value.op)
            pending += value.op.operands
    return needed


def _leaving_out(ops: Sequence[Op], gone: set[Op]) -> list[Op]:
    return [
        _with_bodies(op, *(_leaving_out(r.ops, gone) for r in op.regions))
        if op.regions
        else op
        for op in ops
        if op not in gone
    ]
