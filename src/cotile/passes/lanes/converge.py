"""Keeps the lanes of a wave on one path wherever they must act together.

An AMD wave does that by itself, under a mask. Here the mask is a cell of each lane: a
lane that would take another path stays on this one, and skips what has an effect.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import count, groupby

from ...ir import (
    F32,
    I1,
    I32,
    U64,
    Const,
    KernelDef,
    Op,
    PtrType,
    Region,
    Value,
    VectorType,
    as_int,
)
from ...ir.lanes import WAVE_OPS
from ...ir.rewrite import Rewriter

# A lane's state is one of these, or the number of the place where it will go on.
_ACTIVE, _ENDED = 0, -1
_LOOPS = ("for", "loop")
_EXITS = ("break", "continue")
_PER_THREAD = ("thread_id", "lane_id")


def uses_waves(kernel: KernelDef) -> bool:
    return any(
        op.name in WAVE_OPS or (op.name == "barrier" and op.text("scope") == "group")
        for op in kernel.body.walk()
    )


def may_diverge_at_barrier(kernel: KernelDef) -> bool:
    paths = _Paths(kernel)
    return any(
        inner.name == "barrier"
        for op in kernel.body.walk()
        if op.regions and not paths.is_uniform(op)
        for inner in op.walk()
    )


def converge(kernel: KernelDef, *, checked: bool = False) -> KernelDef:
    """`kernel`, with each wave op and barrier reached by all lanes of a wave or none.

    No `wave_first` is left. If `checked`, a barrier fails the launch when a wave comes
    without some of its lanes that have not ended.
    """
    return _Converger(kernel, checked).run()


def _is_safe(op: Op) -> bool:
    """Whether a lane that is not active may do it."""
    if op.name in ("div", "mod") and op.value.elem.is_integer:
        return as_int(op.operands[1]) not in (None, 0, -1)
    return op.is_pure or op.name in ("var", "smem_alloc")


class _Paths:
    """`joint` ops are, or hold, something that all lanes of a wave must come to.

    `uniform` values are the same in the whole block, and `left` loops have a `break`
    or a `continue`.
    """

    def __init__(self, kernel: KernelDef) -> None:
        self.uniform = {param.value for param in kernel.params}
        self.left: set[Op] = set()
        self.joint: set[Op] = set()
        self._find_exits(kernel.body, [])
        for op in kernel.body.walk():
            if op.name == "for" and self.is_uniform(op):
                self.uniform.add(op.body.args[0])
            elif op.is_pure and _is_safe(op) and op.name not in _PER_THREAD:
                self.uniform.update([op.value] * self.is_uniform(op))
        self._find_joint(kernel.body, [])

    def is_uniform(self, op: Op) -> bool:
        if op.name == "loop" or op in self.left:
            return False
        return all(isinstance(v, Const) or v in self.uniform for v in op.operands)

    def _find_exits(self, region: Region, around: list[Op]) -> None:
        for op in region.ops:
            if op.name in _EXITS:
                self.left.add(_target(op, around))
            elif op.name in WAVE_OPS or op.name in ("barrier", "return"):
                self.joint.update((op, *around))
            for inner in op.regions:
                self._find_exits(inner, [*around, op])

    def _find_joint(self, region: Region, around: list[Op]) -> None:
        """Add the ways out of joint loops. A loop that they cross is then joint too."""
        before = -1
        while before != len(self.joint):
            before = len(self.joint)
            for op in region.ops:
                if op.name in _EXITS and _target(op, around) in self.joint:
                    self.joint.update((op, *around))
                for inner in op.regions:
                    self._find_joint(inner, [*around, op])


def _target(exit: Op, around: Sequence[Op]) -> Op:
    return [op for op in around if op.name in _LOOPS][-1 - exit.number("depth")]


class _Converger(Rewriter):
    """Where lanes have `diverged`, some may wait to go on. Others have `ended`."""

    def __init__(self, kernel: KernelDef, checked: bool) -> None:
        super().__init__(kernel, reuse=False)
        self.paths, self.checked = _Paths(kernel), checked
        self.uses = Counter(v for op in kernel.body.walk() for v in op.operands)
        self.state = self.b.var(self.b.const(_ACTIVE, I32))
        self.diverged = self.ended = False
        self.places = count(1)
        # For each loop around this op, where lanes wait after `break` and `continue`.
        self.loops: list[dict[str, int]] = []

    def run(self) -> KernelDef:
        self._region(self.source.body, is_last=True)
        return self.b.kernel

    def _region(self, region: Region, *, is_last: bool = False) -> None:
        """The kernel ends with a region that `is_last`."""
        for is_joint, ops in groupby(region.ops, self.paths.joint.__contains__):
            if not is_joint:
                self._guarded(list(ops))
                continue
            for op in ops:
                self.b.loc = op.loc
                if op.name == "if":
                    self._branch(op, is_last and op is region.ops[-1])
                else:
                    getattr(self, f"_op_{op.name}")(op)

    def _active(self) -> Value:
        if not self.diverged and not self.ended:
            return self.b.const(True, I1)
        return self.b.cmp_eq(self.b.get(self.state), _ACTIVE)

    def _any(self, cond: Value) -> Value:
        return self.b.cmp_ne(self.b.wave_ballot(cond), 0)

    def _move(self, old: int, new: int, cond: Value | None = None) -> None:
        """Change the state of the lanes that have the state `old` and meet `cond`."""
        b, state = self.b, self.b.get(self.state)
        chosen = b.cmp_eq(state, old)
        if cond is not None:
            chosen = b.select(chosen, cond, False)
        b.set(self.state, b.select(chosen, b.const(new, I32), state))

    def _guarded(self, ops: list[Op]) -> None:
        """Let only the active lanes do `ops`, and keep what later ops need of them."""
        b = self.b
        if not self.diverged and not self.ended:
            self.rewrite_ops(ops)
            return
        guarded: list[Op] = []
        inside: set[Value | None] = set()
        for op in ops:
            if _is_safe(op) and inside.isdisjoint(op.operands):
                self.rewrite_ops([op])
            else:
                guarded.append(op)
                inside.add(op.result)
        uses = Counter(v for op in guarded for o in op.walk() for v in o.operands)
        lasting = [op.result for op in guarded if op.result is not None]
        cells = {v: b.var(self._blank(v)) for v in lasting if uses[v] < self.uses[v]}
        with b.scf_if(self._active()):
            self.rewrite_ops(guarded)
            for old, cell in cells.items():
                b.set(cell, self.values[old])
        self.values.update((old, b.get(cell)) for old, cell in cells.items())

    def _blank(self, like: Value) -> Value:
        b, type = self.b, like.type
        if isinstance(type, PtrType):
            return b.const(0, type)
        blank = b.blank(like.elem)
        return b.spread(blank, type.count) if isinstance(type, VectorType) else blank

    @contextmanager
    def _diverging(self) -> Iterator[None]:
        outer, self.diverged = self.diverged, True
        yield
        self.diverged = outer

    def _branch(self, op: Op, is_last: bool) -> None:
        cond, (then, otherwise) = self.value(op.arg("cond")), op.regions
        if self.paths.is_uniform(op):
            for side, region in zip(self.b.scf_if_else(cond), op.regions, strict=True):
                with side:
                    self._region(region, is_last=is_last)
        elif is_last and not otherwise.ops:
            self._move(_ACTIVE, _ENDED, ~cond)
            self.ended = True
            self._region(then, is_last=True)
        else:
            second, end = next(self.places), next(self.places)
            with self._diverging():
                self._move(_ACTIVE, second, ~cond)
                self._region(then)
                self._move(_ACTIVE, end)
                self._move(second, _ACTIVE)
                self._region(otherwise)
                self._move(end, _ACTIVE)

    def _op_for(self, op: Op) -> None:
        b = self.b
        self.ended |= any(inner.name == "return" for inner in op.walk())
        if self.paths.is_uniform(op):
            body = self.new_region(op.body)
            b.emit(
                "for", *self.mapped(op.operands), type=None, regions=(body,), **op.attrs
            )
            self.loops.append({})
            with b.inside(body):
                self._region(op.body)
            self.loops.pop()
            return
        exits = {"break": next(self.places), "continue": next(self.places)}
        counter = b.var(self.value(op.arg("start"))) if op.name == "for" else None
        self.loops.append(exits)
        with self._diverging(), b.loop():
            if counter is not None:
                index = self.values[op.body.args[0]] = b.get(counter)
                self._move(_ACTIVE, exits["break"], index >= self.value(op.arg("stop")))
                b.set(counter, index + self.value(op.arg("step")))
            with b.scf_if(~self._any(self._active())):
                b.break_loop()
            self._region(op.body)
            self._move(exits["continue"], _ACTIVE)
        self.loops.pop()
        self._move(exits["break"], _ACTIVE)

    _op_loop = _op_for

    def _op_break(self, op: Op) -> None:
        self._move(_ACTIVE, self.loops[-1 - op.number("depth")][op.name])

    _op_continue = _op_break

    def _op_return(self, op: Op) -> None:
        self._move(_ACTIVE, _ENDED)
        self.ended = True

    def _op_barrier(self, op: Op) -> None:
        b = self.b
        if not self.diverged or op.text("scope") == "group":
            self.clone(op)
            return
        with b.scf_if(self._any(self._active())):
            if self.checked:
                b.require(
                    b.get(self.state) <= _ACTIVE,
                    *("lane ", b.lane_id(), " of a wave does not come to this barrier"),
                    ", and other lanes of it do",
                    code="divergent-barrier",
                    hint="move the barrier out to where every thread comes",
                )
            self.clone(op)

    def _op_wave_shuffle(self, op: Op) -> None:
        self.clone(op)

    def _op_wave_ballot(self, op: Op) -> None:
        cond = self.b.select(self._active(), self.value(op.arg("cond")), False)
        self.values[op.value] = self.b.wave_ballot(cond)

    def _op_wave_first(self, op: Op) -> None:
        b, first = self.b, self.b.const(0, I32)
        if self.diverged or self.ended:
            # The exponent of the lowest bit that is set is its number.
            mask = b.cast(b.wave_ballot(self._active()), U64)
            first = (b.bitcast(b.cast(mask & -mask, F32), I32) >> 23) - 127
        self.values[op.value] = b.warp_shuffle(self.value(op.arg("value")), first)
