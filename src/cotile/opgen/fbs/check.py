"""Checks that a config and its table describe the same operation."""

from __future__ import annotations

from ...diagnostics import Diagnostic, Note
from ..config.scalars import parse_number
from ..findings import Findings, location_of
from ..model import Field, Operation, Tensor
from ..spelling import unqualified
from .parser import Column, Schema, file_of

_CODE = "schema-mismatch"


def check_against_schema(op: Operation, schema: Schema, findings: Findings) -> None:
    table = findings.look_up(
        op.config.fbs_table, schema.tables, "a table of the schema"
    )
    if table is None:
        return
    if file_of(table) != op.schema_file:
        message = f"{table.name} is declared in {file_of(table)}"
        hint = f"write {file_of(table).removesuffix('.fbs')}_generated.h"
        findings.error(_CODE, message, op.config.fbs_generated_header, hint)
    columns = {str(column.name): column for column in table.live}
    for item in op.items:
        column = findings.look_up(item.fbs_field, columns, f"a field of {table.name}")
        if column and _check_type(item, column, findings) and isinstance(item, Field):
            _check_default(item, column, schema, findings)
            _check_enum(item, schema, findings)
    carried = {item.fbs_field for item in op.items}
    for column in table.live:
        if column.name not in carried:
            message = f"{op.name} does not carry '{column.name}': lifting drops it"
            findings.warn(_CODE, message, column.name, "add it to the config")


def _spelt(item: Tensor | Field | Column, fbs_type: str) -> str:
    return f"{fbs_type} = null" if item.nullable else fbs_type


def _check_type(item: Tensor | Field, column: Column, findings: Findings) -> bool:
    wanted, declared = _spelt(item, item.fbs_type), _spelt(column, column.type)
    if wanted != declared:
        message = f"'{item.name}' needs '{wanted}', but the schema has '{declared}'"
        hint = "change 'type'"
        if item.fbs_type == column.type:
            hint = "'= null' goes with 'required: false', or a bool's 'fbs_optional'"
        notes = (Note("declared here", column.name.location),)
        findings.add(Diagnostic(_CODE, message, location_of(item), hint, notes=notes))
    return wanted == declared


def _check_default(
    field: Field, column: Column, schema: Schema, findings: Findings
) -> None:
    ours, declared = field.fbs_default or "0", column.default or "0"
    enum = schema.enums.get(column.type)
    if enum and field.enum and field.enum.values:
        declared = enum.default_of(column)
        initial = [each.sdk for each in field.choices if each.frontend == field.default]
        agree = declared in (ours, *map(unqualified, initial))
    elif field.kind == "scalar" and not field.nullable:
        is_expression = bool(field.default) and not field.fbs_default
        numbers = {parse_number(text, field.c_type) for text in (ours, declared)}
        agree = is_expression or len(numbers) == 1
    else:
        return
    if not agree:
        message = f"'{field.name}' starts as {ours}, in the schema as {declared}"
        findings.warn(_CODE, message, field, "give both the same default")


def _check_enum(field: Field, schema: Schema, findings: Findings) -> None:
    if field.enum is None:
        return
    declared = schema.enums.get(field.fbs_type)
    if declared is None:
        message = f"the schema declares no enum {field.fbs_type}"
        findings.error(_CODE, message, field, "declare it, or include its file")
        return
    names = [sample.sdk.rpartition("::")[2] for sample in field.choices]
    names += filter(None, [field.enum.sdk_sentinel])
    if absent := [name for name in names if name not in declared.members]:
        message = f"the schema's {declared.name} has no {', '.join(absent)}"
        hint = f"it has {', '.join(declared.members)}; 'sdk_name' gives a value's name"
        findings.error(_CODE, message, field, hint)
    elif field.enum.values and (
        extra := [n for n in declared.members if n not in names]
    ):
        message = f"'enum_def' lacks the schema's {', '.join(extra)}"
        findings.warn(_CODE, message, field, "add the values")


def check_wire_format(
    op: Operation, former: Schema, current: Schema, findings: Findings
) -> None:
    """Warn of each field that reads the bytes of a stored graph in a new way."""
    tables = [schema.tables.get(op.config.fbs_table) for schema in (former, current)]
    old, new = (
        {str(column.name): column for column in table.columns} if table else {}
        for table in tables
    )
    for item in op.items:
        if (name := item.fbs_field) not in old or name not in new:
            continue
        before, after = _meaning(old[name], former), _meaning(new[name], current)
        changed = [what for what in before if before[what] != after.get(what)]
        if changed:
            message = f"'{name}' changes its {changed[0]}: stored graphs may be misread"
            hint = "if any exist, undo that and use a new 'fbs_field' or value"
            findings.warn(_CODE, message, item, hint)


def _meaning(column: Column, schema: Schema) -> dict[str, object]:
    """What decides how the column's bytes are read."""
    enum = schema.enums.get(column.type)
    meaning: dict[str, object] = {"type": enum.storage if enum else column.type}
    if "deprecated" in column.annotations:
        return meaning
    if enum is None:
        is_zero = column.default in ("", "0", "0.0", "false")
        return meaning | {"default": "" if is_zero else column.default}
    meaning |= {f"number for {name}": value for name, value in enum.members.items()}
    return meaning | {"default": enum.default_of(column)}
