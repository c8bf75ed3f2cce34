"""What compiling saves itself, and that no user can tell."""

import gc
import pickle

import pytest
from support.kernels import SCALE

import cotile
from cotile.runtime import open_backend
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


@pytest.mark.parametrize("target", ["sm_80", "gfx942"])
def test_a_kernels_texts_are_those_of_a_new_lowering(target):
    fresh = cotile.compile(SCALE, target).scale
    stored, backend = pickle.loads(pickle.dumps(fresh)), open_backend(target)
    for stage in ("asm", "low-ir", "llvm"):
        texts = {getattr(kernel, stage.replace("-", "_")) for kernel in (fresh, stored)}
        assert texts == {backend.emit(fresh.definition, stage)}
