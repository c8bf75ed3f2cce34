import itertools
import random

import numpy as np
import pytest

import cotile
from cotile.analysis.bounds import Bounds
from cotile.ir import F32, I8, I64, U32, Const, IRBuilder


@pytest.fixture
def b():
    return IRBuilder("k", reuse=True)


def size(b):
    b.tensor("a", F32, ["N"])
    return b.size("N")


def counter(b, bounds, stop):
    value = b.param(f"i{len(b.kernel.params)}", I64)
    bounds.count(value, 0, stop)
    return value


def test_a_tile_starts_inside_its_tensor_but_may_not_end_there(b):
    bounds, n = Bounds(), size(b)
    tile = counter(b, bounds, b.cdiv(n, 128))
    assert bounds.below(tile * 128, n)
    assert not bounds.below(tile * 128 + 1, n)


def test_chunks_of_a_symbolic_size_lie_inside(b):
    bounds, n = Bounds(), size(b)
    index = counter(b, bounds, 4) * (n // 4) + counter(b, bounds, n // 4)
    assert bounds.below(index, n)
    assert not bounds.below(index + 1, n)


def test_an_assumption_ends_with_its_scope(b):
    bounds = Bounds()
    i = counter(b, bounds, size(b))
    with bounds.scope():
        bounds.assume(i >= 3)
        assert bounds.holds((i - 3) // 2 >= 0)
    assert not bounds.holds((i - 3) // 2 >= 0)


def test_narrow_arithmetic_may_wrap(b):
    bounds = Bounds()
    narrow = b.cast(counter(b, bounds, 100), I8)
    assert bounds.holds(narrow + 27 >= 0)
    assert not bounds.holds(narrow + 29 >= 0)


def test_a_hash_may_wrap_and_an_offset_does_not(b):
    bounds = Bounds()
    i, word = counter(b, bounds, size(b)), b.cast(b.param("word", U32), I64)
    wide = b.param("wide", I64)
    hashes = [
        i * 6364136223846793005,
        i * i * i * i,
        word * word,
        b.max(wide, 0) * 31,
        (wide & (1 << 62) - 1) * 31,
    ]
    assert not any(bounds.holds(value % 11 >= 0) for value in hashes)
    b.tensor("t", F32, "XYZ")
    offset = i * 128 * b.size("X") * b.size("Y") * b.size("Z") + word
    assert bounds.holds(offset % 11 >= 0)
    assert bounds.holds((wide & 255) * 6364136223846793 >= 0)


def test_a_guard_on_a_sum_that_may_wrap_implies_only_itself(b):
    bounds, n = Bounds(), size(b)
    bounds.form(n)
    start = b.param("start", I64)
    bounds.form(start)
    index = start + counter(b, bounds, n)
    with bounds.scope():
        bounds.assume(index + 1 < n)
        assert bounds.holds(index + 1 <= n - 1)
        assert not bounds.holds(index < n)
    assert not bounds.holds(index + 1 < n)


def test_an_index_that_wraps_is_checked():
    source = """
        __co__ void pick(global s32 [11] x, global s32 [N] y) {
          parallel i by N : block y.at(i) = x.at(i * 6364136223846793005 % 11);
        }"""
    x, y = np.zeros(11, np.int32), np.zeros(3, np.int32)
    with pytest.raises(cotile.LaunchError, match="index -9 is outside"):
        cotile.compile(source).pick(x, y)


def test_a_long_chain_of_sums_needs_no_recursion(b):
    bounds = Bounds()
    total = i = counter(b, bounds, 4)
    for _ in range(3000):
        total = total + i
    assert bounds.at_most(total, 3 * 3001)


def quotient(a, b):
    return 0 if b == 0 else abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


OPERATIONS = {
    "add": lambda a, b: a + b,
    "sub": lambda a, b: a - b,
    "mul": lambda a, b: a * b,
    "div": quotient,
    "mod": lambda a, b: a - b * quotient(a, b),
    "min": min,
    "max": max,
    "and": lambda a, b: a & b,
}


def evaluate(value, known):
    if isinstance(value, Const):
        return value.value
    if value not in known:
        operands = (evaluate(operand, known) for operand in value.op.operands)
        known[value] = OPERATIONS[value.op.name](*operands)
    return known[value]


def test_whatever_is_proved_is_true():
    proved = 0
    for seed in range(150):
        rng, b, bounds = random.Random(seed), IRBuilder("k", reuse=True), Bounds()
        n = size(b)
        i, j = counter(b, bounds, n), counter(b, bounds, 4)
        values = [n, i, j, *(b.index(rng.randint(-3, 5)) for _ in range(3))]
        for _ in range(9):
            values.append(b.arith(rng.choice([*OPERATIONS]), *rng.choices(values, k=2)))
        left, right = rng.sample(values, 2)
        bounds.assume(left <= right)
        claims = [p for p in itertools.permutations(values, 2) if bounds.at_most(*p)]
        proved += len(claims)
        for point in itertools.product(range(8), range(8), range(4)):
            known = dict(zip((n, i, j), point, strict=True))
            if point[1] < point[0] and evaluate(left, known) <= evaluate(right, known):
                for low, high in claims:
                    assert evaluate(low, known) <= evaluate(high, known), seed
    assert proved > 5000
