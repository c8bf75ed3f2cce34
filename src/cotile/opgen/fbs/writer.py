"""Writes the schema of an operation that has none yet."""

from __future__ import annotations

from ..model import Field, Operation, Tensor
from ..render import render_file
from .parser import Column, Schema, file_of


def render_schema(op: Operation, known: Schema | None = None) -> str:
    """`known` has a tree's schemas, among them any earlier version of this one.

    A field's position is its wire format. So earlier fields keep theirs, new ones go
    last, and one that the config has dropped stays as deprecated.
    """
    known = known or Schema()
    declarations = {}
    if former := known.tables.get(op.config.fbs_table):
        declarations = {str(c.name): _deprecated(c, known) for c in former.columns}
    declarations |= {item.fbs_field: _declaration(item) for item in op.items}
    files = {name: file_of(enum) for name, enum in known.enums.items()}
    files.setdefault("DataType", "data_types.fbs")
    elsewhere = {name: file for name, file in files.items() if file != op.schema_file}
    enums = [field.enum for field in op.own_modes]
    return render_file(
        "backend/schema.fbs",
        op=op,
        includes=sorted(
            {elsewhere[f.fbs_type] for f in op.fields if f.fbs_type in elsewhere}
        ),
        enums=[enum for enum in enums if enum and enum.name not in elsewhere],
        declarations=declarations.values(),
    )


def _declaration(item: Tensor | Field) -> str:
    text = f"{item.fbs_field}: {item.fbs_type}{' = null' if item.nullable else ''}"
    if isinstance(item, Field):
        return f"{text} = {item.fbs_default}" if item.fbs_default else text
    more = ", work_data_dependent" if item.work_data_dependent else ""
    return f"{text} (cache_uid{more})"


def _deprecated(column: Column, known: Schema) -> str:
    enum = known.enums.get(column.type)
    return f"{column.name}: {enum.storage if enum else column.type} (deprecated)"
