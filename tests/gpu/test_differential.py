"""Seeded programs leave the same results in the emulators and in the simulator.

`COTILE_TEST_SEEDS` sets how many.
"""

import os

import pytest
from support.emulation import TARGETS
from support.generator import Program

from cotile.arch import AMD_GPUS
from cotile.runtime import Kernel, open_backend

pytestmark = pytest.mark.filterwarnings("ignore::cotile.KernelWarning")

SEEDS = range(int(os.environ.get("COTILE_TEST_SEEDS", 30)))


def emulate(program, target):
    """Compare with the simulator, and give the emulated kernel."""
    kernel = program.kernel
    backends = open_backend("sim"), open_backend(target, emulate=True)
    calls = [Kernel(kernel, backend.compile(kernel), backend) for backend in backends]
    assert program.differences(*calls) == []
    return calls[1]


@pytest.mark.parametrize("seed", SEEDS)
def test_generated_programs_on_nvidia(seed):
    program = Program(seed)
    clustered = any(op.attrs.get("cluster", 1) > 1 for op in program.kernel.body.walk())
    emulate(program, "sm_90a" if clustered else TARGETS[seed % 2])


@pytest.mark.parametrize("seed", SEEDS)
def test_generated_programs_on_amd(seed):
    """The chips take turns, and each kernel is linked as well."""
    target = list(AMD_GPUS)[seed % len(AMD_GPUS)]
    assert emulate(Program(seed), target).binary.startswith(b"\x7fELF")
