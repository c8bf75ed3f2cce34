"""Picks the subcommand and turns its outcome into an exit status.

A subcommand is the module of its name, with `add_arguments(parser)` and
`execute(args) -> int`. Only the chosen one is imported, which keeps start-up short.
One whose parser has the default `program_args=[]` gets the words after `--` there.
"""

from __future__ import annotations

import argparse
import atexit
import errno
import gc
import importlib
import os
import sys
import traceback
from collections.abc import Sequence

from ..diagnostics import Error
from ..runtime.garbage import collecting_rarely
from ..version import VERSION
from .output import report

EXIT_BAD_INPUT = 1
EXIT_INTERNAL = 70
EXIT_INTERRUPTED = 130
EXIT_BROKEN_PIPE = 141

COMMANDS = {
    "run": "run a file's main(), or one of its kernels on given or random inputs",
    "check": "check files or folders without running them",
    "compile": "write one stage of a kernel's compilation",
    "export": "write kernels as a library for C and C++, which needs no Python",
    "engine": "bind the open constants of a file of low IR, and write LLVM text",
    "runtime": "write the library that kernels link to, as low IR",
    "bench": "time a kernel or an operator against this machine's roofline",
    "tune": "find and store the fastest macros of a kernel, or tiles of an operator",
    "choreo": "compile a file, given the Choreo compiler's command line",
    "targets": "list the targets and the CPUs",
    "cache": "show or clear the cache of compiled kernels",
    "opgen": "generate a hipDNN operation from a YAML file",
}


def _parse(argv: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="cotile", description="A tile-kernel compiler."
    )
    parser.add_argument("--version", action="version", version=f"cotile {VERSION}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        if name in argv[:1]:
            module = importlib.import_module(f"{__package__}.{name}")
            module.add_arguments(command)
            command.set_defaults(execute=module.execute, parser=command)
            if "--" in argv and command.get_default("program_args") is not None:
                split = argv.index("--")
                command.set_defaults(program_args=list(argv[split + 1 :]))
                argv = argv[:split]
    return parser.parse_args(argv)


def _execute(args: argparse.Namespace) -> int:
    try:
        status: int = args.execute(args)
        return status
    except Error as error:
        report(error.diagnostics, args)
        return EXIT_BAD_INPUT


def _abandon_stdout() -> None:
    """Python flushes standard output once more at exit, and would complain."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command: 0 fine, 1 bad program or input, 2 usage, 70 our bug."""
    if argv is None:
        # Python's last collections would walk every module, which ends anyway.
        atexit.register(gc.freeze)
    try:
        with collecting_rarely():
            status = _execute(_parse(sys.argv[1:] if argv is None else argv))
        sys.stdout.flush()
        return status
    except KeyboardInterrupt:
        return EXIT_INTERRUPTED
    except BrokenPipeError:
        _abandon_stdout()
        return EXIT_BROKEN_PIPE
    except Exception as error:
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            _abandon_stdout()
            print(f"cotile: cannot write: {error.strerror}", file=sys.stderr)
            return EXIT_BAD_INPUT
        traceback.print_exc()
        print("cotile: internal error; please report it", file=sys.stderr)
        return EXIT_INTERNAL
