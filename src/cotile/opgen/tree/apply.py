"""Brings a tree in line with some operations: files, schemas and shared files."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from ...diagnostics import Location
from .. import layout
from ..fbs import (
    Schema,
    check_against_schema,
    check_wire_format,
    parse_schema,
    render_schema,
)
from ..findings import failure
from ..inputs import passes
from ..listings import without_file
from ..model import Operation
from ..outputs import constants_file, files_of, node_files
from ..pieces import Block, Piece, pieces_of
from ..places import InNamespace
from ..stamps import find_stamp
from ..workspace import Workspace
from . import borrowed
from .edits import Editor

# Older trees have no heuristics.
_OPTIONAL = (layout.FEATURES, layout.FEATURE_TESTS)
# Any other file with a stamp is somebody's backup.
_SOURCES = (".h", ".hpp", ".cpp")


def find_root(path: Path) -> Path:
    """The hipDNN folder at `path`, which may also be the repository around it."""
    for root in (path, path / "projects" / "hipdnn"):
        if passes((root / layout.C_API).is_file):
            return root
    message = f"this is no hipDNN tree: it has no {layout.C_API}"
    hint = "name the folder that holds 'backend' and 'frontend'"
    raise failure("no-tree", message, Location(str(path)), hint)


def apply_to_tree(
    operations: Sequence[Operation], mode: str, workspace: Workspace
) -> None:
    if mode != "frontend":
        operations = _settle_ownership(operations, workspace)
        borrowed.check_dropped(operations, workspace)
        _update_schemas(operations, workspace)
    for op in operations:
        _apply(op, mode, workspace)
    if not workspace.findings.errors:
        for op in operations:
            borrowed.check_enums(op, workspace)
            borrowed.check_constants(op, workspace)


def _settle_ownership(
    operations: Sequence[Operation], workspace: Workspace
) -> list[Operation]:
    coming = {name for op in operations for name in op.owned}
    settled = []
    for op in operations:
        borrowed.check_attributes(op, workspace)
        settled.append(borrowed.settle_ownership(op, coming, workspace))
        coming |= settled[-1].owned
    return settled


def _read_schemas(workspace: Workspace) -> Schema:
    schema = Schema()
    for path in workspace.files_in(layout.SCHEMAS, "*.fbs"):
        schema.update(parse_schema(workspace.root / path, workspace.read(path) or ""))
    return schema


def _update_schemas(operations: Sequence[Operation], workspace: Workspace) -> None:
    """Generate the schemas that nobody wrote by hand, and check against them all."""
    former, known = _read_schemas(workspace), Schema()
    known.update(former)
    generated = {
        f"{layout.SCHEMAS}/{op.schema_file}": op
        for op in operations
        if _generates_schema(op, known, workspace)
    }
    # A schema includes the file of each enum that it shares, so all enums come first.
    for path, op in generated.items():
        text = render_schema(op, known)
        known.enums |= parse_schema(workspace.root / path, text).enums
    for path, op in generated.items():
        workspace.generate(path, op.name, render_schema(op, known))
    known = _read_schemas(workspace)
    for op in operations:
        check_against_schema(op, known, workspace.findings)
        check_wire_format(op, former, known, workspace.findings)


def _generates_schema(op: Operation, known: Schema, workspace: Workspace) -> bool:
    """A renamed table or file is left to the check, as the union cannot lose it."""
    text = workspace.read(f"{layout.SCHEMAS}/{op.schema_file}")
    if text is None:
        return op.config.fbs_table not in known.tables
    stamp = find_stamp(text)
    return bool(
        stamp and stamp.owner == op.name and op.config.fbs_table in known.tables
    )


def _apply(op: Operation, mode: str, workspace: Workspace) -> None:
    if mode == "backend" or not op.config.frontend.generate_node:
        op = borrowed.with_node_header(op, workspace)
    pieces = [*pieces_of(op, mode), *_constants(op, mode, workspace)]
    _remove_leftovers(op, mode, pieces, workspace)
    for file in files_of(op, mode):
        workspace.generate(file.path, op.name, file.render(op))
    borrowed.check_node_type(op, workspace)
    if not borrowed.check_headers(op, workspace):
        return
    editor = Editor(op, workspace)
    for piece in pieces:
        if piece.path not in _OPTIONAL or workspace.read(piece.path) is not None:
            editor.add(piece)
        elif op.counted:
            message = f"the tree has no {piece.path} for the work model"
            workspace.findings.warn(
                "idle-key", message, op.config.work_model, "remove it"
            )


def _constants(op: Operation, mode: str, workspace: Workspace) -> list[Piece]:
    """A header named by `constants_include` is the user's, and gets what it lacks."""
    if mode == "frontend" or not op.config.test_data.constants_include:
        return []
    empty = constants_file(op, [])
    if workspace.retire(empty.path, op.name):
        workspace.write(empty.path, empty.render(op))
    place = InNamespace("hipdnn_tests::constants")
    return [Block("constants", empty.path, place, "backend.constants", op.constants)]


def _remove_leftovers(
    op: Operation, mode: str, pieces: Sequence[Piece], workspace: Workspace
) -> None:
    """Take out what an earlier version of the config put in, and this one does not."""
    shared = sorted({*layout.PLUMBING, *(piece.path for piece in pieces)})
    if mode != "frontend":
        editor = Editor(op, workspace)
        wanted = [*pieces, *pieces_of(op, "frontend")]
        for path in shared:
            names = [p.name for p in wanted if isinstance(p, Block) and p.path == path]
            editor.remove_blocks(path, but=names)
    current = {file.path for file in (*files_of(op, "full"), *node_files(op))}
    current.add(constants_file(op, []).path)
    for folder in layout.GENERATED_FOLDERS[mode]:
        for path in workspace.files_in(folder):
            is_leftover = path.endswith(_SOURCES) and path not in current
            if is_leftover and workspace.retire(path, op.name):
                _unlist(path, shared, workspace)


def _unlist(path: str, shared: Sequence[str], workspace: Workspace) -> None:
    for other in shared:
        if text := workspace.read(other):
            workspace.write(other, without_file(text, path.rpartition("/")[2]))
