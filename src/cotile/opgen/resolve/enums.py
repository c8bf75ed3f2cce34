"""Resolves `mode` and `enum` fields, whose values have up to three spellings."""

from __future__ import annotations

from dataclasses import replace

from ..config import keys
from ..config.scalars import IDENTIFIER, Values
from ..findings import Findings, Text, location_of
from ..model import Enum, Enumerator, Field, Sample
from ..spelling import SDK, header_name, pascal, snake, unqualified

_FORMER_SDK = "hipdnn_data_sdk::data_objects"
_MODE_KEYS = (
    "backend_setter",
    "backend_getter",
    "backend_type_name",
    "test_backend_value",
)


def enumerators_by_name(enum: Enum) -> dict[str, Enumerator]:
    """A config may call a value by any of its names."""
    known = {value.sdk_name: value for value in enum.values}
    known |= {value.frontend_name: value for value in enum.values}
    return known | {value.name: value for value in enum.values}


def resolve_legacy_enum(
    field: Field, written: keys.DataField, given: Values | None, findings: Findings
) -> Field:
    _require(written, ("test_enum_value",), findings)
    converter = written.frontend_converter
    scope, separator, function = converter.rpartition("::")
    inverse = written.frontend_inverse_converter
    if not inverse and function.startswith("to"):
        inverse = f"{scope}{separator}from{function[2:]}"
    elif converter and not inverse:
        _require(written, ("frontend_inverse_converter",), findings)
    enum = replace(_named(written, findings), to_backend=converter, to_frontend=inverse)

    def sample(name: str) -> Sample:
        sdk = f"{enum.sdk_type}::{name}"
        return Sample(
            f"static_cast<int64_t>({sdk})", sdk, f"{enum.frontend_type}::{name}"
        )

    first, second = _test_names(written, given, findings)
    return replace(
        _with_enum(field, enum),
        kind="enum",
        tag="HIPDNN_TYPE_INT64",
        c_type="int64_t",
        sample=sample(first),
        other=sample(second) if second else None,
    )


def resolve_mode(
    field: Field, written: keys.DataField, given: Values | None, findings: Findings
) -> Field:
    _require(written, _MODE_KEYS, findings)
    enum = _named(written, findings)
    enum = replace(
        enum,
        c_type=written.test_c_type or f"hipdnn{enum.name}_t",
        setter=written.backend_setter,
        getter=written.backend_getter,
        must_be_set=written.mode_sentinel == "required",
        frontend_sentinel=written.mode_sentinel in ("required", "optional"),
        converter_optional=written.mode_converter_optional,
        initial_c_value=written.test_default_value or written.test_backend_value,
    )
    if written.enum_def:
        enum = _defined(enum, written, written.enum_def, findings)
        sample, other = _defined_samples(enum, written, given, findings)
    else:
        in_schema = enum.must_be_set and not written.frontend_sentinel_only
        enum = replace(enum, sdk_zero_is_unset=in_schema)
        sample, other = _undefined_samples(enum, written, given, findings)
    field = _with_enum(field, enum)
    return replace(
        field,
        kind="mode",
        tag=written.backend_type_name,
        c_type=enum.c_type,
        sample=sample,
        other=other,
        frontend_optional=written.fbs_optional,
        skippable=not enum.must_be_set
        and (enum.frontend_sentinel or written.fbs_optional),
        default=field.default or _first_value(enum, written),
        fbs_default=enum.sdk_default,
    )


def _first_value(enum: Enum, written: keys.DataField) -> str:
    """Zero is no safe default for an enum that neither has it nor a sentinel."""
    if not enum.values or enum.frontend_sentinel or written.fbs_optional:
        return ""
    return enum.sample(enum.values[0]).frontend


