"""An export's shared library in this process. The structures mirror its header."""

from __future__ import annotations

import ctypes
import fcntl
import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from ctypes import POINTER, c_char_p, c_int32, c_int64, c_void_p
from pathlib import Path

from ...diagnostics import UNKNOWN, Diagnostic, LaunchError, Location
from ..cpu.threads import follow_num_threads
from .manifest import Manifest, bad_export, read_manifest


class Report(ctypes.Structure):
    _fields_ = (
        ("status", c_int32),
        *((name, c_char_p) for name in ("code", "message", "hint", "file")),
        *((name, c_int32) for name in ("line", "column")),
    )

    def diagnostic(self) -> Diagnostic:
        texts = self.code, self.message, self.hint, self.file
        code, message, hint, file = (text.decode(errors="replace") for text in texts)
        location = Location(file, self.line, self.column) if file else UNKNOWN
        return Diagnostic(
            code, message, location, hint, "error" if self.status else "warning"
        )


# The context of each is a Python object.
ALLOCATE = ctypes.CFUNCTYPE(c_void_p, c_int64, ctypes.py_object)
REPORT = ctypes.CFUNCTYPE(None, POINTER(Report), ctypes.py_object)


class Options(ctypes.Structure):
    _fields_ = (
        ("target", c_char_p),
        ("stream", c_void_p),
        ("wait", c_int32),
        ("gpu", c_int32),
        ("allocate", ALLOCATE),
        ("report", REPORT),
        ("context", c_void_p),
        ("reserved", c_int64 * 4),
    )


class Library:
    """It is never unloaded.

    It is loaded from a copy in memory: `dlopen` would take a new export at a path that
    it knows for the old one, and a file that is overwritten would crash the process.
    """

    def __init__(self, name: str, content: bytes) -> None:
        # The descriptor stays open, so that no other library ever has its path.
        descriptor = os.memfd_create(f"lib{name}.so")
        with os.fdopen(descriptor, "wb", closefd=False) as file:
            file.write(content)
        code = ctypes.CDLL(f"/proc/self/fd/{descriptor}")
        self.call, self.free = code[f"{name}_call"], code[f"{name}_free"]
        self.call.argtypes = c_int32, c_char_p, c_int32, c_char_p, POINTER(Options)
        self.free.argtypes, self.free.restype = [c_void_p], None
        follow_num_threads(code[f"{name}_set_num_threads"])


_LOADED: dict[str, Library] = {}


@contextmanager
def locked(folder: Path, *, exclusive: bool) -> Iterator[None]:
    """Keep writers of an export from each other and from readers, where locks work."""
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        with suppress(OSError):
            fcntl.flock(descriptor, fcntl.LOCK_EX if exclusive else fcntl.LOCK_SH)
        yield
    finally:
        os.close(descriptor)


def read_export(folder: Path) -> tuple[Manifest, bytes]:
    """The manifest, and the shared library that it describes. Raises `CompileError`."""
    path = folder
    try:
        with locked(folder, exclusive=False):
            manifest = read_manifest(folder)
            path = folder / manifest.shared_library
            content = path.read_bytes() if path.is_file() else None
    except OSError as error:
        problem = f"cannot read this: {error.strerror}"
        raise bad_export(path, problem, "check its permissions") from None
    if content is None:
        raise bad_export(path, "this file of the export is missing")
    if hashlib.sha256(content).hexdigest() != manifest.files.get(
        manifest.shared_library
    ):
        raise bad_export(path, "this is not the library that the manifest describes")
    return manifest, content


def load_library(manifest: Manifest, content: bytes) -> Library:
    """The one copy in this process. Raises `LaunchError`."""
    from ...arch.cpu import host_machine

    digest = manifest.files[manifest.shared_library]
    if digest in _LOADED:
        return _LOADED[digest]
    if manifest.machine != host_machine():
        message = (
            f"this export is {manifest.machine} code, and this is {host_machine()}"
        )
        hint = "export it on such a machine"
        raise LaunchError(Diagnostic("unsupported-cpu", message, hint=hint))
    try:
        return _LOADED.setdefault(digest, Library(manifest.name, content))
    except (OSError, AttributeError) as error:
        message = f"cannot load {manifest.shared_library}: {error}"
        hint = "export it on Linux, with a C library no newer than this machine's"
        raise LaunchError(Diagnostic("bad-export", message, hint=hint)) from None
