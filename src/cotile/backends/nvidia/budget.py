"""Moving registers between warpgroups with `setmaxnreg`."""

from __future__ import annotations

from functools import reduce
from operator import or_

from ...arch.nvidia import MAX_THREAD_REGISTERS, REGISTER_FILE
from ...ir import Op
from ...ir.declare import Attr
from ..gpu.memory import round_up
from ..gpu.refusal import refusal
from .machine import NvidiaMachine
from .ptx import ptx
from .tiling import LANES, WARPGROUP

_THREADS = WARPGROUP * LANES
_UNIT = 8


class RegisterBudget:
    """`attrs` bound the registers with which the function starts.

    A warpgroup changes its allowance as one, even if only one thread has the role. A
    request that is not the first of its warpgroups, or that a value decides, changes
    no result, and is left out.
    """

    def __init__(self, m: NvidiaMachine) -> None:
        self.m, plan = m, m.plan
        launch, threads = plan.launch, plan.block.threads
        self.attrs: dict[str, Attr] = {}
        if (blocks := (*launch.numbers("launch_bounds"), 0, 0)[1]) > 0:
            self.attrs["min_blocks"] = blocks
        if launch.number("max_registers"):
            self.attrs["max_registers"] = launch.number("max_registers")
        self._requests: dict[Op, set[int]] = {}
        for op, place in plan.places.items():
            if op.name == "registers" and m.gpu.is_hopper and threads % _THREADS == 0:
                team = plan.block.team(op)
                groups = {
                    thread // _THREADS for group in team.groups for thread in group
                }
                static = plan.block.variation.roles.members(place).exact
                fresh = all(
                    groups.isdisjoint(other) for other in self._requests.values()
                )
                direct = len(place.guards) == len(place.controls)
                if groups and static and fresh and direct:
                    self._requests[op] = groups
        if self._requests:
            self._fix_start(threads)

    def _fix_start(self, threads: int) -> None:
        """The highest start that fits: ptxas refuses a `wgmma` that needs more."""
        counts = [
            op.number("count") for op, groups in self._requests.items() for _ in groups
        ]
        lowered = [
            op.number("count") for op in self._requests if op.text("direction") == "dec"
        ]
        raised = [
            op.number("count") for op in self._requests if op.text("direction") == "inc"
        ]
        most = min(REGISTER_FILE // threads, MAX_THREAD_REGISTERS) // _UNIT * _UNIT
        start = min([most, *raised])
        needed = max([round_up(-(-sum(counts) // len(counts)), _UNIT), *lowered])
        if needed > start:
            raise refusal(
                next(iter(self._requests)),
                f"the warpgroups ask for {' + '.join(map(str, counts))} registers a "
                f"thread, and start with at most {start} each",
                "lower a count, so that what is given up pays for what is taken",
            )
        self.attrs.update(max_registers=start, min_blocks=1)

    def _emit(self, op: Op) -> None:
        self._requests.pop(op)
        text = (
            f"setmaxnreg.{op.text('direction')}.sync.aligned.u32 {op.number('count')};"
        )
        ptx(self.m.b, text)

    def in_place(self, op: Op) -> None:
        if op in self._requests and self.m.plan.block.team(op).is_made_of(_THREADS):
            self._emit(op)

    def before(self, outer: Op) -> None:
        """Make the requests in an `if` or a level that takes only part of a warpgroup.

        Here, each warpgroup is still whole.
        """
        m, block = self.m, self.m.plan.block
        partial = [
            op
            for op in (outer.walk() if self._requests else ())
            if op in self._requests and not block.team(op).is_made_of(_THREADS)
        ]
        places = (m.plan.places[op] for r in outer.regions for op in r.ops[:1])
        if not partial or all(
            block.grouped(place, frozenset()).is_made_of(_THREADS) for place in places
        ):
            return
        for op in partial:
            numbers = sorted(self._requests[op])
            chosen = (m.b.cmp_eq(m.warp // WARPGROUP, number) for number in numbers)
            with m.b.scf_if(reduce(or_, chosen)):
                self._emit(op)
