"""torch tensors, and those that speak only DLPack."""

import sys

import numpy as np
import pytest
from support.commands import run_script
from support.kernels import ADD, DUPLICATE, kernel_of
from support.tensors import poisoned, random

import cotile

pytestmark = pytest.mark.xdist_group("torch")


@pytest.fixture(scope="module")
def torch():
    return pytest.importorskip("torch")


@pytest.fixture(params=["native", "python"])
def wrap(request, torch):
    """Plain tensors take the native call path, and subclasses the Python one."""

    class Subclass(torch.Tensor):
        pass

    kernel_of(ADD)(*torch.zeros(3, 1, 1))
    return lambda x: x if request.param == "native" else x.as_subclass(Subclass)


class Exporter:
    def __init__(self, tensor, device=None):
        self.tensor, self.device = tensor, device

    def __dlpack__(self, **options):
        return self.tensor.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.device or self.tensor.__dlpack_device__()


class OldExporter(Exporter):
    def __dlpack__(self):
        return self.tensor.__dlpack__()


def test_strided_tensors_are_shared(torch, wrap):
    a, b = torch.rand(7, 5).T, torch.rand(1, 7).expand(5, 7)
    whole = torch.zeros(6, 14)
    kernel_of(ADD)(wrap(a), wrap(b), wrap(whole[1:, 1::2]))
    assert torch.equal(whole[1:, 1::2], a + b)
    assert not whole[0].any()
    assert not whole[:, ::2].any()


@pytest.mark.parametrize(
    ("name", "dtype"),
    [("bf16", "bfloat16"), ("f8_e4m3", "float8_e4m3fn"), ("s8", "int8")],
)
@pytest.mark.parametrize("rows", [3, 0])
def test_a_result_is_a_torch_tensor(torch, wrap, name, dtype, rows):
    x = (torch.rand(rows, 5) * 9).to(getattr(torch, dtype))
    y = kernel_of(DUPLICATE, T=name)(wrap(x))
    assert (type(y), y.dtype) == (torch.Tensor, x.dtype)
    assert torch.equal(y.float(), x.float())


def test_a_lazily_negated_tensor(torch, wrap):
    negated = torch.complex(torch.rand(2, 3), torch.rand(2, 3)).conj().imag
    assert negated.is_neg()
    c = torch.empty(2, 3)
    kernel_of(ADD)(wrap(negated), wrap(negated), c)
    assert torch.equal(c, negated * 2)
    with pytest.raises(cotile.LaunchError, match="'c' is a lazily negated"):
        kernel_of(ADD)(c, c, wrap(negated))


def test_gradients(torch):
    weight, c = torch.nn.Parameter(torch.ones(2, 2)), torch.empty(2, 2)
    kernel_of(ADD)(weight, weight, c)
    with pytest.raises(cotile.LaunchError, match="'c' requires a gradient"):
        kernel_of(ADD)(c, c, weight)
    assert (weight == 1).all()
    with torch.no_grad():
        kernel_of(ADD)(c, c, weight)
    assert (weight == 4).all()


def test_autograd_learns_that_a_saved_tensor_changed(torch, wrap):
    saved, other = torch.ones(2, 2), torch.ones(2, 2)
    loss = (torch.ones(2, 2, requires_grad=True) * saved).sum()
    kernel_of(ADD)(other, other, wrap(saved))
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_inference_mode(torch, wrap):
    with torch.inference_mode():
        a, c = torch.ones(2, 2), torch.empty(2, 2)
        kernel_of(ADD)(wrap(a), wrap(a), wrap(c))
    assert (c == 2).all()


def without_storage(tensor):
    tensor.untyped_storage().resize_(0)
    return tensor


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda x: x.to("meta"), "is on the device meta"),
        (lambda x: x.to_sparse(), "is a sparse"),
        (lambda x: x.double(), "holds float64"),
        (lambda x: x.cfloat().conj(), "holds complex64"),
        (without_storage, "has no memory"),
        (lambda x: without_storage(x.repeat(2, 1)[2:]), "has no memory"),
    ],
)
def test_tensors_that_cannot_be_read(torch, spoil, words):
    good = torch.ones(2, 2)
    kernel_of(ADD)(good, good, good.clone())
    with pytest.raises(cotile.LaunchError, match=f"'b' {words}"):
        kernel_of(ADD)(good, spoil(good.clone()), good.clone())


@pytest.mark.parametrize("export", [Exporter, OldExporter])
def test_dlpack(export):
    a, c = random(4, 12)[::-1, 1::2], poisoned(4, 6)
    references = sys.getrefcount(a)
    kernel_of(ADD)(export(a), export(a), export(c))
    np.testing.assert_array_equal(c, 2 * a)
    assert sys.getrefcount(a) == references


def test_narrow_floats_through_dlpack(torch):
    x = torch.rand(3, 4).bfloat16()
    y = kernel_of(DUPLICATE, T="bf16")(Exporter(x))
    np.testing.assert_array_equal(y.astype(np.float32), x.float().numpy())


def test_a_result_goes_to_the_namespace_of_the_argument():
    class Array(Exporter):
        def __array_namespace__(self):
            return Array

        @staticmethod
        def from_dlpack(value):
            return Array(np.from_dlpack(value))

    y = kernel_of(DUPLICATE, T="f32")(Array(random(2, 3)))
    np.testing.assert_array_equal(y.tensor, random(2, 3))


def test_dlpack_refusals():
    a, frozen = random(2, 2), random(2, 2)
    frozen.flags.writeable = False
    for c, words in [
        # Before NumPy 2.1, the export itself fails.
        (Exporter(frozen), "(is read-only|cannot be exported.*readonly)"),
        (OldExporter(frozen), "cannot be exported"),
        (Exporter(a, device=(2, 0)), "is on the device"),
        (Exporter(a.astype(np.complex64)), "holds the 64-bit DLPack type 5"),
    ]:
        with pytest.raises(cotile.LaunchError, match=f"'c' {words}"):
            kernel_of(ADD)(a, a, c)


def test_torch_is_never_imported():
    script = """
        import sys, numpy as np, cotile
        x = np.ones((1, 1), np.float32)
        cotile.compile(sys.argv[1]).add(x, x.view(np.recarray), x)
        print(x.item(), "torch" in sys.modules)
    """
    assert run_script(script, ADD) == "2.0 False\n"
