"""One launch as a kernel of its own, and the way back to the host's values."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ...analysis.captures import free_values
from ...ir import (
    FUTURE,
    Const,
    IRBuilder,
    KernelDef,
    Op,
    Param,
    Value,
    VarType,
    as_int,
)
from ...ir.rewrite import Rewriter
from .refusal import refusal


@dataclass(frozen=True)
class Extract:
    """`kernel` is pure ops and `assert`s that the host has passed, then the launch.

    Those are `proved`.
    `sources` has the host's value, buffer or cell for each of its parameters.
    """

    kernel: KernelDef
    sources: tuple[Value, ...]


def extract_launch(launch: Op, name: str, passed: Sequence[Op]) -> Extract:
    """`passed` are the host's asserts that have held when `launch` starts."""
    extractor = _Extractor(launch, name)
    b = extractor.b
    for check in passed:
        if _is_arithmetic(check.arg("cond")):
            extractor.state(extractor.value(check.arg("cond")))
    extractor.emit_launch()
    return Extract(b.kernel, tuple(extractor.sources))


def launch_of(kernel: KernelDef) -> Op:
    return kernel.body.ops[-1]


def _is_arithmetic(value: Value) -> bool:
    return value.op is not None and value.op.is_pure


def _belongs_to_block(value: Value) -> bool:
    op = value.op
    return op is not None and op.name == "alloc" and value.tensor.space == "shared"


class _Extractor(Rewriter):
    def __init__(self, launch: Op, name: str) -> None:
        super().__init__(KernelDef(name, loc=launch.loc))
        self.launch = launch
        self.sources: list[Value] = []

    def value(self, old: Value) -> Value:
        if not isinstance(old, Const) and old not in self.values:
            self._import(old)
        return super().value(old)

    def _import(self, old: Value) -> None:
        """Recompute what is pure, so that the device knows how values are related."""
        b, op = self.b, old.op
        if old.type is FUTURE:
            self.values[old] = b.compute("no_future")
        elif op is not None and op.name == "event":
            raise refusal(
                op,
                f"the event '{old.name}' is shared by the host or by several blocks",
                "declare it inside the block, as `shared event`",
            )
        elif op is not None and (op.is_pure or _belongs_to_block(old)):
            self.clone(op)
        elif isinstance(old.type, VarType):
            content = old.type.content
            self.values[old] = b.var(
                b.compute("no_future") if content is FUTURE else self._param(old)
            )
        else:
            self.values[old] = self._param(old)
            if op is not None and op.name == "alloc":
                for axis, extent in enumerate(op.args("extents")):
                    same = b.cmp_eq(b.dim(self.values[old], axis), self.value(extent))
                    self.state(same)

    def state(self, fact: Value) -> None:
        self.b.emit("assert", fact, parts=("",), proved=True)

    def _param(self, old: Value) -> Value:
        type = old.type.content if isinstance(old.type, VarType) else old.type
        value = Value(type, name=old.name, builder=self.b)
        self.b.kernel.params.append(Param(old.name, value))
        self.sources.append(old)
        return value

    def emit_launch(self) -> None:
        """Cells, views and buffers go inside the launch, where each block has them."""
        b, launch = self.b, self.launch
        body = self.new_region(launch.body)
        extents = self.mapped(launch.args("extents"))
        with b.inside(body):
            self.mapped(free_values(launch.body))
            for op in launch.walk():
                if _is_hoistable(op):
                    b.loc = op.loc
                    self.clone(op)
            self.rewrite_ops(launch.body.ops)
        b.loc = launch.loc
        b.emit("parallel", extents, type=None, regions=(body,), **launch.attrs)

    def rewrite(self, op: Op) -> None:
        if not _is_hoistable(op):
            self.clone(op)


def _is_hoistable(op: Op) -> bool:
    """Whether `op` makes one thing for the whole block, and needs no operand."""
    if op.name != "alloc":
        return op.name == "event"
    return _belongs_to_block(op.value) and None not in map(as_int, op.operands)


def recompute(b: IRBuilder, value: Value, known: dict[Value, Value]) -> Value | None:
    """`value` emitted again from the `known` values, if pure ops alone lead to it."""
    if isinstance(value, Const):
        return b.adopt(value)
    if value not in known:
        op = value.op
        if op is None or not op.is_pure:
            return None
        groups = []
        for group in op.groups:
            found = [recompute(b, operand, known) for operand in group]
            groups.append([operand for operand in found if operand is not None])
            if len(groups[-1]) < len(group):
                return None
        known[value] = b.compute(op.name, *groups, type=value.type, **op.attrs)
    return known[value]
