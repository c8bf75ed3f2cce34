"""Cutting a loop into segments in which quotients of its counter stay the same.

A loop over a flat index takes it apart as `i / n` and `i % n`. Within a segment the
first is invariant and the second counts up, so that addresses become linear.
"""

from __future__ import annotations

from ..ir.core import KernelDef, Op, Value, as_int
from ..ir.types import I64, integer_range
from .loops import Variance, counting_values, is_element_loop
from .patch import Patcher

# Shorter segments would cost more to start than they save.
_MIN_DIVISOR = 16


def _divisions(loop: Op) -> list[Op]:
    """The ops that divide a value which counts with the loop by an invariant."""
    if not any(op.name in ("div", "mod") for op in loop.walk()):
        return []
    if as_int(loop.arg("step")) != 1 or any(op.name == "break" for op in loop.walk()):
        return []
    if any(op.name == "continue" and op.number("depth") for op in loop.walk()):
        return []
    variance = Variance(loop)
    counting = counting_values(loop, variance)
    return [
        op
        for op in loop.walk()
        if op.name in ("div", "mod")
        and op.arg("a") in counting
        and variance.is_hoistable(op.arg("b"))
        and (as_int(op.arg("b")) or _MIN_DIVISOR) >= _MIN_DIVISOR
    ]


class _Segmenting(Patcher):
    def __init__(self, kernel: KernelDef) -> None:
        super().__init__(kernel)
        # The dividend at the start of the segment, and the iterations since then.
        self._origins: dict[Op, tuple[Value, Value]] = {}

    def rewrite(self, op: Op) -> None:
        if op in self._origins:
            b, (first, steps) = self.b, self._origins[op]
            result = b.arith(op.name, first, self.value(op.arg("b")))
            if op.name == "mod":
                result = b.arith("add", result, b.cast(steps, result.elem))
            self.values[op.value] = result
        elif is_element_loop(op) and (divisions := _divisions(op)):
            self._cut(op, divisions)
        else:
            self.clone(op)

    def _cut(self, loop: Op, divisions: list[Op]) -> None:
        b, counter = self.b, loop.body.args[0]
        start, stop, step = self.mapped(loop.operands)
        position = b.var(start)
        with b.loop():
            first = self.values[counter] = b.get(position)
            with b.scf_if(b.arith("ge", first, stop)):
                b.break_loop()
            variance = Variance(loop)
            dividends = [
                variance.recompute(b, op.arg("a"), self.values) for op in divisions
            ]
            length = self._length(loop, variance, divisions)
            b.set(position, end := b.arith("add", first, b.cast(length, first.elem)))
            body = self.new_region(loop.body)
            b.emit("for", first, end, step, regions=(body,), type=None, **loop.attrs)
            del self.values[counter]
            with b.inside(body):
                steps = b.arith("sub", counter, first)
                for op, dividend in zip(divisions, dividends, strict=True):
                    self._origins[op] = dividend, steps
                self.rewrite_ops(loop.body.ops)

    def _length(self, loop: Op, variance: Variance, divisions: list[Op]) -> Value:
        """The iterations, from the counter's current value, until something changes."""
        b = self.b

        def now(value: Value) -> Value:
            return b.cast(variance.recompute(b, value, self.values), I64)

        left = b.arith("sub", now(loop.arg("stop")), now(loop.body.args[0]))
        more = b.arith("sub", left, 1)
        for op in divisions:
            more = b.min(more, self._room(*map(now, op.operands)))
        for value in counting_values(loop, variance):
            if value.type is not I64:
                limit = integer_range(value.elem)[1]
                more = b.min(more, b.arith("sub", limit, now(value)))
        return b.arith("add", more, 1)

    def _room(self, dividend: Value, divisor: Value) -> Value:
        """By how much the dividend can grow before it wraps or the quotient changes."""
        b = self.b
        n = b.max(divisor, 1)
        room = b.arith("sub", b.arith("sub", n, 1), b.arith("mod", dividend, n))
        room = b.min(room, b.arith("sub", integer_range(I64)[1], dividend))
        return b.select(b.arith("ge", dividend, 0), room, 0)


def cut_at_quotients(kernel: KernelDef) -> KernelDef:
    """Cut the element loops that divide their counter, unless by a small constant."""
    if not any(is_element_loop(op) and _divisions(op) for op in kernel.body.walk()):
        return kernel
    return _Segmenting(kernel).run()
