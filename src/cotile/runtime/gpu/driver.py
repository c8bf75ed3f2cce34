"""A driver table as Python sees it."""

from __future__ import annotations

import ctypes
import os
from collections.abc import Callable

from ...arch import CpuTarget
from ...backends.gpu.host.abi import LINK
from ...diagnostics import Diagnostic, LaunchError
from ...ir import KernelDef
from ..cpu.library import Library, load_library, runtime_library
from .vendors import Vendor


class Driver:
    """`table` is the address of a `DRIVER`, which is valid while this object lives.

    `copier` is the machine code that the table points to, if any.
    """

    # Whether calls may bypass `holds` and `run`.
    is_native = True

    def __init__(self, table: int, *, copier: bytes | None = None) -> None:
        self.table, self._copier_code = table, copier

    def holds(self, address: int) -> bool:
        """Whether it can reach a tensor that is said to be on a GPU."""
        return True

    def run(self, enter: Callable[[], object]) -> list[Diagnostic | BaseException]:
        """Make one call of a kernel's entry, and give the driver's own findings."""
        enter()
        return []


def _build_host(cpu: CpuTarget) -> list[KernelDef]:
    from ...backends.gpu.host.native import build_library

    return build_library(cpu)


def host_library() -> Library:
    """What the host code of GPU kernels calls, besides the CPU's library."""
    return load_library("gpu", _build_host, symbols=runtime_library().symbols)


def driver_path(vendor: Vendor) -> bytes:
    """The driver library that the user has named, or nothing."""
    return os.fsencode(os.environ.get(vendor.variable, ""))


def connect(
    vendor: Vendor, library: Library, path: bytes, copier: bytes | None = None
) -> Driver:
    """A new table of `library` over the driver `path`. Raises `LaunchError`."""
    prototype = ctypes.CFUNCTYPE(*[ctypes.c_char_p] * 4)
    function = prototype(library.symbols[f"cotile_{vendor.api}_connect"])
    link = ctypes.create_string_buffer(LINK.size)
    if reason := function(link, path, copier):
        raise LaunchError(
            Diagnostic(
                "no-driver",
                f"cannot use {vendor.name}'s driver: {reason.decode(errors='replace')}",
                hint=f"run on a machine with an {vendor.name} GPU and "
                f"{vendor.requirement}, or without one by emulate=True or --emulate",
            )
        )
    return Driver(*LINK.unpack(link.raw, "driver"), copier=copier)
