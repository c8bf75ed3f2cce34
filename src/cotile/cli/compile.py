"""`cotile compile`: write one stage of a kernel."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path

from ..ir.text import file_to_text, to_text
from ..lang import Program
from ..runtime import Source, open_backend
from ..runtime.build import cpp_of
from ..runtime.low_ir import kernel_file
from ..runtime.source import choose_kernel
from ..runtime.targets import report_of
from .options import add_kernel_options, source_of
from .output import add_output_option, check_destination, report, write_file


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_kernel_options(parser)
    parser.add_argument(
        "--emit",
        choices=("ir", "low-ir", "llvm", "asm", "binary", "report"),
        default="asm",
        help="the stage to write (default: asm)",
    )
    parser.add_argument(
        "--open",
        action="append",
        default=[],
        metavar="NAME,...",
        help="leave sizes or integer parameters open in low IR, to be bound later",
    )
    add_output_option(parser)


def _emit(program: Program, source: Source, args: argparse.Namespace) -> bytes:
    kernels = list(program.kernels)
    # Only tile IR holds several kernels, and needs no back end.
    if args.emit != "ir" or args.kernel is not None or not kernels:
        kernels = [
            kernels[
                choose_kernel(
                    [kernel.name for kernel in kernels], args.kernel, args.file
                )
            ]
        ]
    if args.emit == "ir":
        return to_text(kernels).encode(errors="replace")
    backend = open_backend(args.target, cpu=args.cpu)
    cpp = cpp_of(program, source)
    if args.open:
        file = kernel_file(backend, kernels[0], ",".join(args.open))
        return file_to_text(file).encode()
    if args.emit == "report":
        return f"{report_of(backend, kernels[0], cpp)}\n".encode()
    if args.emit == "binary":
        return backend.compile(kernels[0], cpp).machine_code()
    return backend.emit(kernels[0], args.emit, cpp).encode(errors="replace")


def execute(args: argparse.Namespace) -> int:
    output = None if args.output in (None, "-") else Path(args.output)
    if output is None and args.json:
        args.parser.error("--json takes standard output: name a file with -o")
    if output is None and args.emit == "binary" and sys.stdout.isatty():
        args.parser.error("a binary is not written to a terminal: name a file with -o")
    if args.open and args.emit != "low-ir":
        args.parser.error("--open applies only to --emit low-ir")
    if args.emit == "ir" and args.cpu is not None:
        args.parser.error(
            "--cpu does not apply to --emit ir, which is the same for all"
        )
    source = source_of(args.file, args)
    program = source.read()
    report(program.warnings, args)
    if output is None:
        sys.stdout.buffer.write(_emit(program, source, args))
    else:
        check_destination(output, program.dependencies)
        write_file(output, _emit(program, source, args))
    return 0
