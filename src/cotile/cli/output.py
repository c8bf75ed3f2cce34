"""Where a command's diagnostics and files go."""

from __future__ import annotations

import argparse
import os
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from pathlib import Path

from ..diagnostics import Diagnostic, Error, KernelWarning, Location

_STDOUT, _STDERR = 1, 2


def report(diagnostics: Iterable[Diagnostic], args: argparse.Namespace) -> None:
    """Print to standard error or, with `--json`, to standard output."""
    for diagnostic in diagnostics:
        if getattr(args, "json", False):
            print(diagnostic.to_json())
        else:
            print(diagnostic, file=sys.stderr)


@contextmanager
def only_json_on_stdout(args: argparse.Namespace) -> Iterator[None]:
    """With `--json`, send what Python and native code print to standard error."""
    if not args.json:
        yield
        return
    sys.stdout.flush()
    saved = os.dup(_STDOUT)
    os.dup2(_STDERR, _STDOUT)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        os.dup2(saved, _STDOUT)
        os.close(saved)


@contextmanager
def reporting_at_once(
    args: argparse.Namespace,
) -> Iterator[Callable[[Iterable[Diagnostic]], None]]:
    """A `report` that is unbuffered, and is not diverted by `only_json_on_stdout`."""
    with os.fdopen(os.dup(_STDOUT), "w", buffering=1) as stdout:

        def tell(diagnostics: Iterable[Diagnostic]) -> None:
            with redirect_stdout(stdout):
                report(diagnostics, args)

        yield tell


@contextmanager
def interruptible() -> Iterator[None]:
    """Let Ctrl-C or a closed pipe end the process, without waiting for native code."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    numbers = signal.SIGINT, signal.SIGPIPE
    before = [signal.signal(number, signal.SIG_DFL) for number in numbers]
    try:
        yield
    finally:
        for number, handler in zip(numbers, before, strict=True):
            signal.signal(number, handler)


@contextmanager
def reporting_warnings(args: argparse.Namespace) -> Iterator[None]:
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", KernelWarning)
        try:
            yield
        finally:
            given = [each.message for each in caught]
            report([w.args[0] for w in given if isinstance(w, KernelWarning)], args)


def _cannot_write(path: Path, reason: str) -> Error:
    message, hint = f"cannot write this file: {reason}", "choose another output path"
    return Error(Diagnostic("cannot-write", message, Location(str(path)), hint))


def check_destination(path: Path, sources: Iterable[str | Path]) -> None:
    """Refuse, before any work is done, an output that has no folder or is an input."""
    for source in sources:
        with suppress(OSError):
            if path.samefile(source):
                raise _cannot_write(path, "it is an input of this command")
    with suppress(OSError):
        if path.is_dir():
            raise _cannot_write(path, "it is a folder")
        if not path.parent.is_dir():
            raise _cannot_write(path, f"there is no folder {path.parent}")


def write_file(path: Path, content: bytes, *, executable: bool = False) -> None:
    """Replace a file whole or not at all. A device or a pipe is just written to."""
    try:
        if path.exists() and not path.is_file():
            path.write_bytes(content)
            return
        final = Path(os.path.realpath(path))
        draft = final.with_name(f".cotile-{os.urandom(8).hex()}")
        try:
            draft.touch(0o777 if executable else 0o666)
            draft.write_bytes(content)
            draft.replace(final)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise _cannot_write(path, error.strerror or str(error)) from None


def add_output_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-o", "--output", metavar="OUT", help="a file (default: standard output)"
    )


def write_output(name: str | None, text: str, sources: Iterable[str] = ()) -> None:
    """Write to what `add_output_option` was given."""
    if name in (None, "-"):
        sys.stdout.write(text)
        return
    check_destination(Path(str(name)), sources)
    write_file(Path(str(name)), text.encode())
