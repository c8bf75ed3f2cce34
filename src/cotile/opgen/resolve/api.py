"""Resolves the `frontend` section: class names, the graph method, the node's checks."""

from __future__ import annotations

import difflib
from collections.abc import Iterable, Mapping, Sequence

from ...diagnostics import UNKNOWN
from ..config import keys
from ..config.scalars import IDENTIFIER
from ..findings import Findings
from ..model import Api, Field, Parameter, Tensor
from ..spelling import RESERVED, camel, header_name, snake, unqualified

_INHERITED = (
    "name",
    "get_name",
    "set_name",
    "inputs",
    "outputs",
    "compute_data_type",
    "get_compute_data_type",
    "set_compute_data_type",
    "fill_from_context",
    "input_names",
    "output_names",
    "self",
)
# What the graph method's body needs besides its parameters.
_METHOD_NAMES = ("attributes", "addedNode", "outputTensor", "graph_attributes")


def resolve_api(
    config: keys.OperationKeys,
    tensors: Sequence[Tensor],
    fields: Sequence[Field],
    findings: Findings,
) -> Api:
    frontend, name = config.frontend, config.name
    _check_members(tensors, fields, findings)
    node_class = frontend.node_class or f"{name}Node"
    attributes_class = frontend.attributes_class or f"{name}Attributes"
    packer_stem = node_class.removesuffix("Node")
    file_stem = frontend.attributes_filename or attributes_class.removesuffix(
        "Attributes"
    )
    inputs = _by_name(tensor for tensor in tensors if not tensor.is_output)
    method = frontend.graph_method_name or snake(name)
    if complaint := IDENTIFIER.complaint(method):
        findings.error("bad-name", complaint, name, "add a 'graph_method_name'")
    checks = config.validation
    listed = _find_all(checks.required_input_tensors, inputs, "an input", findings)
    return Api(
        packer=frontend.packer_function or f"create{name}Operation",
        unpacker=frontend.unpacker_function or f"unpack{name}Operation",
        node_class=node_class,
        attributes_class=attributes_class,
        packer_stem=packer_stem,
        file_stem=file_stem,
        attributes_header=_attributes_header(
            frontend, packer_stem, file_stem, findings
        ),
        node_header=f"{file_stem}Node.hpp",
        unpacker_header=header_name(
            frontend.unpacker_include or f"{packer_stem}Unpacker"
        ),
        node_type=_node_type(config, findings),
        method=method,
        parameters=_parameters(frontend, tensors, fields, findings),
        returned=_returned(frontend, tensors, findings),
        reference=_reference(config.infer_properties, inputs, findings),
        needed=tuple(each for each in tensors if each.required or each in listed),
        needs_dims=_find_all(checks.required_input_dims, inputs, "an input", findings),
    )


def _by_name(tensors: Iterable[Tensor]) -> dict[str, Tensor]:
    """Single tensors by either name. Where the two clash, the frontend's wins."""
    singles = [tensor for tensor in tensors if not tensor.is_array]
    return {each.name: each for each in singles} | {each.port: each for each in singles}


def _find_all(
    names: Iterable[str], known: Mapping[str, Tensor], what: str, findings: Findings
) -> tuple[Tensor, ...]:
    return tuple(filter(None, (findings.look_up(name, known, what) for name in names)))


def _check_members(
    tensors: Sequence[Tensor], fields: Sequence[Field], findings: Findings
) -> None:
    uses: list[tuple[str, object]] = [(name, UNKNOWN) for name in _INHERITED]
    items: list[Tensor | Field] = [*tensors, *fields]
    for item in items:
        names = (item.accessor.member, item.accessor.getter, item.accessor.setter)
        uses += [(name, item) for name in names if name]
        if item.accessor.member in RESERVED:
            message = f"'{item.accessor.member}' is reserved in C++"
            findings.error("bad-name", message, item, "choose another name")
    findings.require_unique("in the frontend class, the member", uses)
    for is_output in (False, True):
        side = [t for t in tensors if t.is_output == is_output and not t.is_array]
        findings.require_unique(
            "the 'enum_name'", [(t.enum_name, t.port) for t in side]
        )
        findings.require_unique(
            "the 'enum_value'", [(t.enum_value, t.port) for t in side]
        )
        for tensor in side:
            if complaint := IDENTIFIER.complaint(tensor.enum_name):
                findings.error("bad-name", complaint, tensor.port, "add an 'enum_name'")
            if not -(2**31) <= tensor.enum_value < 2**31:
                message = f"the 'enum_value' of '{tensor.port}' does not fit 32 bits"
                findings.error("bad-value", message, tensor.port, "use a smaller one")


