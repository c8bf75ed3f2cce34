"""The registers that the warpgroups of a block trade with `setmaxnreg`."""

from __future__ import annotations

import math
from collections import Counter
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from ...arch.nvidia import MAX_THREAD_REGISTERS, REGISTER_FILE
from ..gpu.faults import Fault
from .lanes import WARPGROUP, Lanes
from .stalls import Stall

if TYPE_CHECKING:
    from .unit import Unit

REGISTER_STEP = 8


@dataclass(eq=False)
class _Request:
    """A warpgroup asks for `count` registers a thread, which are `more` in all."""

    block: int
    count: int
    more: int
    stalls: list[Stall] = field(default_factory=list)

    @property
    def missing(self) -> int:
        return WARPGROUP - sum(stall.lanes.count for stall in self.stalls)


class RegisterPools:
    """A block starts with an empty pool, and each thread with what its bounds allow.

    The warps of a warpgroup may be at different instructions that ask for one count.
    """

    def __init__(self, unit: Unit) -> None:
        self._unit = unit
        self._held: dict[int, int] = {}
        self._spare: Counter[int] = Counter()
        self._requests: dict[int, _Request] = {}

    def resize(self, warpgroup: int, lanes: Lanes, count: int, *, grow: bool) -> None:
        """Let whole warps go on when their warpgroup has `count` registers a thread."""
        held = self._held.get(warpgroup) or self._at_entry(lanes)
        if count < held if grow else count > held:
            verb = "raise" if grow else "lower"
            problem = f"has {held} registers, and cannot {verb} that to {count}"
            raise Fault("register-budget", problem, lanes.first)
        asked = _Request(int(lanes.block[0]), count, (count - held) * WARPGROUP)
        request = self._requests.setdefault(warpgroup, asked)
        if request.count != count:
            problem = (
                f"asks for {count} registers, and its warpgroup for {request.count}"
            )
            raise Fault("divergent", problem, lanes.first)
        hint = (
            "each warp of a warpgroup must execute it, and a block may hold no more "
            "registers than at its start"
        )
        stall = Stall(self._unit.pc, lanes, lambda: self._reason(request), hint)
        request.stalls.append(self._unit.stalls.add(stall))
        self._serve()

    def _reason(self, request: _Request) -> str:
        if request.missing:
            return f"waiting for {request.missing} more threads of their warpgroup"
        spare = self._spare[request.block]
        return f"waiting for {request.more} registers, of which {spare} are free"

    def _serve(self) -> None:
        for warpgroup, request in sorted(
            self._requests.items(), key=lambda r: r[1].more
        ):
            if not request.missing and request.more <= self._spare[request.block]:
                self._spare[request.block] -= request.more
                self._held[warpgroup] = self._requests.pop(warpgroup).count
                for stall in request.stalls:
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
