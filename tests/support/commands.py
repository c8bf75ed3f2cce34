"""Running the `cotile` command, and Python scripts, from a test."""

import subprocess
import sys
import textwrap
from typing import NamedTuple

from cotile.cli import main


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


def run_cotile(capfd, *words):
    """The command in this process, with pytest's `capfd` fixture."""
    try:
        status = main([str(word) for word in words])
    except SystemExit as stop:
        status = stop.code
    return Outcome(status, *capfd.readouterr())


def run_python(*words, timeout=120, **options):
    """A new Python process."""
    command = [sys.executable, *map(str, words)]
    done = subprocess.run(
        command, capture_output=True, text=True, timeout=timeout, check=False, **options
    )
    return Outcome(done.returncode, done.stdout, done.stderr)


def run_script(script, *words, **options):
    """What a script prints in a new process. It must succeed."""
    outcome = run_python("-c", textwrap.dedent(script), *words, **options)
    assert outcome.status == 0, outcome.err
    return outcome.out