def _require(
    written: keys.DataField, names: tuple[str, ...], findings: Findings
) -> None:
    for name in names:
        if not getattr(written, name):
            message = (
                f"the {written.type} field '{written.name}' lacks the key '{name}'"
            )
            doc = keys.keys_of(keys.DataField)[name].metadata["doc"]
            findings.error("missing-key", message, written, f"add it. {doc}")


def _with_enum(field: Field, enum: Enum) -> Field:
    default = field.default
    if default and not IDENTIFIER.complaint(default):
        default = f"{enum.frontend_type}::{default}"
    return replace(
        field,
        enum=enum,
        fbs_type=enum.name,
        frontend_type=enum.frontend_type,
        default=default,
    )


def _named(written: keys.DataField, findings: Findings) -> Enum:
    name = unqualified(written.cpp_enum or written.frontend_type) or pascal(
        written.name
    )
    scope = written.cpp_enum.rpartition("::")[0]
    if scope == _FORMER_SDK:
        message = f"{_FORMER_SDK} is the SDK's former namespace"
        hint = f"write {SDK}, which is used meanwhile"
        findings.warn("former-namespace", message, written.cpp_enum, hint)
    elif not SDK.endswith(scope):
        message = f"the schemas have no namespace {scope}"
        findings.error("unresolved-name", message, written.cpp_enum, f"write {SDK}")
    return Enum(
        name=name,
        sdk_type=f"{SDK}::{name}",
        frontend_type=unqualified(written.frontend_type) or name,
        to_backend=written.backend_converter or f"toBackend{name}",
        to_frontend=written.frontend_inverse_converter or f"fromHipdnn{name}",
    )


def _defined(
    enum: Enum,
    written: keys.DataField,
    definition: keys.EnumDefinition,
    findings: Findings,
) -> Enum:
    sentinels = [value for value in definition.values if value.sentinel]
    real = [value for value in definition.values if not value.sentinel]
    if not real or len(sentinels) > 1:
        message = f"the enum has {len(real)} values and {len(sentinels)} sentinels"
        hint = "give it at least one value and at most one sentinel"
        findings.error("bad-value", message, definition.at("values"), hint)
    policy = written.mode_sentinel or ("required" if sentinels else "none")
    if policy == "required" and not sentinels:
        message = "'mode_sentinel' is required, but no value is a sentinel"
        hint = "add one with 'sentinel: true', or write 'none'"
        findings.error("conflict", message, written.at("mode_sentinel"), hint)
    in_schema = bool(sentinels) and not written.frontend_sentinel_only
    # In the schema a sentinel is 0, so values that start there move up by one.
    shift = int(in_schema and any(value.value == 0 for value in real))
    prefix = definition.backend_prefix or f"HIPDNN_{snake(enum.name).upper()}_"
    values = tuple(_enumerator(value, prefix, shift) for value in real)
    sentinel = (sentinels[0].sdk_name or sentinels[0].name) if in_schema else ""
    enum = replace(
        enum,
        header=header_name(definition.backend_header or f"Hipdnn{enum.name}", ".h"),
        values=values,
        sdk_sentinel=sentinel,
        frontend_sentinel=bool(sentinels),
        must_be_set=policy == "required",
        converter_optional=bool(sentinels) or written.mode_converter_optional,
    )
    _check_enumerators(enum, sentinels, findings)
    return replace(enum, sdk_default=sentinel or _default_name(enum, written, findings))


def _enumerator(value: keys.EnumValue, prefix: str, shift: int) -> Enumerator:
    frontend_name = value.frontend_name or value.name
    return Enumerator(
        name=value.name,
        c_name=prefix + value.name,
        c_value=value.value,
        sdk_name=value.sdk_name or frontend_name,
        sdk_value=value.value + (shift if value.value >= 0 else 0),
        frontend_name=frontend_name,
        frontend_value=value.value
        if value.frontend_value is None
        else value.frontend_value,
        description=value.description,
    )


