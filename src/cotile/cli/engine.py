"""`cotile engine`: what the command `cotile-engine` does, done by Python's printer."""

from __future__ import annotations

import argparse
import re
import sys
from pathlib import Path

from ..backends.llvm.binding import print_file
from ..diagnostics import Diagnostic, Error, Location
from ..ir.text import file_from_text
from .output import add_output_option, write_output

_BINDING = re.compile(r"([^=]+)=(-?[0-9]{1,100})")


def _bindings(text: str) -> list[tuple[str, int]]:
    matches = [_BINDING.fullmatch(item) for item in text.split(",")]
    if None in matches:
        raise argparse.ArgumentTypeError(f"expected NAME=INTEGER, not {text!r}")
    return [(match[1], int(match[2])) for match in matches if match]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="low IR, or - for standard input")
    parser.add_argument(
        "--bind",
        type=_bindings,
        action="extend",
        default=[],
        metavar="NAME=N,...",
        help="give open constants their values",
    )
    parser.add_argument("--module", help="one of the file's (default: the first)")
    parser.add_argument("--triple", help="the target of a file that names none")
    add_output_option(parser)


def _read(name: str) -> str:
    try:
        content = sys.stdin.buffer.read() if name == "-" else Path(name).read_bytes()
    except OSError as error:
        message = f"cannot read this file: {error.strerror}"
        found = Diagnostic("cannot-read", message, Location(name), "check the path")
        raise Error(found) from None
    return content.decode("ascii", errors="replace")


def execute(args: argparse.Namespace) -> int:
    values = dict(args.bind)
    if len(values) < len(args.bind):
        args.parser.error("--bind gives a constant twice")
    file = file_from_text(_read(args.file), args.file)
    text = print_file(file, values, args.module, args.triple)
    write_output(args.output, text, [args.file])
    return 0
