"""Running kernels in the simulator alone, whatever the static checks say of them."""

from typing import NamedTuple

import cotile
from cotile import lang
from cotile.diagnostics import Diagnostic
from cotile.ir.arithmetic import dtype_of
from cotile.sim import Simulator

from .tensors import random


class Outcome(NamedTuple):
    error: Diagnostic | None
    warnings: list[Diagnostic]

    @property
    def codes(self):
        return [found.code for found in (self.error, *self.warnings) if found]


def kernels_of(text, **defines):
    return lang.read_text(text, "k.co", lang.Options(defines)).kernels


def static_arguments(kernel):
    types = (param.type for param in kernel.params)
    return [
        random(*type.shape, dtype=dtype_of(type.elem), seed=seed)
        for seed, type in enumerate(types)
    ]


def simulate(kernel, *arrays):
    """Without arrays, the kernel's tensors must have constant shapes."""
    warnings = []
    try:
        Simulator(kernel).run(arrays or static_arguments(kernel), warn=warnings.append)
    except cotile.Error as error:
        return Outcome(error.diagnostics[0], warnings)
    return Outcome(None, warnings)
