"""The state that code emitters share while they write one function."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Protocol

from ....arch.cpu import CpuTarget
from ....ir import (
    I64,
    IRBuilder,
    KernelDef,
    PtrType,
    ScalarType,
    Value,
)
from ....ir.builder import Index
from ...emitter import Emitter
from .. import ops as _ops  # noqa: F401  (registers the declarations)


class Routine(Protocol):
    """A function that a module holds once, however many ops call it.

    Equal routines are the same function. Its parameters take the types of the first
    call's arguments.
    """

    def __hash__(self) -> int: ...

    def emit(self, ctx: Context, *params: Value) -> None: ...


class Module:
    """The routines and scratch slots of the kernel that is being lowered."""

    def __init__(self, cpu: CpuTarget) -> None:
        self.cpu = cpu
        self.routines: dict[Routine, KernelDef] = {}
        self._slots: dict[Hashable, int] = {}

    def slot(self, owner: Hashable) -> int:
        return self._slots.setdefault(owner, len(self._slots))


class Context(Emitter):
    """An emitter that can call the module's routines, and get scratch memory."""

    def __init__(self, module: Module, b: IRBuilder) -> None:
        super().__init__(b)
        self.module = module
        self.cpu = module.cpu

    def call(self, routine: Routine, *args: Index) -> None:
        values = [self.b.operand(arg, I64) for arg in args]
        routines = self.module.routines
        if routine not in routines:
            name = f"{type(routine).__name__.lower()}.{len(routines)}"
            b = IRBuilder(name, capture_loc=False, reuse=True)
            b.kernel.attrs["noinline"] = True
            routines[routine] = b.kernel
            params = [b.param(f"p{n}", value.type) for n, value in enumerate(values)]
            routine.emit(Context(self.module, b), *params)
        self.b.invoke_void(routines[routine].name, *values)

    def scratch(self, owner: Hashable, elem: ScalarType, *extents: Index) -> Value:
        """The running worker's memory for `owner`. The task ends if there is none."""
        b = self.b
        size = b.index(elem.size)
        for extent in b.indices(extents):
            if all(self.is_small(factor) for factor in (size, extent)):
                size *= extent
            else:
                size = b.invoke("cotile_product", [size, extent], I64)
        args = [b.compute("cpu.context"), b.compute("cpu.worker")]
        slot = self.module.slot(owner)
        data = b.invoke("cotile_scratch", [*args, slot, size], PtrType(elem))
        with b.scf_if(b.cmp_eq(data, b.const(0, data.type))):
            b.ret()
        return data

    def is_small(self, value: Value) -> bool:
        """Whether a product of two such values provably fits."""
        return self.bounds.at_most(0, value) and self.bounds.below(value, 1 << 31)
