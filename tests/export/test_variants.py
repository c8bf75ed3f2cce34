"""Choosing among instruction sets."""

import ctypes
from dataclasses import replace

import numpy as np
import pytest
from support.exports import FILL, failure, load_afresh

import cotile
from cotile.arch import runnable_cpus
from cotile.arch.cpu import CPUS
from cotile.exporter import features


def chosen(folder, name):
    function = ctypes.CDLL(str(folder / f"lib/lib{name}.so"))[f"{name}_cpu_variant"]
    function.restype = ctypes.c_char_p
    return function()


def test_a_library_chooses_what_the_jit_would(awkward):
    assert chosen(awkward, "odd").decode() == runnable_cpus()[0].name


def test_each_variant_runs_here_if_and_only_if_llvm_says_so(awkward):
    x = np.ones((2, 3), np.float32)
    for cpu in CPUS.values():
        if cpu in runnable_cpus():
            cotile.load(awkward, cpu=cpu.name).scale(x, y := np.zeros_like(x), 2)
            assert (y == 2).all()
        elif cpu.machine == runnable_cpus()[0].machine:
            scale = cotile.load(awkward, cpu=cpu.name).scale
            assert failure(scale, x, x.copy(), 2).code == "unsupported-cpu"


@pytest.mark.parametrize("lacking", ["instruction", "state"])
def test_a_processor_that_can_run_nothing_gets_an_error(tmp_path, monkeypatch, lacking):
    """The bits that are asked for are reserved, so no machine has them."""
    if lacking == "instruction":
        monkeypatch.setitem(features.BITS[1, 0, 2], 16, "future")
        monkeypatch.setitem(CPUS, "avx2", replace(CPUS["avx2"], marks=("future",)))
    else:
        monkeypatch.setitem(features._STATE, "avx", 1 << 30)
    cotile.export(FILL, tmp_path, cpus="avx2")
    assert chosen(tmp_path, "kernels") is None
    x = np.zeros(3, np.int32)
    for choice in (None, "avx2"):
        found = failure(load_afresh(tmp_path, choice).fill, x)
        assert found.code == "unsupported-cpu" and "holds avx2" in found.hint
    cotile.export(FILL, tmp_path, cpus=["sse4", "avx2"])
    assert not x.any()
    load_afresh(tmp_path).fill(x)
    assert x.all()


def test_every_feature_has_its_bit():
    for cpu in CPUS.values():
        assert bool(features.cpuid_masks(cpu)) == (cpu.machine == "x86_64")
    assert features.saved_state(CPUS["avx512"]) == 0xE6
    assert features.saved_state(CPUS["sse4"]) == 0
