"""`cotile tune`: find and store the fastest macros or tiles; list and forget them."""

from __future__ import annotations

import argparse
import json
import re
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, replace
from importlib import import_module

from .. import tune
from ..analysis.roots import roots_written
from ..diagnostics import Diagnostic, Error
from ..ops.dispatch import on_target
from ..runtime.winners import Setting, to_record
from ..tune.devices import Site
from ..tune.options import Options, SweepOptions
from ..tune.results import spell_config, spell_time
from ..tune.space import expand
from ..tune.subjects import FileSubject
from ..tune.tuners import sweep
from .inputs import make_inputs, read_archive
from .operators import add_subject_options, is_operator, operator_call
from .options import parse_whole, source_of
from .output import reporting_warnings

_CONNECT_SECONDS = 10


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_subject_options(parser, required=False)
    parser.description = "Try every combination of values such as -D TILE_M=64,96,128."
    add = parser.add_argument
    add("--reference", metavar="FILE.npz", help="what outputs must hold, by name")
    add("--tolerance", type=float, metavar="X", help="a share of the largest value")
    add("--timeout", type=float, metavar="SECONDS", help="for running one candidate")
    add("-j", "--jobs", type=parse_whole, metavar="N", help="candidates at a time")
    add("--dask", metavar="ADDRESS", help="run the candidates on a Dask cluster")
    add("--emulate", action="store_true", help="only check a GPU target's candidates")
    add("--fresh", action="store_true", help="measure again what earlier runs have")
    add("--no-store", action="store_true", help="leave the stored winners as they are")
    add("-q", "--quiet", action="store_true", help="show no progress")
    store = parser.add_mutually_exclusive_group().add_argument
    store("--list", nargs="?", const="all", metavar="TEXT", help="list stored winners")
    store(
        "--forget", metavar="TEXT", help="delete `all`, or those with TEXT in the name"
    )


def _setting(text: str) -> Setting:
    return int(text) if re.fullmatch(r"0|-?[1-9]\d{0,17}", text) else text


def _values(text: str) -> list[str]:
    """Commas inside brackets divide nothing."""
    values, depth = [""], 0
    for char in text:
        depth += (char in "([{") - (char in ")]}")
        if char == "," and not depth:
            values.append("")
        else:
            values[-1] += char
    return [value.strip() for value in values]


def _space(args: argparse.Namespace) -> dict[str, list[Setting]]:
    space: dict[str, list[Setting]] = {}
    for name, text in args.defines:
        values = _values(text)
        if name in space:
            args.parser.error(f"-D {name} is given twice: write -D {name}=A,B")
        if len(values) > 1 and not all(values):
            args.parser.error(f"-D {name}={text} has an empty value")
        space[name] = list(map(_setting, values))
    return space


@contextmanager
def _dask(address: str) -> Iterator[Executor]:
    try:
        client = import_module("distributed").Client(address, timeout=_CONNECT_SECONDS)
    except (ImportError, OSError, ValueError) as error:
        message = f"cannot use the Dask cluster at {address}: {error}"
        hint = "install cotile[dask], and give the address of a running scheduler"
        raise Error(Diagnostic("tuning-failed", message, hint=hint)) from None
    with client:
        yield client.get_executor(pure=False)


def _tune_file(args: argparse.Namespace, options: SweepOptions) -> tune.Result:
    space = {name: values for name, values in _space(args).items() if len(values) > 1}
    if not space:
        args.parser.error("give a macro several values, as in -D TILE_M=64,96,128")
    fixed = {name: text for name, text in args.defines if name not in space}
    source = replace(source_of(args.file, args), defines=fixed)
    configs, settings = expand(space), Options(**options)
    subject = FileSubject(source, args.kernel, [{}, *configs])
    kernel = subject.first
    roots = set().union(*map(roots_written, kernel.body.ops))
    written = [param.value in roots for param in kernel.params]
    given = dict(args.size), dict(args.input), args.seed or 0
    inputs = [*make_inputs(kernel, written, *given).values()]
    reference = None if args.reference is None else read_archive(args.reference)
    site = Site(args.target, args.emulate, args.cpu)
    return sweep(subject, configs, inputs, site, settings, reference)


def _tune(args: argparse.Namespace) -> list[tune.Result]:
    options = SweepOptions(jobs=args.jobs, timeout=args.timeout, fresh=args.fresh)
    options |= {"tolerance": args.tolerance, "store": not args.no_store}
    if args.quiet:
        options["progress"] = None
    with ExitStack() as stack:
        if args.dask is not None:
            options["executor"] = stack.enter_context(_dask(args.dask))
        if not is_operator(args):
            return [_tune_file(args, options)]
        call = operator_call(args, reference="--reference")
        stack.enter_context(on_target(args.target, emulate=args.emulate))
        if results := tune.calls(*call, space=_space(args) or None, **options):
            return results
    message = f"the kernels of this call have no candidates on {args.target}"
    hint = "time it with `cotile bench`"
    raise Error(Diagnostic("tuning-space", message, hint=hint))


def _show(result: tune.Result, args: argparse.Namespace) -> None:
    record = asdict(result)
    record["machine"] = result.machine._asdict()
    for trial in record["trials"]:
        trial["machine"] = trial["machine"] and trial["machine"]._asdict()
    print(json.dumps(record) if args.json else result)


def _manage(args: argparse.Namespace) -> None:
    text = args.list or args.forget
    found = [each for each in tune.winners() if text == "all" or text in each.kernel]
    if args.forget:
        tune.forget(found)
    for each in found:
        speed = (
            f"{spell_time(each.seconds)}, {each.default_seconds / each.seconds:.2f}x"
        )
        head = f"{each.kernel} up to {each.shape_class} ({each.machine})"
        line = f"{head}\n  {spell_config(each.config)}: {speed}"
        print(json.dumps(to_record(each)) if args.json else line)
    if not args.json:
        count = f"{len(found)} winner{'s' * (len(found) != 1)}"
        print(f"{count} {'forgotten' if args.forget else 'stored'}")


def execute(args: argparse.Namespace) -> int:
    manages = bool(args.list or args.forget)
    if manages == (args.file is not None):
        args.parser.error("give a file or an operator, or else --list or --forget")
    if manages:
        usual = vars(args.parser.parse_args([]))
        given = {name for name, value in usual.items() if getattr(args, name) != value}
        if given - {"list", "forget", "json"}:
            args.parser.error("--list and --forget take no option but --json")
    with reporting_warnings(args):
        if manages:
            _manage(args)
        for result in () if manages else _tune(args):
            _show(result, args)
    return 0
