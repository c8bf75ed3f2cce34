"""Loads the operations of one run."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from ..diagnostics import Error
from .config import load_config
from .findings import Findings
from .inputs import find_configs
from .model import Operation
from .outputs import files_of
from .resolve import check_together, resolve_operation


def load_operations(
    paths: Iterable[Path], mode: str, findings: Findings
) -> list[Operation]:
    """The operations by name. Raises an `Error` with the faults of all the configs."""
    operations = []
    for path in find_configs(paths):
        try:
            operations.append(resolve_operation(load_config(path), findings))
        except Error as error:
            findings.add(*error.diagnostics)
    operations.sort(key=lambda op: op.name)
    check_together(operations, findings)
    if mode != "backend":
        for op in operations:
            _check_frontend(op, findings)
    findings.stop_on_errors()
    # Some file systems ignore case.
    files = [
        (f.path.lower(), op.config) for op in operations for f in files_of(op, mode)
    ]
    findings.require_unique("the file", files)
    findings.stop_on_errors()
    return operations


def _check_frontend(op: Operation, findings: Findings) -> None:
    if not op.config.frontend.inputs or not op.config.frontend.outputs:
        message = "the frontend cannot be generated without 'inputs' and 'outputs'"
        hint = "list them under 'frontend', or use --mode backend"
        findings.error("missing-key", message, op.config.at("frontend"), hint)