def _attributes_header(
    frontend: keys.Frontend, packer_stem: str, file_stem: str, findings: Findings
) -> str:
    if not frontend.inputs:
        return header_name(frontend.attributes_include or f"{packer_stem}Attributes")
    generated = f"{file_stem}Attributes.hpp"
    if "Attributes" in file_stem:
        message = f"the header will be called {generated}"
        hint = "give an 'attributes_filename' without 'Attributes'"
        findings.warn("doubled-name", message, frontend.at("attributes_filename"), hint)
    included = header_name(frontend.attributes_include or generated)
    if included != generated:
        message = f"the packer includes {included}, but the frontend writes {generated}"
        hint = "set 'attributes_filename' to match, unless you write that header"
        findings.warn("conflict", message, frontend.attributes_include, hint)
    return included


def _node_type(config: keys.OperationKeys, findings: Findings) -> str:
    derived = snake(config.name).upper()
    if config.frontend.inputs and not config.frontend.node_type_enum:
        message = f"there is no 'node_type_enum'; NodeType::{derived} is used"
        findings.warn("missing-key", message, config.at("frontend"), "add the key")
    return unqualified(config.frontend.node_type_enum) or derived


def _parameters(
    frontend: keys.Frontend,
    tensors: Sequence[Tensor],
    fields: Sequence[Field],
    findings: Findings,
) -> tuple[Parameter, ...]:
    inputs = [tensor for tensor in tensors if not tensor.is_output]
    if "graph_method_params" not in frontend.given:
        return tuple(
            Parameter(_parameter_name(tensor), tensor.frontend_type, tensor, False)
            for tensor in inputs
            if tensor.required
        )
    targets: dict[str, Tensor | Field] = {field.name: field for field in fields}
    targets |= {tensor.name: tensor for tensor in inputs}
    targets |= _by_name(inputs)
    parameters = []
    for written in frontend.graph_method_params:
        wanted = written.tensor_name or written.name
        if target := findings.look_up(wanted, targets, "an input or a data field"):
            _check_parameter(written, target, findings)
            cpp_type = written.type or target.frontend_type
            parameters.append(
                Parameter(written.name, cpp_type, target, written.optional)
            )
    names: list[tuple[str, object]] = [(name, UNKNOWN) for name in _METHOD_NAMES]
    names += [(each.name, each.name) for each in parameters]
    findings.require_unique("the parameter", names)
    findings.require_unique("the input", [(p.target.name, p.name) for p in parameters])
    return tuple(parameters)


def _check_parameter(
    written: keys.GraphParameter, target: Tensor | Field, findings: Findings
) -> None:
    if written.optional and (isinstance(target, Field) or target.is_array):
        message = f"'{target.name}' is not a single tensor, so it cannot be null"
        findings.error("conflict", message, written.at("optional"), "remove 'optional'")


def _parameter_name(tensor: Tensor) -> str:
    name = camel(tensor.port)
    return f"{name}Tensor" if name in RESERVED or name in _METHOD_NAMES else name


def _returned(
    frontend: keys.Frontend, tensors: Sequence[Tensor], findings: Findings
) -> tuple[Tensor, ...]:
    outputs = _by_name(tensor for tensor in tensors if tensor.is_output)
    is_single = frontend.graph_return_type == "single"
    declared = [port.name for port in frontend.outputs if port.name in outputs]
    names = frontend.graph_return_outputs or (declared[:1] if is_single else declared)
    if is_single and len(names) > 1:
        message = f"a 'single' graph method cannot return {len(names)} outputs"
        hint = "set 'graph_return_type: array'"
        findings.error("conflict", message, frontend.at("graph_return_outputs"), hint)
    return _find_all(names, outputs, "an output", findings)


def _reference(
    infer: keys.InferProperties, inputs: Mapping[str, Tensor], findings: Findings
) -> Tensor | None:
    """The input whose shape the outputs take, if they take one."""
    if infer.strategy != "match_input":
        if difflib.get_close_matches(infer.strategy, ["match_input"]):
            message = f"the strategy '{infer.strategy}' infers nothing"
            hint = "did you mean 'match_input'?"
            findings.warn("unknown-strategy", message, infer.strategy, hint)
        return None
    required = {name: tensor for name, tensor in inputs.items() if tensor.required}
    if infer.reference_input:
        return findings.look_up(infer.reference_input, required, "a required input")
    if not required:
        message = "there is no required input to match"
        findings.error("conflict", message, infer, "remove 'infer_properties'")
    return next(iter(required.values()), None)
