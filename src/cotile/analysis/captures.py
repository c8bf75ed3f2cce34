"""What a region takes from its surroundings."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from ..ir.core import Const, Op, Region, Value


def free_values(region: Region) -> list[Value]:
    """The values that `region` uses and does not define, in order of first use."""
    defined: set[Value | None] = set(region.args)
    used: dict[Value, None] = {}
    for op in region.walk():
        used.update(dict.fromkeys(op.operands))
        defined.add(op.result)
        for inner in op.regions:
            defined.update(inner.args)
    return [v for v in used if v not in defined and not isinstance(v, Const)]


def leading_to(values: Iterable[Value], ops: Sequence[Op]) -> list[Op]:
    """Those of `ops` that `values` are computed from, in order."""
    needed, found = set(values), []
    for op in reversed(ops):
        if op.result in needed:
            needed.update(op.operands)
            found.append(op)
    return found[::-1]
