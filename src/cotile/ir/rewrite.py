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
        b = self.b
        groups = [self.mapped(group) for group in op.groups]
        type = None if op.result is None else self.type(op.result.type)
        if op.is_pure:
            self.values[op.value] = b.compute(op.name, *groups, type=type, **op.attrs)
            return
        regions = tuple(self.new_region(region) for region in op.regions)
        new = b.emit(op.name, *groups, type=type, regions=regions, **op.attrs)
        if op.result is not None:
            new.value.name = op.result.name
            self.values[op.result] = new.value
        for old, region in zip(op.regions, regions, strict=True):
            with b.inside(region):
                self.rewrite_ops(old.ops)

    def new_region(self, old: Region) -> Region:
        """An empty region whose arguments stand for those of `old`."""
        region = self.b.new_region(*(self.type(arg.type) for arg in old.args))
        for before, after in zip(old.args, region.args, strict=True):
            after.name = before.name
            self.values[before] = after
        return region
