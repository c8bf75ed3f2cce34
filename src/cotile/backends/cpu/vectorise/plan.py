"""How one loop would be vectorised, and what that would cost."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import cached_property

from ....arch.cpu import CpuTarget
from ....ir.core import Op, Value
from ....ir.types import F32, I1, I64, ScalarType
from ....passes.loops import Variance
from . import cost
from .body import find_carried, straightened, trip_count
from .conditions import as_constants, find_conditions, is_monotonic
from .shapes import VARYING, Shapes

_ENTRY_COST = 8.0
# A body up to this cost finishes its last iterations sooner one by one than masked.
_LIGHT_BODY = 12.0
_HEAVY_BODY = 100.0


class Plan:
    """The decisions for one loop. Raises `NotVectorisable` if it has to stay scalar.

    The main loop runs `main_lanes` iterations at a time. The others run `lanes` at a
    time under a mask if `masks_rest`, and else in the scalar loop.
    """

    def __init__(self, loop: Op, cpu: CpuTarget) -> None:
        self.loop, self._cpu = straightened(loop), cpu
        self._ops = list(self.loop.body.walk())
        self._trips = trip_count(loop)
        self.variance = Variance(self.loop)
        self.carried = find_carried(self.loop)
        self.shapes = self._shapes_given({})
        self.conditions = find_conditions(self.loop, self.shapes, self.variance)
        settled = self.conditions.settled
        self.main_shapes = self._shapes_given(settled) if settled else self.shapes
        self.lanes = self._choose_lanes()
        self._body_cost = cost.vector_cost(
            self.loop.body.ops, self.main_shapes, self.lanes, cpu
        )

    def _shapes_given(self, settled: Mapping[Value, Value]) -> Shapes:
        return Shapes(self.loop, self.variance, self.carried, settled)

    @cached_property
    def rest_shapes(self) -> Shapes:
        """A required condition holds in all lanes, or else only one lane is active."""
        required = as_constants(self.conditions.required)
        return self._shapes_given(required) if required else self.shapes

    @property
    def cost(self) -> float:
        """The time of the whole loop."""
        vectors = -(-cost.trips(self.loop) // self.lanes)
        serial = cost.SERIAL_ADDITION * self.lanes if self.carried.ordered else 0
        return _ENTRY_COST + vectors * max(self._body_cost + cost.LOOP, serial)

    def _data_sizes(self) -> Iterator[int]:
        """The bytes a lane of each vector, apart from indices and masks."""
        for op in self._ops:
            data = op.arg("value") if op.name == "ptr_store" else op.result
            if data is None or not isinstance(data.type, ScalarType):
                continue
            if op.name in ("ptr_load", "ptr_store"):
                if not self.shapes.is_uniform(op.arg("ptr")):
                    yield data.type.size
            elif self.shapes.of(data) is VARYING and data.type not in (I1, I64):
                # Narrow floats are computed in f32.
                widens = data.type.is_float and op.name not in ("get", "select")
                yield max(data.type.size, 4 if widens else 1)

    def _choose_lanes(self) -> int:
        lanes = self._cpu.lanes(max(self._data_sizes(), default=4))
        while self._trips is not None and lanes >= 2 * max(self._trips, 2):
            lanes //= 2
        return lanes

    @cached_property
    def main_lanes(self) -> int:
        lanes = self.lanes * self._interleaving()
        # A short loop of known length should not spend most of it in the rest.
        while (
            self._trips is not None
            and lanes > self.lanes
            and self._trips % lanes >= self.lanes
            and self._trips < 8 * lanes
        ):
            lanes //= 2
        return lanes

    @property
    def steps_down(self) -> bool:
        """Whether single vectors follow the main loop, where masks would cost much."""
        if self._trips is not None or self.main_lanes == self.lanes:
            return False
        return self._body_cost <= _LIGHT_BODY * 2 and not any(
            op.name in ("for", "loop") for op in self._ops
        )

    def _interleaving(self) -> int:
        """How many registers each value fills, so that their latencies overlap."""
        accesses = [op for op in self._ops if op.name in ("ptr_load", "ptr_store")]
        shapes = self.main_shapes
        if self.carried.ordered or not all(
            cost.is_contiguous(op, shapes) for op in accesses
        ):
            return 1
        if any(map(self._diverges, self._ops)):
            return 1
        work = cost.vector_cost(
            (op for op in self._ops if not op.regions), shapes, self.lanes, self._cpu
        )
        if work > _HEAVY_BODY:
            return 1
        chains = len(self._accumulators())
        if not chains:
            # A `local` array that fits the registers must not be pushed out of them.
            held = sum(op.number("bytes") for op in self._ops if op.name == "stack")
            words, most = held // F32.size, self._cpu.vector_registers
            return 1 if most // 4 < words < most else 2
        room = self._cpu.vector_registers // 2 // chains
        return 4 if room >= 4 and work <= _LIGHT_BODY * 2 else 2 if room >= 2 else 1

    def _diverges(self, op: Op) -> bool:
        """Whether the main loop will often run the regions of `op` under a mask."""
        if op.name == "if":
            return not is_monotonic(op.arg("cond"), self.main_shapes)
        return bool(op.regions) and not self.main_shapes.is_uniform(*op.operands)

    def _accumulators(self) -> set[Value]:
        """The vectors that an innermost loop passes from one iteration to the next."""
        cells = set(self.carried.reductions)
        for loop in (op for op in self._ops if op.name in ("for", "loop")):
            inside = Variance(loop)
            outer = inside.variant - inside.defined
            cells |= {cell for cell in outer if self.main_shapes.of(cell) is VARYING}
        return cells

    @cached_property
    def masks_rest(self) -> bool:
        if self.conditions.expected or self.conditions.clamps:
            return True
        if self._trips is not None and self._trips % self.main_lanes == 0:
            # Only a launch that is about to fail gets here.
            return False
        short = self.main_lanes <= 2 * self._cpu.lanes(4)
        return self._cpu.has_masks or not short or self._body_cost > _LIGHT_BODY
