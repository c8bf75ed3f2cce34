"""Values that are known before some code starts, computed again in front of it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import ExitStack

from ..ir.builder import IRBuilder
from ..ir.core import Const, KernelDef, Op, Value, as_int
from ..ir.types import I64, ScalarType
from .bounds import MODERATE, Bounds

_DEEPEST = 12


def split_preamble(kernel: KernelDef) -> tuple[list[Op], list[Op]]:
    """The first ops of a kernel, which only check its arguments, and the others."""
    ops = kernel.body.ops
    acting = (n for n, op in enumerate(ops) if not op.is_pure and op.name != "assert")
    start = next(acting, len(ops))
    return ops[:start], ops[start:]


def taken_by(launch: Op) -> set[Value]:
    """The values that a launch uses, and the host makes."""
    ops = list(launch.walk())
    used = {value for op in ops for group in op.groups for value in group}
    used.difference_update(op.result for op in ops)
    return used.difference(arg for op in ops for r in op.regions for arg in r.args)


class Outset:
    """The point in front of the code. `b` collects the ops that run there.

    `is_given` tells the values that exist already. Nothing emitted here can fail: a
    divisor of 0 is replaced, and its division's own check decides the launch.
    """

    def __init__(self, is_given: Callable[[Value], bool]) -> None:
        self.b = IRBuilder("outset", capture_loc=False, reuse=True)
        self._is_given = is_given
        # What always holds, and the same with the facts of `_assumed` on top.
        self._bounds, self._inner = Bounds(), Bounds()
        self._assumed: list[tuple[Value, ExitStack]] = []
        self._verdicts: dict[tuple[Value, tuple[Value, ...], bool], bool] = {}
        self._lifted: dict[Value, Value | None] = {}
        self._magnitudes: dict[Value, int] = {}

    @staticmethod
    def of_kernel(kernel: KernelDef) -> Outset:
        """The end of a kernel's preamble, where only its parameters are given."""
        outset = Outset({param.value for param in kernel.params}.__contains__)
        for op in split_preamble(kernel)[0]:
            if op.name == "assert" and not op.attrs["warning"]:
                cond = outset.lift(op.arg("cond"))
                if cond is not None:
                    outset._bounds.assume(cond)
                    outset._inner.assume(cond)
        return outset

    @staticmethod
    def of_launch(launch: Op) -> Outset:
        """The point in front of a launch."""
        return Outset(taken_by(launch).__contains__)

    def lift(self, value: Value) -> Value | None:
        """What has the same value here, or None if only the running code knows it."""
        lifted, pending = self._lifted, [value]
        while value not in lifted:
            part = pending[-1]
            op = part.op
            if isinstance(part, Const) or self._is_given(part):
                lifted[part] = self.b.adopt(part)
            elif op is None or not op.is_pure or not isinstance(part.type, ScalarType):
                lifted[part] = None
            elif missing := [v for v in op.operands if v not in lifted]:
                pending.append(missing[0])
                continue
            else:
                lifted[part] = self._repeat(op)
            pending.pop()
        return lifted[value]

    def _repeat(self, op: Op) -> Value | None:
        groups = [[self._lifted[value] for value in group] for group in op.groups]
        known = [[value for value in group if value is not None] for group in groups]
        if known != groups:
            return None
        if op.name in ("div", "mod") and op.value.elem.is_integer:
            known[1] = [self._not_zero(known[1][0])]
        result = self.b.compute(op.name, *known, type=op.value.type, **op.attrs)
        if result.op is not None and not self._is_given(result):
            result.name = result.name or op.value.name
        return result

    def _not_zero(self, divisor: Value) -> Value:
        b = self.b
        if as_int(divisor) or self.proves(b.arith("gt", divisor, 0)):
            return divisor
        if self.proves(b.arith("ge", divisor, 0)):
            return b.max(divisor, 1)
        return b.select(b.cmp_eq(divisor, 0), 1, divisor)

    def proves(
        self, cond: Value, facts: Sequence[Value] = (), *, truth: bool = True
    ) -> bool:
        """Whether a condition of this point is `truth` whenever all `facts` hold."""
        if (known := as_int(cond)) is not None:
            return known == truth
        if cond in facts:
            return truth
        key = cond, tuple(facts), truth
        if key not in self._verdicts:
            bounds = self._assuming(facts) if facts else self._bounds
            self._verdicts[key] = bounds.holds(cond, truth)
        return self._verdicts[key]

    def _assuming(self, facts: Sequence[Value]) -> Bounds:
        """Questions come in program order, so most facts stay from the one before."""
        assumed, kept = self._assumed, 0
        while kept < min(len(assumed), len(facts)) and assumed[kept][0] is facts[kept]:
            kept += 1
        while len(assumed) > kept:
            assumed.pop()[1].close()
        for fact in facts[kept:]:
            assumed.append((fact, ExitStack()))
            assumed[-1][1].enter_context(self._inner.scope())
            self._inner.assume(fact)
        return self._inner

    def magnitude(self, value: Value, depth: int = _DEEPEST) -> int:
        """A bound on the size of an integer of this point.

        An extent counts as `MODERATE`: a larger one is taken to have small factors.
        """
        if value not in self._magnitudes:
            self._magnitudes[value] = self._magnitude(value, depth)
        return self._magnitudes[value]

    def _magnitude(self, value: Value, depth: int) -> int:
        op, known = value.op, as_int(value)
        if known is not None:
            return abs(known)
        if not isinstance(value.type, ScalarType) or value.type.is_float:
            return 1 << 64
        most = 1 << value.type.bits - (value.type.kind == "int")
        if op is not None and op.name == "dim":
            return MODERATE
        if op is None or not op.is_pure or not depth or value.type is not I64:
            return most
        sizes = [self.magnitude(operand, depth - 1) for operand in op.operands]
        return min(magnitude_of(op, sizes), most)


def magnitude_of(op: Op, sizes: Sequence[int]) -> int:
    """A bound on the size of an integer op's result, from those of its operands."""
    match op.name:
        case "mul":
            return sizes[0] * sizes[1]
        case "shl":
            return sizes[0] << min(sizes[1], 64)
        case "div":
            return sizes[0] // abs(as_int(op.arg("b")) or 1)
        case "mod":
            return min(sizes)
        case "cast" | "neg" | "abs" | "min" | "max" | "select" | "shr":
            return max(sizes)
        case "add" | "sub":
            return sum(sizes)
        case "and" | "or" | "xor" | "not":
            return 2 * max(sizes) + 1
    return 1 << 64
