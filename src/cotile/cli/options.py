"""The options that the commands which read `.co` files share."""

from __future__ import annotations

import argparse
from pathlib import Path

from ..runtime import TARGETS, Source


def parse_define(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not name.partition("(")[0].isidentifier():
        raise argparse.ArgumentTypeError(f"expected NAME or NAME=VALUE, not {text!r}")
    return name, value if equals else "1"


def add_source_options(
    parser: argparse.ArgumentParser, target: str | None, printed: str = "diagnostics"
) -> None:
    """`target` is the default of `-t`, and `printed` is what `--json` gives."""
    parser.add_argument(
        "-t",
        "--target",
        choices=TARGETS,
        default=target,
        metavar="TARGET",
        help=f"one of `cotile targets` (default: {target or 'none'})",
    )
    add_reading_options(parser, printed)


def add_reading_options(parser: argparse.ArgumentParser, printed: str) -> None:
    """How a file is read, for any target."""
    parser.add_argument(
        "-D",
        dest="defines",
        type=parse_define,
        action="append",
        default=[],
        metavar="NAME[=VALUE]",
        help="define a macro",
    )
    parser.add_argument(
        "-I",
        dest="include_dirs",
        type=Path,
        action="append",
        default=[],
        metavar="FOLDER",
        help="search a folder for included files",
    )
    parser.add_argument(
        "--tf32", action="store_true", help="round the f32 operands of mma to tf32"
    )
    parser.add_argument(
        "--prepack", choices=("v1", "v2"), help="the layout of u32 sparsity metadata"
    )
    parser.add_argument(
        "--json",
        action="store_true",
        help=f"print only {printed} on standard output, one JSON object a line",
    )


def add_kernel_options(parser: argparse.ArgumentParser) -> None:
    """One file, and the choices that compiling it takes."""
    parser.add_argument("file", metavar="FILE", help="a .co file")
    add_source_options(parser, "cpu")
    add_choice_options(parser)


def add_choice_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--cpu", help="an instruction set of `cotile targets` (default: this machine's)"
    )
    parser.add_argument("--kernel", metavar="NAME", help="one of the file's kernels")


def source_of(path: str, args: argparse.Namespace) -> Source:
    defines, folders = dict(args.defines), tuple(args.include_dirs)
    return Source(path, None, args.target, defines, folders, args.tf32, args.prepack)


def parse_assignment(text: str) -> tuple[str, str]:
    name, _, value = text.partition("=")
    if not name or not value:
        raise argparse.ArgumentTypeError(f"expected NAME=VALUE, not {text!r}")
    return name, value


def parse_whole(text: str) -> int:
    if not text.isdecimal() or len(text) > 18:
        raise argparse.ArgumentTypeError(f"expected a whole number, not {text!r}")
    return int(text)


def _size(text: str) -> tuple[str, int]:
    name, value = parse_assignment(text)
    return name, parse_whole(value)


def add_input_options(parser: argparse.ArgumentParser) -> None:
    """What the arguments of a call are made from."""
    parser.add_argument(
        "--size",
        type=_size,
        action="append",
        default=[],
        metavar="NAME=N",
        help="set a named extent",
    )
    parser.add_argument(
        "--input",
        type=parse_assignment,
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="give a tensor as a .npy file, or a scalar as a number",
    )
    parser.add_argument(
        "--seed", type=parse_whole, help="of the random inputs (default: 0)"
    )
