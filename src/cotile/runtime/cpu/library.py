"""The native runtime library in this process: compiled once, cached, never unloaded."""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import llvmlite

from ...arch import CpuTarget, runnable_cpus
from ...backends.llvm.codegen import LoadedObject, load_object
from ...ir import KernelDef
from .. import cache
from .threads import follow_num_threads


@dataclass(frozen=True)
class _Object:
    binary: bytes
    exports: tuple[str, ...]


@dataclass(frozen=True)
class Library:
    """Loaded code, and the address of each function that it exports."""

    code: LoadedObject
    symbols: Mapping[str, int]

    def procedure(self, name: str) -> Callable[[int], None]:
        """An exported function that takes one integer or pointer and gives nothing."""
        return ctypes.PYFUNCTYPE(None, ctypes.c_uint64)(self.symbols[name])


_LOADED: dict[str, Library] = {}


def code_identity(cpu: CpuTarget) -> str:
    """What machine code depends on, besides its functions."""
    return f"{cpu!r} {cpu.triple} llvmlite {llvmlite.__version__}"


def _compile(functions: list[KernelDef], cpu: CpuTarget) -> _Object:
    from ...backends.llvm import print_module
    from ...backends.llvm.codegen import compile_object

    exports = tuple(each.name for each in functions if each.attrs.get("exported"))
    return _Object(compile_object(print_module(functions, cpu.triple), cpu), exports)


def load_library(
    name: str,
    build: Callable[[CpuTarget], list[KernelDef]],
    start: Callable[[Library], None] | None = None,
    symbols: Mapping[str, int] | None = None,
) -> Library:
    """The one copy in this process of the functions that `build` makes.

    `start` runs before anyone else can see the library. There is no lock for a fork to
    inherit: threads that race each load a copy, and all then use the first.
    """
    if name not in _LOADED:
        cpu = runnable_cpus()[0]
        key = cache.make_key("library", name, code_identity(cpu))
        compiled = cache.remember(key, _Object, lambda: _compile(build(cpu), cpu))
        code = load_object(compiled.binary, symbols)
        library = Library(code, {n: code.address(n) for n in compiled.exports})
        # Helper threads run this code while Python shuts down and frees its objects.
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(library))
        if start is not None:
            start(library)
        _LOADED.setdefault(name, library)
    return _LOADED[name]


def _build_runtime(cpu: CpuTarget) -> list[KernelDef]:
    from ...backends.cpu.native.library import build_library

    return build_library(cpu)


def _start_runtime(library: Library) -> None:
    library.procedure("cotile_init")(1)
    follow_num_threads(library.procedure("cotile_set_threads"))


def runtime_library() -> Library:
    """The library that `backends.cpu.abi` describes."""
    return load_library("runtime", _build_runtime, _start_runtime)
