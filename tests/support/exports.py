"""Small exports, and programs that use them."""

import ctypes
import subprocess

import pytest

import cotile
from cotile.arch import host_cpu
from cotile.runtime.exported import library

STRICT = ("-Wall", "-Wextra", "-Wpedantic", "-Werror")
SYSTEM = ("-lm", "-ldl", "-pthread")
FILL = """
#ifndef VALUE
#define VALUE 1
#endif
__co__ void fill(s32 [N] x) { parallel i by N : block x.at(i) = VALUE; }
"""


class Matrix(ctypes.Structure):
    """A tensor of two axes, as a typed function takes it."""

    _fields_ = (
        ("data", ctypes.c_void_p),
        ("shape", ctypes.c_int64 * 2),
        ("strides", ctypes.c_void_p),
    )


def run(*command, **options):
    """What a program prints. It must succeed, and print nothing to standard error."""
    done = subprocess.run(
        command, capture_output=True, text=True, timeout=120, check=False, **options
    )
    assert (done.returncode, done.stderr) == (0, ""), done.stdout + done.stderr
    return done.stdout


def export_one(what, folder, **options):
    """For this machine's instruction set alone."""
    return cotile.export(what, folder, cpus=host_cpu().name, **options)


def load_afresh(folder, *args):
    """A library that has not yet read the environment, or met a driver."""
    library._LOADED.clear()
    return cotile.load(folder, *args)


def failure(function, *args, **options):
    with pytest.raises(cotile.Error) as caught:
        function(*args, **options)
    return caught.value.diagnostics[0]


def contents(folder):
    """Of a file its bytes, and of a folder None."""
    return {
        str(path.relative_to(folder)): path.read_bytes() if path.is_file() else None
        for path in folder.rglob("*")
    }
