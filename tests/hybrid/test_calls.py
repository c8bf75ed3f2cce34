"""`call`, from kernels that Python launches."""

import ml_dtypes
import numpy as np
import pytest
from support.hosts import PROGRAMS, line_of

import cotile

CALLS = PROGRAMS / "calls.co"


@pytest.fixture(scope="module")
def module():
    return cotile.load(CALLS)


def test_a_template_takes_tiles(module):
    x = np.arange(32, dtype=np.float32).reshape(8, 4).T
    y = np.zeros((4, 8), np.float32)
    module.tiles(x, y)
    np.testing.assert_array_equal(y, -3 * x)


def test_scalars_keep_their_types(module):
    out = np.zeros(2, np.float16)
    module.scalars(out, 1.5, ml_dtypes.bfloat16(256), 0.25, -100)
    assert out.tolist() == [1.5, 1.5 * 1.5 + 256 + 0.25 - 100]


def test_thread_and_block_numbers(module):
    out = np.zeros((3, 2, 64, 6), np.int32)
    module.places(out)
    i, j, thread = np.indices((3, 2, 64))
    wanted = np.stack(np.broadcast_arrays(thread, 64, i, j, 3, 2), -1)
    np.testing.assert_array_equal(out, wanted)


def test_shuffles_votes_and_barriers(module):
    x = np.random.default_rng(0).integers(0, 1000, (5, 64), np.int32)
    out = np.zeros((5, 64, 7), np.int32)
    module.meet(x, out)
    thread, warps = np.arange(64), x.reshape(5, 2, 32)
    votes = ((warps % 3 == 0) << np.arange(32)).sum(-1).astype(np.int32)
    wanted = [
        warps.sum(-1).repeat(32, 1),
        x[:, thread // 8 * 8 + 3],
        x[:, np.where(thread % 16 < 2, thread, thread - 2)],
        x[:, np.where(thread % 32 > 26, thread, thread + 5)],
        votes.repeat(32, 1),
        np.where(thread < 32, 2, 1),
        x[:, ::-1],
    ]
    np.testing.assert_array_equal(out, np.stack(np.broadcast_arrays(*wanted), -1))


def test_atomics_and_math(module):
    whole, real = np.zeros(5, np.int32), np.zeros(1, np.float32)
    module.atomics(whole, real)
    values = np.arange(3200)
    xor = np.bitwise_xor.reduce(values)
    assert whole.tolist() == [values.sum(), 3199, -3199, xor, 6400]
    assert real.tolist() == [1600]


@pytest.mark.parametrize(
    ("how", "reason"),
    [
        (1, f"{CALLS}:{line_of(CALLS, 'it is one')}: assertion failed: it is one"),
        (2, "it is two"),
        (3, "it called __trap()"),
    ],
    ids=["assertion", "exception", "trap"],
)
def test_a_failing_function_fails_only_its_launch(module, how, reason):
    with pytest.raises(cotile.LaunchError) as caught:
        module.fail(how)
    (found,) = caught.value.diagnostics
    assert found.message == f"the call of 'object' failed: {reason}"
    assert found.location.line == line_of(CALLS, "call object")
    module.fail(0)


def test_a_deadlock_in_cpp_is_reported(module):
    with pytest.raises(cotile.LaunchError, match="deadlock"):
        module.deadlock()
    test_shuffles_votes_and_barriers(module)


def test_a_file_has_one_set_of_cpp_variables(module):
    out = np.zeros(1, np.int32)
    module.count(out)
    first = out[0]
    cotile.load(CALLS).count(out)
    assert out[0] == first + 1
