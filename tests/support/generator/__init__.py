"""Seeded kernels that are valid and free of races, for comparing two targets.

Whatever is summed is a small whole number, so every order of a sum, with or without
FMA, gives the same result and outputs can be compared exactly.
"""

import numpy as np

import cotile
from cotile.arch import runnable_cpus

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
    """Where `sim` and `cpu` differ. The seed chooses the instruction set."""
    cpus = runnable_cpus()
    native = cotile.compile(program.kernel, cpu=cpus[program.seed % len(cpus)].name)
    return program.differences(cotile.compile(program.kernel, "sim").k, native.k)
