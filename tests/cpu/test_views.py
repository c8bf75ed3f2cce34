"""Random chains of views, against a model that tracks where each element lies."""

import math
import random

import numpy as np
import pytest
from support.unchecked import compile_unchecked

from cotile.ir import F32, I32, I64, IRBuilder

OUTSIDE = -1


class Chain:
    """The same views of two tensors, and the flat position behind each element."""

    def __init__(self, seed):
        self.rng = rng = random.Random(seed)
        self.b = b = IRBuilder("k")
        self.shape = [rng.choice([1, 3, 8, 18, 20]) for _ in range(rng.randint(1, 3))]
        dims = [rng.choice([n, f"N{axis}"]) for axis, n in enumerate(self.shape)]
        self.views = [b.tensor("src", I32, dims), b.tensor("dst", F32, dims)]
        self.places = np.arange(math.prod(self.shape)).reshape(self.shape)
        self.scalars = []
        for _ in range(rng.randint(1, 4)):
            steps = [self.window, self.window, self.permute, self.reshape, self.choose]
            rng.choice([*steps, self.strided])()

    def numbers(self, values):
        """Each as a constant, or as an argument that the compiler cannot know."""
        operands = []
        for value in values:
            hidden = self.rng.random() < 0.3
            name = f"s{len(self.scalars)}"
            operands.append(self.b.param(name, I64) if hidden else value)
            self.scalars += [value] * hidden
        return operands

    def look_up(self, indices):
        shape = self.places.shape
        indices = np.broadcast_arrays(*indices)
        inside = np.all(
            [(i >= 0) & (i < n) for i, n in zip(indices, shape, strict=True)], 0
        )
        padded = np.pad(self.places, (0, 1), constant_values=OUTSIDE)
        return padded[tuple(np.where(inside, i, -1) for i in indices)]

    def window(self):
        rng, shape = self.rng, self.places.shape
        offsets = [rng.choice([0, 0, rng.randint(-3, n)]) for n in shape]
        extents = [rng.choice([n, n, 1, rng.randint(0, n + 4)]) for n in shape]
        steps = [rng.randint(1, 3) for _ in shape] if rng.random() < 0.3 else []
        axes = zip(offsets, extents, steps or [1] * len(shape), strict=True)
        self.places = self.look_up(np.ix_(*(o + np.arange(n) * s for o, n, s in axes)))
        operands = [self.numbers(group) for group in (offsets, extents, steps)]
        self.views = [self.b.window(view, *operands) for view in self.views]

    def permute(self):
        order = self.rng.sample(range(self.places.ndim), self.places.ndim)
        self.places = self.places.transpose(order)
        self.views = [self.b.permute(view, *order) for view in self.views]

    def reshape(self, shape=None):
        old = list(self.places.shape)
        if shape is None:
            split = [2, old[-1] // 2] if old[-1] % 2 == 0 else [old[-1], 1]
            options = [[*old[:-1], *split], [math.prod(old[:2]), *old[2:]], old[::-1]]
            shape = self.rng.choice([*options, [n for n in old if n != 1] or [1]])
        self.places = self.places.reshape(shape)
        extents = self.numbers(shape)
        self.views = [self.b.reshape(view, extents) for view in self.views]

    def strided(self):
        self.reshape([self.places.size])
        offset, rows, columns = (self.rng.randint(low, 9) for low in (-2, 1, 1))
        strides = [2 * columns + 1, 2]
        row, column = np.ix_(range(rows), range(columns))
        self.places = self.look_up([offset + row * strides[0] + column * strides[1]])
        operands = *self.numbers([offset]), [rows, columns], self.numbers(strides)
        self.views = [self.b.strided(view, *operands) for view in self.views]

    def choose(self):
        shape, b = self.places.shape, self.b
        chosen = self.rng.randint(0, 1)
        self.places = self.look_up(np.ix_(*(chosen + np.arange(n) for n in shape)))
        (index,) = self.numbers([chosen])
        self.views = [
            b.choose(index, [b.window(view, [n] * len(shape), shape) for n in (0, 1)])
            for view in self.views
        ]


def arranged(array, rng):
    """The same values in another memory layout."""
    if rng.random() < 0.5:
        return array
    if rng.random() < 0.5:
        return np.asfortranarray(array)
    return np.repeat(array[..., ::-1], 2, -1)[..., ::-2]


@pytest.mark.parametrize("seed", range(60))
def test_views_read_zeros_and_drop_stores_outside(seed):
    chain = Chain(seed)
    b, places, (src, dst) = chain.b, chain.places, chain.views
    by_elements = seed % 3 == 0
    seen, given = (b.tensor(name, F32, places.shape) for name in ("seen", "given"))
    with b.parallel("block", 1):
        if by_elements:
            with b.apply(*places.shape) as at:
                b.store(seen, at, b.cast(b.load(src, at), F32))
                b.store(dst, at, b.load(given, at))
        else:
            b.copy(src, seen)
            b.copy(given, dst)

    count = math.prod(chain.shape)
    source = np.arange(1, count + 1, dtype=np.int32).reshape(chain.shape)
    values = np.arange(places.size, dtype=np.float32).reshape(places.shape)
    target, read = (np.full(s, np.nan, np.float32) for s in (chain.shape, places.shape))
    source, target, read, values = (
        arranged(array, chain.rng) for array in (source, target, read, values)
    )
    compile_unchecked(b.kernel)(source, target, *chain.scalars, read, values)

    np.testing.assert_array_equal(read, places + 1)
    expected = np.full(count, np.nan, np.float32)
    expected[places[places != OUTSIDE]] = values[places != OUTSIDE]
    np.testing.assert_array_equal(target.reshape(-1), expected)
