"""Running a vendor's programs."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from ...diagnostics import CompileError, Diagnostic


@contextmanager
def scratch_folder(vendor: str) -> Iterator[Path]:
    """A folder for the files that the tools of `vendor` read and write."""
    from tempfile import TemporaryDirectory

    try:
        with TemporaryDirectory(prefix="cotile-") as folder:
            yield Path(folder)
    except OSError as error:
        message = f"cannot run {vendor}'s tools in a temporary folder: {error}"
        hint = "name a writable folder with room in TMPDIR"
        raise CompileError(Diagnostic("cannot-write", message, hint=hint)) from None


def run_program(command: Sequence[str | Path]) -> tuple[int, str]:
    """A program's exit status, and all that it wrote. Raises `OSError`."""
    import subprocess

    done = subprocess.run(
        command,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        env={**os.environ, "LC_ALL": "C"},
        check=False,
    )
    return done.returncode, done.stdout.decode(errors="replace")


def run_tool(command: Sequence[str | Path], install_hint: str) -> tuple[int, str]:
    """As `run_program`, but a program that cannot start raises `CompileError`."""
    try:
        return run_program(command)
    except OSError as error:
        message = f"cannot run {command[0]}: {error.strerror}"
        found = Diagnostic("no-toolkit", message, hint=install_hint)
        raise CompileError(found) from None
