"""Writes operations to an output folder, with fragments for the shared files."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from . import layout
from .fbs import render_schema
from .listings import Includes
from .model import Operation
from .outputs import files_of
from .pieces import Line, pieces_of
from .places import InEnum
from .render import render_macro
from .stamps import find_stamp
from .workspace import Workspace

_FRAGMENTS = "fragments"


def write_folder(
    operations: Sequence[Operation], mode: str, workspace: Workspace
) -> None:
    for op in operations:
        for file in files_of(op, mode):
            workspace.generate(file.path, op.name, file.render(op))
        folder = _fragment_folder(op, len(operations) == 1, workspace)
        texts = {
            f"{folder}/{name}.txt": text for name, text in _fragments(op, mode).items()
        }
        for path, text in texts.items():
            workspace.generate(path, op.name, text)
        # Only the fragments of modes come and go with the config.
        for path in workspace.files_in(folder, "mode_*.txt"):
            if mode != "frontend" and path not in texts:
                workspace.retire(path, op.name)


def _fragment_folder(op: Operation, is_alone: bool, workspace: Workspace) -> str:
    """`fragments` serves one operation. Any others get a folder each inside it."""
    own = f"{_FRAGMENTS}/{op.name}"
    texts = (workspace.read(path) or "" for path in workspace.files_in(_FRAGMENTS))
    owners = {stamp.owner for stamp in map(find_stamp, texts) if stamp}
    is_free = is_alone and not owners and not workspace.files_in(own)
    return _FRAGMENTS if is_free or owners == {op.name} else own


def _fragments(op: Operation, mode: str) -> dict[str, str]:
    fragments: dict[str, dict[str, list[str]]] = {}
    for name, where, text in _sections(op, mode):
        texts = fragments.setdefault(name, {}).setdefault(where, [])
        if text not in texts:
            texts.append(text)
    return {
        name: "\n".join(
            f"// {where}:\n{''.join(texts)}" for where, texts in sections.items()
        )
        for name, sections in fragments.items()
    }


def _sections(op: Operation, mode: str) -> Iterator[tuple[str, str, str]]:
    """Each fragment's name, with a place and the text that goes there."""
    for piece in pieces_of(op, mode):
        where = f"{piece.path}, {piece.place}"
        if isinstance(piece, Line):
            yield piece.fragment, where, f"{piece.text}\n"
            continue
        for header in piece.includes:
            yield piece.fragment, f"{piece.path}, {Includes()}", f"#include {header}\n"
        if isinstance(piece.place, InEnum):
            where += " (--apply allots the numbers)"
        yield piece.fragment, where, piece.render(op, dict.fromkeys(piece.names))
    if mode != "frontend":
        yield from _fragments_only(op)


def _fragments_only(op: Operation) -> Iterator[tuple[str, str, str]]:
    """What a tree has no use for, as it gets these files whole."""
    yield "fbs_tensor_fields", f"{layout.SCHEMAS}/{op.schema_file}", render_schema(op)
    where = "In a packer that predates lifting, before finalizeDescriptor"
    yield "packer_name_addition", where, render_macro("frontend.pack_name", op)
    where = "In a descriptor that predates lifting"
    yield (
        "descriptor_lifting_additions",
        where,
        render_macro("backend.lifting_additions", op),
    )
    if not op.counted:
        yield "logical_flops_case", layout.FEATURES, render_macro("work.no_case", op)
