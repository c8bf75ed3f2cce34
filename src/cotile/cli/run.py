"""`cotile run`: run a file's `main()`, or one kernel on given or random inputs."""

from __future__ import annotations

import argparse
import time
from dataclasses import replace
from pathlib import Path

from ..runtime import Kernel, open_backend
from ..runtime.build import build_source
from ..runtime.host import HostSource
from ..runtime.source import choose_kernel
from ..runtime.statistics import record_statistics
from .inputs import make_inputs
from .options import add_input_options, add_kernel_options, source_of
from .output import (
    check_destination,
    interruptible,
    only_json_on_stdout,
    report,
    reporting_at_once,
    reporting_warnings,
    write_file,
)
from .results import describe, describe_time, pack_results


def _archive(text: str) -> Path:
    if text.endswith(".npy"):
        raise argparse.ArgumentTypeError(
            f"the results are saved by name: call the file {text[:-4] + '.npz'!r}"
        )
    return Path(text)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_kernel_options(parser)
    parser.add_argument(
        "--emulate", action="store_true", help="run a GPU target's code without a GPU"
    )
    add_input_options(parser)
    parser.add_argument(
        "--output", type=_archive, metavar="OUT", help="save the results as a .npz file"
    )
    parser.set_defaults(program_args=[])
    parser.epilog = "Arguments after -- go to the file's main()."


def _run_kernel(kernel: Kernel, args: argparse.Namespace) -> None:
    sizes, given, written = dict(args.size), dict(args.input), kernel.code.written
    inputs = make_inputs(kernel.definition, written, sizes, given, args.seed or 0)
    kernel.load()
    with reporting_warnings(args), only_json_on_stdout(args):
        with interruptible(), record_statistics() as launches:
            start = time.perf_counter()
            result = kernel(*inputs.values())
            seconds = time.perf_counter() - start
        pairs = zip(inputs.items(), written, strict=True)
        outputs = dict(item for item, is_written in pairs if is_written)
        if result is not None:
            outputs["return"] = result
        for name, value in outputs.items():
            print(describe(name, value))
        for statistics in launches:
            print(statistics)
        place = f"emulated {args.target}" if args.emulate else args.target
        print(f"{kernel.name} ran in {describe_time(seconds)} on {place}")
    if args.output is not None:
        write_file(args.output, pack_results(outputs))


def _run_main(host: HostSource, kernels: list[Kernel], args: argparse.Namespace) -> int:
    from ..runtime.host.program import prepare_main
    from ..runtime.host.rocm import against_rocm

    if args.emulate:
        # The emulator's hosts get the stand-in, as the CPU's do.
        host = replace(host, arch="")
    else:
        host, notes = against_rocm(host)
        report(notes, args)
    with reporting_at_once(args) as tell:
        main = prepare_main(host, kernels, tell)
        with only_json_on_stdout(args), interruptible():
            return main([args.file, *args.program_args])


def execute(args: argparse.Namespace) -> int:
    backend = open_backend(args.target, cpu=args.cpu, emulate=args.emulate)
    build = build_source(source_of(args.file, args), backend)
    report(build.warnings, args)
    chosen = args.kernel or args.size or args.input or args.output
    kernels = build.bind(backend)
    if build.host and build.has_main and not chosen and args.seed is None:
        return _run_main(build.host, kernels, args)
    if args.program_args:
        args.parser.error("arguments after -- are for a main(), and none is being run")
    position = choose_kernel(
        [kernel.name for kernel, _ in build.kernels], args.kernel, args.file
    )
    if args.output is not None:
        read = [path for path, _ in build.files] + [value for _, value in args.input]
        check_destination(args.output, read)
    _run_kernel(kernels[position], args)
    return 0
