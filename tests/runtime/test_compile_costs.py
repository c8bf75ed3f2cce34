"""What compiling saves itself, and that no user can tell."""

import gc
import pickle
import time

import numpy as np
import pytest
from support.kernels import SCALE

import cotile
from cotile.backends.cpu.abi import ENTRY
from cotile.backends.llvm.codegen import load_object
from cotile.runtime import open_backend
from cotile.runtime.cpu import routines
from cotile.runtime.cpu.library import runtime_library
from cotile.runtime.garbage import collecting_rarely


@pytest.fixture
def thresholds():
    before = gc.get_threshold()
    yield gc.set_threshold
    gc.set_threshold(*before)


def test_the_collector_gets_its_settings_back(thresholds):
    thresholds(500, 7, 9)
    with collecting_rarely():
        cotile.compile(SCALE, "sim")
        assert gc.get_threshold()[0] > 500
    with pytest.raises(cotile.CompileError):
        cotile.compile("__co__ void k(")
    assert gc.get_threshold() == (500, 7, 9)


@pytest.mark.parametrize("young", [0, 10**7])
def test_a_collector_that_is_off_or_patient_is_left_alone(thresholds, young):
    thresholds(young, 7, 9)
    with collecting_rarely():
        assert gc.get_threshold() == (young, 7, 9)


PRODUCT = """
__co__ void product(global f32 [M, K] a, global f32 [K, N] b, global f32 [M, N] c) {
  parallel {m, n} by [cdiv(M, 8), cdiv(N, 16)] : block {
    acc = mma.fill.f32 START;
    foreach k in [cdiv(K, 8)]
      mma.op.row.col acc, a.subspan(8, 8).at(m, k), b.subspan(8, 16).at(k, n);
    mma.store acc, c.subspan(8, 16).at(m, n);
  }
}
"""


def test_an_edited_kernel_finds_its_routines_compiled(monkeypatch):
    texts, compile_objects = [], routines.compile_objects
    a, b, c = (np.ones(shape, np.float32) for shape in ((9, 20), (20, 17), (9, 17)))
    cotile.compile(PRODUCT, defines={"START": "1.0f"})
    monkeypatch.setattr(
        routines,
        "compile_objects",
        lambda some, *rest: texts.extend(some) or compile_objects(some, *rest),
    )
    start = time.time_ns() % 10**6 + 2
    product = cotile.compile(PRODUCT, defines={"START": f"{start}.0f"}).product
    assert len(texts) == 1
    assert "noinline" not in texts[0]
    pickle.loads(pickle.dumps(product))(a, b, c)
    assert (c == start + 20).all()
    # What a user is given still links by itself.
    assert load_object(product.binary, runtime_library().symbols).address(ENTRY)


@pytest.mark.parametrize("target", ["sm_80", "gfx942"])
def test_a_kernels_texts_are_those_of_a_new_lowering(target):
    fresh = cotile.compile(SCALE, target).scale
    stored, backend = pickle.loads(pickle.dumps(fresh)), open_backend(target)
    for stage in ("asm", "low-ir", "llvm"):
        texts = {getattr(kernel, stage.replace("-", "_")) for kernel in (fresh, stored)}
        assert texts == {backend.emit(fresh.definition, stage)}
