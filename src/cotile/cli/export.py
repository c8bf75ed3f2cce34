"""`cotile export`: write kernels as a library for C and C++."""

from __future__ import annotations

import argparse
from collections import Counter
from dataclasses import replace
from pathlib import Path

from ..exporter import export
from ..exporter.subjects import Subject, of_spec
from ..exporter.variants import choose_variants
from ..runtime.exported.manifest import read_manifest
from .operators import is_operator
from .options import add_reading_options, parse_assignment
from .output import reporting_warnings
from .specs import is_spec, parse_spec, specs_of_operator


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "items",
        nargs="+",
        metavar="FILE",
        help="a .co file, a spec such as 'MatmulSpec(dtype=bf16)', or an operator such "
        "as ops.matmul; NAME=FILE renames its kernel",
    )
    add("-o", "--output", required=True, metavar="DIR", help="the export's folder")
    for flags, name, metavar, summary in (
        (("-t", "--target"), "targets", "TARGET", "of `cotile targets` (default: cpu)"),
        (("--cpu",), "cpus", "CPU", "instruction set (default: all of this kind)"),
        (("--kernel",), "kernels", "NAME", "of the files' kernels (default: all)"),
    ):
        summary = f"one {summary}; it may be repeated"
        add(*flags, dest=name, action="append", metavar=metavar, help=summary)
    add("--name", help="of the library (default: the file's, or `kernels`)")
    add("--package-version", default="1.0.0", metavar="X.Y.Z", help="for CMake")
    add("--tuned", action="store_true", help="take the tuner's stored winners")
    add("--tuned-for", metavar="SHAPES", help="take those of one class of shapes")
    add(
        "--input",
        type=parse_assignment,
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="an operator's argument, as for `cotile bench`",
    )
    add_reading_options(parser, "diagnostics")


def _operator(text: str, args: argparse.Namespace) -> argparse.Namespace:
    """What `cotile bench` would be given. A file's options are not the operator's."""
    unused = dict.fromkeys(("include_dirs", "tf32", "prepack", "cpu", "kernel", "size"))
    return argparse.Namespace(file=text, input=args.input, seed=0, **unused)


def _subjects_of_operator(call: argparse.Namespace, target: str) -> list[Subject]:
    subjects, seen = [], Counter[str]()
    for spec, shape_class in specs_of_operator(call, target).items():
        subject = of_spec(spec, target)
        seen[subject.name] += 1
        name = subject.name + (f"_{n}" if (n := seen[subject.name]) > 1 else "")
        subjects.append(replace(subject, name=name, shape_class=shape_class))
    return subjects


def _split(item: str) -> tuple[str | None, str]:
    name, equals, rest = item.partition("=")
    is_named = equals and name.isidentifier() and not Path(item).exists()
    return (name, rest) if is_named else (None, item)


def _read_items(args: argparse.Namespace, target: str) -> list[object]:
    named = list(map(_split, args.items))
    operators = [text for _, text in named if is_operator(_operator(text, args))]
    if len(operators) > 1:
        args.parser.error("--input serves one operator: name the others by their specs")
    if args.input and not operators:
        args.parser.error("--input is for an operator such as ops.matmul")
    items: list[object] = []
    for name, text in named:
        found: list[object] = [parse_spec(text) if is_spec(text) else Path(text)]
        if text in operators:
            found = [*_subjects_of_operator(_operator(text, args), target)]
        if name and len(found) > 1:
            args.parser.error(f"{text} has {len(found)} kernels, so it takes no name")
        items += [{name: each} if name else each for each in found]
    return items


def execute(args: argparse.Namespace) -> int:
    targets = args.targets or ["cpu"]
    first = choose_variants(targets, args.cpus or ())[0].target
    with reporting_warnings(args):
        header = export(
            _read_items(args, first),
            args.output,
            targets,
            name=args.name,
            cpus=args.cpus,
            kernels=args.kernels,
            tuned=args.tuned_for or args.tuned,
            package_version=args.package_version,
            defines=dict(args.defines),
            include_dirs=args.include_dirs,
            tf32=args.tf32,
            prepack=args.prepack,
        )
    if not args.json:
        manifest = read_manifest(Path(args.output))
        functions = ", ".join(kernel.function for kernel in manifest.kernels)
        print(f"{header}: {functions} for {', '.join(manifest.variants)}")
    return 0
