"""Generating the machine code of several modules at once.

llvmlite lets one thread at a time into LLVM. Modules that share no context and no
target machine need no such lock, so the one long call goes around it.
"""

from __future__ import annotations

import ctypes
import os
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

from llvmlite.binding import ffi

from ...arch.cpu import CpuTarget
from .codegen import compile_object, new_machine, optimised

# A fork waits for this, and then for llvmlite's lock, which `codegen` registered first.
_BUSY = threading.Lock()
os.register_at_fork(
    before=_BUSY.acquire, after_in_parent=_BUSY.release, after_in_child=_BUSY.release
)


def _compile_unlocked(text: str, cpu: CpuTarget) -> bytes:
    emit = ffi.lib._lib.LLVMPY_TargetMachineEmitToMemory
    with (
        new_machine(cpu) as machine,
        optimised(text, machine) as module,
        ffi.OutputString() as error,
    ):
        buffer = emit(machine, module, 1, error)
        if not buffer:
            raise RuntimeError(str(error))
    start, size = ffi.lib.LLVMPY_GetBufferStart, ffi.lib.LLVMPY_GetBufferSize
    try:
        return ctypes.string_at(start(buffer), size(buffer))
    finally:
        ffi.lib.LLVMPY_DisposeMemoryBuffer(buffer)


def compile_objects(texts: Sequence[str], cpu: CpuTarget, threads: int) -> list[bytes]:
    """What `compile_object` gives for each text."""
    if min(threads, len(texts)) > 1:
        # No thread can be started once Python shuts down, or beyond the system's limit.
        with suppress(RuntimeError), _BUSY, ThreadPoolExecutor(threads) as pool:
            return list(pool.map(partial(_compile_unlocked, cpu=cpu), texts))
    return [compile_object(text, cpu) for text in texts]
