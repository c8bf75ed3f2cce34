"""Running a file's `main()` in this process."""

from __future__ import annotations

import ctypes
import os
import sys
from collections.abc import Callable, Sequence

from ..module import Kernel
from .bindings import Binding, Reporter, bind_kernel
from .library import load_library
from .source import HostSource

_libc = ctypes.CDLL(None)


def prepare_main(
    source: HostSource, kernels: Sequence[Kernel], report: Reporter
) -> Callable[[Sequence[str]], int]:
    """Build and load the C++, and give a function from `argv` to the exit status.

    `kernels` are in the source's order. The C++ owns the process while it runs: a
    failed launch or check, or `exit`, ends it.
    """
    bindings = [bind_kernel(k, report, on_gpu=bool(source.arch)) for k in kernels]
    library = load_library(source).handle
    slot = ctypes.c_void_p.in_dll(library, "cotile_kernels")

    def main(argv: Sequence[str]) -> int:
        table = (Binding * len(bindings))(*bindings)
        words = (ctypes.c_char_p * (len(argv) + 1))(*map(os.fsencode, argv), None)
        environment = ctypes.c_void_p.in_dll(_libc, "environ")
        sys.stdout.flush()
        slot.value = ctypes.addressof(table)
        try:
            status: int = library.main(len(argv), words, environment)
        finally:
            slot.value = None
        library.cotile_flush()
        return status & 0xFF

    return main
