"""What an operation takes from a tree rather than defines: is it there?"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from .. import layout
from ..cpp import code_of, mentions
from ..model import Field, Operation
from ..places import InEnum, NotFoundError
from ..render import render_macro
from ..spelling import unqualified
from ..stamps import find_blocks, find_stamp
from ..workspace import Workspace
from .edits import Editor


def settle_ownership(
    op: Operation, coming: Collection[str], workspace: Workspace
) -> Operation:
    """`op` with the attributes and enums that it is to define in this tree.

    It takes on what it shares if neither the tree nor the `coming` names have it.
    Whichever operation first defined something keeps it, so that no number changes.
    """
    paths = (layout.ATTRIBUTE_NAMES, layout.ATTRIBUTE_TYPES)
    texts = [workspace.read(path) or "" for path in paths]
    blocks = [block for text in texts for block in find_blocks(text)]
    tags = [field.tag for field in op.defined_modes]
    adopted, ceded = [], set()
    for name in (*op.attributes, *tags):
        owner = next((b.owner for b in blocks if mentions(b.body, name)), None)
        exists = name in coming or any(mentions(text, name) for text in texts)
        if name not in op.owned and (owner == op.name or not exists):
            adopted.append(name)
        elif name in op.owned and name in tags and owner not in (None, op.name):
            message = (
                f"{owner} already defines the enum of {name}, which is used as it is"
            )
            workspace.findings.warn(
                "duplicate", message, name, "mark the field as shared"
            )
            ceded.add(name)
    if adopted:
        message = (
            f"{op.name} defines the shared {', '.join(adopted)}, as nothing else did"
        )
        hint = "apply the operation that owns them first, or remove 'shared'"
        workspace.findings.warn("unowned", message, op.config.name, hint)
    return replace(op, owned=op.owned - ceded | set(adopted))


def check_dropped(operations: Sequence[Operation], workspace: Workspace) -> None:
    """Refuse to take out an attribute or an enum that another operation still uses."""
    uses = {op.name: [*op.attributes, *(f.tag for f in op.fields)] for op in operations}
    users = {name: " ".join(names) for name, names in uses.items()}
    for path in workspace.files_in(layout.DESCRIPTORS, "*.cpp"):
        text = workspace.read(path) or ""
        stamp = find_stamp(text)
        if not stamp or stamp.owner not in uses:
            users[path] = text
    for op in operations:
        for name in _dropped(op, workspace):
            others = (user for user in users if user != op.name)
            if user := next((u for u in others if mentions(users[u], name)), ""):
                message = f"{op.name} no longer defines {name}, which {user} uses"
                hint = "keep it, or first move its definition out of the opgen markers"
                workspace.findings.error("not-in-tree", message, op.config.name, hint)


def _dropped(op: Operation, workspace: Workspace) -> Iterator[str]:
    for path in (layout.ATTRIBUTE_NAMES, layout.ATTRIBUTE_TYPES):
        for block in find_blocks(workspace.read(path) or ""):
            if block.owner == op.name and not block.kept:
                names = re.findall(r"(\w+)\s*=", code_of(block.body))
                yield from (name for name in names if name not in op.owned)


def check_attributes(op: Operation, workspace: Workspace) -> None:
    """Warn of attributes that a new operation takes for its own, but the tree has."""
    editor = Editor(op, workspace)
    if mentions(editor.foreign_text(layout.DESCRIPTOR_FACTORY), op.class_name):
        return
    defined = editor.foreign_text(layout.ATTRIBUTE_NAMES)
    for name in op.attributes:
        if name in op.owned and mentions(defined, name):
            message = f"the tree already has {name}, which is used as it is"
            hint = "rename it, or mark it as shared"
            workspace.findings.warn("duplicate", message, name, hint)


def with_node_header(op: Operation, workspace: Workspace) -> Operation:
    """`op` with the header in which the tree declares its hand-written node."""
    declaration = re.compile(rf"\bclass\s+{op.api.node_class}\b\s*(final\s*)?[:{{]")
    for path in workspace.files_in(layout.NODES, "*.hpp"):
        if declaration.search(code_of(workspace.read(path) or "")):
            return replace(op, api=replace(op.api, node_header=path.rpartition("/")[2]))
    return op


def check_headers(op: Operation, workspace: Workspace) -> bool:
    """Whether the headers are there that the generated code includes."""
    api, frontend, helper = op.api, op.config.frontend, op.config.data_fields_helper
    full = "write it, or generate it with --mode full"
    needed = [
        (f"{layout.ATTRIBUTES}/{api.attributes_header}", full),
        (
            f"{layout.NODES}/{api.node_header}",
            full if frontend.generate_node else "write it",
        ),
        (f"{layout.DETAIL}/{api.packer_stem}Packer.hpp", full),
    ]
    if helper and (helper.pack_function or helper.unpack_function):
        hint = "write it, or remove 'data_fields_helper'"
        needed.append((f"{layout.DETAIL}/{op.helper_header}", hint))
    missing = [(path, hint) for path, hint in needed if workspace.read(path) is None]
    for path, hint in missing:
        message = f"{op.name} needs {path}, which the tree lacks"
        workspace.findings.error("not-in-tree", message, op.config.name, hint)
    return not missing


def check_constants(op: Operation, workspace: Workspace) -> None:
    """Warn where another operation gave the same constant a different value."""
    text = workspace.read(f"{layout.CONSTANTS}/{op.constants_header}") or ""
    for block in (each for each in find_blocks(text) if each.owner != op.name):
        theirs = "".join(block.body.split())
        for name in (each for each in op.constants if mentions(block.body, each)):
            ours = "".join(render_macro("backend.constants", op, [name]).split())
            if ours not in theirs:
                message = f"the tests will use {block.owner}'s value of {name}"
                hint = "give each operation its own 'tensor_const_prefix' and constants"
                where = op.config.test_data.constants_include
                workspace.findings.warn("shared-constant", message, where, hint)


def _check_frontend_values(field: Field, workspace: Workspace) -> None:
    try:
        members = InEnum(field.frontend_type).members(
            workspace.read(layout.TYPES) or ""
        )
    except NotFoundError:
        return  # An alias, say, which is left to the compiler.
    known = {member.name for member in members}
    names = (unqualified(sample.frontend) for sample in field.choices)
    if absent := [name for name in names if name not in known]:
        message = f"the tree's enum {field.frontend_type} has no {', '.join(absent)}"
        hint = "correct 'frontend_type' or the values' names, or add the values"
        workspace.findings.error("not-in-tree", message, field, hint)


def check_enums(op: Operation, workspace: Workspace) -> None:
    for field in op.fields:
        if field.enum:
            _check_frontend_values(field, workspace)
        for path, name in _enum_names(field):
            if not mentions(workspace.read(path) or "", unqualified(name)):
                message = f"'{field.name}' needs {name}, which {path} lacks"
                hint = "check the name, or let a mode's 'enum_def' generate it"
                workspace.findings.error("not-in-tree", message, field, hint)


def _enum_names(field: Field) -> Iterator[tuple[str, str]]:
    if enum := field.enum:
        for name in filter(
            None, [enum.frontend_type, enum.to_backend, enum.to_frontend]
        ):
            yield layout.TYPES, name
    if enum and field.kind == "mode":
        yield layout.ATTRIBUTE_TYPES, field.tag
        yield from (
            (layout.ACCESSOR_HEADER, name) for name in (enum.setter, enum.getter)
        )


def check_node_type(op: Operation, workspace: Workspace) -> None:
    use = re.compile(rf"\bBaseNode\s*<\s*(\w+)\s*,\s*NodeType::{op.api.node_type}\s*>")
    for path in workspace.files_in(layout.NODES, "*.hpp"):
        found = use.search(workspace.read(path) or "")
        if found and found[1] != op.api.node_class:
            message = f"NodeType::{op.api.node_type} is the type of {found[1]}"
            where = op.config.frontend.at("node_type_enum")
            workspace.findings.error("duplicate", message, where, "choose another name")
