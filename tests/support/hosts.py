"""Hybrid programs. Their `main()` may end its process, so each runs in a new one."""

import os
import shlex
import subprocess

from cotile.runtime.host import HostSource
from cotile.runtime.host.compiler import compile_flags, find_compiler

from .commands import Outcome, run_python
from .paths import ROOT

PROGRAMS = ROOT / "tests" / "hybrid" / "programs"


def run_file(path, *program_args, options=(), env=None, **more):
    """`cotile run`, with `env` added to the environment."""
    words = "-m", "cotile", "run", path, *options, "--", *program_args
    return run_python(*words, env={**os.environ, **(env or {})}, **more)


def run_program(*words, **options):
    done = subprocess.run(
        list(map(str, words)),
        capture_output=True,
        text=True,
        timeout=120,
        check=False,
        **options,
    )
    return Outcome(done.returncode, done.stdout, done.stderr)


def quick_flags(folder):
    """`CXXFLAGS` that do not optimise, and read `choreo.h` precompiled from `folder`.

    Where other flags do not suit the precompiled header, the compiler reads the text.
    """
    source, header = HostSource("", ""), folder / "prologue.h"
    header.write_text("#include <choreo.h>\n")
    words = *compile_flags(source), "-O0", "-x", "c++-header", header
    built = run_program(*find_compiler(source).command, *words, "-o", f"{header}.gch")
    assert built.status == 0, built.err
    return shlex.join(["-O0", "-include", str(header)])


def line_of(path, text):
    """The number of the one line of a file that holds `text`."""
    lines = enumerate(path.read_text().splitlines(), 1)
    (number,) = (number for number, line in lines if text in line)
    return number
