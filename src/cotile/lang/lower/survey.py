"""What lowering must know about a function before it meets the statements."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field

from ...ir import ScalarType
from ..syntax import nodes as n


def root_name(expression: n.Expr) -> str:
    """The name in `name`, `name[i]` or `(name)`, else ""."""
    while isinstance(expression, n.Sequence | n.Paren):
        inner = expression.inner if isinstance(expression, n.Paren) else expression.base
        if inner is None:
            return ""
        expression = inner
    return expression.name if isinstance(expression, n.Name) else ""


def assigned_name(node: n.Node) -> str:
    """The name that the node itself assigns, or declares by assignment, else ""."""
    target = None
    if isinstance(node, n.Assign | n.Increment):
        target = node.target
    elif isinstance(node, n.AsmOperand) and node.constraint[:1] in ("=", "+"):
        target = node.value
    return root_name(target) if target else ""


class Survey:
    """Facts by name, whatever the scope. Each errs on the safe side."""

    def __init__(self, function: n.Function) -> None:
        self.assignments: Counter[str] = Counter()
        self.accumulators: set[str] = set()
        self.swapped_with: dict[str, list[str]] = {}
        for node in function.body.walk():
            if name := assigned_name(node):
                self.assignments[name] += 1
            elif isinstance(node, n.Rotate):
                self._join([token.text for token in node.names])
            elif isinstance(node, n.Mma) and node.kind == "op":
                self.accumulators.add(root_name(node.operands[0]))

    def _join(self, names: list[str]) -> None:
        joined = self.swapped_with.setdefault(names[0], [names[0]])
        for name in names[1:]:
            others = self.swapped_with.get(name, [name])
            if others is not joined:
                joined += others
                self.swapped_with.update(dict.fromkeys(others, joined))


@dataclass
class Hindsight:
    """Facts that only a later statement reveals. Lowering starts again when they grow.

    `shapes` are those of accumulators, `blocks` the levels that cannot be threads, and
    `metadata` the parameters that hold sparsity metadata, with their operand's type.
    """

    shapes: dict[n.Node, tuple[ScalarType, tuple[int, ...]]] = field(
        default_factory=dict
    )
    blocks: set[n.Node] = field(default_factory=set)
    metadata: dict[str, ScalarType] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.shapes) + len(self.blocks) + len(self.metadata)
