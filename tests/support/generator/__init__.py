"""Seeded kernels that are valid and free of races, for comparing two targets.

Whatever is summed is a small whole number, so every order of a sum, with or without
FMA, gives the same result and outputs can be compared exactly.
"""

import numpy as np

from cotile.arch import runnable_cpus
from cotile.checks import check_kernel
from cotile.ir import verify
from cotile.runtime import Kernel, open_backend

from .arrays import make_array
from .threads import Threads


class Program:
    """`kernel` is called `k`."""

    def __init__(self, seed):
        self.seed = seed
        writer = Threads(seed)
        writer.launches()
        self.kernel, self._wanted = writer.b.kernel, writer.wanted

    def arguments(self):
        """New arrays, with the same contents and strides each time."""
        generator = np.random.default_rng(self.seed)
        return [make_array(generator, *wanted) for wanted in self._wanted]

    def differences(self, one, other):
        """Run two callables of the kernel, and describe where their outputs differ."""
        first, second = self.arguments(), self.arguments()
        one(*first)
        other(*second)
        found = []
        for param, a, b in zip(self.kernel.params, first, second, strict=True):
            if a.dtype.kind not in "iu":
                a, b = a.astype(np.float64), b.astype(np.float64)
            for index in np.argwhere((a != b) & ((a == a) | (b == b)))[:1].tolist():
                at = tuple(index)
                found.append(f"{param.name}{index}: {a[at]} and {b[at]}")
        return found


def compare_with_cpu(program):
    """Where `sim` and `cpu` differ. The seed chooses the instruction set.

    The static checks may object to a tile that lies wholly outside, and no more.
    """
    kernel, cpus = program.kernel, runnable_cpus()
    verify(kernel)
    errors = [found for found in check_kernel(kernel) if found.severity == "error"]
    backends = (
        open_backend("sim"),
        open_backend("cpu", cpu=cpus[program.seed % len(cpus)].name),
    )
    calls = (Kernel(kernel, backend.compile(kernel), backend) for backend in backends)
    wrong = [str(error) for error in errors if error.code != "tile-outside"]
    return wrong + program.differences(*calls)
