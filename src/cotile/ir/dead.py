"""Removal of ops that cannot affect what a kernel does."""

from __future__ import annotations

from dataclasses import replace

from .core import KernelDef, Op, Region, Value
from .declare import Effect

# These matter only through what reads their cell, or through the ops inside them.
PASSIVE = frozenset(("set", "if", "for"))


class _Liveness:
    """Finds the live ops by following operands back from every op with an effect."""

    def __init__(self, body: Region) -> None:
        self.total = 0
        self.live: set[Op] = set()
        self._parents: dict[Op, Op | None] = {}
        self._sets: dict[Value, list[Op]] = {}
        self._pending: list[Op | None] = []
        self._scan(body, None)
        self._mark()

    def _scan(self, region: Region, parent: Op | None) -> None:
        self.total += len(region.ops)
        for op in region.ops:
            self._parents[op] = parent
            definition = op.definition
            if definition.effect is not Effect.WRITE:
                continue
            if op.name == "set":
                self._sets.setdefault(op.groups[0][0], []).append(op)
            elif op.name not in PASSIVE:
                self._pending.append(op)
            for inner in op.regions:
                self._scan(inner, op)
            if definition.terminator:
                break

    def _mark(self) -> None:
        live, pending, parents = self.live, self._pending, self._parents
        while pending:
            op = pending.pop()
            if op is None or op in live:
                continue
            live.add(op)
            pending.append(parents.get(op))
            for group in op.groups:
                for value in group:
                    pending.append(value.op)
            if op.name == "var":
                pending += self._sets.get(op.value, ())


def _sweep(region: Region, live: set[Op]) -> Region:
    ops = [_copy(op, live) if op.regions else op for op in region.ops if op in live]
    return Region(region.args, ops)


def _copy(op: Op, live: set[Op]) -> Op:
    regions = tuple(_sweep(region, live) for region in op.regions)
    copy = Op(op.definition, op.groups, op.attrs, op.loc, regions)
    copy.result = op.result
    return copy


def remove_dead(kernel: KernelDef) -> KernelDef:
    """`kernel` without what has no effect, or `kernel` itself if there is none such.

    Unused results go, and so do cells that are never read, an `if` or a `for` that is
    left empty, and ops after a terminator. The input is not changed, and shares its
    values and its region-free ops with the result.
    """
    found = _Liveness(kernel.body)
    if len(found.live) == found.total:
        return kernel
    return replace(kernel, body=_sweep(kernel.body, found.live))
