"""Copying ops into a builder under a map of values: the base of every rewrite."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from .builder import IRBuilder
from .core import Const, KernelDef, Op, Region, Value
from .types import Type


class Rewriter:
    """Copies a kernel. A subclass overrides `rewrite` for the ops that it changes."""

    def __init__(self, kernel: KernelDef, *, reuse: bool = True) -> None:
        self.source = kernel
        self.b = IRBuilder(kernel.name, capture_loc=False, reuse=reuse)
        self.b.kernel.loc = kernel.loc
        self.b.kernel.attrs = dict(kernel.attrs)
        self.b.kernel.result_type = kernel.result_type
        self.values: dict[Value, Value] = {}
        for param in kernel.params:
            value = Value(param.type, name=param.name, builder=self.b)
            self.b.kernel.params.append(replace(param, value=value))
            self.values[param.value] = value

    def run(self) -> KernelDef:
        self.rewrite_ops(self.source.body.ops)
        return self.b.kernel

    def value(self, old: Value) -> Value:
        """What stands for `old` in the new kernel."""
        return self.b.adopt(old) if isinstance(old, Const) else self.values[old]

    def type(self, old: Type) -> Type:
        """What stands for a type that an op states, or that a region's argument has."""
        return old

    def mapped(self, olds: Sequence[Value]) -> list[Value]:
        return [self.value(old) for old in olds]

    def rewrite_ops(self, ops: Sequence[Op]) -> None:
        for op in ops:
            self.b.loc = op.loc
            self.rewrite(op)

    def rewrite(self, op: Op) -> None:
        self.clone(op)

    def clone(self, op: Op) -> None:
        """Emit `op` again, with mapped operands and rewritten regions."""
        groups: tuple[tuple[Value, ...], ...] = ()
        for group in op.groups:
            groups += (tuple(map(self.value, group)),)
        new = Op(op.definition, groups, op.attrs, self.b.loc)
        if op.regions:
            new.regions = tuple(map(self.new_region, op.regions))
        old = op.result
        result = self.b.append(new, None if old is None else self.type(old.type))
        if old is not None and result is not None:
            self.values[old] = result
            if result is new.result:
                result.name = old.name
        for index, region in enumerate(new.regions):
            with self.b.inside(region):
                self.rewrite_ops(op.regions[index].ops)

    def new_region(self, old: Region) -> Region:
        """An empty region whose arguments stand for those of `old`."""
        region = self.b.new_region(*(self.type(arg.type) for arg in old.args))
        for before, after in zip(old.args, region.args, strict=True):
            after.name = before.name
            self.values[before] = after
        return region
