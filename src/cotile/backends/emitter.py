"""Control flow and element accesses that leave out what can be proved needless."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager

from ..analysis.bounds import Bounds
from ..ir import I1, U8, IRBuilder, ScalarType, Value, as_int
from ..ir.builder import Index
from .addressing import Addressing, Place, pointee


def stored_type(elem: ScalarType) -> ScalarType:
    """The type that holds an element in memory."""
    return U8 if elem is I1 else elem


class Emitter:
    """A builder, and what is known at its insertion point."""

    def __init__(self, b: IRBuilder) -> None:
        self.b = b
        self.bounds = Bounds()
        self.views = Addressing(b, self.bounds)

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
        cell = b.var(b.blank(type))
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

    def atomic(
        self, kind: str, place: Place, value: Value, *compare: Value, **order: str
    ) -> Value:
        b = self.b
        ptr, exists = place
        stored = pointee(ptr)
        new = b.cast(value, stored)
        expected = b.cast(compare[0], stored) if compare else None
        old = self.guarded(
            exists, stored, lambda: b.ptr_atomic(kind, ptr, new, expected, **order)
        )
        return b.cast(old, value.elem)
