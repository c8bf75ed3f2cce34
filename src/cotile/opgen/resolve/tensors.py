"""Joins each tensor field with its frontend port and its test data."""

from __future__ import annotations

import itertools
import math
import re
from dataclasses import replace

from ..config import keys
from ..findings import Findings, Text, suggest
from ..model import Accessor, SampleTensor, Tensor
from ..spelling import snake
from .common import accessor_for


def resolve_tensors(
    config: keys.OperationKeys, findings: Findings
) -> tuple[Tensor, ...]:
    """The single tensors in the order written, then the arrays."""
    if not config.tensor_fields and not config.tensor_array_fields:
        message = "the operation has no tensors"
        findings.error("missing-key", message, config, "add 'tensor_fields'")
    _check_test_data(config, findings)
    ports = _Ports(config.frontend, findings)
    singles = [
        _single(config, field, ports, findings) for field in config.tensor_fields
    ]
    ports.report_leftovers(config)
    arrays = config.tensor_array_fields
    used = [*config.test_data.tensor_uids.values()]
    used += [uid for field in arrays for uid in field.test_uids]
    fresh = itertools.filterfalse(used.__contains__, itertools.count(9000))
    for field in arrays:
        singles.append(_array(field, field.test_uids or (next(fresh), next(fresh))))
    return tuple(singles)


def _check_test_data(config: keys.OperationKeys, findings: Findings) -> None:
    data = config.test_data
    known = {field.name: field for field in config.tensor_fields}
    for name in (*data.tensor_uids, *data.tensor_configs):
        findings.look_up(name, known, "a tensor field")
    uses: list[tuple[int, object]] = [
        (uid, name) for name, uid in data.tensor_uids.items()
    ]
    for field in config.tensor_array_fields:
        uses += [(uid, field.at("test_uids")) for uid in field.test_uids]
    findings.require_unique("the UID", uses)


class _Ports:
    """The frontend's inputs and outputs, which the tensor fields claim one by one."""

    def __init__(self, frontend: keys.Frontend, findings: Findings) -> None:
        self._findings = findings
        self._next_value = {False: 0, True: 0}
        self._claims: list[tuple[str, keys.TensorField]] = []
        self._undeclared: list[str] = []
        self._declared = [(self._complete(p, False), False) for p in frontend.inputs]
        self._declared += [(self._complete(p, True), True) for p in frontend.outputs]
        names = [(port.name, port) for port, _ in self._declared]
        findings.require_unique("the input or output", names)

    def _complete(self, port: keys.Port, is_output: bool) -> keys.Port:
        following = self._next_value[is_output]
        value = following if port.enum_value is None else port.enum_value
        self._next_value[is_output] = value + 1
        return replace(
            port,
            enum_name=port.enum_name or port.name.upper(),
            enum_value=value,
            getter_name=port.getter_name or f"get_{port.name}",
            setter_name=port.setter_name or f"set_{port.name}",
        )

    def claim(self, field: keys.TensorField) -> tuple[keys.Port, bool]:
        """The port of `field` and whether it is an output. A missing one is made up."""
        for port, is_output in self._declared:
            if _matches(field, port):
                self._claims.append((port.name, field))
                self._check_agreement(field, port, is_output)
                return port, is_output
        if self._declared and field.frontend_getter:
            self._undeclared.append(field.name)
        elif self._declared:
            message = f"the tensor '{field.name}' matches no frontend input or output"
            hint = suggest(field.name, [port.name for port, _ in self._declared])
            self._findings.error("unresolved-tensor", message, field.name, hint)
        accessor = accessor_for(field.name, field.frontend_getter)
        made_up = keys.Port(
            name=field.name,
            getter_name=accessor.getter,
            setter_name=accessor.setter,
            enum_value=self._free_value(field.output_tensor),
        )
        return self._complete(made_up, field.output_tensor), field.output_tensor

    def _free_value(self, is_output: bool) -> int:
        same_side = [port for port, side in self._declared if side == is_output]
        above = [(port.enum_value or 0) + 1 for port in same_side]
        return max([self._next_value[is_output], *above])

    def _check_agreement(
        self, field: keys.TensorField, port: keys.Port, is_output: bool
    ) -> None:
        if "required" in port.given and port.required != field.required:
            message = f"'{port.name}' and its tensor field disagree on 'required'"
            hint = "make them agree; the tensor field decides"
            self._findings.warn("conflict", message, port.at("required"), hint)
        if "output_tensor" in field.given and field.output_tensor != is_output:
            side = "output" if is_output else "input"
            message = f"'output_tensor' disagrees: '{port.name}' is a frontend {side}"
            hint = "correct one of the two"
            self._findings.error("conflict", message, field.at("output_tensor"), hint)

    def report_leftovers(self, config: keys.OperationKeys) -> None:
        self._findings.require_unique("the frontend tensor", self._claims)
        claimed = {name for name, _ in self._claims}
        for port, _ in self._declared:
            if port.name not in claimed:
                message = f"no tensor field carries '{port.name}' to the backend"
                hint = "add it to 'tensor_fields', or name it in a 'frontend_getter'"
                self._findings.error("unresolved-tensor", message, port.name, hint)
        if self._undeclared:
            message = f"not among the inputs and outputs: {', '.join(self._undeclared)}"
            hint = "list them; meanwhile their accessors are generated from the getters"
            where = config.frontend.at("inputs")
            self._findings.warn("undeclared-tensor", message, where, hint)


