"""`cotile runtime`: write the library that kernels link to, as low IR."""

from __future__ import annotations

import argparse

from ..api import runtime_low_ir
from ..runtime import TARGETS
from .output import add_output_option, write_output


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-t",
        "--target",
        choices=TARGETS,
        default="cpu",
        metavar="TARGET",
        help="the target of the kernels (default: cpu)",
    )
    parser.add_argument(
        "--cpu", help="an instruction set of `cotile targets` (default: this machine's)"
    )
    add_output_option(parser)


def execute(args: argparse.Namespace) -> int:
    write_output(args.output, runtime_low_ir(args.target, cpu=args.cpu))
    return 0
