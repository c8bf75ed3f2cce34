"""What the text of one launch says, before it runs."""

from __future__ import annotations

import math
from functools import cached_property

from ..analysis.nesting import unit_of
from ..analysis.roots import roots_of, views_written
from ..analysis.variation import Variation
from ..ir import Op, Value
from .formulas import Formula
from .storage import space_of

_EVENT_USES = ("trigger", "wait", "poll", "bind")


class Launch:
    """A *level* here is a `parallel` op: the launch itself or one within it."""

    def __init__(self, op: Op, *, wide_waves: bool = False) -> None:
        self.op, self.wide_waves = op, wide_waves
        self.cluster = op.number("cluster")
        self.variation = Variation(op)
        self.nesting = self.variation.nesting
        self.ops = self.nesting.places
        self.used = {value for inner in self.ops for value in inner.operands}
        self._roles: dict[Op, Op] = {}
        for role in self.ops:
            if role.name == "if" and role.attrs["role"] and role not in self._roles:
                self._roles |= dict.fromkeys(role.walk(), role)
        self._formulas: dict[Value, Formula | None] = {}
        self._widths = {
            level: self.nesting.width(level)
            for level in self.ops
            if level.name == "parallel"
        }
        levels = (op, *self._widths)
        self.indices = {index for level in levels for index in level.body.args}

    def level(self, op: Op) -> Op:
        """The innermost level around `op`."""
        levels = self.ops[op].levels
        return levels[-1] if levels else self.op

    def width(self, level: Op) -> int:
        """The thread numbers that an instance takes, or 0 for all of a block's."""
        return self._widths.get(level, 0)

    def span(self, op: Op) -> int:
        return self.width(self.level(op))

    def role(self, op: Op) -> Op | None:
        """The outermost `inthreads` around `op`."""
        return self._roles.get(op)

    @cached_property
    def alignment(self) -> int:
        """What the number of a block's threads is rounded up to a multiple of."""
        return max(map(unit_of, self._widths), default=1)

    @cached_property
    def footprint(self) -> int | None:
        """The elements of the buffers that the launch declares, if that is constant."""
        shapes = [op.value.tensor.shape for op in self.ops if op.name == "alloc"]
        raw = any(op.name in ("shared_base", "stack") for op in self.ops)
        if raw or any(None in shape for shape in shapes):
            return None
        return sum(math.prod(n or 0 for n in shape) for shape in shapes)

    @cached_property
    def needs_grid(self) -> bool:
        """Whether blocks of different clusters wait for each other."""
        return any(
            (op.name == "barrier" and op.text("scope") == "grid")
            or (op.name in _EVENT_USES and not self.nesting.declared(op.arg("event")))
            for op in self.ops
        )

    @cached_property
    def may_spin(self) -> bool:
        """Whether a loop may go round until another block acts."""
        loops = (op for op in self.ops if op.name == "loop")
        return any(_is_global_atomic(op) for loop in loops for op in loop.walk())

    @cached_property
    def linked(self) -> bool:
        """Whether atomics can order the accesses of different threads."""
        atomics = [op for op in self.ops if is_atomic(op)]
        releases = any(op.name == "fence" for op in self.ops)
        releases |= any(op.name != "atomic" for op in atomics)
        return releases and any(op.result in self.used for op in atomics)

    def forecast(self, value: Value) -> Formula | None:
        """How `value` follows from the host's values and from indices, if it does."""
        if value not in self._formulas:
            formula = Formula(value, lambda part: not self.nesting.declared(part))
            known = all(map(self._is_known_ahead, formula.leaves))
            self._formulas[value] = formula if known else None
        return self._formulas[value]

    def _is_known_ahead(self, value: Value) -> bool:
        if value.op is None:
            return value not in self._counters
        if not self.nesting.declared(value):
            return True
        reads = value.op.name in ("dim", "get")
        return reads and not self.nesting.declared(value.op.operands[0])

    @cached_property
    def _counters(self) -> set[Value]:
        loops = (op for op in self.ops if op.name in ("for", "apply"))
        return {arg for op in loops for arg in op.body.args}

    # Private buffers

    def reach(self, op: Op, root: Value) -> Op:
        """The level whose whole instance sees what `op` writes to a private buffer."""
        if space_of(root) == "frag" and root not in self._per_thread:
            groups = [level for level in self.ops[op].levels if unit_of(level) > 1]
            return groups[-1] if groups else self.op
        return self.level(op)

    @cached_property
    def _per_thread(self) -> set[Value]:
        """The buffers whose contents differ among the threads of a group."""
        levels = self.nesting.level_of
        threads = {axis for axis, level in levels.items() if unit_of(level) == 1}
        buffers = (op.value for op in self.ops if op.name == "alloc")
        return {root for root in buffers if threads & self.variation.stored(root)}

    @cached_property
    def shares(self) -> dict[Value, int]:
        """How many adjacent threads share a copy of a private buffer; 0 for all."""
        shares: dict[Value, int] = {}
        for op, place in self.ops.items():
            roots = [root for view in views_written(op) for root in roots_of(view)]
            for root in [op.value] if op.name in ("alloc", "stack") else roots:
                if space_of(root) not in ("local", "frag"):
                    continue
                level = self.reach(op, root)
                around = (
                    place.levels[: place.levels.index(level) + 1]
                    if level in place.levels
                    else ()
                )
                shares[root] = math.gcd(shares.get(root, 0), *map(self.width, around))
                if op.name in ("address", "stack"):
                    shares[root] = math.gcd(shares[root], self._narrowest_within(level))
        return shares

    def _narrowest_within(self, level: Op) -> int:
        """A pointer may be written through at any level that it can be carried to."""
        inner = (op for op in level.body.walk() if op.name == "parallel")
        return math.gcd(*map(self.width, inner))


def is_atomic(op: Op) -> bool:
    return op.name in ("atomic", "ptr_atomic") or bool(op.attrs.get("atomic"))


def _is_global_atomic(op: Op) -> bool:
    return is_atomic(op) and getattr(op.operands[0].type, "space", "") == "global"
