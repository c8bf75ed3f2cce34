"""Kernels as torch custom ops."""

import itertools

import pytest
import torch
from support.manual import blocks
from support.paths import ROOT

import cotile
from cotile import F32, I32, IRBuilder, PtrType, ops

pytestmark = pytest.mark.xdist_group("torch_compile")

SOURCE = """
__co__ void outer(global f32 [M, 2 * N] z, global f32 [M] x, global f32 [N] y,
                  f32 lambda, stream s) {
  parallel i by M : block
    foreach j in 2 * N z.at(i, j) = lambda * x.at(i) * y.at(j / 2);
}
__co__ auto halves(global f32 [N] x, int copies) {
  f32 [copies, 2, cdiv(N, 2)] r;
  parallel c by copies : block
    foreach {h, j} in [2, cdiv(N, 2)] r.at(c, h, j) = x.at(__min(2 * j + h, N - 1));
  return r;
}
__co__ auto first(int n) {
  s32 [n & 3] r;
  parallel i by (n & 3) : block r.at(i) = i;
  return r;
}
__co__ int signs(global f32 [N] x, global f32 [N] plus, global f32 [N] minus,
                 global f32 [K] spare, bool flip) {
  parallel i by N : block {
    plus.at(i) = flip ? -x.at(i) : x.at(i);
    minus.at(i) = -plus.at(i);
  }
  parallel i by K : block spare.at(i) = 1.0f;
  return N;
}
"""
NUMBERS = itertools.count()


@pytest.fixture(scope="module")
def module():
    return cotile.compile(SOURCE)


def register(kernel, **options):
    return ops.register_torch_op(f"tests::op{next(NUMBERS)}", kernel, **options)


def traced(function):
    return torch.compile(function, backend="aot_eager", fullgraph=True, dynamic=True)


def outer(x, y, scale):
    return scale * torch.outer(x, y.repeat_interleave(2))


def test_the_manual_with_inductor(monkeypatch, tmp_path):
    monkeypatch.chdir(ROOT)
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path))
    exec("\n".join(blocks("library/torch.md", "python")), {})


def test_written_tensors_are_mutated_in_a_graph(module):
    op = register(module.outer)

    def function(z, x, y):
        op(z, x + 1, y, lambda_=0.5)
        return z * 2

    compiled = traced(function)
    for m, n in (3, 4), (5, 7):
        z, x, y = torch.zeros(m, 2 * n), torch.randn(m), torch.randn(n)
        torch.testing.assert_close(compiled(z, x, y), outer(x + 1, y, 1))
        torch.testing.assert_close(z, outer(x + 1, y, 0.5))


def test_outputs_get_symbolic_shapes(module):
    op = register(module.outer, outputs=["z"])
    torch.library.opcheck(op, (torch.randn(3), torch.randn(4), 2.0))
    graphs = []

    def backend(graph, inputs):
        graphs.append(graph)
        return graph

    compiled = torch.compile(
        lambda x, y: op(x, y, 2.0), backend=backend, fullgraph=True, dynamic=True
    )
    for m, n in (3, 4), (5, 9):
        x, y = torch.randn(m), torch.randn(n)
        torch.testing.assert_close(compiled(x, y), outer(x, y, 2))
    assert len(graphs) == 1


def test_a_returned_buffer(module):
    op = register(module.halves)
    torch.library.opcheck(op, (torch.randn(7), 3))
    result = traced(lambda x: op(x, 2).sum(0))(torch.arange(5.0))
    assert result.tolist() == [[0, 4, 8], [2, 6, 8]]


def test_an_extent_that_has_no_symbolic_form(module):
    op = register(module.first)
    assert traced(lambda x: op(7) + x)(torch.tensor(1)).tolist() == [1, 2, 3]


def test_outputs_come_before_the_result(module):
    op = register(module.signs, outputs=["minus", "plus"])
    x, spare = torch.tensor([1.0, -2.0]), torch.zeros(3)
    minus, plus, count = traced(lambda x, spare: op(x, spare, True))(x, spare)
    assert (minus.tolist(), plus.tolist()) == ([1, -2], [-1, 2])
    assert (count.item(), count.dtype, spare.tolist()) == (2, torch.int32, [1, 1, 1])


def test_a_lane_kernel_takes_its_launch():
    b = IRBuilder("double")
    x, n = b.param("x", PtrType(F32)), b.param("n", I32)
    i = b.block_id_x() * b.block_dim_x() + b.thread_id_x()
    with b.scf_if(i < n):
        b.global_store(x, i, b.global_load(x, i, F32) * 2.0)
    kernel = cotile.compile(b.kernel, "gfx942", emulate=True).double
    op = register(kernel)

    def function(x):
        y = x + 1
        op(y, y.numel(), grid=[(y.numel() + 63) // 64], block=[64])
        return y

    assert (traced(function)(torch.ones(10, 10)) == 4).all()
    with pytest.raises(cotile.CompileError, match="do not decide the shape of 'x'"):
        register(kernel, outputs=["x"])


def test_kernels_by_device(module):
    x, y = torch.randn(3), torch.randn(4)
    op = register({"cpu": module.outer}, outputs=["z"])
    torch.testing.assert_close(op(x, y, 1.0), outer(x, y, 1))
    assert op(x.to("meta"), y.to("meta"), 1.0).shape == (3, 8)
    with pytest.raises(cotile.LaunchError, match="no device like cpu"):
        register({"cuda": module.outer}, outputs=["z"])(x, y, 1.0)
    with pytest.raises(cotile.CompileError, match="the kernels of one op differ"):
        register({"cpu": module.outer, "cuda": module.halves})


def test_bad_arguments(module):
    op = register(module.outer, outputs=["z"])
    with pytest.raises(cotile.LaunchError, match="'x' has 0 axes, but needs 1"):
        op(torch.tensor(1.0), torch.ones(2), 1.0)
    with pytest.raises(cotile.LaunchError, match="float64"):
        op(torch.ones(2).double(), torch.ones(2), 1.0)


def test_bad_registrations(module):
    with pytest.raises(cotile.CompileError, match="namespace::op"):
        ops.register_torch_op("outer", module.outer)
    with pytest.raises(cotile.CompileError, match="cannot register"):
        register(module)
    with pytest.raises(cotile.CompileError, match="writes no tensor called 'x'"):
        register(module.outer, outputs=["x"])
    with pytest.raises(cotile.CompileError, match="do not decide the shape of 'spare'"):
        register(module.signs, outputs=["spare"])


@pytest.mark.filterwarnings("error::UserWarning")
def test_operators_and_plain_kernels_run_between_graphs():
    kernel, graphs = cotile.compile(SOURCE, "sim").halves, []

    def backend(graph, inputs):
        graphs.append(graph)
        return graph

    def function(x):
        return kernel(ops.softmax(x + 1, -1) * 2, 1) - 1

    x = torch.randn(6)
    expected = 2 * torch.softmax(x, -1).reshape(1, 3, 2).mT - 1
    torch.testing.assert_close(torch.compile(function, backend=backend)(x), expected)
    assert len(graphs) == 3