def _check_enumerators(
    enum: Enum, sentinels: list[keys.EnumValue], findings: Findings
) -> None:
    spellings: dict[str, tuple[str, object]] = {
        "name": ("the name", None),
        "c_value": ("the value", None),
        "sdk_name": ("the schema name", enum.sdk_sentinel),
        "frontend_name": ("the frontend name", "NOT_SET"),
        "frontend_value": ("the 'frontend_value'", 0),
    }
    for spelling, (what, of_sentinel) in spellings.items():
        uses: list[tuple[object, object]] = [
            (of_sentinel, each) for each in sentinels[:1]
        ]
        uses += [(getattr(value, spelling), value.name) for value in enum.values]
        findings.require_unique(what, uses)
    for value in enum.values:
        if complaint := IDENTIFIER.complaint(value.frontend_name):
            findings.error("bad-name", complaint, value.name, "add a 'frontend_name'")
        if value.sdk_name in ("MIN", "MAX"):
            message = f"flatc adds its own {value.sdk_name} to every enum"
            hint = f"add 'sdk_name: {value.sdk_name}_OP'"
            findings.error("bad-name", message, value.name, hint)
        if max(abs(value.c_value), abs(value.frontend_value)) >= 2**31 - 1:
            message = f"the value of '{value.name}' does not fit 32 bits"
            findings.error("bad-value", message, value.name, "use a smaller one")


def _default_name(enum: Enum, written: keys.DataField, findings: Findings) -> str:
    name = Text(unqualified(written.default_value), written.at("default_value"))
    value = enum.values[0] if enum.values else None
    if name and not (name == "NOT_SET" and enum.frontend_sentinel):
        known = {value.frontend_name: value for value in enum.values}
        value = findings.look_up(name, known, f"a value of {enum.frontend_type}")
    return value.sdk_name if value else ""


def _test_names(
    written: keys.DataField, given: Values | None, findings: Findings
) -> tuple[str, str]:
    """The names of the two test values. `field_values` can give the second."""
    second = written.test_alt_enum_value
    if given and (len(given) != 1 or IDENTIFIER.complaint(given[0])):
        message = f"the value of '{written.name}' must be one enumerator"
        findings.error("wrong-type", message, given, "write its name")
    elif given and given[0] != written.test_enum_value:
        second = given[0]
    return written.test_enum_value, second


def _defined_samples(
    enum: Enum, written: keys.DataField, given: Values | None, findings: Findings
) -> tuple[Sample, Sample | None]:
    by_c_name = {value.c_name: value for value in enum.values}
    what = f"a value of {enum.name}"
    for name in filter(None, [written.test_backend_value, written.test_default_value]):
        findings.look_up(name, by_c_name, what)
    value = by_c_name.get(written.test_backend_value)
    first, second = (
        findings.look_up(name, enumerators_by_name(enum), what) if name else None
        for name in _test_names(written, given, findings)
    )
    if value is None:
        return Sample("", "", ""), None
    if first not in (None, value):
        message = f"{written.test_enum_value} is not {written.test_backend_value}"
        where = location_of(written.test_enum_value)
        findings.error("conflict", message, where, "name the same value in both keys")
    others = [each for each in (second, *enum.values) if each and each != value]
    return enum.sample(value), enum.sample(others[0]) if others else None


def _undefined_samples(
    enum: Enum, written: keys.DataField, given: Values | None, findings: Findings
) -> tuple[Sample, Sample | None]:
    """Without `enum_def`, the second C enumerator is spelt like the first."""
    _require(written, ("test_enum_value",), findings)
    first, second = _test_names(written, given, findings)
    before, found, after = written.test_backend_value.rpartition(first or " ")

    def sample(name: str, c_name: str) -> Sample:
        return Sample(
            c_name, f"{enum.sdk_type}::{name}", f"{enum.frontend_type}::{name}"
        )

    other = sample(second, before + second + after) if second and found else None
    return sample(first, written.test_backend_value), other
