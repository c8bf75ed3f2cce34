"""Prefetching for vector loops that hop about in a tensor, as a stencil does.

The hardware follows one ascending run in a page. A loop that moves along several short
runs at once defeats it, so it fetches what the loop around it will come to next.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ...analysis.polynomial import Polynomial
from ...arch.cpu import CACHE_LINE
from ...ir import I64, KernelDef, Op, Value, VectorType, as_int
from ...passes.patch import Patcher
from .vectorise.body import trip_count

# The fewest runs of one tensor, in one loop, that are worth prefetching.
_RUNS = 4
# Beyond these, an integer is an unknown of its own.
_MAX_TERMS, _MAX_DEPTH = 32, 64
_SIGN = 1 << 63


class _Access(NamedTuple):
    """`op` moves by `distances` in the loops around its run, innermost first."""

    op: Op
    distances: list[Polynomial]


class _Offsets:
    """Integers as polynomials in `unknowns`. Wrapping is ignored: these are hints."""

    def __init__(self) -> None:
        self.unknowns: list[Value] = []
        self._known: dict[Value, Polynomial] = {}

    def of(self, value: Value, depth: int = 0) -> Polynomial:
        if (constant := as_int(value)) is not None:
            return Polynomial.of(constant)
        if value not in self._known:
            found = self._expanded(value, depth)
            if found is None or len(found.terms) > _MAX_TERMS:
                found = Polynomial.unknown(len(self.unknowns))
                self.unknowns.append(value)
            self._known[value] = found
        return self._known[value]

    def _expanded(self, value: Value, depth: int) -> Polynomial | None:
        op = value.op
        if op is None or op.name not in ("add", "sub", "mul") or depth > _MAX_DEPTH:
            return None
        x, y = (self.of(operand, depth + 1) for operand in op.operands)
        if op.name != "mul":
            return x + y if op.name == "add" else x - y
        # A chain of squares would double the length of a monomial each time.
        short = sum(map(len, (*x.terms, *y.terms))) <= _MAX_DEPTH
        return x * y if short else None

    def split(self, ptr: Value) -> tuple[Value, Polynomial]:
        """The pointer from which `ptr` derives, and the elements between them."""
        offset = Polynomial.of(0)
        while (op := ptr.op) is not None and op.name == "ptr_add":
            ptr, offset = op.arg("ptr"), offset + self.of(op.arg("offset"))
        return ptr, offset

    def slope(self, offset: Polynomial, loop: Op) -> Polynomial:
        return offset.split(self.of(loop.body.args[0]).last_unknown)[0]


def _data(access: Op) -> Value:
    return access.value if access.name == "ptr_load" else access.arg("value")


def _vector_accesses(
    ops: Sequence[Op], loops: tuple[Op, ...]
) -> Iterator[tuple[Op, tuple[Op, ...]]]:
    """Each with the loops around it, innermost first."""
    for op in ops:
        around = (op, *loops) if op.name == "for" else loops
        for region in op.regions:
            yield from _vector_accesses(region.ops, around)
        is_access = op.name in ("ptr_load", "ptr_store")
        if is_access and len(loops) > 1 and isinstance(_data(op).type, VectorType):
            yield op, loops


def _plan(function: KernelDef, offsets: _Offsets) -> dict[Op, Polynomial]:
    """The accesses that get a prefetch, and how many elements ahead."""
    runs: dict[tuple[Op, Value], dict[Polynomial, _Access]] = defaultdict(dict)
    for op, loops in _vector_accesses(function.body.ops, ()):
        base, offset = offsets.split(op.arg("ptr"))
        # A tensor's address is among the arguments. Buffers are in the cache anyway.
        if base.op is None or base.op.name != "ptr_load":
            continue
        run, distances = None, []
        for loop in loops:
            slope = offsets.slope(offset, loop)
            if run is None:
                run = loop if slope.constant == 1 else None
            elif slope.constant != 0 and trip_count(loop) != 1:
                distances.append(slope * offsets.of(loop.arg("step")))
        if run is not None and distances:
            runs[run, base].setdefault(offset, _Access(op, distances))
    return {
        op: distances[0]
        for accesses in runs.values()
        if len(accesses) >= _RUNS
        for offset, (op, distances) in accesses.items()
        # A run that follows another finds its lines in the cache.
        if not any(offset + distance in accesses for distance in distances)
    }


class _Prefetcher(Patcher):
    def __init__(self, function: KernelDef) -> None:
        super().__init__(function)
        self._offsets = _Offsets()
        self.plan = _plan(function, self._offsets)

    def rewrite(self, op: Op) -> None:
        if op in self.plan:
            b, type = self.b, _data(op).type
            assert isinstance(type, VectorType)
            ahead = b.ptr_add(self.value(op.arg("ptr")), self._emit(self.plan[op]))
            for lane in range(0, type.count, CACHE_LINE // type.elem.size):
                b.prefetch(b.ptr_add(ahead, lane))
        self.clone(op)

    def _emit(self, polynomial: Polynomial) -> Value:
        b, total = self.b, self.b.index(0)
        for monomial, coefficient in polynomial.terms.items():
            term = b.index((coefficient + _SIGN) % (2 * _SIGN) - _SIGN)
            for n in monomial:
                term = b.arith(
                    "mul", term, b.cast(self.value(self._offsets.unknowns[n]), I64)
                )
            total = b.arith("add", total, term)
        return total


def insert_prefetches(function: KernelDef) -> KernelDef:
    prefetcher = _Prefetcher(function)
    return prefetcher.run() if prefetcher.plan else function
