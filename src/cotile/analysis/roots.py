"""Which buffers a view or an op touches."""

from __future__ import annotations

from collections.abc import Iterator

from ..ir.core import Op, Value
from ..ir.types import TensorType

VIEW_OPS = frozenset(("window", "permute", "reshape", "strided", "choose", "select"))


def sources_of(view: Value) -> list[Value]:
    """The tensors that `view` is made from: none for a buffer or a parameter."""
    if view.op is None or view.op.name not in VIEW_OPS:
        return []
    return [value for value in view.op.operands if isinstance(value.type, TensorType)]


def chain_of(view: Value) -> list[Value]:
    """`view` and every tensor behind it, each once."""
    found = [view]
    for tensor in found:
        found += [source for source in sources_of(tensor) if source not in found]
    return found


def roots_of(view: Value) -> list[Value]:
    """The buffers and parameters whose elements `view` may show."""
    return [tensor for tensor in chain_of(view) if not sources_of(tensor)]


def _tensors(op: Op, groups: tuple[str, ...]) -> Iterator[Value]:
    for group in groups:
        yield from (v for v in op.args(group) if isinstance(v.type, TensorType))


def views_read(op: Op) -> list[Value]:
    """The tensor operands that `op` itself reads, not counting its regions."""
    return list(_tensors(op, op.definition.reads))


def views_written(op: Op) -> list[Value]:
    """The tensor operands that `op` itself writes, not counting its regions."""
    return list(_tensors(op, op.definition.writes))


def views_touched(op: Op) -> list[Value]:
    """`views_read` and then `views_written`. A view that is both comes twice."""
    return [*views_read(op), *views_written(op)]


def roots_read(op: Op) -> set[Value]:
    """The buffers that `op`, or an op nested in it, may read."""
    return {r for inner in op.walk() for v in views_read(inner) for r in roots_of(v)}


def roots_written(op: Op) -> set[Value]:
    """The buffers that `op`, or an op nested in it, may write."""
    return {r for inner in op.walk() for v in views_written(inner) for r in roots_of(v)}
