"""Puts an operation together, and checks that several do not collide."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ..config import keys
from ..findings import Findings
from ..model import Field, Operation, Rule, Tensor
from ..spelling import header_name, pascal, snake
from .api import resolve_api
from .cases import ModeCases, plain_cases
from .fields import resolve_fields
from .rules import Names, find_gates, find_mode, resolve_rules
from .tensors import resolve_tensors

_COMMON_ATTRIBUTES = (
    "HIPDNN_ATTR_OPERATION_NAME_EXT",
    "HIPDNN_ATTR_OPERATION_TYPE_EXT",
)


def resolve_operation(config: keys.OperationKeys, findings: Findings) -> Operation:
    """The operation that `config` describes; of use only if no error was found."""
    _check_top_level(config, findings)
    tensors = resolve_tensors(config, findings)
    fields = resolve_fields(config, findings)
    _check_unique(config, [*tensors, *fields], findings)
    rules: tuple[Rule, ...] = ()
    cases = plain_cases(tensors, fields)
    if mode := find_mode(config, fields, findings):
        names = Names(mode, tensors, fields, findings)
        rules = resolve_rules(config, names)
        builder = ModeCases(
            names, mode, tensors, fields, rules, find_gates(rules, tensors)
        )
        cases = builder.build(config.mode_integration_scenarios)
    capitals = snake(config.name).upper()
    constants = config.test_data.constants_include or f"{config.name}Constants"
    api = resolve_api(config, tensors, fields, findings)
    for tensor in api.needed:
        if tensor not in cases.full.tensors:
            message = f"'{tensor.name}' cannot be required while a mode rule forbids it"
            where = config.validation.at("required_input_tensors")
            findings.error("conflict", message, where, "leave it to 'mode_rules'")
    return Operation(
        config=config,
        descriptor_type=config.descriptor_type.enum_name
        or f"HIPDNN_BACKEND_OPERATION_{capitals}_DESCRIPTOR_EXT",
        operation_type=config.operation_type_enum
        or f"HIPDNN_OPERATION_TYPE_{capitals}_EXT",
        compute_attribute=config.compute_data_type_attr
        if config.has_compute_data_type
        else "",
        constants_header=header_name(constants),
        tensors=tensors,
        fields=fields,
        api=api,
        mode=mode,
        rules=rules,
        gates=find_gates(rules, tensors),
        cases=cases,
        owned=_owned(config, tensors, fields),
        counted=_counted(config.work_model, tensors, findings),
    )


def _owned(
    config: keys.OperationKeys, tensors: Sequence[Tensor], fields: Sequence[Field]
) -> frozenset[str]:
    own = [field for field in fields if not field.shared]
    names = [tensor.attribute for tensor in tensors]
    names += [field.attribute for field in own]
    names += [field.tag for field in own if field.enum and field.enum.values]
    if config.has_compute_data_type and not config.compute_data_type_shared:
        names.append(config.compute_data_type_attr)
    return frozenset(names)


def _check_top_level(config: keys.OperationKeys, findings: Findings) -> None:
    if not config.fbs_generated_header.endswith("_generated.h"):
        message = f"flatc writes no header called {config.fbs_generated_header}"
        hint = "write <schema>_generated.h"
        findings.error("bad-name", message, config.fbs_generated_header, hint)
    if config.has_compute_data_type and not config.compute_data_type_attr:
        message = "'operation' lacks the key 'compute_data_type_attr'"
        hint = "add it, or set 'has_compute_data_type: false'"
        findings.error("missing-key", message, config, hint)
    if config.compute_data_type_attr and not config.has_compute_data_type:
        message = "'compute_data_type_attr' has no effect without a compute type"
        findings.warn("idle-key", message, config.compute_data_type_attr, "remove it")


def _check_unique(
    config: keys.OperationKeys, items: Sequence[Tensor | Field], findings: Findings
) -> None:
    # `in_0` and `in0` would give the same C++ names, as would `x` and `X`.
    spelt = {pascal(item.name).lower(): item.name for item in reversed(items)}
    names = [(spelt[pascal(item.name).lower()], item.name) for item in items]
    findings.require_unique("the name", names)
    findings.require_unique(
        "the 'fbs_field'", [(i.fbs_field, i.fbs_field) for i in items]
    )
    attributes = [*_COMMON_ATTRIBUTES, *(item.attribute for item in items)]
    attributes.append(config.compute_data_type_attr)
    findings.require_unique("the attribute", [(each, each) for each in attributes])


def _counted(
    model: keys.WorkModel | None, tensors: Sequence[Tensor], findings: Findings
) -> Tensor | None:
    if model is None:
        return None
    if model.flops_per_element <= 0:
        message = f"{model.flops_per_element} operations an element is no work"
        where = model.at("flops_per_element")
        findings.error("bad-value", message, where, "give a positive number")
    known = {t.name: t for t in tensors if t.required and not t.is_array}
    if any(tensor.work_data_dependent for tensor in known.values()):
        message = "hipDNN counts no work that depends on a required tensor's contents"
        findings.error("conflict", message, model, "remove 'work_model'")
    return findings.look_up(model.tensor, known, "a required tensor")


def check_together(operations: Sequence[Operation], findings: Findings) -> None:
    """Report names that two of the operations, or two roles in one, would define."""
    findings.require_unique("the operation", [(op.name, op.name) for op in operations])
    if not findings.errors:
        uses = [use for operation in operations for use in _definitions(operation)]
        findings.require_unique("the C++ name", uses)


def _definitions(op: Operation) -> Iterator[tuple[str, object]]:
    api, frontend = op.api, op.config.frontend
    names = [op.class_name, op.descriptor_type, op.operation_type]
    names += [api.packer, api.unpacker, api.node_class, api.attributes_class]
    names += [name for name in op.attributes if name in op.owned]
    for name in filter(None, [*names, frontend.compatibility_typedef]):
        yield name, name if hasattr(name, "location") else op.config
    yield f"NodeAttributes::{op.union_member}", op.config.fbs_table
    yield f"NodeType::{api.node_type}", frontend.at("node_type_enum")
    for field in op.fields:
        if field.enum and field.enum.values and not field.shared:
            yield field.enum.sdk_type, field
            yield f"hipdnn_frontend::{field.frontend_type}", field
            yield field.c_type, field
            yield field.tag, field.tag
            yield from ((value.c_name, value.name) for value in field.enum.values)
