"""Keeping an element in a cell while a loop updates it, as in `c[i, j] += ...`."""

from __future__ import annotations

from collections.abc import Container, Iterator
from contextlib import nullcontext
from dataclasses import dataclass

from ..analysis.roots import roots_of
from ..ir.core import KernelDef, Op, Value, as_int
from ..ir.types import I1
from .loops import Variance, accesses_by_root, is_element_loop, may_fail
from .patch import Patcher


@dataclass(frozen=True)
class _Element:
    """An element that `store` writes if, and only if, none of `loops` is empty."""

    store: Op
    loops: tuple[Op, ...]
    accesses: list[Op]


def _place(access: Op) -> tuple[Value, ...]:
    return access.operands[0], *access.args("indices")


def _certain_stores(
    loops: tuple[Op, ...], variance: Variance
) -> Iterator[tuple[Op, tuple[Op, ...]]]:
    """The stores of the last of `loops` that only an empty loop keeps from running."""
    for op in loops[-1].body.ops:
        if op.name == "store":
            yield op, loops
        elif op.name == "for" and variance.is_hoistable(*op.operands):
            yield from _certain_stores((*loops, op), variance)


def _only_feeds_itself(loop: Op, accesses: list[Op]) -> bool:
    """Whether what is read from the element is used only to update it.

    Beyond the edge of a buffer the element stays zero and the cell does not, which
    nothing can then observe.
    """
    derived = {op.value for op in accesses if op.name == "load"}
    for op in loop.walk():
        if op not in accesses and not derived.isdisjoint(op.operands):
            if not op.is_pure or may_fail(op):
                return False
            derived.add(op.value)
    return True


def _promotable(loop: Op, done: Container[Op]) -> Iterator[_Element]:
    if any(op.definition.terminator for op in loop.walk()):
        return
    variance, by_root = Variance(loop), accesses_by_root(loop)
    for store, loops in _certain_stores((loop,), variance):
        root, *others = roots_of(store.arg("dst"))
        if others or store in done or not variance.is_invariant(*_place(store)):
            continue
        accesses = by_root.pop(root, [])
        if (
            {_place(op) for op in accesses} == {_place(store)}
            and set(loops[-1].walk()).issuperset(accesses)
            and (root is store.arg("dst") or _only_feeds_itself(loop, accesses))
        ):
            yield _Element(store, loops, accesses)


class _Promotion(Patcher):
    def __init__(self, kernel: KernelDef) -> None:
        super().__init__(kernel)
        self._cells: dict[Op, Value] = {}

    def rewrite(self, op: Op) -> None:
        if op in self._cells and op.name == "load":
            self.values[op.value] = self.b.get(self._cells[op])
        elif op in self._cells:
            self.b.set(self._cells[op], self.value(op.arg("value")))
        elif is_element_loop(op):
            elements = list(_promotable(op, self._cells))
            for element in elements:
                cell = self.b.var(self.b.const(0, element.store.arg("dst").elem))
                self._cells.update(dict.fromkeys(element.accesses, cell))
                self._transfer(element, "load")
            self.b.loc = op.loc
            self.clone(op)
            for element in elements:
                self._transfer(element, "store")
        else:
            self.clone(op)

    def _transfer(self, element: _Element, direction: str) -> None:
        """Load the element into its cell or store it back, if the loop touches it."""
        b, cell = self.b, self._cells[element.store]
        variance = Variance(element.loops[0])
        b.loc = element.accesses[0].loc

        def hoisted(*values: Value) -> list[Value]:
            return [variance.recompute(b, value, self.values) for value in values]

        touched = b.const(True, I1)
        for loop in element.loops:
            runs = b.arith("lt", *hoisted(loop.arg("start"), loop.arg("stop")))
            touched = b.arith("and", touched, runs)
        with nullcontext() if as_int(touched) else b.scf_if(touched):
            view, *indices = hoisted(*_place(element.store))
            if direction == "store":
                b.store(view, indices, b.get(cell))
            elif element.accesses[0] is not element.store:
                b.set(cell, b.load(view, indices))


def promote_elements(kernel: KernelDef) -> KernelDef:
    """Move each element that a loop rewrites in every iteration into a cell."""
    if not any(op.name == "store" for op in kernel.body.walk()):
        return kernel
    return _Promotion(kernel).run()
