"""Lets the lanes of a wave wait for each other.

The body of a `gpu.interleaved` op is cut into steps around each loop that sleeps. Each
lane keeps the number of its next step, and the wave goes through all the steps again
and again, running each for the lanes that are there. A lane that must wait goes back
to an earlier step, which gives all the others a turn.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import count
from typing import NamedTuple

from ...ir import I32, KernelDef, Op, Region, Value
from ...ir.declare import OpDef, declare
from ...ir.rewrite import Rewriter

declare(
    OpDef(
        "gpu.interleaved",
        "Device code: run the body so that no lane in a loop with an `amd.sleep` keeps "
        "the others of its wave from going on.",
        regions=("body",),
    )
)

_END = -1


def interleave(function: KernelDef) -> KernelDef:
    """The function without any `gpu.interleaved`."""
    return _Interleaving(function).run()


class _Loop(NamedTuple):
    """The steps that a `continue` and a `break` lead to."""

    again: int
    after: int


def _leaves(op: Op, loops: int = 0) -> bool:
    """Whether a `break` or `continue` goes beyond `op` and the `loops` around it."""
    if op.name in ("break", "continue"):
        return op.number("depth") >= loops
    loops += op.name in ("for", "loop")
    return any(_leaves(inner, loops) for region in op.regions for inner in region.ops)


def _must_be_cut(op: Op) -> bool:
    sleeps = op.regions and any(inner.name == "amd.sleep" for inner in op.walk())
    return bool(sleeps) or _leaves(op)


class _Interleaving(Rewriter):
    def __init__(self, function: KernelDef) -> None:
        super().__init__(function, reuse=False)
        self._numbers = count()
        self._loops: list[_Loop] = []
        self._steps: dict[int, Region] = {}
        self._outer = self._step = self.b.region
        # The step that defines a value, and the cell that takes it to other steps.
        self._homes: dict[Value, Region] = {}
        self._carriers: dict[Value, Value] = {}

    def value(self, old: Value) -> Value:
        b, home = self.b, self._homes.get(old, self._step)
        if home is self._step:
            return super().value(old)
        if old not in self._carriers:
            with b.inside(self._outer):
                self._carriers[old] = b.var(old.type)
            with b.inside(home):
                b.set(self._carriers[old], self.values[old])
        return b.get(self._carriers[old])

    def rewrite(self, op: Op) -> None:
        if op.name != "gpu.interleaved":
            self.clone(op)
            return
        b, first = self.b, next(self._numbers)
        self._outer, self._steps = b.region, {}
        self._next = b.var(b.const(first, I32))
        with b.inside(b.region):
            self._fill(first, op.body.ops, _END)
        with b.loop():
            for number, step in self._steps.items():
                # LLVM would otherwise join the steps into the loops that they were.
                b.wave_barrier()
                here = b.cmp_eq(b.get(self._next), number)
                b.emit("if", here, regions=(step, Region()))
            b.wave_barrier()
            busy = b.wave_ballot(b.cmp_ne(b.get(self._next), _END))
            with b.scf_if(b.cmp_eq(busy, 0)):
                b.break_loop()

    def _begin(self, number: int) -> None:
        self.b.region = self._step = self._steps[number] = Region()

    def _go(self, number: int) -> None:
        self.b.set(self._next, number)

    def _choose(self, cond: Value, then: int, otherwise: int) -> None:
        b = self.b
        b.set(self._next, b.select(cond, b.const(then, I32), otherwise))

    def _fill(self, number: int, ops: Sequence[Op], after: int) -> None:
        self._begin(number)
        self._append(ops, after)

    def _append(self, ops: Sequence[Op], after: int) -> None:
        """Add `ops` to the current step and to new ones, and then go to `after`."""
        cutters: dict[str, Callable[[Op, int], None]] = {
            "if": self._cut_if,
            "for": self._cut_for,
            "loop": self._cut_loop,
        }
        for op in ops:
            self.b.loc = op.loc
            if op.name in ("break", "continue"):
                loop = self._loops[-1 - op.number("depth")]
                self._go(loop.after if op.name == "break" else loop.again)
                return
            if op.name in ("var", "stack"):
                with self.b.inside(self._outer):
                    self.clone(op)
            elif _must_be_cut(op):
                rest = next(self._numbers)
                cutters[op.name](op, rest)
                self._begin(rest)
            else:
                self.clone(op)
                if op.result is not None:
                    self._homes[op.result] = self._step
        self._go(after)

    def _target(self, region: Region, after: int) -> int | None:
        """Where a branch leads, if it does nothing else."""
        if not region.ops:
            return after
        first = region.ops[0]
        if first.name == "break":
            return self._loops[-1 - first.number("depth")].after
        return None

    def _cut_if(self, op: Op, after: int) -> None:
        targets = [self._target(region, after) for region in op.regions]
        numbers = [next(self._numbers) if n is None else n for n in targets]
        self._choose(self.value(op.arg("cond")), *numbers)
        for target, number, region in zip(targets, numbers, op.regions, strict=True):
            if target is None:
                self._fill(number, region.ops, after)

    def _cut_loop(self, op: Op, after: int) -> None:
        top = next(self._numbers)
        self._go(top)
        self._loops.append(_Loop(top, after))
        self._fill(top, op.body.ops, top)
        self._loops.pop()

    def _cut_for(self, op: Op, after: int) -> None:
        b, (counter,) = self.b, op.body.args
        top, again = next(self._numbers), next(self._numbers)
        with b.inside(self._outer):
            cell = b.var(counter.type)

        def enter(index: Value) -> None:
            b.set(cell, index)
            self._choose(index < self.value(op.arg("stop")), top, after)

        enter(self.value(op.arg("start")))
        self._begin(top)
        self.values[counter], self._homes[counter] = b.get(cell), self._step
        self._loops.append(_Loop(again, after))
        self._append(op.body.ops, again)
        self._loops.pop()
        self._begin(again)
        enter(b.get(cell) + self.value(op.arg("step")))
