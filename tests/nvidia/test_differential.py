"""Seeded programs leave the same results in the emulator and in the simulator.

`COTILE_TEST_SEEDS` sets how many.
"""

import os

import pytest
from support.emulation import TARGETS
from support.generator import Program

from cotile.runtime import Kernel, open_backend


@pytest.mark.parametrize("seed", range(int(os.environ.get("COTILE_TEST_SEEDS", 30))))
def test_generated_programs(seed):
    program = Program(seed)
    kernel = program.kernel
    clustered = any(op.attrs.get("cluster", 1) > 1 for op in kernel.body.walk())
    target = "sm_90a" if clustered else TARGETS[seed % 2]
    backends = open_backend("sim"), open_backend(target, emulate=True)
    calls = (Kernel(kernel, backend.compile(kernel), backend) for backend in backends)
    assert program.differences(*calls) == []
