"""Random nests, run instance by instance, against the checks and the hoisted checks."""

import itertools
import os
import random
from collections import Counter
from contextlib import ExitStack

from cotile.checks import check_kernel
from cotile.diagnostics import Location
from cotile.ir import I8, I32, U8, Const, IRBuilder, remove_dead, verify
from cotile.ir.constants import compute
from cotile.passes import hoist_checks

SEEDS = int(os.environ.get("COTILE_TEST_SEEDS", "400"))
RELATIONS = ("lt", "lt", "le", "gt", "ge", "eq", "ne")


class Nest:
    """One store, under loops, levels, guards and jumps."""

    def __init__(self, seed):
        self.rng = rng = random.Random(seed)
        self.b = b = IRBuilder("k", capture_loc=False, reuse=True)
        y = b.tensor("y", I32, [rng.choice(["M", "M", 6])])
        b.tensor("x", I32, ["N"])
        self.sizes = [b.dim(y, 0), b.size("N"), b.index(b.param("s", I32))]
        self.in_loop = False
        with ExitStack() as self.stack:
            self.values = list(self.enter(b.parallel("block", self.fixed())))
            for _ in range(rng.randint(0, 4)):
                rng.choice(
                    [self.loop, self.guard, self.guard, self.jump, self.derive]
                )()
            index = self.derive() if rng.random() < 0.6 else self.values[-1]
            b.loc = Location("store", 1)
            b.store(y, [index], 0)

    def enter(self, manager):
        return self.stack.enter_context(manager)

    def fixed(self):
        if self.rng.random() < 0.5:
            return self.b.index(self.rng.randint(0, 5))
        return self.rng.choice(self.sizes) + self.rng.choice([0, 0, 0, 1, -1])

    def any(self):
        return self.rng.choice(self.values[-3:])

    def loop(self):
        rng, stop = self.rng, self.fixed() if self.rng.random() < 0.8 else self.any()
        start, step = rng.choice([0, 0, 0, 1, -1]), rng.choice([1, 1, 1, 2, 3])
        outer, counter = self.any(), self.enter(self.b.scf_for(start, stop, step))
        self.values += [counter, outer * stop + counter][: rng.randint(1, 2)]
        self.in_loop = True

    def derive(self):
        b, rng, value = self.b, self.rng, self.any()
        other = self.fixed() if rng.random() < 0.75 else self.any()
        name = rng.choice(
            [
                "add",
                "add",
                "sub",
                "mul",
                "div",
                "mod",
                "min",
                "max",
                "and",
                "shl",
                "shr",
                "neg",
                "cast",
            ]
        )
        if name == "cast":
            value = b.index(b.cast(value * 40, rng.choice([I8, U8, I32]))) // 40
        elif name == "neg":
            value = other - value
        else:
            value = b.arith(name, value, rng.randint(0, 2) if "sh" in name else other)
        self.values.append(value)
        return value

    def condition(self):
        b, rng = self.b, self.rng
        left = (
            self.any() + rng.choice([0, 0, 1]) if rng.random() < 0.85 else self.fixed()
        )
        right = self.fixed() if rng.random() < 0.85 else self.any()
        cond = b.arith(rng.choice(RELATIONS), *rng.sample([left, right], 2))
        if rng.random() < 0.2:
            return b.arith(rng.choice(["and", "or"]), cond, self.condition())
        return cond

    def guard(self):
        self.enter(self.rng.choice(self.b.scf_if_else(self.condition())))

    def jump(self):
        b = self.b
        with b.scf_if(self.condition()):
            self.rng.choice([b.exit, *[b.break_loop, b.continue_loop] * self.in_loop])()


class Failure(Exception):
    pass


class Run:
    """Interprets a nest. `outcome` is "fine", or the name of the op that fails."""

    def __init__(self, kernel, extents, scalar):
        y, x, s = (param.value for param in kernel.params)
        self.known = {y: y.tensor.shape[0] or extents[0], x: extents[1], s: scalar}
        self.stores, self.outcome = 0, "fine"
        try:
            self.run(kernel.body.ops)
        except Failure as failure:
            self.outcome = failure.args[0]

    def run(self, ops):
        """Gives the name of the jump that ends `ops`, if any."""
        for op in ops:
            args = [
                v.value if isinstance(v, Const) else self.known[v] for v in op.operands
            ]
            if op.definition.terminator:
                return op.name
            if op.name == "if":
                jump = self.run(op.regions[not args[0]].ops)
            elif op.regions:
                jump = self.repeat(op, range(*args))
            else:
                jump = self.step(op, args)
            if jump:
                return jump
        return None

    def repeat(self, op, indices):
        for self.known[op.body.args[0]] in indices:
            jump = self.run(op.body.ops)
            if op.name == "for" and jump in ("break", "exit"):
                return jump if jump == "exit" else None
        return None

    def step(self, op, args):
        if op.name == "store":
            self.stores += 1
            if not 0 <= args[1] < args[0]:
                raise Failure("proved store" if op.attrs["proved"] else "store")
        elif (op.name == "assert" and not args[0]) or (
            op.name in ("div", "mod") and not args[1]
        ):
            raise Failure(op.name)
        elif op.name in ("dim", "select"):
            self.known[op.value] = args[0] if op.name == "dim" else args[2 - args[0]]
        elif op.name == "not":
            self.known[op.value] = not args[0]
        elif op.result is not None:
            constants = [
                Const(v.type, n) for v, n in zip(op.operands, args, strict=True)
            ]
            self.known[op.value] = compute(op.name, op.value.type, *constants)


def test_findings_and_hoisted_checks_are_exact():
    seen = Counter()
    for seed in range(SEEDS):
        kernel = remove_dead(Nest(seed).b.kernel)
        refused = any(d.code == "index-outside" for d in check_kernel(kernel))
        hoisted = hoist_checks(kernel)
        verify(hoisted)
        seen["refused"] += refused
        seen["proved"] += any(op.attrs.get("proved") for op in hoisted.body.walk())
        for *extents, scalar in itertools.product((0, 3, 7), (0, 1, 4), (-2, 0, 3)):
            before, after = Run(kernel, extents, scalar), Run(hoisted, extents, scalar)
            case = seed, extents, scalar, before.outcome, after.outcome
            assert (before.outcome == "fine") == (after.outcome == "fine"), case
            assert after.outcome != "proved store", case
            assert not (refused and before.stores and before.outcome == "fine"), case
            seen[after.outcome] += 1
    assert min(seen["refused"] * 40, seen["proved"] * 2, seen["assert"]) > SEEDS
