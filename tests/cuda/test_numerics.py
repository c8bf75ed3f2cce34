"""The PTX instructions that carry the numerical contract."""

import pytest

from cotile import ir
from cotile.arch.nvidia import NVIDIA_GPUS
from cotile.backends.nvidia.codegen import finish_devices
from cotile.backends.nvidia.ptx import pack
from cotile.ir import BF16, F16, F32, IRBuilder

FP8 = (ir.FP8E4M3, ir.BF8E5M2)


def ptx_of(compute):
    b = IRBuilder("short")
    b.kernel.attrs["exported"] = True
    out, x, y = b.param("out", ir.PTR), b.param("x", F32), b.param("y", F32)
    b.ptr_store(out, compute(b, x, y))
    return finish_devices([b.kernel], NVIDIA_GPUS["sm_90a"]).ptx()


@pytest.mark.parametrize("type", [F16, BF16, *FP8], ids=str)
def test_a_pair_takes_one_conversion_even_after_a_round_trip(type):
    def through_cells(b, *values):
        cells = [b.var(b.cast(b.cast(value, type), F32)) for value in values]
        return pack(b, [b.cast(b.get(cell), type) for cell in cells])

    def as_a_vector(b, x, y):
        return b.cast(b.vec_insert(b.spread(x, 2), y, 1), type)

    for compute in (through_cells, as_a_vector):
        (conversion,) = (word for word in ptx_of(compute).split() if "cvt." in word)
        assert conversion.endswith("x2.f32")


def test_softmax_needs_one_instruction_for_its_maximum_and_its_exponential():
    text = ptx_of(lambda b, x, y: b.math("exp2", x - b.max(x, y)))
    found = [word for word in text.split() if word.endswith(".f32") and word[0] != "."]
    assert found == ["max.NaN.f32", "sub.f32", "ex2.approx.f32"]
