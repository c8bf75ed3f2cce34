"""Barriers over nested scopes of threads."""

from __future__ import annotations

import numpy as np

from .order import Array, Order

_ABSENT, _BUSY = -2, -1


class Barriers:
    """A barrier opens when each thread of its scope is at one of that scope, or absent.

    A scope is a small number, and comes with `firsts`: for each thread, the first
    thread of its instance of the scope. Threads start absent.
    """

    def __init__(self, order: Order, threads: int) -> None:
        self._order = order
        self._state = np.full(threads, _ABSENT, np.int8)

    def start(self, threads: Array) -> None:
        self._state[threads] = _BUSY

    def end(self, threads: Array) -> None:
        self._state[threads] = _ABSENT

    def arrive(self, threads: Array, scope: int) -> None:
        self._state[threads] = scope

    def missing(self, scope: int) -> Array:
        """A mask of the threads that keep a barrier of `scope` shut."""
        return np.asarray((self._state != scope) & (self._state != _ABSENT))

    def passed(self, threads: Array, scope: int, firsts: Array) -> Array:
        """Open what barriers can be, and tell which of `threads` are through."""
        shut = np.zeros(len(firsts), bool)
        shut[firsts[self.missing(scope)]] = True
        waiting = firsts[threads[self._state[threads] == scope]]
        for first in np.unique(waiting[~shut[waiting]]):
            members = np.flatnonzero(firsts == first)
            self._order.synchronise(members)
            self._state[members[self._state[members] == scope]] = _BUSY
        return np.asarray(self._state[threads] == _BUSY)
