"""`cotile opgen`: generate hipDNN operations from YAML files."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path

from ..diagnostics import Error
from ..opgen.config import json_schema
from ..opgen.fbs import check_against_schema, draft_config, load_schema
from ..opgen.findings import Findings
from ..opgen.folder import write_folder
from ..opgen.outputs import MODES
from ..opgen.project import load_operations
from ..opgen.tree import apply_to_tree, find_root
from ..opgen.workspace import Workspace

# Each option, and those of which it needs one.
_DESTINATIONS = ("output_dir", "apply")
_NEEDS = {
    "table": ("from_schema",),
    **dict.fromkeys((*_DESTINATIONS, "mode", "schema"), ("config",)),
    **dict.fromkeys(("dry_run", "check", "force"), _DESTINATIONS),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument(
        "--config",
        type=Path,
        nargs="+",
        action="extend",
        metavar="PATH",
        help="YAML files or folders; with no destination they are only checked",
    )
    source.add_argument(
        "--from-schema", type=Path, metavar="FBS", help="print a draft of a config"
    )
    source.add_argument(
        "--json-schema", action="store_true", help="print the JSON Schema of a config"
    )
    destination = parser.add_mutually_exclusive_group()
    destination.add_argument(
        "--output-dir", type=Path, metavar="DIR", help="write files and fragments"
    )
    destination.add_argument(
        "--apply", type=Path, metavar="TREE", help="put everything into a hipDNN tree"
    )
    parser.add_argument(
        "--mode", choices=MODES, help="default: full with --apply, else backend"
    )
    parser.add_argument(
        "--schema", type=Path, metavar="FBS", help="check the configs against a schema"
    )
    parser.add_argument("--table", help="the table to draft, if the schema has several")
    preview = parser.add_mutually_exclusive_group()
    preview.add_argument(
        "--dry-run",
        action="store_true",
        help="list the files; with --apply, show the diff",
    )
    preview.add_argument(
        "--check",
        action="store_true",
        help="write nothing, and fail if anything would change",
    )
    parser.add_argument(
        "--force", action="store_true", help="overwrite what was written by hand"
    )


def execute(args: argparse.Namespace) -> int:
    for option, needed in _NEEDS.items():
        if getattr(args, option) and not any(getattr(args, each) for each in needed):
            choices = " or ".join(f"--{each}" for each in needed)
            args.parser.error(f"--{option} needs {choices}".replace("_", "-"))
    findings = Findings()
    try:
        if args.json_schema:
            print(json_schema(), end="")
        elif args.from_schema:
            print(draft_config(args.from_schema, args.table or "", findings), end="")
        else:
            _generate(args, findings)
    except Error as error:
        findings.add(*error.diagnostics)
    for diagnostic in findings.diagnostics:
        print(diagnostic, file=sys.stderr)
    return 1 if findings.errors else 0


def _generate(args: argparse.Namespace, findings: Findings) -> None:
    mode = args.mode or ("full" if args.apply else "backend")
    operations = load_operations(args.config, mode, findings)
    if args.schema:
        schema = load_schema(args.schema)
        for op in operations:
            check_against_schema(op, schema, findings)
        findings.stop_on_errors()
    if args.apply:
        workspace = Workspace(find_root(args.apply), findings, args.force)
        apply_to_tree(operations, mode, workspace)
    elif args.output_dir:
        workspace = Workspace(args.output_dir, findings, args.force)
        write_folder(operations, mode, workspace)
    else:
        print(f"valid: {', '.join(op.name for op in operations)}")
        return
    if args.check:
        _report_drift(workspace)
    findings.stop_on_errors()
    _finish(args, workspace)


def _report_drift(workspace: Workspace) -> None:
    for path, verb in workspace.changes().items():
        message = f"out of date: the configs would {verb} this file"
        hint = "run the same command without --check"
        workspace.findings.error("drift", message, workspace.at(path), hint)


def _finish(args: argparse.Namespace, workspace: Workspace) -> None:
    changes = workspace.changes()
    if args.dry_run and args.apply:
        # A tree's files need not be UTF-8, whatever the terminal is.
        patch = "".join(workspace.diff()).encode(errors="surrogateescape")
        sys.stdout.buffer.write(patch)
        return
    if not args.dry_run:
        workspace.commit()
    for path, verb in changes.items():
        print(f"would {verb} {path}" if args.dry_run else f"{verb}d {path}")
    if not changes:
        print("up to date")
