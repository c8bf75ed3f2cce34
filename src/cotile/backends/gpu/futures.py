"""Which asynchronous ops can stay in flight, and who waits for them.

Hardware tracks an operation in the threads that started it. So one stays asynchronous
only if those same threads wait for it or hand it to an event. Any other completes at
once, which is always allowed.
"""

from __future__ import annotations

from collections.abc import Sequence

from ...ir import Op, Value
from ...ir.types import holds_future
from .teams import Block
from .unions import Unions

_BETWEEN_COPY_AND_BIND = ("assert", "get", "copy", "bind", "alloc")


class FuturePlan:
    """`attached` gives the `bind` that is the only use of a copy's future.

    The ops `between` the two do nothing that the index of the `bind` could depend on.
    """

    def __init__(self, block: Block) -> None:
        self._classes: Unions[Value] = Unions()
        ops = list(block.nesting.places)
        uses: dict[Value, list[Op]] = {}
        for op in ops:
            futures = [value for value in op.operands if holds_future(value.type)]
            for value in futures:
                uses.setdefault(value, []).append(op)
            if op.name in ("get", "set", "select") and futures:
                for value in futures:
                    self._classes.join(
                        value, futures[0] if op.name == "set" else op.value
                    )
        self.attached: dict[Op, Op] = {}
        self.between: dict[Op, Sequence[Op]] = {}
        for region in (r for op in block.launch.walk() for r in op.regions):
            for position, op in enumerate(region.ops):
                if op.name == "copy" and op.result is not None:
                    self._attach(
                        block, op, uses.get(op.value, []), region.ops[position:]
                    )
        started = [
            op for op in ops if op.name in ("copy", "mma") and op.result is not None
        ]
        waits = [op for op in ops if awaited_by(op)]
        self._in_flight = [
            op
            for op in started
            if op not in self.attached
            and all(
                block.team(other) == block.team(op)
                for other in started
                if self._classes.same(other.value, op.value)
            )
            and all(
                block.team(wait).covers(block.team(op))
                and block.team(wait).mask == block.team(op).mask
                for wait in waits
                for future in awaited_by(wait)
                if self._classes.same(future, op.value)
            )
        ]

    def _attach(
        self, block: Block, copy: Op, uses: list[Op], rest: Sequence[Op]
    ) -> None:
        if len(uses) != 1 or uses[0].name != "bind" or uses[0] not in rest:
            return
        between = rest[: rest.index(uses[0])]
        quiet = all(op.is_pure or op.name in _BETWEEN_COPY_AND_BIND for op in between)
        if quiet and block.team(uses[0]).covers(block.team(copy)):
            self.attached[copy], self.between[copy] = uses[0], between[1:]

    def stays_in_flight(self, op: Op) -> bool:
        return op in self._in_flight

    def sources(self, future: Value) -> list[Op]:
        """The ops still in flight that `future` may stand for."""
        return [op for op in self._in_flight if self._classes.same(op.value, future)]


def awaited_by(op: Op) -> tuple[Value, ...]:
    """The future that `op` waits for, unless an event takes it over."""
    return op.args("future") if op.name in ("await", "bind") else ()
