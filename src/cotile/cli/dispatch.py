"""Picks the subcommand and turns its outcome into an exit status.

A subcommand is the module of its name, with `add_arguments(parser)` and
`execute(args) -> int`. Only the chosen one is imported, which keeps start-up short.
"""

from __future__ import annotations

import argparse
import importlib
import os
import sys
import traceback
from collections.abc import Sequence

from ..diagnostics import Error
from ..version import VERSION

EXIT_BAD_INPUT = 1
EXIT_INTERNAL = 70
EXIT_INTERRUPTED = 130
EXIT_BROKEN_PIPE = 141

COMMANDS = {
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
    return parser.parse_args(argv)


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command: 0 fine, 1 bad program or input, 2 usage, 70 our bug."""
    try:
        args = _parse(sys.argv[1:] if argv is None else argv)
        status: int = args.execute(args)
        sys.stdout.flush()
        return status
    except Error as error:
        print(error, file=sys.stderr)
        return EXIT_BAD_INPUT
    except KeyboardInterrupt:
        return EXIT_INTERRUPTED
    except BrokenPipeError:
        # Python flushes standard output once more at exit, and would complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return EXIT_BROKEN_PIPE
    except Exception:
        traceback.print_exc()
        print("cotile: internal error; please report it", file=sys.stderr)
        return EXIT_INTERNAL
