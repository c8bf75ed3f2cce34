"""Repeated calls of an operator, which native code replays."""

import pickle
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import pytest
import torch
from support.library import normal

import cotile
from cotile import ops
from cotile.kernels.spec import Recipe, SourceSpec
from cotile.ops.call import Call
from cotile.ops.shortcut import with_shortcut

SOURCE = """
__co__ void axpy(f32 alpha, global f32 [N] x, global f32 [N] y, global f32 [N] z) {
  parallel i by N : block {
    assert(x.at(i) != 13.0f, "unlucky");
    z.at(i) = alpha * x.at(i) + y.at(i);
  }
}
"""
libraries = pytest.mark.parametrize("wrap", [np.asarray, torch.from_numpy])


@dataclass(frozen=True)
class AxpySpec(SourceSpec):
    file: str

    def check(self, arch):
        assert arch in ("cpu", "sim")

    def recipe(self, arch):
        return Recipe(self.file, {})


@pytest.fixture(scope="module")
def spec(tmp_path_factory):
    file = tmp_path_factory.mktemp("shortcut") / "axpy.co"
    file.write_text(SOURCE)
    return AxpySpec(str(file))


@pytest.fixture
def twice(spec):
    """`2 * alpha * x + y` in two launches. `runs` counts the runs of its Python."""

    def function(x, y, alpha=1.0, *, mode="plain", out=None):
        operator.runs += 1
        call = Call("twice", out, x=x, y=y)
        x, y = (tensor.reshape(-1) for tensor in call.tensors)
        between, z = call.empty(x.shape, "f32"), call.output(x.shape, "f32")
        call.run(spec, alpha, x, y, between)
        if mode == "doubled":
            call.touches_data()
            between *= 2
        call.run(spec, alpha, x, between, y if mode == "in place" else z)
        return call.finish(z)

    operator = with_shortcut(function)
    operator.runs = 0
    return operator


def check(operator, x, y, alpha=1.0, **keywords):
    expected = (2 * alpha * np.asarray(x) + np.asarray(y)).reshape(-1)
    result = operator(x, y, alpha, **keywords)
    assert type(result) is type(x)
    np.testing.assert_allclose(np.asarray(result), expected, atol=1e-5)


@libraries
def test_new_tensors_of_one_signature_run_no_python(twice, wrap):
    for seed in range(8):
        whole = wrap(normal(4, 10, seed=seed))
        check(twice, whole[seed % 3], whole[3], mode="plain")
    assert twice.runs <= 3


@libraries
def test_every_part_of_the_signature_counts(twice, wrap):
    x, y = wrap(normal(20)), wrap(normal(20, seed=1))
    for _ in range(4):
        check(twice, x[:10], x[:10])
        check(twice, x[:10], y[:10])
        check(twice, x[::2], y[:10])
        check(twice, x[:9], y[:9])
        for alpha in 2.0, 3, True:
            check(twice, x[:10], y[:10], alpha)
    assert twice.runs <= 15
    with pytest.raises(cotile.LaunchError):
        twice(x[:10], wrap(np.zeros(10, np.int32)), 1.0)


def test_what_a_script_cannot_repeat_stays_right(twice):
    for seed in range(4):
        x, y = normal(3, 4, seed=seed), normal(4, 3, seed=seed)
        check(twice, x.T, y)
        check(twice, x, x[:, ::-1])
        check(twice, x[0], y[:, 0], out=np.empty(4, np.float32))
        doubled = twice(x[1], x[2], mode="doubled")
        np.testing.assert_allclose(doubled, 3 * x[1] + 2 * x[2], atol=1e-5)
        expected = 2 * x[0] + x[1]
        twice(x[0], x[1], mode="in place")
        np.testing.assert_allclose(x[1], expected, atol=1e-5)
    assert twice.runs == 20


def test_a_failure_is_explained(twice):
    x = normal(5)
    for _ in range(4):
        check(twice, x, x)
    x[3] = 13
    with pytest.raises(cotile.LaunchError, match="unlucky"):
        twice(x, x, 1.0)


def test_gradients_negated_views_and_targets_are_noticed(twice):
    x, y = torch.randn(5), torch.nn.Parameter(torch.randn(5))
    with torch.no_grad():
        for _ in range(5):
            assert not twice(x, y).requires_grad
    assert twice.runs <= 3
    assert twice(x, y).requires_grad
    y = y.detach()
    torch.testing.assert_close(twice(torch._neg_view(x), y), y - 2 * x)
    twice.runs = 0
    with ops.on_target("sim"):
        twice(x, y)
    assert twice.runs == 1


def test_a_change_of_threads_chooses_kernels_anew(twice):
    x = normal(5)
    for _ in range(4):
        check(twice, x, x)
    cotile.set_num_threads(cotile.get_num_threads())
    check(twice, x, x)
    assert twice.runs == 3


@libraries
def test_no_reference_is_kept(twice, wrap):
    x, y = wrap(normal(5)), wrap(normal(5, seed=1))
    counts = sys.getrefcount(x), sys.getrefcount(y)
    results = [twice(x, y) for _ in range(6)]
    assert (sys.getrefcount(x), sys.getrefcount(y)) == counts
    assert sys.getrefcount(results[5]) == sys.getrefcount(results[0])


def test_threads_share_scripts(twice):
    def work(seed):
        for size in range(1, 300):
            check(twice, normal(size % 7 + 1, seed=seed), normal(size % 7 + 1))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    assert twice.runs < 100


def test_a_result_keeps_its_memory_format():
    x = torch.randn(2, 3, 4, 5).contiguous(memory_format=torch.channels_last)
    for value in x, x.numpy():
        for _ in range(4):
            result = torch.as_tensor(ops.relu(value))
            assert result.stride() == x.stride() and torch.equal(result, x.relu())


def test_an_operator_can_be_pickled():
    assert pickle.loads(pickle.dumps(ops.softmax)) is ops.softmax


@pytest.mark.parametrize("wrap", [np.array, torch.tensor])
def test_a_tensor_that_stands_for_a_number_is_read_anew(wrap):
    x = normal(4, 4)
    for axis in (0, 0, 0, 1):
        np.testing.assert_allclose(ops.sum(x, wrap(axis)), x.sum(axis), atol=1e-5)
