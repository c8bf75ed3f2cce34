"""The C++ engine in tests: its builds, its C interface, and small files for it."""

import ctypes
import importlib
import re
import shutil
import subprocess
import sys
from functools import cache

import pytest

import cotile
from cotile.arch.cpu import CPUS
from cotile.backends.llvm.machines import cpu_machine
from cotile.backends.numerics import legalise
from cotile.ir.file import LowFile, LowModule
from cotile.ir.text import file_to_text

from .commands import Outcome
from .every_op import build_low_function
from .paths import ROOT

TOOLS = "cmake", "c++", "llc-22", "opt-22", "ld.lld-22"
needs_engine = [
    pytest.mark.xdist_group("engine"),
    pytest.mark.skipif(
        not all(map(shutil.which, TOOLS)), reason=f"needs {', '.join(TOOLS)}"
    ),
]

SHIFT = """
__co__ void shift(s8 step, global s32 [N] x) {
  parallel i by N : block x.at(i) += step;
}"""


def tool(name):
    """A script of tools/ as a module."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "path", [str(ROOT / "tools"), *sys.path])
        return importlib.import_module(name)


def run(*words, text="", **options):
    command = list(map(str, words))
    done = subprocess.run(
        command, input=text, capture_output=True, text=True, **options
    )
    return Outcome(done.returncode, done.stdout, done.stderr)


def succeed(*words, **options):
    outcome = run(*words, **options)
    assert outcome.status == 0, outcome.out + outcome.err
    return outcome.out


@cache
def shift_file(target="cpu"):
    return cotile.compile(SHIFT, target).shift.open_low_ir("N,step")


@cache
def every_op_file():
    cpu = CPUS["avx2"]
    functions = [legalise(build_low_function(), cpu)]
    return file_to_text(LowFile([LowModule("host", cpu_machine(cpu), functions)]))


def unsealed(text):
    return re.sub(r" checksum \w+", "", text, count=1)


class Refused(Exception):
    def __init__(self, code, message):
        super().__init__(f"{message} [{code}]")
        self.code = code


def emit_in_python(text, bind=None, **options):
    try:
        return cotile.emit_llvm(text, bind, **options)
    except cotile.CompileError as error:
        raise Refused(error.diagnostics[0].code, error) from None


class Binding(ctypes.Structure):
    _fields_ = ("name", ctypes.c_char_p), ("value", ctypes.c_int64)


class Engine:
    """An installation with a shared library. `emit` is like `emit_in_python`."""

    def __init__(self, prefix):
        self.prefix, self.command = prefix, prefix / "bin/cotile-engine"
        (path,) = prefix.glob("lib*/libcotile-engine.so")
        self.c = ctypes.CDLL(str(path))
        self.c.cotile_engine_error.restype = ctypes.c_char_p
        self.c.cotile_engine_status_name.restype = ctypes.c_char_p

    def check(self, status):
        if status:
            code = self.c.cotile_engine_status_name(status).decode()
            raise Refused(code, self.c.cotile_engine_error().decode("ascii"))

    def emit(self, text, bind=None, module=None, triple=None):
        content, file, llvm = text.encode(), ctypes.c_void_p(), ctypes.c_char_p()
        size = ctypes.c_size_t(len(content))
        self.check(self.c.cotile_engine_read(content, size, None, ctypes.byref(file)))
        pairs = [(name.encode(), value) for name, value in (bind or {}).items()]
        status = self.c.cotile_engine_emit(
            *(file, module and module.encode(), triple and triple.encode()),
            *((Binding * len(pairs))(*pairs), ctypes.c_size_t(len(pairs))),
            *(ctypes.byref(llvm), None),
        )
        written = llvm.value
        self.c.cotile_engine_free(llvm)
        self.c.cotile_engine_close(file)
        self.check(status)
        return written.decode(errors="surrogatepass")
