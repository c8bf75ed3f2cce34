"""`cotile bench`: time a kernel or an operator against this machine's roofline."""

from __future__ import annotations

import argparse
import json
from contextlib import nullcontext
from dataclasses import asdict

from ..api import warn_of
from ..ops.dispatch import on_target
from ..runtime.build import build_source
from ..runtime.source import choose_kernel
from ..tune import Bench, bench
from ..tune.benches import device_for_timing
from ..tune.devices import Site
from ..tune.using import load_source
from .inputs import make_inputs
from .operators import add_subject_options, is_operator, operator_call
from .options import source_of
from .output import interruptible, only_json_on_stdout, reporting_warnings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_subject_options(parser, required=True)
    parser.add_argument(
        "--tuned", action="store_true", help="run a file's stored winner, if it has one"
    )
    parser.add_argument(
        "--flops",
        type=float,
        metavar="N",
        help="a call's operations (default: counted)",
    )


def _bench(args: argparse.Namespace) -> Bench:
    site = Site(args.target, cpu=args.cpu)
    device_for_timing(site)
    if is_operator(args):
        call = operator_call(args, defines="-D", tuned="--tuned")
        with nullcontext() if args.target == "cpu" else on_target(args.target):
            return bench(*call, flops=args.flops)
    source = source_of(args.file, args)
    if args.tuned:
        kernels = list(load_source(source, site))
    else:
        build = build_source(source, site.backend())
        warn_of(build.warnings)
        kernels = build.bind(site.backend())
    names = [kernel.name for kernel in kernels]
    kernel = kernels[choose_kernel(names, args.kernel, args.file)]
    given = dict(args.size), dict(args.input), args.seed or 0
    inputs = make_inputs(kernel.definition, kernel.code.written, *given)
    return bench(kernel, [*inputs.values()], flops=args.flops)


def execute(args: argparse.Namespace) -> int:
    with reporting_warnings(args), only_json_on_stdout(args), interruptible():
        found = _bench(args)
    derived = {"bound": found.bound, "of_roofline": found.of_roofline}
    record = asdict(found) | {"machine": found.machine._asdict()} | derived
    print(json.dumps(record) if args.json else found)
    return 0
