"""The integers of a kernel, worked out for many instances of a region at once."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..analysis.roots import roots_of, views_read, views_written
from ..ir import Const, KernelDef, Op, Region, ScalarType, TensorType, Value
from ..ir.arithmetic import as_array, convert, dtype_of, evaluate
from .copies import on_host

# One number for all instances, or an array with one for each.
Numbers = Any
_Path = tuple[tuple[Op, int], ...]

_MOST_INSTANCES = 1 << 18
_ARITHMETIC = frozenset(
    [
        "add",
        "sub",
        "mul",
        "div",
        "mod",
        "min",
        "max",
        "and",
        "or",
        "xor",
        "shl",
        "shr",
        "neg",
        "abs",
        "not",
        "lt",
        "le",
        "gt",
        "ge",
        "eq",
        "ne",
    ]
)


class Unknown(Exception):
    """`value` cannot be had without running the kernel, or is a loop's index."""

    def __init__(self, value: Value | None = None) -> None:
        self.value = value


class Facts:
    """A kernel's arguments, and the ops that use each of its cells and buffers.

    `paths` has, for each op in order, the ops around it and which of their regions.
    """

    def __init__(self, kernel: KernelDef, args: Sequence[object]) -> None:
        self.args = {p.value: arg for p, arg in zip(kernel.params, args, strict=True)}
        self.writers: dict[Value, list[Op]] = defaultdict(list)
        self.readers: dict[Value, list[Op]] = defaultdict(list)
        self.paths: dict[Op, _Path] = {}
        self._visit(kernel.body, ())
        self.order = {op: position for position, op in enumerate(self.paths)}

    def _visit(self, region: Region, path: _Path) -> None:
        for op in region.ops:
            self.paths[op] = path
            for written in [op.arg("var")] if op.name == "set" else views_written(op):
                self.writers[written].append(op)
            for root in {root for view in views_read(op) for root in roots_of(view)}:
                self.readers[root].append(op)
            for number, inner in enumerate(op.regions):
                self._visit(inner, (*path, (op, number)))


