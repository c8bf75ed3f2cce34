"""The options that the commands which read `.co` files share."""

from __future__ import annotations

import argparse
from collections.abc import Sequence
from pathlib import Path

from ..diagnostics import Diagnostic, Error, Location
from ..runtime import TARGETS, Source


def parse_define(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not name.partition("(")[0].isidentifier():
        raise argparse.ArgumentTypeError(f"expected NAME or NAME=VALUE, not {text!r}")
    return name, value if equals else "1"


def add_source_options(parser: argparse.ArgumentParser, target: str | None) -> None:
    """`target` is the default of `-t`."""
    parser.add_argument(
        "-t",
        "--target",
        choices=TARGETS,
        default=target,
        metavar="TARGET",
        help=f"one of `cotile targets` (default: {target or 'none'})",
    )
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
        help="print only diagnostics on standard output, one JSON object a line",
    )


def add_kernel_options(parser: argparse.ArgumentParser) -> None:
    """One file, and the choices that compiling it takes."""
    parser.add_argument("file", metavar="FILE", help="a .co file")
    add_source_options(parser, "cpu")
    parser.add_argument(
        "--cpu", help="an instruction set of `cotile targets` (default: this machine's)"
    )
    parser.add_argument("--kernel", metavar="NAME", help="one of the file's kernels")


def source_of(path: str, args: argparse.Namespace) -> Source:
    defines, folders = dict(args.defines), tuple(args.include_dirs)
    return Source(path, None, args.target, defines, folders, args.tf32, args.prepack)


def choose_kernel(names: Sequence[str], args: argparse.Namespace) -> int:
    """The position of the kernel that `--kernel` names, or of the file's only one."""
    if args.kernel in names:
        return names.index(args.kernel)
    if args.kernel is None and len(names) == 1:
        return 0
    hint = f"choose one with --kernel: {', '.join(names)}"
    if not names:
        message, hint = "the file has no kernel", "write a __co__ function"
    elif args.kernel is None:
        message = f"the file has {len(names)} kernels"
    else:
        message = f"the file has no kernel called '{args.kernel}'"
    raise Error(Diagnostic("kernel-choice", message, Location(args.file), hint))
