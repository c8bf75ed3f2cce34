"""Seeded random nests, with and without dependences, against a run in Python."""

import os
import random

import numpy as np
import pytest

import cotile
from cotile.ir import I32, IRBuilder
from cotile.passes import mark_independent

SEEDS = int(os.environ.get("COTILE_TEST_SEEDS", "80"))
SIDE = 96
# The window crosses the edge of its buffer, beyond which it reads zeros.
WINDOW_AT = 70


class Compiled:
    """Builds the kernel that a program describes."""

    def __init__(self):
        self.b = b = IRBuilder("nest", reuse=True, capture_loc=False)
        x, y = (b.tensor(name, I32, [SIDE, SIDE]) for name in "xy")
        self.n = b.index(b.param("n", I32))
        edge = b.window(x, [1, WINDOW_AT], [SIDE, SIDE])
        self.views = {"x": x, "y": y, "flipped": b.permute(x, 1, 0), "edge": edge}

    def load(self, view, place):
        return self.b.load(self.views[view], place)

    def store(self, view, place, value):
        self.b.store(self.views[view], place, value)

    def loop(self, stop, body):
        with self.b.scf_for(0, stop) as counter:
            body(counter)

    def branch(self, cond, then, otherwise):
        for side, body in zip(self.b.scf_if_else(cond), (then, otherwise), strict=True):
            with side:
                body()


class Interpreted:
    def __init__(self, x, y, n):
        self.n = n
        self.views = {"x": x, "y": y, "flipped": x.T, "edge": x[1:, WINDOW_AT:]}

    def _exists(self, view, place):
        return all(i < n for i, n in zip(place, self.views[view].shape, strict=True))

    def load(self, view, place):
        return int(self.views[view][place]) if self._exists(view, place) else 0

    def store(self, view, place, value):
        if self._exists(view, place):
            self.views[view][place] = value

    def loop(self, stop, body):
        for counter in range(stop):
            body(counter)

    def branch(self, cond, then, otherwise):
        (then if cond else otherwise)()


def random_element(r, depth):
    """A view, and for each axis the factor of each counter and an offset."""
    counters = r.sample(range(depth), min(depth, 2)) * 2
    axes = []
    for counter in counters[:2]:
        factors = [0] * depth
        factors[counter] = r.choice((1, 1, 1, 2, 0))
        factors[r.randrange(depth)] += r.random() < 0.15
        axes.append((factors, r.choice((0, 0, 1, 9))))
    return r.choice(("x", "x", "y", "y", "flipped", "edge")), axes


def random_program(r, depth=0):
    """A function of a machine and its counters."""
    if depth == 0 or (depth < 3 and r.random() < 0.5):
        stop = r.choice((None, None, 3, 16))
        body = [random_program(r, depth + 1) for _ in range(r.choice((1, 1, 2)))]

        def run_body(m, counters):
            for statement in body:
                statement(m, counters)

        return lambda m, at: m.loop(stop or m.n, lambda i: run_body(m, [*at, i]))
    target, other = random_element(r, depth), random_element(r, depth)
    if r.random() < 0.3:
        other = (
            r.choice(("x", "y", "edge")),
            [(f, r.randrange(2)) for f, _ in target[1]],
        )
    updates, sides = r.random() < 0.7, r.choice((0, 0, 1, 2))

    def statement(m, counters):
        def locate(view, axes):
            terms = ((zip(counters, f, strict=True), at) for f, at in axes)
            return view, tuple(sum(i * n for i, n in pairs) + at for pairs, at in terms)

        place, value = locate(*target), m.load(*locate(*other))

        def write(extra):
            old = m.load(*place) if updates else 0
            m.store(*place, (value + old + extra) & 0xFFFF)

        if sides:
            m.branch((value & 3) > 1, lambda: write(1), lambda: sides == 2 and write(5))
        else:
            write(2)

    return statement


def build(seed):
    program, compiled = random_program(random.Random(seed)), Compiled()
    with compiled.b.parallel("block", 1):
        program(compiled, [])
    return program, compiled.b.kernel


@pytest.mark.parametrize("seed", range(SEEDS))
def test_a_nest_means_what_it_does_in_order(seed):
    program, kernel = build(seed)
    nest = cotile.compile(kernel).nest
    for n in (0, 1, 28):
        expected = np.random.default_rng(seed).integers(99, size=(2, SIDE, SIDE))
        actual = expected.astype(np.int32)
        program(Interpreted(*expected, n), [])
        nest(*actual, n)
        np.testing.assert_array_equal(actual, expected)


def test_the_nests_are_of_every_kind():
    ops = [op for n in range(40) for op in mark_independent(build(n)[1]).body.walk()]
    marks = [op.attrs["independent"] for op in ops if op.name == "for"]
    assert 0.2 < np.mean(marks) < 0.8
    assert sum(op.name == "var" for op in ops) > 10
