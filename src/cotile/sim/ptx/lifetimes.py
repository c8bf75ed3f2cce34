"""A block's shared memory ends with the block: all that uses it must come first."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ...diagnostics import Diagnostic, SimulationError
from ..detect import Completion, Site
from .formats import Array

if TYPE_CHECKING:
    from .unit import Unit


class Lifetimes:
    def __init__(self, unit: Unit) -> None:
        self._unit, self._order = unit, unit.order
        # For each block that is still there, the stamps that it must know at its end.
        self._uses: dict[int, list[Array]] = {b: [] for b in range(len(unit.block_ids))}

    def visit(self, site: Site, threads: Array, owners: Array) -> None:
        """Each of `threads` uses the shared memory of a block, its own or another."""
        remote = owners != threads // self._unit.launch.block_stride
        if remote.any():
            stamps, owners = self._order.stamp(site, threads[remote]), owners[remote]
            for block in np.unique(owners).tolist():
                self._add(block, stamps[owners == block])

    def hold(self, block: int, end: Completion) -> None:
        """An asynchronous operation uses the shared memory of `block` until `end`."""
        self._add(block, np.array([end.stamp]))

    def end_block(self, block: int) -> None:
        if uses := self._uses.pop(block):
            stamps = np.concatenate(uses)
            clock = self._order.release(self._unit.threads_of(block))
            if (late := stamps[self._order.unknown(stamps, clock)]).size:
                raise self._outlived(block, int(late[0]))

    def _add(self, block: int, stamps: Array) -> None:
        if block not in self._uses:
            raise self._outlived(block, int(stamps[0]))
        self._uses[block].append(stamps)

    def _outlived(self, block: int, stamp: int) -> SimulationError:
        user = self._order.party(stamp)
        problem = (
            f"{self._unit.block_name(block)} may exit before {user} is done with its "
            "shared memory"
        )
        hint = "end the kernel with a cluster barrier"
        if user.site.asynchronous:
            hint = "wait for the operation before the block exits"
        return SimulationError(
            Diagnostic("early-exit", problem, user.site.location, hint)
        )
