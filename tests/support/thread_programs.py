"""Seeded kernels without races, full of levels, variables, barriers and roles.

`k(data, trace, sums)` reads `data`. Each thread folds what it sees into its element of
`trace`, and adds to `sums`.
"""

import itertools
import random
from contextlib import contextmanager

from cotile.ir import I64, IRBuilder

from .thread_model import UNITS

THREADS = 256
DATA = 16
SUMS = 8
_NESTS = [
    [("thread", 6)],
    [("thread", 1)],
    [("thread", 2, 3)],
    [("group", 3)],
    [("group", 2), ("thread", 5)],
    [("group", 1), ("thread", 9)],
    [("group", 2, 2), ("thread", 3)],
    [("group4", 2), ("thread", 4)],
    [("group4", 2), ("group", 2), ("thread", 3)],
]


def build_program(seed, *, model=False):
    """The `model` form states arrival counts, and has one thread do each collective."""
    return _Program(seed, model).b.kernel


class _Program:
    def __init__(self, seed, model):
        self.random, self.model = random.Random(seed), model
        # Threads may reach different barriers, so none protects any data.
        self.loose = self.random.random() < 0.35
        self.b = b = IRBuilder("k", capture_loc=False, reuse=True)
        self.data = b.tensor("data", I64, [DATA])
        self.trace = b.tensor("trace", I64, [THREADS])
        self.sums = b.tensor("sums", I64, [SUMS])
        self.values, self.uniform, self.cells, self.buffers = [], [], [], []
        self.indices, self.weights, self.extents = [], [], []
        self.nest, self.unit, self.loops, self.together = [], THREADS, 0, True
        self.budget = 45
        with b.parallel("block", 1):
            self.board = b.alloc(I64, [THREADS], "shared")
            self.uniform.append(b.load(self.data, [0]))
            for _ in range(self.random.randint(1, 3)):
                self.nest = self.random.choice(_NESTS)
                self.declare()
                self.statements(2)
                self.level()
            self.record_all()

    @contextmanager
    def scope(self, **changes):
        before = {k: list(v) if type(v) is list else v for k, v in vars(self).items()}
        vars(self).update(changes)
        yield
        vars(self).update(before, budget=self.budget)

    def apart(self):
        """A scope for some of the threads. They leave no loop that needs them all."""
        parting = self.together and not self.loose
        return self.scope(together=False, loops=0 if parting else self.loops)

    def number(self, indices=None):
        pairs = zip(indices or self.indices, self.weights, strict=True)
        return sum((index * weight for index, weight in pairs), self.b.index(0))

    def instances(self):
        return list(itertools.product(*map(range, self.extents)))

    def expression(self, depth=2, *, uniform=False):
        b, pick = self.b, self.random.choice
        kind = self.random.randrange(7) if depth else self.random.randrange(4)
        if kind == 0:
            return b.index(self.random.randrange(7))
        if kind < 4 and uniform:
            return pick(self.uniform)
        if kind == 1 and self.cells:
            return b.get(pick(self.cells))
        if kind == 2 and self.buffers:
            return b.load(pick(self.buffers), [self.random.randrange(2)])
        if kind < 4:
            return pick(self.indices + self.values + self.uniform)
        x = self.expression(depth - 1, uniform=uniform)
        if kind == 4:
            return b.load(self.data, [x % DATA])
        return (x * 3 + self.expression(depth - 1, uniform=uniform)) % 97

    def role(self):
        """A predicate on the indices that works on values and on Python integers."""
        tests = [
            (self.random.randrange(len(self.indices)), self.random.randrange(3), kind)
            for kind in self.random.choices(range(3), k=self.random.randint(1, 2))
        ]
        either = self.random.random() < 0.25

        def holds(indices):
            found = [
                [x < n + 1, (x >= n) & (x <= n), x % 2 < 1][kind]
                for axis, n, kind in tests
                for x in [indices[axis]]
            ]
            return found[0] | found[-1] if either else found[0] & found[-1]

        return holds

    def condition(self, uniform):
        if self.indices and not uniform and self.random.random() < 0.5:
            return self.role()(self.indices)
        return self.expression(uniform=uniform) % 3 < 1 + self.random.randrange(2)

    def statements(self, most):
        kinds = [self.declare, self.assign, self.assign, self.record, self.record]
        kinds += [self.branch, self.branch, self.repeat, self.jump, self.add]
        kinds += [self.barrier, self.barrier, self.level]
        if self.together and self.indices and not self.loose:
            kinds += [self.exchange, self.hand_over, self.collective]
        for _ in range(self.random.randint(1, most)):
            self.budget -= 1
            (self.random.choice(kinds) if self.budget > 0 else self.assign)()

    def declare(self):
        b, value = self.b, self.expression()
        kind = self.random.randrange(5)
        if kind < 3:
            self.cells.append(b.var(value))
        elif kind == 3:
            self.values.append(value)
        else:
            self.buffers.append(b.alloc(I64, [2], "local"))
            b.store(self.buffers[-1], [0], value)
            b.store(self.buffers[-1], [1], 1)

    def assign(self):
        b, value = self.b, self.expression(uniform=self.random.random() < 0.4)
        if self.buffers and self.random.random() < 0.25:
            b.store(self.random.choice(self.buffers), [value % 2], value)
        elif self.cells:
            cell = self.random.choice(self.cells)
            b.set(cell, (b.get(cell) + value) % 97)

    def record(self, value=None):
        b, own = self.b, [self.number()]
        value = self.expression() if value is None else value
        b.store(self.trace, own, (b.load(self.trace, own) * 31 + value) % 1_000_003)

    def record_all(self):
        for cell in self.cells:
            self.record(self.b.get(cell))

    def add(self):
        slot = self.random.randrange(SUMS)
        self.b.atomic("add", self.sums, [slot], self.expression())

    def branch(self):
        uniform = self.random.random() < 0.3
        branches = self.b.scf_if_else(self.condition(uniform))
        for branch in branches[: self.random.randint(1, 2)]:
            with branch, self.scope() if uniform else self.apart():
                self.statements(3)

    def repeat(self):
        b, uniform = self.b, self.random.random() < 0.6
        trips = self.expression(uniform=uniform) % 4
        changes = {"together": self.together and uniform, "loops": self.loops + 1}
        if self.together and not uniform and not self.loose:
            changes["loops"] = 1
        if self.random.random() < 0.7:
            with b.scf_for(0, trips) as counter, self.scope(**changes):
                (self.uniform if changes["together"] else self.values).append(counter)
                self.statements(4)
            return
        left = b.var(trips)
        with b.loop(), self.scope(**changes):
            with b.scf_if(b.get(left) < 1):
                b.break_loop()
            b.set(left, b.get(left) - 1)
            self.statements(4)

    def jump(self):
        b, kind = self.b, self.random.randrange(3)
        cond = self.condition(uniform=self.together and not self.loose)
        if kind and self.loops:
            with b.scf_if(cond):
                leave = b.break_loop if kind == 1 else b.continue_loop
                leave(self.random.randrange(self.loops))
        elif self.indices and self.loose:
            with b.scf_if(cond):
                self.record()
                b.exit()

    def barrier(self):
        if self.loose:
            self.b.barrier()
        elif self.together:
            self.b.barrier(self.random.choice(["block", "block", "group", "group4"]))

    def level(self):
        if not self.nest:
            return
        (level, *extents), *nest = self.nest
        unit = UNITS[level]
        weights = [unit * extents[-1], unit][-len(extents) :]
        with (
            self.b.parallel(level, *extents) as indices,
            self.scope(nest=nest, unit=unit, loops=0),
        ):
            self.indices += indices
            self.weights += weights
            self.extents += extents
            self.statements(5)
            if nest:
                self.level()
                self.statements(2)
            self.record_all()

    def exchange(self):
        b = self.b
        b.store(self.board, [self.number()], self.expression())
        b.barrier()
        pairs = zip(self.indices, self.extents, strict=True)
        other = self.number([(index + 1) % extent for index, extent in pairs])
        self.values.append(b.load(self.board, [other]))
        b.barrier()
        self.record(self.values[-1])

    def hand_over(self):
        b, gives = self.b, self.role()
        givers = [indices for indices in self.instances() if gives(indices)]
        waits_first = self.random.random() < 0.6
        if not givers:
            return
        event = self.event(len(givers) * self.unit)
        for giving in (False, True) if waits_first else (True, False):
            cond = gives(self.indices)
            with b.scf_if(cond if giving else ~cond), self.apart():
                self.statements(2)
                if giving:
                    b.store(self.board, [self.number()], self.expression())
                    b.trigger(event)
                else:
                    b.wait(event)
                    self.record(b.load(self.board, [self.number(givers[-1])]))
        b.barrier()

    def event(self, count):
        event = self.b.event(count=count if self.model else 0)
        (block,) = (op for op in self.b.kernel.body.ops if op.name == "parallel")
        block.body.ops.insert(0, self.b.region.ops.pop())
        return event

    def collective(self):
        """A role adds to `sums` what each of its threads has just put on the board."""
        b, member = self.b, self.role()
        team = [indices for indices in self.instances() if member(indices)]
        slot, value = self.random.randrange(SUMS), self.expression()
        if not team:
            return

        def gather():
            for indices in team:
                b.atomic(
                    "add", self.sums, [slot], b.load(self.board, [self.number(indices)])
                )

        with b.scf_if(member(self.indices)):
            b.store(self.board, [self.number()], value)
            if not self.model:
                with b.apply(1):
                    gather()
        b.barrier()
        if self.model:
            with b.scf_if(b.cmp_eq(self.number(), 0)):
                gather()
            b.barrier()
