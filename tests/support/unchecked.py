"""Compiling past the static checks, to test a back end on what they refuse."""

from cotile.runtime import open_backend
from cotile.runtime.module import Kernel


def compile_unchecked(kernel, target="cpu"):
    backend = open_backend(target)
    return Kernel(kernel, backend.compile(kernel), backend)
