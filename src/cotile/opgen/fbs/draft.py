"""Drafts a config from the table of a schema."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from pathlib import Path

from ...diagnostics import Location
from ..config.scalars import parse_number
from ..findings import Findings, Text, failure
from ..render import render_file
from ..resolve.fields import NUMBER_TYPES
from ..spelling import snake
from .parser import Column, EnumType, Schema, Table, file_of, load_schema

_UID_SUFFIX = re.compile(r"(_tensor)?_uids?$")
_OUTPUT_NAME = re.compile(r"[yco]|d[xwqkv]|dscale|dbias|(out|output|next)(_.+)?|.+_out")
_TYPES = {fbs_type: name for name, (_, _, fbs_type) in NUMBER_TYPES.items()}
_SENTINELS = ("UNSET", "NOT_SET")

_Entry = dict[str, object]


@dataclass(frozen=True)
class _Operand:
    name: str
    fbs_field: str
    is_array: bool
    is_output: bool
    required: bool
    data_dependent: bool


def draft_config(path: Path, table_name: str, findings: Findings) -> str:
    """The YAML for the table `table_name`, or else for the only table of `path`."""
    schema = load_schema(path)
    table = _choose_table(path, schema, table_name, findings)
    name = table.name.replace("Attributes", "") or table.name
    prefix = f"HIPDNN_ATTR_OPERATION_{snake(name).upper()}"
    annotated = any("umd_output_tensor" in c.annotations for c in table.live)
    tensors = _operands(table, annotated)
    rest = [c for c in table.live if c.name not in {t.fbs_field for t in tensors}]
    fields = [
        _field(c, table, schema, prefix, findings) for c in rest if c.type != "DataType"
    ]
    findings.stop_on_errors()
    _share_repeated_enums(fields)
    return render_file(
        "draft.yaml",
        source=path.name,
        name=name,
        table=table.name,
        header=f"{file_of(table).removesuffix('.fbs')}_generated.h",
        prefix=prefix,
        guessed=not annotated,
        tensors=tensors,
        fields=fields,
        data_types=[
            _named(column, prefix) for column in rest if column.type == "DataType"
        ],
    )


def _choose_table(path: Path, schema: Schema, name: str, findings: Findings) -> Table:
    if name:
        findings.look_up(Text(name, Location(str(path))), schema.tables, "a table")
        findings.stop_on_errors()
        return schema.tables[name]
    own = [table for table in schema.tables.values() if file_of(table) == path.name]
    if len(own) != 1:
        message = f"the file declares {len(own)} tables"
        hint = f"choose with --table from: {', '.join(schema.tables) or 'none'}"
        raise failure("ambiguous", message, Location(str(path)), hint)
    return own[0]


def _operands(table: Table, annotated: bool) -> list[_Operand]:
    """Where a table uses `cache_uid`, that tells a tensor from a number so named."""
    longs = [column for column in table.live if column.type in ("long", "[long]")]
    marked = [column for column in longs if "cache_uid" in column.annotations]
    columns = marked or [column for column in longs if _UID_SUFFIX.search(column.name)]
    operands = [_operand(column, annotated) for column in columns]
    singles = [each for each in operands if not each.is_array]
    if len(singles) < 2:
        message = f"{table.name} has {len(singles)} tensors, not an input and an output"
        hint = (
            "a tensor is a 'long' that is marked cache_uid, or called <name>_tensor_uid"
        )
        raise failure("unsupported", message, table.name, hint)
    if len({each.is_output for each in singles}) == 2:
        return operands
    return [replace(each, is_output=each is singles[-1]) for each in operands]


def _operand(column: Column, annotated: bool) -> _Operand:
    name = _UID_SUFFIX.sub("", column.name)
    is_output = "umd_output_tensor" in column.annotations
    return _Operand(
        name=name,
        fbs_field=column.name,
        is_array=column.type == "[long]",
        is_output=is_output if annotated else bool(_OUTPUT_NAME.fullmatch(name)),
        required=column.type == "long" and not column.nullable,
        data_dependent="work_data_dependent" in column.annotations,
    )


def _named(column: Column, prefix: str) -> _Entry:
    return {"name": column.name, "attr_name": f"{prefix}_{column.name.upper()}_EXT"}


def _field(
    column: Column, table: Table, schema: Schema, prefix: str, findings: Findings
) -> _Entry:
    entry = _named(column, prefix) | {"fbs_field": column.name}
    enum = schema.enums.get(column.type)
    if enum and not column.nullable and set(enum.members) - set(_SENTINELS):
        shared = {"shared": "true"} if file_of(enum) != file_of(table) else {}
        return entry | _mode(column, enum) | shared
    if column.type not in _TYPES:
        kind = f"{column.type} = null" if column.nullable else column.type
        message = f"the dialect has no type for '{column.name}: {kind}'"
        hint = f"it has {', '.join(_TYPES)}, DataType, and enums that are not optional"
        findings.error("unsupported", message, column.name, hint)
        return entry
    entry["type"] = _TYPES[column.type]
    if column.nullable:
        entry["required"] = "false"
        return entry | ({"fbs_optional": "true"} if column.type == "bool" else {})
    if number := parse_number(column.default, NUMBER_TYPES[_TYPES[column.type]][0]):
        entry["default_value"] = column.default
    elif number is None and column.default:
        message = f"the draft lacks the default of '{column.name}', {column.default}"
        hint = "give it as a C++ expression in 'default_value'"
        findings.warn("schema-mismatch", message, column.name, hint)
    return entry


def _mode(column: Column, enum: EnumType) -> _Entry:
    capitals = snake(enum.name).upper()
    real = [name for name in enum.members if name not in _SENTINELS]
    entry: _Entry = {
        "type": "mode",
        "cpp_enum": enum.name,
        "backend_setter": f"set{enum.name}",
        "backend_getter": f"get{enum.name}",
        "backend_type_name": f"HIPDNN_TYPE_{capitals}_EXT",
        "test_backend_value": f"HIPDNN_{capitals}_{real[-1]}",
    }
    if (default := enum.default_of(column)) in real:
        entry["default_value"] = default
    # The frontend keeps 0 for NOT_SET.
    clashes = len(real) < len(enum.members) and 0 in map(enum.members.get, real)
    members = []
    for position, (name, number) in enumerate(enum.members.items(), 1):
        more = f", frontend_value: {position}" if clashes else ""
        more = ", sentinel: true" if name in _SENTINELS else more
        members.append(f"name: {name}, value: {number}{more}")
    return entry | {"enum_def": members}


def _share_repeated_enums(fields: list[_Entry]) -> None:
    seen = set()
    for entry in (entry for entry in fields if "cpp_enum" in entry):
        if entry["cpp_enum"] in seen:
            entry["shared"] = "true"
        seen.add(entry["cpp_enum"])
