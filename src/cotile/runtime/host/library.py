"""A file's C++ as a shared library in this process, built through the disk cache."""

from __future__ import annotations

import ctypes
import os
import re
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ...arch import AMD_GPUS
from ...diagnostics import Diagnostic, LaunchError, Location
from .. import cache
from ..files import digest_file, settled
from .compiler import HEADERS, Compiler, find_compiler, workspace
from .source import HostSource

_PROLOGUE = "#include <cotile/loaded.h>\n"
_DEVICE_PROLOGUE = "#include <cotile/device.h>\n"
_TO_PTX = ("-ptx", "-rdc=true")
_TO_BITCODE = (
    *("--offload-device-only", "--no-gpu-bundle-output"),
    *("-fgpu-rdc", "-emit-llvm", "-c", "-g0"),
)
_SETTINGS = (
    *("ROCM_PATH", "CPATH", "CPLUS_INCLUDE_PATH", "LIBRARY_PATH"),
    *("NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS"),
)


@dataclass(frozen=True)
class _Binary:
    """`headers` holds the digest of each of the user's files that it includes."""

    content: bytes
    headers: tuple[tuple[Path, str], ...]

    def is_current(self) -> bool:
        return all(digest_file(path) == digest for path, digest in self.headers)


@dataclass(frozen=True)
class HostLibrary:
    """It is never unloaded. `thunks` has the address of each call's thunk."""

    binary: _Binary
    handle: ctypes.CDLL
    thunks: Mapping[str, int]


# The kernels of one file share its C++ variables, so it is loaded once.
_LOADED: dict[str, HostLibrary] = {}


def _included(rule: str) -> list[Path]:
    """The prerequisites of a Makefile rule, after the first."""
    words = re.findall(r"(?:\\[ #]|\S)+", rule.replace("\\\n", " ").partition(": ")[2])
    names = (re.sub(r"\\([ #])", r"\1", word).replace("$$", "$") for word in words[1:])
    paths = (Path(name).absolute() for name in names)
    return [path for path in paths if set(HEADERS).isdisjoint(path.parents)]


def _make(
    source: HostSource, compiler: Compiler, cpp: Path, words: list[str], *, link: bool
) -> _Binary:
    product, rule = cpp.with_suffix(".out"), cpp.with_suffix(".d")
    files = ["-MMD", "-MF", str(rule), str(cpp), "-o", str(product)]
    compiler.run(source, [*words, *files], link=link)
    headers = _included(os.fsdecode(rule.read_bytes()))
    return _Binary(product.read_bytes(), tuple((h, digest_file(h)) for h in headers))


def _compile_device(source: HostSource, compiler: Compiler) -> _Binary:
    with workspace(_DEVICE_PROLOGUE + source.text) as cpp:
        words = [*_TO_PTX]
        if source.arch in AMD_GPUS:
            # Clang passes -MF to the host's half alone.
            rule = "-dependency-file", str(cpp.with_suffix(".d")), "-MT", "device"
            words = [*_TO_BITCODE, *(w for word in rule for w in ("-Xclang", word))]
        return _make(source, compiler, cpp, words, link=False)


def _compile(source: HostSource, compiler: Compiler) -> _Binary:
    with workspace(_PROLOGUE + source.text) as cpp:
        exports = cpp.with_suffix(".map")
        # All else stays private, so that two files' names can never meet.
        names = "; ".join(["main", "cotile_kernels", "cotile_flush", *source.thunks])
        exports.write_text(f"{{ global: {names}; local: *; }};\n")
        words = ["-shared", "-Wl,-z,defs", "-Xlinker", f"--version-script={exports}"]
        return _make(source, compiler, cpp, words, link=True)


def _build(key: str, make: Callable[[], _Binary]) -> _Binary:
    binary = cache.read(key, _Binary)
    if binary is None or not binary.is_current():
        started = time.time_ns()
        binary = make()
        if settled([path for path, _ in binary.headers], started):
            cache.write(key, binary)
    return binary


def _open(binary: _Binary, source: HostSource) -> HostLibrary:
    """Load from memory, which works where temporary folders forbid running code."""
    try:
        # The descriptor stays open: the loader takes an equal path for the same file.
        descriptor = os.memfd_create("cotile-host")
        with os.fdopen(descriptor, "wb", closefd=False) as file:
            file.write(binary.content)
        handle = ctypes.CDLL(f"/proc/self/fd/{descriptor}")
    except OSError as error:
        message = f"cannot load this file's compiled C++: {error}"
        hint = "set CXX to a compiler for the system that this Python runs on"
        found = Diagnostic("cannot-load", message, Location(source.name), hint)
        raise LaunchError(found) from None
    thunks = {
        name: ctypes.addressof(ctypes.c_char.in_dll(handle, name))
        for name in source.thunks
    }
    return HostLibrary(binary, handle, thunks)


def _key(kind: str, source: HostSource, compiler: Compiler) -> str:
    settings = [os.environ.get(name, "") for name in _SETTINGS]
    return cache.make_key(kind, repr((source, compiler, settings)))


def device_code(source: HostSource) -> bytes:
    """The file's PTX or LLVM bitcode, thunks included, for the GPU `source.arch`."""
    compiler = find_compiler(source)
    make = partial(_compile_device, source, compiler)
    return _build(_key("device", source, compiler), make).content


def load_library(source: HostSource) -> HostLibrary:
    """Raises `CompileError` for faulty C++, or where there is no compiler."""
    compiler = find_compiler(source)
    key = _key("host", source, compiler)
    if key not in _LOADED or not _LOADED[key].binary.is_current():
        _LOADED[key] = _open(_build(key, partial(_compile, source, compiler)), source)
    return _LOADED[key]
