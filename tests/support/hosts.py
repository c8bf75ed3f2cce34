"""Hybrid programs. Their `main()` may end its process, so each runs in a new one."""

import os
import subprocess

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


def line_of(path, text):
    """The number of the one line of a file that holds `text`."""
    lines = enumerate(path.read_text().splitlines(), 1)
    (number,) = (number for number, line in lines if text in line)
    return number
