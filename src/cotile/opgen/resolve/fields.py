"""Gives each data field its C++ types and the values that the tests use."""

from __future__ import annotations

import re
from dataclasses import replace

from ..config import keys
from ..config.scalars import Values, parse_bool, parse_number
from ..findings import Findings
from ..model import Field, Sample
from ..spelling import SDK, unqualified, vector_literal
from .common import accessor_for, read_number, read_numbers, scalar_sample
from .enums import resolve_legacy_enum, resolve_mode

# The dialect's type: the C++ type, the attribute's tag and the schema's type.
NUMBER_TYPES = {
    "vector_int64": ("std::vector<int64_t>", "HIPDNN_TYPE_INT64", "[long]"),
    "scalar_float": ("float", "HIPDNN_TYPE_FLOAT", "float"),
    "scalar_int32": ("int32_t", "HIPDNN_TYPE_INT32", "int"),
    "scalar_int64": ("int64_t", "HIPDNN_TYPE_INT64", "long"),
    "bool": ("bool", "HIPDNN_TYPE_BOOLEAN", "bool"),
}
# A default that looks like this is meant as a value, not as an expression.
_PLAIN_VALUE = re.compile(
    r"(?i)[-+]?([0-9.][0-9_., ]*(e[-+]?[0-9]+)?f?|0x[0-9a-f]+|\.?inf|\.nan)"
)


def resolve_fields(config: keys.OperationKeys, findings: Findings) -> tuple[Field, ...]:
    """The data fields in the order written, then the extra data types."""
    known = {field.name: field for field in config.data_fields}
    for name in config.test_data.field_values:
        findings.look_up(name, known, "a data field")
    fields: list[Field] = []
    for index, written in enumerate(config.data_fields):
        _warn_of_idle_keys(written, findings)
        given = config.test_data.field_values.get(written.name)
        field = _with_types(written, findings)
        if written.type == "mode":
            field = resolve_mode(field, written, given, findings)
        elif written.type == "enum":
            field = resolve_legacy_enum(field, written, given, findings)
        else:
            field = _with_samples(field, written, given, index, findings)
            field = _with_constant(field, written, fields, findings)
        fields.append(field)
    return (*fields, *map(_data_type_field, config.extra_data_type_fields))


def _warn_of_idle_keys(written: keys.DataField, findings: Findings) -> None:
    declared = keys.keys_of(keys.DataField)
    for name, where in written.given.items():
        types = declared[name].metadata["only"]
        if types and written.type not in types:
            message = f"'{name}' has no effect on a field of type {written.type}"
            findings.warn("idle-key", message, where, "remove it")


def _with_types(written: keys.DataField, findings: Findings) -> Field:
    c_type, tag, fbs_type = NUMBER_TYPES.get(written.type, ("", "", ""))
    is_vector = written.type == "vector_int64"
    is_number = written.type.startswith("scalar")
    nullable = is_number and not written.required
    nullable |= written.fbs_optional and (is_number or written.type == "bool")
    default = written.default_value
    literal = parse_number(default, c_type) if c_type and not is_vector else None
    if literal is not None:
        default = scalar_sample(literal, c_type).frontend
    elif c_type and (
        _PLAIN_VALUE.fullmatch(default) or parse_bool(default) is not None
    ):
        message = f"{str(default)!r} is not a value of type {c_type}"
        findings.error("wrong-type", message, default, "write one that fits the field")
    return Field(
        name=written.name,
        kind="vector" if is_vector else "scalar",
        fbs_field=written.fbs_field,
        fbs_type=fbs_type,
        attribute=written.attr_name,
        tag=tag,
        c_type=c_type,
        frontend_type=c_type,
        accessor=accessor_for(written.name, written.frontend_getter),
        sample=Sample("", "", ""),
        other=None,
        label=f"{written.test_label} {written.name}".strip(),
        location=written.location,
        nullable=nullable,
        frontend_optional=nullable,
        skippable=nullable or (is_vector and not written.required),
        shared=written.shared,
        default=default,
        fbs_default="" if literal is None or nullable else str(literal).lower(),
        build_node_check=written.build_node_check,
    )


def _with_samples(
    field: Field,
    written: keys.DataField,
    given: Values | None,
    index: int,
    findings: Findings,
) -> Field:
    """Values that the config leaves open differ by `index`, so that a swap shows."""
    chosen = [
        _read(field, each, findings)
        for each in (given, written.test_value)
        if each or (each is not None and field.kind == "scalar")
    ]
    if field.c_type == "bool":
        invented = [(field.fbs_default != "true",), (False,), (True,)]
        candidates: list[tuple[float, ...]] = [*chosen, *invented]
    else:
        length = len(chosen[0]) if chosen else (2 if field.kind == "vector" else 1)
        half = 0.5 if field.c_type == "float" else 0
        starts = (2 + index, 20 + index, 40 + index)
        candidates = chosen + [
            tuple(start + step + half for step in range(length)) for start in starts
        ]
    other = next(numbers for numbers in candidates if numbers != candidates[0])
    return replace(
        field,
        sample=_sample(field, candidates[0]),
        other=_sample(field, other),
    )


def _read(field: Field, values: Values, findings: Findings) -> tuple[float, ...]:
    if field.kind == "vector":
        return read_numbers(values, "int64_t", findings)
    return (read_number(values, field.c_type, findings),)


def _sample(field: Field, numbers: tuple[float, ...]) -> Sample:
    if field.kind == "scalar":
        return scalar_sample(numbers[0], field.c_type)
    code = vector_literal(tuple(map(int, numbers)))
    return Sample(code, code, code, numbers)


def _with_constant(
    field: Field, written: keys.DataField, earlier: list[Field], findings: Findings
) -> Field:
    constant = written.test_constant_name
    if not constant:
        return field
    for owner in earlier:
        if owner.constant == constant:
            message = f"'{owner.name}' and '{field.name}' share the constant {constant}"
            hint = f"name two constants; meanwhile '{field.name}' uses its own values"
            findings.warn("shared-constant", message, constant, hint)
            return field
    code = f"hipdnn_tests::toVec({constant})" if field.kind == "vector" else constant
    return replace(field, constant=constant, sample=replace(field.sample, sdk=code))


def _data_type_field(written: keys.DataTypeField) -> Field:
    sentinel = unqualified(written.sentinel)
    names = [name for name in ("BFLOAT16", "DOUBLE", "INT32") if name != sentinel]
    sample, other, *_ = (
        Sample(f"HIPDNN_DATA_{name}", f"{SDK}::DataType::{name}", f"DataType::{name}")
        for name in names
    )
    return Field(
        name=written.name,
        kind="data_type",
        fbs_field=written.name,
        fbs_type="DataType",
        attribute=written.attr_name,
        tag="HIPDNN_TYPE_DATA_TYPE",
        c_type="hipdnnDataType_t",
        frontend_type="DataType",
        accessor=accessor_for(written.name, written.frontend_getter),
        sample=sample,
        other=other,
        label=written.error_label or written.name,
        location=written.location,
        skippable=True,
        default=f"DataType::{sentinel}",
        fbs_default="UNSET",
    )
