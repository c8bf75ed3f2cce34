"""A builder's kernel gets the same checks as a source."""

import warnings

import pytest

import cotile
from cotile.checks import check_kernel
from cotile.ir import F16, F32, I32, U8, IRBuilder


def findings(b, target=None):
    return [(d.code, d.message) for d in check_kernel(b.kernel, target)]


def test_compiling_refuses_at_the_python_line():
    b = IRBuilder("k")
    x = b.tensor("x", F32, ["N"])
    with b.parallel("block", b.size("N")) as (i,):
        b.store(x, [i + 1], 0.0)
    with pytest.raises(cotile.CompileError) as caught:
        cotile.compile(b.kernel)
    (found,) = caught.value.diagnostics
    assert found.message.startswith("index N is outside axis 0 of 'x'")
    assert "b.store(x, [i + 1], 0.0)" in found.location.text


def test_compiling_warns_from_the_cache_too():
    b = IRBuilder("k")
    x = b.tensor("x", F32, [8])
    with b.parallel("block", 3) as (i,):
        b.fill(b.window(x, [i * 4], [4]), 1.0)
    for _ in range(2):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            cotile.compile(b.kernel)
        assert "wholly outside 'x'" in str(caught[0].message)


def test_constant_mistakes():
    b = IRBuilder("k")
    x, n = b.tensor("x", I32, [4, 6]), b.param("n", I32)
    with b.parallel("block", 1):
        b.store(x, [0, 0], n // 0)
        b.fill(b.reshape(x, [5, 5]), 0)
        b.trigger(b.event(2, name="e"), 2)
        b.copy(x, b.alloc(I32, [4, 6], "shared"), swizzle=48)
    assert findings(b) == [
        ("division-by-zero", "cannot divide n by zero"),
        ("shape-mismatch", "'x' has 24 elements, but the shape [5, 5] has 25"),
        ("event-index", "index 2 is outside event 'e', which has 2 slots"),
        ("swizzle", "a swizzle is 32, 64 or 128 bytes, not 48"),
    ]


def test_symbolic_extents_that_never_agree():
    b = IRBuilder("k")
    x, y = b.tensor("x", F32, [8, "K"]), b.tensor("y", F32, ["K", 8])
    with b.parallel("block", 1):
        acc = b.alloc(F32, [8, 8], "frag")
        b.tile_mma(acc, x, y)
        b.tile_mma(acc, x, b.window(y, [0, 0], [b.size("K") + 1, 8]))
    assert findings(b) == [
        ("mma-shape", "the operands of this mma differ in K: K and K + 1")
    ]


@pytest.mark.parametrize(
    ("packed", "columns", "words"),
    [(16, 4, None), (16, 3, "needs [64, 4]"), (15, 4, "a K that 4 divides, not 30")],
)
def test_sparse_tiles(packed, columns, words):
    b = IRBuilder("k")
    a, other = b.tensor("a", F16, [64, packed]), b.tensor("b", F16, [2 * packed, 64])
    meta = b.tensor("meta", U8, [64, columns])
    with b.parallel("block", 1):
        b.tile_mma(b.alloc(F32, [64, 64], "frag"), a, other, meta)
    found = [words in message for _, message in findings(b)]
    assert found == ([True] if words else [])


def test_register_counts_matter_only_where_they_are_acted_on():
    b = IRBuilder("k")
    with b.parallel("block", 1), b.parallel("group4", 2):
        b.emit("registers", count=100, direction="inc")
    assert findings(b, "sm_80") == []
    assert findings(b, "sm_90a") == [
        ("register-budget", "setmaxnreg cannot give a thread 100 registers")
    ]


def test_long_and_deep_kernels_do_not_exhaust_the_stack():
    b = IRBuilder("k", capture_loc=False)
    x = b.tensor("x", F32, ["N"])
    with b.parallel("block", 4) as (i,):
        index = i
        for n in range(1500):
            index = index + 1
            with b.scf_if(b.size("N") < n):
                b.exit()
        b.store(x, [index], 0.0)
    assert findings(b) == []