class Instances:
    """`weight` is how many runs each stands for. `picks` are their `outer` ones."""

    def __init__(
        self,
        facts: Facts,
        weight: np.ndarray,
        outer: Instances | None = None,
        picks: Numbers = slice(None),
    ) -> None:
        self.facts, self.weight, self._outer, self._picks = facts, weight, outer, picks
        self._known: dict[Value, Numbers] = {}

    def times(self, factor: Numbers) -> Instances:
        return Instances(self.facts, self.weight * factor, self)

    def looped(
        self, index: Value, start: Numbers, trips: Numbers, step: Numbers
    ) -> Instances:
        """One for each trip, or an even sample where those would be too many."""
        trips = np.broadcast_to(trips, self.weight.shape) * (self.weight > 0)
        taken = trips
        if trips.sum() > _MOST_INSTANCES:
            taken = np.minimum(trips, max(_MOST_INSTANCES // len(trips), 1))
        picks = np.repeat(np.arange(len(trips)), taken)
        turn = np.arange(len(picks)) - (np.cumsum(taken) - taken)[picks]
        stride = trips[picks] / taken[picks]
        offset = np.random.default_rng(len(picks)).random(len(picks))
        trip = ((turn + offset * (stride > 1)) * stride).astype(np.int64)
        inner = Instances(self.facts, self.weight[picks] * stride, self, picks)
        inner._known[index] = inner._inherit(start) + trip * inner._inherit(step)
        return inner

    def _inherit(self, numbers: Numbers) -> Numbers:
        return numbers[self._picks] if np.ndim(numbers) else numbers

    def __getitem__(self, value: Value) -> Numbers:
        """Raises `Unknown`."""
        if value not in self._known:
            self._known[value] = self._find(value)
        return self._known[value]

    def _find(self, value: Value) -> Numbers:
        if not isinstance(value.type, ScalarType) or value.type.is_float:
            raise Unknown
        if isinstance(value, Const):
            return as_array(value.value, value.type)
        if value.op is not None:
            return self._compute(value.op, value.type)
        if value in self.facts.args:
            return as_array(self.facts.args[value], value.type)
        if self._outer is None:
            raise Unknown(value)
        return self._inherit(self._outer[value])

    def _compute(self, op: Op, type: ScalarType) -> Numbers:
        first, *others = op.operands or [op.value]
        if op.name == "dim":
            return np.asarray(self.extent(first, op.number("axis")), np.int64)
        if op.name == "get":
            return self._content(first, op)
        if op.name == "load" and first in self.facts.args:
            table = on_host(self.facts.args[first])
            if table.size and not self.facts.writers[first]:
                pairs = zip(others, table.shape, strict=True)
                return table[tuple(np.clip(self[i], 0, n - 1) for i, n in pairs)]
        if op.name == "select":
            return np.where(*(self[value] for value in op.operands))
        if op.name == "cast":
            return convert(np.asarray(self[first]), first.elem, type)
        if op.name in _ARITHMETIC:
            return evaluate(op.name, first.elem, *(self[v] for v in op.operands))
        raise Unknown

    def _content(self, cell: Value, get: Op) -> Numbers:
        """Of a cell that is set in branches at most, and in no loop."""
        assert cell.op is not None
        facts, content = self.facts, np.asarray(0, dtype_of(get.value.elem))
        for op in facts.writers[cell]:
            guards = facts.paths[op][len(facts.paths[cell.op]) :]
            if any(around.name != "if" for around, _ in guards):
                raise Unknown
            if facts.order[op] < facts.order[get]:
                value = self[op.arg("value")]
                for around, branch in guards:
                    value = np.where(self[around.arg("cond")] != branch, value, content)
                content = value
        return content

    def kept(self, product: Op, axis: int) -> Numbers:
        """The extent of an accumulator, less what its only store drops."""
        acc, facts = product.arg("acc"), self.facts
        match [
            op
            for op in facts.readers[acc]
            if op.name != "mma" or op.arg("acc") is not acc
        ]:
            case [store] if store.name == "copy" and store.arg("src") is acc:
                if set(facts.paths[store]) <= set(facts.paths[product]):
                    return self.filled(store.arg("dst"), axis)
        return self.extent(acc, axis)

    def extent(self, tensor: Value, axis: int) -> Numbers:
        if (static := tensor.tensor.shape[axis]) is not None:
            return static
        if (op := tensor.op) is None:
            return getattr(self.facts.args[tensor], "shape")[axis]  # noqa: B009
        if op.name == "permute":
            return self.extent(op.arg("src"), op.numbers("order")[axis])
        if "extents" not in op.definition.positions:
            raise Unknown
        return self[op.args("extents")[axis]]

    def filled(self, tensor: Value, axis: int) -> Numbers:
        """The `extent`, less the zeros that a tile reads beyond a tensor's edge."""
        whole = self.extent(tensor, axis)
        try:
            return whole if tensor.op is None else self._filled(tensor.op, axis, whole)
        except Unknown as unknown:
            if unknown.value is not None:
                raise
            return whole

    def _filled(self, op: Op, axis: int, whole: Numbers) -> Numbers:
        tensor = op.value
        if op.name == "permute":
            return self.filled(op.arg("src"), op.numbers("order")[axis])
        if op.name == "window":
            step = self[op.args("steps")[axis]] if op.args("steps") else 1
            rest = self.filled(op.arg("src"), axis) - self[op.args("offsets")[axis]]
            return np.clip(-(-rest // step), 0, whole)
        if op.name == "reshape":
            before, after = (_long_axes(t.tensor) for t in (op.arg("src"), tensor))
            if [*before.values()] == [*after.values()] and axis in after:
                return self.filled(op.arg("src"), [*before][[*after].index(axis)])
        writers = self.facts.writers[tensor] if op.name == "alloc" else ()
        if len(writers) == 1 and writers[0].name == "copy":
            return np.minimum(whole, self.filled(writers[0].arg("src"), axis))
        return whole


def _long_axes(type: TensorType) -> dict[int, int | None]:
    return {axis: extent for axis, extent in enumerate(type.shape) if extent != 1}
