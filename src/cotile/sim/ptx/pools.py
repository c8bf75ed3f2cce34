"""The registers that the warpgroups of a block trade with `setmaxnreg`."""

from __future__ import annotations

import math
from collections import Counter
from typing import TYPE_CHECKING

from ...arch.nvidia import MAX_THREAD_REGISTERS, REGISTER_FILE
from .faults import Fault
from .lanes import WARPGROUP, Lanes
from .stalls import Stall

if TYPE_CHECKING:
    from .unit import Unit

REGISTER_STEP = 8


class RegisterPools:
    """A block starts with an empty pool, and each thread with what its bounds allow."""

    def __init__(self, unit: Unit) -> None:
        self._unit = unit
        self._held: dict[int, int] = {}
        self._spare: Counter[int] = Counter()
        self._requests: list[tuple[Stall, int]] = []

    def resize(self, lanes: Lanes, count: int, *, grow: bool) -> None:
        """Give each thread of a warpgroup `count` registers, as soon as there are."""
        unit, block = self._unit, int(lanes.block[0])
        held = self._held.get(lanes.first) or self._at_entry(lanes)
        if count < held if grow else count > held:
            verb = "raise" if grow else "lower"
            problem = f"has {held} registers, and cannot {verb} that to {count}"
            raise Fault("register-budget", problem, lanes.first)
        self._held[lanes.first], more = count, (count - held) * WARPGROUP

        def reason() -> str:
            return (
                f"waiting for {more} registers, of which {self._spare[block]} are free"
            )

        hint = "the warpgroups together may hold no more registers than at their start"
        self._requests.append(
            (unit.stalls.add(Stall(unit.pc, lanes, reason, hint)), more)
        )
        self._serve()

    def _serve(self) -> None:
        for request in sorted(self._requests, key=lambda request: request[1]):
            stall, more = request
            block = int(stall.lanes.block[0])
            if more <= self._spare[block]:
                self._spare[block] -= more
                self._requests.remove(request)
                self._unit.stalls.end(stall)

    def _at_entry(self, lanes: Lanes) -> int:
        directives = self._unit.launch.function.directives
        limits = list(directives.get("maxnreg", ()))
        if bound := directives.get("reqntid") or directives.get("maxntid"):
            threads = math.prod(bound) * math.prod(directives.get("minnctapersm", ()))
            limits.append(REGISTER_FILE // threads // REGISTER_STEP * REGISTER_STEP)
        if not limits:
            problem = "executes `setmaxnreg` in a kernel with no known register count"
            hint = "give the kernel `.maxnreg`, or `.maxntid` and `.minnctapersm`"
            raise Fault("register-budget", problem, lanes.first, hint)
        return min(*limits, MAX_THREAD_REGISTERS + 1)
