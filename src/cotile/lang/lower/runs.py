"""Which products a separate `mma.scale` applies to.

They are summed apart from their accumulator until the scale, so nothing in between may
depend on what the accumulator holds, or keep the scale from being reached.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ..syntax import nodes as n
from .survey import root_name


class Obstacle(NamedTuple):
    """`problem` says what `node` does, and continues "the products of this scale"."""

    node: n.Node
    problem: str


@dataclass
class Run:
    """The products into the accumulator `name`, from the statement `first` on."""

    name: str
    first: n.Stmt
    obstacle: Obstacle | None = None


def _nodes(node: n.Node, skipped: tuple[type, ...] = ()) -> Iterator[n.Node]:
    """In source order, without what is inside a node of the `skipped` types."""
    pending = [node]
    while pending:
        yield (node := pending.pop())
        if not isinstance(node, skipped):
            pending += reversed(list(node.children()))


def _written(node: n.Node, *kinds: str) -> str:
    """The name of the fragment that an `mma` of one of these kinds writes, else ""."""
    if not isinstance(node, n.Mma) or node.kind not in kinds or not node.operands:
        return ""
    if node.result is not None and node.kind in ("fill", "load"):
        return node.result.text
    return root_name(node.operands[-1 if node.kind == "load" else 0])


def _renews(statement: n.Stmt, name: str) -> bool:
    """Whether it overwrites all that `name` holds. One item of an array is not all."""
    if not isinstance(statement, n.Mma) or _written(statement, "fill", "load") != name:
        return False
    return statement.result is not None or any(
        isinstance(operand, n.Name) and operand.name == name
        for operand in statement.operands
    )


def _may_have_groups(node: n.Node) -> bool:
    """Whether it is a level whose instances may each have their own fragments."""
    if not isinstance(node, n.Parallel) or (node.level and node.level.text == "thread"):
        return False
    return not all(
        part.value == 1 if isinstance(part, n.Literal) else part.at.text in "[("
        for part in node.binding.bounds.walk()
    )


def _obstacle(statement: n.Stmt, name: str) -> Obstacle | None:
    harmless: set[n.Node] = set()
    for node in _nodes(statement):
        if isinstance(node, n.Mma) and _written(node, "op") == name:
            harmless.update(node.operands[0].walk())
        elif isinstance(node, n.Member) and node.at.text == "span":
            harmless.update(node.base.walk())
        elif isinstance(node, n.Name) and node.name == name and node not in harmless:
            return Obstacle(node, f"are not yet in '{name}' where it is used")
    for node in _nodes(statement, (n.Foreach, n.While)):
        if isinstance(node, n.Jump) and node.at.text in ("break", "continue"):
            return Obstacle(node, f"would be lost at a '{node.at.text}'")
    for node in filter(_may_have_groups, _nodes(statement)):
        if any(_written(inner, "op") == name for inner in node.walk()):
            return Obstacle(
                node, "are made in an inner level, by each group for itself"
            )
    return None


def _unscaled(statement: n.Stmt) -> dict[str, None]:
    """The accumulators with a product after their last scale, as an ordered set."""
    names: dict[str, None] = {}
    for node in _nodes(statement):
        if name := _written(node, "op"):
            names[name] = None
        names.pop(_written(node, "scale"), None)
    return names


def scaled_runs(statements: Sequence[n.Stmt]) -> dict[n.Stmt, list[Run]]:
    """The runs that an `mma.scale` among the statements ends, by where they begin."""
    scaled = {_written(statement, "scale") for statement in statements} - {""}
    runs: dict[n.Stmt, list[Run]] = {}
    pending: dict[str, Run] = {}
    for statement in statements if scaled else ():
        if ended := pending.pop(_written(statement, "scale"), None):
            runs.setdefault(ended.first, []).append(ended)
        for name in filter(scaled.__contains__, _unscaled(statement)):
            pending.setdefault(name, Run(name, statement))
        for run in list(pending.values()):
            if _renews(statement, run.name):
                del pending[run.name]
            elif run.obstacle is None:
                run.obstacle = _obstacle(statement, run.name)
    return runs
