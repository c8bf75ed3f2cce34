"""A loop's body for a vector of iterations, with masks in place of branches."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext

from ....arch.cpu import CpuTarget
from ....ir.core import Op, Region, Value, as_int
from ....ir.types import I1, VarType, VectorType
from .body import content_of, trip_count
from .conditions import is_monotonic
from .cost import trips
from .lanes import Lanes
from .memory import Memory, masks_natively
from .shapes import VARYING

_MAX_SPECULATED_OPS = 24
_MAX_UNROLLED_OPS = 160
# For a loop that is marked `: unroll`.
_MAX_REQUESTED_OPS = 2048


def _unrolled_size(op: Op) -> float:
    if op.definition.terminator or op.name in ("math", "stack", "loop"):
        return math.inf
    inner = sum(_unrolled_size(o) for region in op.regions for o in region.ops)
    return (inner + 1) * (trips(op) if op.name == "for" else 1)


def _is_worth_unrolling(loop: Op, masked: bool) -> bool:
    """Constant indices keep a lane's small arrays in registers."""
    most = _MAX_REQUESTED_OPS
    if loop.number("unroll"):
        most = 0 if masked else _MAX_UNROLLED_OPS
    return trip_count(loop) is not None and _unrolled_size(loop) <= most


class Lockstep:
    """Emits ops for the lanes of `mask`, or for all while that is None.

    Code with an effect runs only while some lane is active, so what is uniform in it
    can be done once, unmasked. The values in `settled` equal those they map to.
    """

    def __init__(
        self, lanes: Lanes, cpu: CpuTarget, settled: Mapping[Value, Value]
    ) -> None:
        self.b, self.lanes, self.shapes = lanes.b, lanes, lanes.shapes
        self.mask: Value | None = None
        self._cpu, self._settled = cpu, settled
        self._memory = Memory(self.b, cpu, lanes.count)
        self._declared_under: dict[Value, Value | None] = {}

    def emit(self, ops: Sequence[Op]) -> None:
        for op in ops:
            self.b.loc = op.loc
            if op.result in self._settled:
                self.lanes.firsts[op.value] = self.lanes.first(self._settled[op.value])
            elif op.is_pure:
                self.lanes.compute(op)
            elif op.definition.terminator:
                self.b.emit(op.name, depth=op.number("depth"))
            else:
                getattr(self, f"_op_{op.name}")(op)

    def declare(self, cell: Value) -> Value:
        """Make the cell that stands for `cell`."""
        type = cell.type
        if self.shapes.of(cell) is VARYING:
            type = VarType(VectorType(content_of(cell), self.lanes.count))
        new = self.b.compute("var", type=type)
        if self.shapes.of(cell) is VARYING:
            # A masked `set` reads the lanes that it leaves alone.
            self.b.set(new, 0)
        self.lanes.firsts[cell] = new
        self._declared_under[cell] = self.mask
        return new

    def _op_var(self, op: Op) -> None:
        self.declare(op.value)

    def _op_get(self, op: Op) -> None:
        self.lanes.assign(op.value, self.b.get(self.lanes.first(op.arg("var"))))

    def _op_set(self, op: Op) -> None:
        b, old = self.b, op.arg("var")
        cell, value = self.lanes.first(old), self.lanes.held(op.arg("value"), old)
        masked = self.mask is not self._declared_under[old]
        if masked and self.mask is not None and self.shapes.of(old) is VARYING:
            value = b.select(self.mask, value, b.get(cell))
        b.set(cell, value)

    def _op_stack(self, op: Op) -> None:
        self._declared_under[op.value] = self.mask
        self.lanes.firsts[op.value] = self.b.stack(
            op.number("bytes") * self.lanes.count
        )

    def _mask_for(self, ptr: Value) -> Value | None:
        """None where the idle lanes have a copy of their own that nothing will read."""
        if ptr not in self.shapes.private or self.shapes.of(ptr) is VARYING:
            return self.mask
        while ptr.op is not None and ptr.op.name != "stack":
            ptr = ptr.op.operands[0]
        return None if self._declared_under[ptr] is self.mask else self.mask

    def _op_ptr_load(self, op: Op) -> None:
        lanes, ptr = self.lanes, op.arg("ptr")
        if self.shapes.is_uniform(ptr):
            lanes.compute(op)
        else:
            place = lanes.first(ptr), lanes.stride(ptr)
            loaded = self._memory.load(*place, op.value.elem, self._mask_for(ptr))
            lanes.assign(op.value, loaded)

    def _op_ptr_store(self, op: Op) -> None:
        lanes, ptr, value = self.lanes, op.arg("ptr"), op.arg("value")
        if self.shapes.is_uniform(ptr):
            last = lanes.lane(value, self.active_lane("max", self.mask))
            self.b.ptr_store(lanes.first(ptr), last)
        else:
            place = lanes.first(ptr), lanes.stride(ptr)
            self._memory.store(*place, lanes.vector(value), self._mask_for(ptr))

    def active_lane(self, end: str, mask: Value | None) -> Value:
        """The number of the first (`min`) or the last (`max`) lane of a mask."""
        b, iota = self.b, self.b.iota(self.lanes.count)
        near, far = (0, self.lanes.count - 1)[:: 1 if end == "min" else -1]
        if mask is None:
            return b.const(near, iota.elem)
        return b.fold_lanes(end, b.select(mask, iota, far))

    def _op_assert(self, op: Op) -> None:
        b, lanes, cond = self.b, self.lanes, op.arg("cond")
        if self.shapes.is_uniform(cond):
            self._fail(op, b.arith("not", lanes.first(cond)), self.mask)
            return
        doubtful = b.const(True, I1)
        if is_monotonic(cond, self.shapes):
            doubtful = b.arith("not", lanes.everywhere(cond))
        with b.scf_if(doubtful):
            failing = self._among_active(b.arith("not", lanes.vector(cond)))
            self._fail(op, b.fold_lanes("or", failing), failing)

    def _fail(self, check: Op, fails: Value, failing: Value | None) -> None:
        """If `fails`, report the values of the first `failing` lane."""
        b = self.b
        if as_int(fails) == 0:
            return
        with b.scf_if(fails):
            lane = self.active_lane("min", failing)
            values = [self.lanes.lane(value, lane) for value in check.args("values")]
            never = b.const(False, I1)
            b.emit("assert", never, values, type=None, regions=(), **check.attrs)

    def _among_active(self, cond: Value) -> Value:
        return cond if self.mask is None else self.b.arith("and", self.mask, cond)

    @contextmanager
    def _under(self, mask: Value) -> Iterator[None]:
        outer, self.mask = self.mask, mask
        yield
        self.mask = outer

    def _op_if(self, op: Op) -> None:
        cond = op.arg("cond")
        if self.shapes.is_uniform(cond):
            self._branch_together(self.lanes.first(cond), op.regions)
        elif self.mask is None and is_monotonic(cond, self.shapes):
            together, apart = self.b.scf_if_else(self.lanes.everywhere(cond))
            with together:
                self.emit(op.regions[0].ops)
            with apart:
                self._branch_apart(op)
        else:
            self._branch_apart(op)

    def _branch_apart(self, op: Op) -> None:
        b, taken = self.b, self.lanes.vector(op.arg("cond"))
        masks = map(self._among_active, (taken, b.arith("not", taken)))
        for region, mask in zip(op.regions, masks, strict=True):
            harmless = self._is_harmless(region)
            guard = nullcontext() if harmless else b.scf_if(b.fold_lanes("or", mask))
            with guard, self._under(mask):
                self.emit(region.ops)

    def _branch_together(self, cond: Value, regions: Sequence[Region]) -> None:
        if (known := as_int(cond)) is not None:
            self.emit(regions[0 if known else 1].ops)
            return
        for region, branch in zip(regions, self.b.scf_if_else(cond), strict=True):
            with branch:
                self.emit(region.ops)

    def _is_harmless(self, region: Region) -> bool:
        """Whether running a region for no lane at all is safe, and costs little."""
        return len(region.ops) <= _MAX_SPECULATED_OPS and all(
            (op.is_pure and op.name != "math")
            or op.name in ("var", "get", "set")
            or (
                op.name == "ptr_load"
                and self.shapes.of(op.arg("ptr")) == 1
                and masks_natively(self._cpu, op.value.elem)
            )
            for op in region.ops
        )

    def _op_loop(self, op: Op) -> None:
        with self.b.loop():
            self.emit(op.body.ops)

    def _op_for(self, op: Op) -> None:
        if not self.shapes.is_uniform(*op.operands):
            self._count_apart(op)
            return
        start, stop, step = map(self.lanes.first, op.operands)
        if _is_worth_unrolling(op, self.mask is not None):
            for number in range(trips(op)):
                distance = self.b.arith("mul", step, number)
                self.lanes.assign(op.body.args[0], self.b.arith("add", start, distance))
                self.emit(op.body.ops)
            return
        with self.b.scf_for(start, stop, step, op.body.args[0].name) as counter:
            self.lanes.assign(op.body.args[0], counter)
            self.emit(op.body.ops)

    def _count_apart(self, op: Op) -> None:
        """A loop whose bounds differ between lanes runs until the last lane is done."""
        b, lanes, old = self.b, self.lanes, op.body.args[0]
        counter = b.var(lanes.held(op.arg("start"), old))
        everyone = b.const(True, VectorType(I1, lanes.count))
        running = b.var(self._among_active(everyone))
        stop = lanes.vector(op.arg("stop"))
        with b.loop():
            lanes.assign(old, now := b.get(counter))
            below = b.arith("lt", lanes.vector(old), stop)
            b.set(running, mask := b.arith("and", b.get(running), below))
            with b.scf_if(b.arith("not", b.fold_lanes("or", mask))):
                b.break_loop()
            with self._under(mask):
                self.emit(op.body.ops)
            b.set(counter, b.arith("add", now, lanes.first(op.arg("step"))))
