"""Files of low IR: of a kernel, and of the library that kernels link to."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from ..diagnostics import CompileError, Diagnostic
from .targets import Backend, Code

if TYPE_CHECKING:
    from ..ir import KernelDef
    from ..ir.file import LowFile


def _require_code(backend: Backend[Code]) -> None:
    if not hasattr(backend, "low_file"):
        message = "the target sim interprets the IR, and has no stage 'low-ir'"
        hint = "ask for the stage 'ir', or choose a target that makes code"
        raise CompileError(Diagnostic("bad-option", message, hint=hint))


def kernel_file(
    backend: Backend[Code], kernel: KernelDef, open: str | Iterable[str] = ()
) -> LowFile:
    """`open` names sizes and integer parameters. In one text, commas part them."""
    _require_code(backend)
    names = [n.strip() for n in open.split(",")] if isinstance(open, str) else [*open]
    file: LowFile = backend.low_file(kernel, names)  # type: ignore[attr-defined]
    return file


def runtime_file(backend: Backend[Code]) -> LowFile:
    """The module `host` is all that a CPU kernel calls, but for the C library.

    A GPU kernel also needs `gpu` and `driver`, and on AMD's the device code `copier`.
    """
    _require_code(backend)
    file: LowFile = backend.runtime_file()  # type: ignore[attr-defined]
    return file
