"""Seeded random loop bodies give the same bits with and without the vectoriser."""

import os
import random
from contextlib import contextmanager, nullcontext

import numpy as np
import pytest
from support.loops import TARGETS, Function

from cotile.ir import BF16, F16, F32, F64, I8, I16, I32, I64, U8, U32
from cotile.ir.arithmetic import dtype_of

SEEDS = int(os.environ.get("COTILE_TEST_SEEDS", "100"))
TYPES = (F32, F32, F32, I32, I32, F64, F16, BF16, I8, U8, I16, U32, I64)
SIZE, MIDDLE = 4096, 2048
COUNTS = (0, 1, 7, 8, 33, 64, 101)


class Generator:
    """An independent loop that reads two arrays, updates two, and carries cells.

    No float product is made, as a compiler is free to fuse it with a sum.
    """

    def __init__(self, seed):
        self.random = r = random.Random(seed)
        self.type = r.choice(TYPES)
        other = r.choice((self.type, r.choice(TYPES)))
        self.f = f = Function(self.type, other, self.type, other, self.type)
        self.b = b = f.b
        self.values, self.cells, self.counters = [], [], []
        self.strides = [r.choice((1, 1, 1, 1, -1, 2, 3, f.m)) for _ in range(2)]
        self.total, self.kind = b.var(b.const(1, self.type)), self.reduction()
        last = b.var(b.const(3, self.type))
        counter = r.choice((I64, I64, I32))
        start, step = r.choice((0, 0, 0, 3, -5)), r.choice((1, 1, 1, 2))
        stop = b.cast(r.choice((f.n, f.n, f.n, b.index(32), b.index(20))), counter)
        with b.scf_for(start, stop, step, independent=True) as i:
            self.i = i
            self.values.append(self.read())
            if r.random() < 0.2:
                b.set(last, self.value())
                self.cells.append(last)
            if r.random() < 0.2:
                with b.scf_if(self.condition()):
                    b.continue_loop()
            with b.scf_if(self.condition()) if r.random() < 0.3 else nullcontext():
                self.block(2)
                self.write()
        f.store(f.arrays[4], 0, b.get(self.total))
        f.store(f.arrays[4], 1, b.get(last))

    def reduction(self):
        bitwise = () if self.type.is_float else ("xor", "or", "and", "mul")
        return self.random.choice(("add", "sub", "min", "max", *bitwise))

    def linear(self):
        r, b = self.random, self.b
        index = self.i * r.choice((1, 1, 1, 1, -1, 2, 0, 0)) + r.randrange(-9, 9)
        if self.counters and r.random() < 0.6:
            index += b.cast(r.choice(self.counters), index.type) * r.choice((1, -2, 9))
        if r.random() < 0.2:
            index += b.cast(self.f.m, index.type)
        return b.index(b.cast(index, r.choice((I64, I64, I64, I32, I16, U8))))

    def index(self):
        r, b = self.random, self.b
        match r.randrange(12):
            case 0:
                return b.index(self.i) * self.f.m
            case 1 if self.values:
                return b.index(b.cast(self.value(), I32) & 255)
            case 3 | 4:
                limit = r.choice((self.f.n - 9, self.f.m, 0, 17))
                return b.arith(r.choice(("min", "max")), self.linear(), limit)
            case 2:
                return b.index(
                    b.arith(r.choice(("div", "mod")), self.i, r.choice((3, 16)))
                )
        return self.linear()

    def read(self):
        array = self.f.arrays[self.random.randrange(2)]
        return self.b.cast(self.f.load(array, self.index() + MIDDLE), self.type)

    def own_element(self):
        which = self.random.randrange(2)
        return self.f.arrays[2 + which], self.b.index(self.i) * self.strides[
            which
        ] + MIDDLE

    def write(self):
        array, index = self.own_element()
        self.f.store(array, index, self.b.cast(self.value(), array.type.pointee))

    def value(self):
        return self.random.choice(self.values[-4:])

    def condition(self):
        r, b = self.random, self.b
        name = r.choice(("lt", "le", "gt", "ge", "lt", "ge", "ne", "eq"))
        match r.randrange(8):
            case 0 | 1:
                return b.arith(name, self.value(), self.read())
            case 2:
                return b.arith(name, self.f.m, 3)
            case 3:
                return b.arith(
                    r.choice(("and", "or")), self.condition(), ~self.condition()
                )
        return b.arith(name, self.linear(), r.choice((self.f.n - 9, self.f.m, 0, 17)))

    @contextmanager
    def scope(self):
        saved = list(self.values), list(self.cells), list(self.counters)
        yield
        self.values, self.cells, self.counters = saved

    def block(self, depth):
        simple = (self.compute, self.compute, self.write, self.use_cell, self.use_cell)
        nested = (self.branch, self.branch, self.inner_loop, self.private_array)
        for _ in range(self.random.randint(1, 4)):
            if depth and self.random.random() < 0.4:
                self.random.choice(nested)(depth - 1)
            else:
                self.random.choice(simple)()

    def compute(self):
        r, b = self.random, self.b
        match r.randrange(6):
            case 0:
                value = b.cast(self.f.load(*self.own_element()), self.type)
            case 1:
                value = b.select(self.condition(), self.value(), self.read())
            case 2:
                value = b.cast(self.linear(), self.type)
            case _:
                integer = () if self.type.is_float else ("mul", "xor", "shr", "mod")
                name = r.choice(("add", "sub", "min", "max", *integer))
                value = b.arith(name, self.value(), self.read())
        self.values.append(value)

    def use_cell(self):
        r, b = self.random, self.b
        if r.random() < 0.25:
            self.f.update(self.total, self.kind, self.value())
        elif not self.cells or r.random() < 0.2:
            self.cells.append(b.var(r.choice((self.value(), b.const(2, self.type)))))
        else:
            self.f.update(r.choice(self.cells), "add", self.read())
            self.values.append(b.get(r.choice(self.cells)))

    def branch(self, depth):
        self.use_cell()
        for side in self.b.scf_if_else(self.condition()):
            with side, self.scope():
                if self.random.random() < 0.75:
                    self.block(depth)
        self.values += map(self.b.get, self.cells)

    def inner_loop(self, depth):
        r, b = self.random, self.b
        self.use_cell()
        start = r.choice((0, 0, 1, b.index(self.i) & 1))
        stop = r.choice((3, self.f.m, self.f.m, b.index(self.i) % 5))
        with b.scf_for(start, stop, r.choice((1, 1, 2))) as k, self.scope():
            self.counters.append(k)
            self.block(depth)
            if r.random() < 0.15:
                with b.scf_if(k > self.f.m - 3):
                    b.break_loop()
        self.values += map(b.get, self.cells)

    def private_array(self, depth):
        b, f = self.b, self.f
        array = b.bitcast(b.stack(4 * self.type.size), f.arrays[0].type)
        with b.scf_for(0, 4) as k, self.scope():
            self.counters.append(k)
            f.store(array, k, self.read())
        self.block(depth)
        self.values.append(f.load(array, self.random.choice((2, self.index() & 3))))


@pytest.mark.parametrize("seed", range(SEEDS))
def test_vector_and_scalar_code_agree(seed):
    f, cpu = Generator(seed).f, TARGETS[seed % len(TARGETS)]
    vector, scalar = f.compile(cpu), f.compile(cpu, vector=False)
    numbers = np.random.default_rng(seed)
    for n in COUNTS:
        m = int(numbers.integers(1, 7))
        expected = [
            (numbers.normal(size=SIZE) * 20).astype(np.float32) for _ in f.types
        ]
        for k, type in enumerate(f.types):
            data = expected[k] if type.is_float else expected[k].astype(np.int64)
            expected[k] = data.astype(dtype_of(type))
        actual = [array.copy() for array in expected]
        scalar(n, m, *expected)
        vector(n, m, *actual)
        for got, wanted in zip(actual, expected, strict=True):
            np.testing.assert_array_equal(got.view(np.uint8), wanted.view(np.uint8))


def test_most_of_the_loops_are_vectorised():
    functions = [Generator(seed).f for seed in range(40)]
    changed = [f.vectorised(TARGETS[0]) is not f.b.kernel for f in functions]
    assert sum(changed) >= 25
