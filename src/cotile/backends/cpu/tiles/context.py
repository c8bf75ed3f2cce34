"""The state that code emitters share while they write one function."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Protocol

from ....analysis.bounds import Bounds
from ....arch.cpu import CpuTarget
from ....ir import (
    I1,
    I64,
    U8,
    IRBuilder,
    KernelDef,
    PtrType,
    ScalarType,
    Value,
    as_int,
)
from ....ir.builder import Index
from ...addressing import Addressing, Place, pointee
from .. import ops as _ops  # noqa: F401  (registers the declarations)


def stored_type(elem: ScalarType) -> ScalarType:
    """The type that holds an element in memory."""
    return U8 if elem is I1 else elem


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


class Context:
    """A builder, and what is known at its insertion point."""

    def __init__(self, module: Module, b: IRBuilder) -> None:
        self.module = module
        self.cpu = module.cpu
        self.b = b
        self.bounds = Bounds()
        self.views = Addressing(b, self.bounds)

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

    @contextmanager
    def loop(
        self, start: Index, stop: Index, step: Index = 1, **flags: bool
    ) -> Iterator[Value]:
        """A counted loop; just its body, if that provably runs once."""
        b, bounds = self.b, self.bounds
        first, last, stride = b.indices((start, stop, step))
        if bounds.below(first, last) and bounds.at_most(last, first + stride):
            yield first
            return
        with b.scf_for(first, last, stride, "", **flags) as counter, bounds.scope():
            bounds.count(counter, first, last)
            yield counter

    @contextmanager
    def elements(
        self, starts: Sequence[Index], stops: Sequence[Index], *, vector: bool = True
    ) -> Iterator[list[Value]]:
        """A nest of loops whose iterations are independent, and may `vector`ise."""
        with ExitStack() as nest:
            yield [
                nest.enter_context(self.loop(start, stop, independent=vector))
                for start, stop in zip(starts, stops, strict=True)
            ]

    def branch(
        self,
        cond: Value,
        then: Callable[[], object],
        otherwise: Callable[[], object] = lambda: None,
    ) -> None:
        """Emit a branch, or only the side that is provably taken."""
        sides = {True: then, False: otherwise}
        for truth, side in sides.items():
            if self.bounds.holds(cond, truth):
                side()
                return
        for region, truth in zip(self.b.scf_if_else(cond), sides, strict=True):
            with region, self.bounds.scope():
                self.bounds.assume(cond, truth)
                sides[truth]()

    def guarded(
        self, cond: Value, type: ScalarType, read: Callable[[], Value]
    ) -> Value:
        """What `read` emits where `cond` holds, and zero elsewhere."""
        b = self.b
        if as_int(cond):
            return read()
        cell = b.var(b.const(0, type))
        self.branch(cond, lambda: b.set(cell, read()))
        return b.get(cell)

    def load(self, elem: ScalarType, place: Place) -> Value:
        ptr, exists = place
        stored = pointee(ptr)
        raw = self.guarded(exists, stored, lambda: self.b.ptr_load(ptr, stored))
        return self.b.cast(raw, elem)

    def store(self, place: Place, value: Value) -> None:
        ptr, exists = place
        raw = self.b.cast(value, pointee(ptr))
        self.branch(exists, lambda: self.b.ptr_store(ptr, raw))
