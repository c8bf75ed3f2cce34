"""One vectorised loop: a main loop without masks or checks, and the rest around it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from ....arch.cpu import CpuTarget
from ....ir.builder import IRBuilder
from ....ir.core import Value, as_int
from ....ir.types import I32, I64
from .body import content_of, trip_count
from .carry import Partials, iterating
from .invariants import split_invariants
from .lanes import Lanes
from .lockstep import Lockstep
from .plan import Plan
from .ranges import Ranges

# A lane adds up this many floats and starts afresh, so that long sums stay accurate.
_RUN = 64


class LoopEmitter:
    """Emits the loop of a plan. Values from before the loop stand for themselves."""

    def __init__(self, b: IRBuilder, cpu: CpuTarget, plan: Plan) -> None:
        self._b, self._cpu, self._plan = b, cpu, plan
        self._ranges = Ranges(b, plan)
        self._partials = Partials(b, plan.carried, plan.lanes)

    def emit(self) -> None:
        self._emit_loops()
        self._partials.finish(cells_changed=not self._plan.masks_rest)

    def _emit_loops(self) -> None:
        b, plan, ranges = self._b, self._plan, self._ranges
        (begin, finish), (first, end) = ranges.live, ranges.main
        # Vectors stay aligned as the loop's first one is, unless nothing comes before.
        leads = first != begin
        if leads:
            first = self._round_down(b.arith("add", first, plan.lanes - 1), plan.lanes)
            first = b.min(first, finish)
        length = b.max(b.arith("sub", end, first), 0)
        end = b.arith("add", first, self._round_down(length, plan.main_lanes))
        if not leads:
            self._emit_main(first, end, plan.main_lanes)
            if plan.steps_down:
                whole = b.arith("add", first, self._round_down(length, plan.lanes))
                self._emit_main(end, whole, plan.lanes)
                end = whole
            self._emit_rest(end, finish)
            return
        # The iterations before and after the main loop share one copy of the body.
        with b.scf_for(0, 2) as side:
            after = b.cmp_eq(side, 1)
            with b.scf_if(after):
                self._emit_main(first, end, plan.main_lanes)
            self._emit_rest(b.select(after, end, begin), b.select(after, finish, first))

    def _round_down(self, value: Value, power_of_two: int) -> Value:
        return self._b.arith("and", value, -power_of_two)

    def _counter(self, number: Value) -> Value:
        b, loop = self._b, self._plan.loop
        start, _, step = loop.operands
        return b.arith("add", start, b.arith("mul", b.cast(number, start.elem), step))

    def _emit_main(self, first: Value, end: Value, count: int) -> None:
        b, plan = self._b, self._plan
        runs = b.arith("lt", first, end)
        if as_int(runs) == 0:
            return
        lanes = Lanes(b, plan.main_shapes, count)
        body = Lockstep(lanes, self._cpu, plan.conditions.settled)
        once, repeated = split_invariants(plan)
        with b.scf_if(runs):
            body.emit(once)
            with self._counting(body, first, end) as number:
                lanes.assign(plan.loop.body.args[0], self._counter(number))
                with iterating(body, plan.carried, None):
                    body.emit(repeated)

    @contextmanager
    def _counting(self, body: Lockstep, first: Value, end: Value) -> Iterator[Value]:
        """The loop over whole vectors, in runs if it may add up many floats."""
        b, plan, count = self._b, self._plan, body.lanes.count
        length, trips = _RUN * count, trip_count(plan.loop)
        kinds = plan.carried.reductions.items()
        sums = any(kind == "add" and content_of(c).is_float for c, kind in kinds)
        with ExitStack() as nest:
            if count < plan.main_lanes:
                nest.enter_context(self._partials.continued(body))
            else:
                if sums and (trips is None or trips > length):
                    first = nest.enter_context(b.scf_for(first, end, length))
                    end = b.min(b.arith("add", first, length), end)
                nest.enter_context(self._partials.joined(body))
            yield nest.enter_context(b.scf_for(first, end, count))

    def _emit_rest(self, first: Value, end: Value) -> None:
        b, plan = self._b, self._plan
        b.loc = plan.loop.loc
        runs = b.arith("lt", first, end)
        if as_int(runs) == 0:
            return
        if not plan.masks_rest:
            with b.scf_if(runs):
                bounds = self._counter(first), *plan.loop.operands[1:]
                b.emit("for", *bounds, regions=plan.loop.regions)
            return
        lanes = Lanes(b, plan.rest_shapes, plan.lanes)
        body = Lockstep(lanes, self._cpu, {})
        width = b.select(self._ranges.safe, b.const(plan.lanes, I64), 1)
        with (
            b.scf_if(runs),
            self._partials.continued(body),
            b.scf_for(first, end, width) as number,
        ):
            lanes.assign(plan.loop.body.args[0], self._counter(number))
            active = b.cast(b.min(b.arith("sub", end, number), width), I32)
            mask = b.arith("lt", b.iota(plan.lanes), active)
            with iterating(body, plan.carried, mask):
                body.emit(plan.loop.body.ops)
