"""Parameters, indices, and views of every form over them."""

import math
import random
from contextlib import contextmanager

from cotile import ir
from cotile.ir.types import SCALAR_TYPES

# Each holds the numbers from -3 to 3.
FLOATS = [ir.F32] * 5 + [ir.F16, ir.F16, ir.BF16, ir.F64, ir.FP8E4M3, ir.BF8E5M2]
FLOATS += [ir.FP8E4M3FNUZ, ir.BF8E5M2FNUZ, ir.TF32, ir.FP6E2M3, ir.FP6E3M2, ir.FP4E2M1]
SIGNED = [ir.I32] * 3 + [ir.I8, ir.I8, ir.I16, ir.I64, ir.I4, ir.I6]
UNSIGNED = [ir.U8, ir.U16, ir.U32, ir.U64, ir.U4, ir.U2]
EXTENTS = [1, 2, 3, 4, 4, 5, 7, 8, 8, 12, 16, 17, 24, 33]


class Views:
    """`uniform` are the indices that all threads here share, and `readable` buffers.

    `owners` are pairs of an index and its extent, which tell apart those who run here.
    """

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.b = ir.IRBuilder("k", capture_loc=False, reuse=self.chance(0.8))
        self.wanted, self.uniform, self.readable, self.owners = [], [], [], []

    def chance(self, probability):
        return self.random.random() < probability

    def pick(self, *choices):
        return self.random.choice(choices)

    @contextmanager
    def scope(self, uniform=(), owners=()):
        before = self.uniform, self.readable, self.owners
        self.uniform = [*self.uniform, *uniform, *(index for index, _ in owners)]
        self.readable, self.owners = [*self.readable], [*self.owners, *owners]
        yield
        self.uniform, self.readable, self.owners = before

    def shape(self, rank=None):
        rank = rank or self.pick(1, 2, 2, 2, 3)
        return [self.pick(*EXTENTS[: 7 if rank > 2 else None]) for _ in range(rank)]

    def small_type(self):
        return self.pick(*FLOATS, *SIGNED)

    def parameter(self, role, elem, shape):
        static = self.chance(0.4)
        dims = [n if static or self.chance(0.2) else "" for n in shape]
        self.wanted.append((role, elem, tuple(shape)))
        return self.b.tensor(f"{role}{len(self.wanted)}", elem, dims)

    def index(self, limit):
        """A value from 0 to `limit - 1` that is the same for all threads here."""
        if not self.uniform or self.chance(0.25):
            return self.b.index(self.random.randrange(limit))
        terms = (self.pick(*self.uniform) * self.pick(1, 1, 2, 3) for _ in range(2))
        return sum(terms, self.b.index(self.random.randrange(3))) % limit

    def offset(self, extent):
        kind = self.random.randrange(8)
        if kind < 4 or not self.uniform:
            return self.pick(0, 0, 0, 0, 1, -1, 3)
        return self.pick(*self.uniform) * extent if kind < 6 else self.index(6) - 1

    def ragged(self, shape):
        """Extents near `shape`, and now and then none at all."""
        if self.chance(0.02):
            return [0, *shape[1:]]
        return [max(n + self.pick(0, 0, 0, 0, -1, -2, 1, n, 2 * n), 1) for n in shape]

    def window(self, tensor, shape, *, dynamic=False):
        steps = [self.pick(1, 2, 3) for _ in shape] if self.chance(0.15) else ()
        extents = [n - self.index(min(n + 1, 3)) if dynamic else n for n in shape]
        return self.b.window(tensor, list(map(self.offset, shape)), extents, steps)

    def source(self, shape, elem=None, depth=None):
        """A view of `shape` that shows small numbers."""
        elem = elem or self.pick(*FLOATS, *SIGNED, *UNSIGNED)

        def base(shape):
            staged = [t for t in self.readable if t.elem is elem]
            if staged and self.chance(0.8):
                tensor = self.pick(*staged)
                if tensor.tensor.rank == len(shape):
                    return self.window(tensor, shape)
                flat = self.b.reshape(tensor, [math.prod(self.b.shape(tensor))])
                return self.b.reshape(self.window(flat, [math.prod(shape)]), shape)
            return self.window(self.parameter("input", elem, self.ragged(shape)), shape)

        return self.derived(shape, base, depth, unique=False)

    def target(self, shape, elem=None, depth=None):
        """A view of `shape` over a part of a new output that nobody else here has."""
        elem = elem or self.pick(*SCALAR_TYPES, *FLOATS, *SIGNED, *[ir.F32] * 20)

        def base(shape):
            part, count, number = self.ragged(shape), 1, self.b.index(0)
            for index, extent in self.owners:
                count, number = count * extent, number * extent + index
            axis, whole, offsets = (
                self.random.randrange(len(part)),
                [*part],
                [0] * len(part),
            )
            whole[axis] = max(count * part[axis] - self.pick(0, 0, 1, 2), 0)
            offsets[axis] = number * part[axis]
            own = self.b.window(self.parameter("output", elem, whole), offsets, part)
            return (
                own if part == shape and self.chance(0.7) else self.window(own, shape)
            )

        return self.derived(shape, base, depth, unique=True)

    def derived(self, shape, base, depth, *, unique):
        """A chain of views that ends in `shape`. A `unique` one repeats no element."""
        b = self.b
        depth = self.pick(0, 0, 0, 1, 1, 2, 3) if depth is None else depth
        if not depth:
            return base(shape)

        def inner(shape):
            return self.derived(list(shape), base, depth - 1, unique=unique)

        kind = self.pick("window", "permute", "reshape", "strided", "choose", "take")
        if kind == "permute":
            order = self.random.sample(range(len(shape)), len(shape))
            return b.permute(
                inner(shape[order.index(n)] for n in range(len(shape))), *order
            )
        if kind == "reshape":
            return b.reshape(inner(self.factors(math.prod(shape))), shape)
        if kind == "take":
            return b.take(inner([2, *shape]), self.index(2))
        if kind == "strided":
            strides, reach = self.strides(shape, unique=unique)
            start = sum(
                max(-s, 0) * (n - 1) for s, n in zip(strides, shape, strict=True)
            )
            return b.strided(inner([reach]), start + self.offset(2), shape, strides)
        if kind == "choose":
            first, second = inner(shape), inner(shape)
            return (
                b.choose(self.index(3), [first, second])
                if first.type == second.type
                else first
            )
        return self.window(inner(max(n, 1) for n in self.ragged(shape)), shape)

    def factors(self, count):
        divisor = self.pick(*(n for n in range(1, count + 1) if count % n == 0))
        return self.pick(
            [count], [divisor, count // divisor], [1, count // divisor, divisor]
        )

    def strides(self, shape, *, unique):
        strides, reach = [0] * len(shape), 1
        for axis in self.random.sample(range(len(shape)), len(shape)):
            stride = reach + self.pick(0, 0, 1) if unique else self.pick(0, 1, 2, reach)
            strides[axis] = stride * self.pick(1, 1, -1)
            reach += stride * (shape[axis] - 1)
        return strides, reach
