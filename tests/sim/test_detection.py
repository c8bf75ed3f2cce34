"""The detector by itself, against happens-before worked out with plain sets."""

import random

import numpy as np
import pytest

import cotile
from cotile.diagnostics import Location
from cotile.sim.detect import Completion, Kind, Order, Shadow, Site, history

THREADS, CELLS = 6, 5
COMPATIBLE = [{Kind.READ, Kind.PEEK}, {Kind.UPDATE, Kind.PEEK}]


class Trace:
    """Random steps, made in the detector and in a model that remembers everything."""

    def __init__(self, seed):
        self.random, self.order = random.Random(seed), Order()
        self.shadow = Shadow(self.order, CELLS, "'s'", str, pytest.fail)
        self.accesses, self.messages = [], []
        self.linked = self.random.random() < 0.5
        self.order.begin_launch(linked=self.linked)
        self.next_unit()

    def next_unit(self):
        self.order.begin_unit(THREADS, lambda threads, span: (str(threads), "block"))
        self.knows = [set() for _ in range(THREADS)]
        self.messages = self.messages if self.linked else []

    def some(self):
        count = self.random.choice([1, 1, 2, THREADS])
        return np.array(sorted(self.random.sample(range(THREADS), count)))

    def known_to(self, threads):
        return set().union(*(self.knows[thread] for thread in threads))

    def barrier(self):
        threads = self.some()
        self.order.synchronise(threads)
        known = self.known_to(threads)
        for thread in threads:
            self.knows[thread] = set(known)

    def release(self):
        threads = self.some()
        self.messages.append((self.order.release(threads), self.known_to(threads)))

    def acquire(self):
        threads = self.some()
        for clock, known in self.messages[-self.random.randint(1, 3) :]:
            self.order.acquire(threads, clock)
            for thread in threads:
                self.knows[thread] |= known

    def races(self, kind, cells, knowledge):
        """Record one access for each cell, and tell whether any of them races."""
        found = False
        for cell, known in zip(cells, knowledge, strict=True):
            found |= any(
                cell == place and number not in known
                for number, (other, place) in enumerate(self.accesses)
                if not any({kind, other} <= kinds for kinds in COMPATIBLE)
            )
            known.add(len(self.accesses))
            self.accesses.append((kind, cell))
        return found

    def access(self, *, racy):
        """Makes an access if the model's verdict on it is `racy`, and tells whether."""
        kind, threads = self.random.choice([*Kind, Kind.READ, Kind.READ]), self.some()
        cells = np.array(self.random.choices(range(CELLS), k=len(threads)))
        asynchronous, count = self.random.random() < 0.3, len(self.accesses)
        knowledge = [set(self.knows[thread]) for thread in threads]
        if asynchronous:
            knowledge = [self.known_to(threads)] * len(threads)
        if self.races(kind, cells, knowledge) != racy:
            del self.accesses[count:]
            return False
        site = Site(Location("k", count + 1), kind, team=threads)
        if asynchronous:
            actor, end = (
                self.order.start_operation(self.order.release(threads)),
                Completion(),
            )
            self.shadow.access(site, cells, actor)
            self.order.finish_operation(actor, site, end)
            self.messages.append((end.clock, knowledge[0]))
            return True
        if len(threads) > 1 or not self.shadow.access_one(
            site, int(cells[0]), int(threads[0])
        ):
            self.shadow.access(site, cells, threads)
        for thread, known in zip(threads, knowledge, strict=True):
            self.knows[thread] = known
        return True


@pytest.mark.parametrize("first", range(0, 600, 100))
def test_a_race_is_found_exactly_where_there_is_one(first, monkeypatch):
    monkeypatch.setattr(history, "_SMALLEST_LOG", 8)
    for seed in range(first, first + 100):
        trace = Trace(seed)
        steps = [trace.barrier, trace.release, trace.acquire] * 8 + [trace.next_unit]
        for _ in range(trace.random.randint(1, 40)):
            trace.random.choice(steps)()
            trace.access(racy=False)
        with pytest.raises(cotile.SimulationError, match=r"\[race\]"):
            while not trace.access(racy=True):
                pass
