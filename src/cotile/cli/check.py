"""`cotile check`: the static checks, on files and folders."""

from __future__ import annotations

import argparse
import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from ..diagnostics import Diagnostic, Error, Location
from .dispatch import EXIT_BAD_INPUT
from .options import add_source_options, source_of
from .output import report


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths", nargs="+", metavar="PATH", help="a file, or a folder of .co files"
    )
    add_source_options(parser, None)
    parser.add_argument("--strict", action="store_true", help="fail on warnings too")


def _find_sources(path: str) -> tuple[list[str], list[Diagnostic]]:
    """The files that `path` stands for, and what went wrong in looking for them."""
    if not os.path.isdir(path):  # noqa: PTH112  (Path's may raise)
        return [path], []
    files, problems = [], []

    def complain(place: str, message: str, hint: str) -> None:
        problems.append(Diagnostic("no-sources", message, Location(place), hint))

    def unreadable(error: OSError) -> None:
        message = f"cannot read this folder: {error.strerror}"
        complain(error.filename, message, "check its permissions")

    for parent, folders, names in os.walk(path, onerror=unreadable):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        files += [str(Path(parent, n)) for n in sorted(names) if n.endswith(".co")]
    if not files and not problems:
        complain(path, "this folder has no .co files", "name the files to check")
    return files, problems


def _check(file: str, args: argparse.Namespace) -> Sequence[Diagnostic]:
    try:
        return source_of(file, args).read().warnings
    except Error as error:
        return error.diagnostics


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def execute(args: argparse.Namespace) -> int:
    severities: Counter[str] = Counter()

    def tell(found: Sequence[Diagnostic]) -> None:
        report(found, args)
        severities.update(diagnostic.severity for diagnostic in found)

    files: dict[str, str] = {}
    for path in args.paths:
        sources, problems = _find_sources(path)
        tell(problems)
        for source in sources:
            files.setdefault(os.path.realpath(source), source)
    for file in files.values():
        tell(_check(file, args))
    if not args.json:
        findings = (_count(severities[kind], kind) for kind in ("error", "warning"))
        print(f"checked {_count(len(files), 'file')}: {', '.join(findings)}")
    failed = severities["error"] or (args.strict and severities["warning"])
    return EXIT_BAD_INPUT if failed else 0