def _matches(field: keys.TensorField, port: keys.Port) -> bool:
    if field.frontend_getter:
        return field.frontend_getter.removesuffix("()") == port.getter_name
    return port.name in (
        field.name,
        re.sub(r"^(in|out)(?=_\d+$)", r"\1put", field.name),
    )


def _single(
    config: keys.OperationKeys,
    field: keys.TensorField,
    ports: _Ports,
    findings: Findings,
) -> Tensor:
    if field.frontend_getter and not field.frontend_getter.endswith("()"):
        field = replace(field, frontend_getter=f"{field.frontend_getter}()")
    port, is_output = ports.claim(field)
    default_prefix = f"HIPDNN_ATTR_OPERATION_{snake(config.name).upper()}"
    prefix = config.operation_attr_prefix or default_prefix
    return Tensor(
        name=field.name,
        port=port.name,
        fbs_field=field.fbs_field,
        attribute=Text(f"{prefix}_{field.attr_suffix}", field.at("attr_suffix")),
        required=field.required,
        is_array=False,
        is_output=is_output,
        accessor=Accessor("", port.getter_name, port.setter_name),
        enum_name=port.enum_name,
        enum_value=port.enum_value or 0,
        expected_data_type=field.expected_data_type or "",
        work_data_dependent=field.work_data_dependent,
        samples=(_sample(config, field, findings),),
        location=field.location,
    )


def _sample(
    config: keys.OperationKeys, field: keys.TensorField, findings: Findings
) -> SampleTensor:
    data = config.test_data
    if field.name not in data.tensor_uids:
        message = f"the tensor '{field.name}' has no test UID"
        hint = f"add '{field.name}' under test_data.tensor_uids"
        findings.error("missing-key", message, field.name, hint)
    shape = data.tensor_configs.get(field.name, keys.TensorShape())
    dims = shape.dims
    packed = tuple(math.prod(dims[axis + 1 :]) for axis in range(len(dims)))
    strides = shape.strides or packed
    if not dims or min(dims) < 1 or len(strides) != len(dims) or max(strides) >= 2**63:
        message = f"dims {list(dims)} and strides {list(strides)} are not a shape"
        hint = "give positive extents and one 64-bit stride for each"
        findings.error("bad-value", message, shape, hint)
    data_type = shape.data_type or field.expected_data_type or "FLOAT"
    if field.expected_data_type not in (None, data_type):
        message = f"'{field.name}' must be {field.expected_data_type}, not {data_type}"
        findings.error("conflict", message, shape.at("data_type"), "remove 'data_type'")
    own_prefix = "K_" if data.constants_include else f"K_{snake(config.name).upper()}_"
    constant = f"{data.tensor_const_prefix or own_prefix}TENSOR_{field.name.upper()}"
    uid = data.tensor_uids.get(field.name, 0)
    return SampleTensor(field.name, uid, dims, strides, data_type, constant)


def _array(field: keys.TensorArrayField, uids: tuple[int, ...]) -> Tensor:
    label = field.test_label or field.name
    return Tensor(
        name=field.name,
        port=field.name,
        fbs_field=field.fbs_field,
        attribute=field.attr_name,
        required=field.required,
        is_array=True,
        is_output=field.output_tensor,
        accessor=accessor_for(field.name, field.frontend_getter),
        enum_name="",
        enum_value=0,
        expected_data_type="",
        work_data_dependent=field.work_data_dependent,
        samples=tuple(
            SampleTensor(f"{label}[{index}]", uid, (1,), (1,), "FLOAT", "")
            for index, uid in enumerate(uids)
        ),
        location=field.location,
    )
