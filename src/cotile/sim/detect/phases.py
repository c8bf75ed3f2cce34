"""One slot of an event, as hardware keeps it: a count of arrivals and a parity.

A waiter sees only the parity of the generation. So its wait means one generation on
every schedule only if it follows the generation before and precedes the one after.
An arrival likewise counts for one generation only if it follows the one before. What
breaks one of these three rules is reported as an overrun.
"""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from .order import Array, Clock, Completion, Order
from .reports import Site, overrun

_THROTTLE = (
    "let the waiter trigger a second event when it is done, and wait for that one "
    "before the slot is triggered again"
)


@dataclass
class _Generation:
    """`deeds` are the stamps of all that completes it, and `waits` of who saw it."""

    arrived: int = 0
    clocks: list[Clock] = field(default_factory=list)
    deeds: list[Array] = field(default_factory=list)
    bound: list[tuple[Array, Completion]] = field(default_factory=list)
    waits: list[Array] = field(default_factory=list)


class Phases:
    """A generation completes after `count` arrivals and the operations bound to it.

    If `ready`, generation 0 is complete. Without `checked`, overruns are let pass.
    """

    def __init__(
        self, order: Order, name: str, count: int, *, ready: bool, checked: bool
    ) -> None:
        self._order, self._checked = order, checked
        self.name, self.count = name, count
        self._completed = self._open = int(ready)
        self._generations: dict[int, _Generation] = {}

    def _generation(self, number: int) -> _Generation:
        return self._generations.setdefault(number, _Generation())

    @property
    def arrived(self) -> int:
        """The arrivals at the first generation that is not complete."""
        return self._generation(self.completed).arrived

    @property
    def completed(self) -> int:
        """How many generations are complete."""
        while self._completed < self._open:
            generation = self._generation(self._completed)
            if any(end.clock is None for _, end in generation.bound):
                break
            self._complete(generation)
        return self._completed

    def arrive(self, stamps: Array, threads: Array, clock: Clock, weight: int) -> None:
        """Count `weight` arrivals for each of `threads`, which released `clock`."""
        left = weight * len(threads)
        while left:
            first = len(threads) - -(-left // weight)
            generation = self._generation(self._open)
            taken = min(left, self.count - generation.arrived)
            chosen = slice(first, len(threads) - (left - taken) // weight)
            self._check_arrival(stamps[chosen], threads[chosen])
            generation.arrived += taken
            generation.clocks.append(clock)
            generation.deeds.append(stamps[chosen])
            left -= taken
            if generation.arrived == self.count:
                self._open += 1
                _ = self.completed

    def bind(self, stamps: Array, end: Completion) -> None:
        """Keep the open generation from completing before `end`."""
        self._generation(self._open).bound.append((stamps, end))

    def meant(self, parity: int) -> int:
        """The generation that a wait for `parity` gets if it is made now."""
        completed = self.completed
        return completed - (completed - parity) % 2

    def wait(self, site: Site, threads: Array, number: int) -> bool:
        """Whether generation `number` is complete. If so, `threads` now follow it."""
        order, completed = self._order, self.completed
        if completed > number + 1:
            stamp = int(self._generation(completed - 1).deeds[-1][0])
            problem = (
                f"generation {completed - 1} of {self.name} completes before {{}} has "
                f"waited for generation {number}"
            )
            self._fail(problem, order.stamp(site, threads[0]), stamp, _THROTTLE)
        if found := self._unordered_before(number, threads):
            problem = (
                f"{{}} may reach this wait before or after generation {number - 1} of "
                f"{self.name} completes, and cannot tell generations {number - 2} and "
                f"{number} apart"
            )
            hint = f"wait for each generation of a slot in turn, and {_THROTTLE}"
            self._fail(problem, order.stamp(site, found[1]), found[0], hint)
        if completed <= number:
            return False
        self._generation(number).waits.append(order.stamp(site, threads))
        self.observe(threads, number)
        return True

    def observe(self, threads: Array, number: int) -> None:
        """Let `threads` follow a complete generation, or the latest if that is gone."""
        generation = self._generation(max(number, self._completed - 1))
        for clock in generation.clocks:
            self._order.acquire(threads, clock)

    def _complete(self, generation: _Generation) -> None:
        order, number = self._order, self._completed
        clock = order.join(generation.clocks)
        for stamps, end in generation.bound:
            # A binding that the arrivals do not follow may miss the generation.
            if end.clock is not None and not order.unknown(stamps, clock).all():
                generation.clocks.append(end.clock)
                generation.deeds.append(np.array([end.stamp]))
        generation.clocks = [order.join(generation.clocks)]
        for waits in self._generation(number - 1).waits:
            if (late := waits[order.unknown(waits, generation.clocks[0])]).size:
                problem = (
                    f"generation {number} of {self.name} may complete before {{}} has "
                    f"waited for generation {number - 1}"
                )
                self._fail(problem, late[0], generation.deeds[0][0], _THROTTLE)
        self._generations.pop(number - 2, None)
        self._completed += 1

    def _check_arrival(self, stamps: Array, threads: Array) -> None:
        if found := self._unordered_before(self._open, threads):
            problem = (
                f"the arrival of {{}} may count for generation {self._open - 1} or "
                f"{self._open} of {self.name}, which takes {self.count} for each"
            )
            hint = f"let each thread arrive once for a generation, or {_THROTTLE}"
            self._fail(problem, stamps[threads == found[1]][0], found[0], hint)

    def _unordered_before(self, number: int, threads: Array) -> tuple[int, int] | None:
        """A deed of the generation before `number` that a thread does not follow."""
        deeds = self._generation(number - 1).deeds
        if not deeds or not self._checked:
            return None
        return self._order.first_unordered(np.concatenate(deeds), threads)

    def _fail(self, problem: str, stamp: int, other: int, hint: str) -> None:
        now, before = self._order.party(stamp), self._order.party(other)
        deed = "is bound to it" if before.site.asynchronous else "triggers it"
        raise overrun(problem.replace("{}", str(now)), now, before, deed, hint)
