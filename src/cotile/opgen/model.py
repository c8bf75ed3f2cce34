"""An operation with every default filled in and every name resolved.

Templates read this and decide nothing that could be decided here.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from ..diagnostics import Location
from .config import keys
from .spelling import SDK, braced, header_name, integer_literal, pascal

TENSOR_POINTER = "std::shared_ptr<TensorAttributes>"


@dataclass(frozen=True)
class Accessor:
    """How the frontend class exposes a value. Without a getter, as a public member."""

    member: str
    getter: str
    setter: str

    def read(self, owner: str) -> str:
        return f"{owner}.{self.getter}()" if self.getter else f"{owner}.{self.member}"

    def write(self, owner: str, value: str) -> str:
        if self.getter:
            return f"{owner}.{self.setter}({value})"
        return f"{owner}.{self.member} = {value}"


@dataclass(frozen=True)
class SampleTensor:
    """A tensor of the generated tests. `constant` starts its constants' names."""

    name: str
    uid: int
    dims: tuple[int, ...]
    strides: tuple[int, ...]
    data_type: str
    constant: str

    @property
    def uid_code(self) -> str:
        return f"{self.constant}_UID" if self.constant else integer_literal(self.uid)

    @property
    def dims_code(self) -> str:
        return self._vector("DIMS", self.dims)

    @property
    def strides_code(self) -> str:
        return self._vector("STRIDES", self.strides)

    def _vector(self, part: str, values: tuple[int, ...]) -> str:
        if self.constant:
            return f"hipdnn_tests::toVec({self.constant}_{part})"
        return braced(values)

    @property
    def c_data_type(self) -> str:
        suffix = "_EXT" if self.data_type.startswith("FP6") else ""
        return f"HIPDNN_DATA_{self.data_type}{suffix}"


@dataclass(frozen=True)
class Tensor:
    """An operand or a list of operands. `port` is its name in the frontend."""

    name: str
    port: str
    fbs_field: str
    attribute: str
    required: bool
    is_array: bool
    is_output: bool
    accessor: Accessor
    enum_name: str
    enum_value: int
    expected_data_type: str
    work_data_dependent: bool
    samples: tuple[SampleTensor, ...]
    location: Location

    @property
    def title(self) -> str:
        return pascal(self.name) + ("Descs" if self.is_array else "Desc")

    @property
    def member(self) -> str:
        """The descriptor's member."""
        return f"_{self.title[0].lower()}{self.title[1:]}"

    @property
    def backend_type(self) -> str:
        pointer = "std::shared_ptr<TensorDescriptor>"
        return f"std::vector<{pointer}>" if self.is_array else pointer

    @property
    def frontend_type(self) -> str:
        return f"std::vector<{TENSOR_POINTER}>" if self.is_array else TENSOR_POINTER

    @property
    def fbs_type(self) -> str:
        return "[long]" if self.is_array else "long"

    @property
    def nullable(self) -> bool:
        return not self.required and not self.is_array


@dataclass(frozen=True)
class Sample:
    """One value, as C++ expressions for the C API, the schema and the frontend.

    Only `sdk` may name a test constant: the frontend's tests have no such header.
    """

    c: str
    sdk: str
    frontend: str
    numbers: tuple[float, ...] = ()


@dataclass(frozen=True)
class Enumerator:
    name: str
    c_name: str
    c_value: int
    sdk_name: str
    sdk_value: int
    frontend_name: str
    frontend_value: int
    description: str


@dataclass(frozen=True)
class Enum:
    """The enum of a `mode` or an `enum` field. `values` leaves the sentinel out."""

    name: str
    sdk_type: str
    frontend_type: str
    to_backend: str
    to_frontend: str
    c_type: str = ""
    header: str = ""
    setter: str = ""
    getter: str = ""
    values: tuple[Enumerator, ...] = ()
    sdk_sentinel: str = ""
    sdk_zero_is_unset: bool = False
    sdk_default: str = ""
    frontend_sentinel: bool = False
    must_be_set: bool = False
    converter_optional: bool = False
    initial_c_value: str = ""

    @property
    def sdk_unset(self) -> str:
        """The schema's value for "not set", or nothing if it has none."""
        if self.sdk_sentinel:
            return f"{self.sdk_type}::{self.sdk_sentinel}"
        return f"{self.sdk_type}{{}}" if self.sdk_zero_is_unset else ""

    @property
    def sdk_members(self) -> list[tuple[str, int]]:
        """The schema's names and numbers, in ascending order."""
        members = [(value.sdk_name, value.sdk_value) for value in self.values]
        members += [(self.sdk_sentinel, 0)] if self.sdk_sentinel else []
        return sorted(members, key=lambda member: member[1])

    @property
    def sdk_storage(self) -> str:
        fits = all(-128 <= number < 128 for _, number in self.sdk_members)
        return "byte" if fits else "int"

    @property
    def unknown_number(self) -> int:
        """A number that the C enum does not have."""
        return max(value.c_value for value in self.values) + 1

    @property
    def name_function(self) -> str:
        stem = self.c_type.removeprefix("hipdnn").removesuffix("_t")
        return f"hipdnnGet{pascal(stem)}String"

    def sample(self, value: Enumerator) -> Sample:
        return Sample(
            value.c_name,
            f"{self.sdk_type}::{value.sdk_name}",
            f"{self.frontend_type}::{value.frontend_name}",
        )


@dataclass(frozen=True, kw_only=True)
class Field:
    """A parameter.

    `nullable` is about the schema and `frontend_optional` about the getter. `skippable`
    says that the frontend may leave it unsent. Tests use `sample` throughout, and
    `other` where they change one field at a time.
    """

    name: str
    kind: Literal["vector", "scalar", "mode", "enum", "data_type"]
    fbs_field: str
    fbs_type: str
    attribute: str
    tag: str
    c_type: str
    frontend_type: str
    accessor: Accessor
    sample: Sample
    other: Sample | None
    label: str
    location: Location
    nullable: bool = False
    frontend_optional: bool = False
    skippable: bool = False
    shared: bool = False
    default: str = ""
    fbs_default: str = ""
    constant: str = ""
    build_node_check: bool = True
    enum: Enum | None = None

    @property
    def sdk_unset(self) -> str:
        """The schema's value for "not set", if this is an enum that has one."""
        if self.kind == "data_type":
            return f"{SDK}::DataType::UNSET"
        return self.enum.sdk_unset if self.enum else ""

    @property
    def checked_in_finalize(self) -> bool:
        """Whether it is required, and the descriptor can tell that it is missing."""
        return not self.skippable and (self.kind == "vector" or bool(self.sdk_unset))

    @property
    def choices(self) -> list[Sample]:
        """Every known value of an enum, and nothing for a number."""
        if self.enum and self.enum.values:
            return [self.enum.sample(value) for value in self.enum.values]
        samples = [self.sample, self.other] if self.other else [self.sample]
        return [] if self.kind in ("vector", "scalar") else samples


@dataclass(frozen=True)
class Case:
    """What a generated test sets, on top of the full sample if it `varies` that."""

    name: str
    tensors: tuple[Tensor, ...]
    values: tuple[tuple[Field, Sample], ...]
    varies: bool = False


@dataclass(frozen=True)
class Constraint:
    """Bounds on a scalar. `extent` bounds it by a dimension of a tensor."""

    field: Field
    minimum: float | None
    maximum: float | None
    extent: tuple[Tensor, int] | None


@dataclass(frozen=True)
class Rule:
    """What one value of the mode needs."""

    value: Enumerator
    tensors: tuple[Tensor, ...]
    scalars: tuple[Field, ...]
    constraints: tuple[Constraint, ...]
    location: Location


@dataclass(frozen=True)
class Cases:
    """The generated tests' inputs. A scenario pairs what is set with what arrives."""

    full: Case
    accepted: tuple[Case, ...]
    refused: tuple[Case, ...]
    scenarios: tuple[tuple[Case, Case], ...]


@dataclass(frozen=True)
class Parameter:
    name: str
    type: str
    target: Tensor | Field
    optional: bool

    @property
    def is_tensor(self) -> bool:
        return isinstance(self.target, Tensor) and not self.target.is_array


@dataclass(frozen=True, kw_only=True)
class Api:
    """The names and behaviour of the frontend classes."""

    packer: str
    unpacker: str
    node_class: str
    attributes_class: str
    packer_stem: str
    file_stem: str
    attributes_header: str
    node_header: str
    unpacker_header: str
    node_type: str
    method: str
    parameters: tuple[Parameter, ...]
    returned: tuple[Tensor, ...]
    reference: Tensor | None
    needed: tuple[Tensor, ...]
    needs_dims: tuple[Tensor, ...]

    @property
    def created(self) -> list[Tensor]:
        """The outputs that the graph method makes."""
        required = [t for t in self.needed if t.is_output and not t.is_array]
        return list(dict.fromkeys([*self.returned, *required]))


@dataclass(frozen=True, kw_only=True)
class Operation:
    """`gates` gives, for what mode rules govern, the modes in which it is packed.

    `owned` holds the attributes and type tags that are this operation's to define.
    """

    config: keys.OperationKeys
    descriptor_type: str
    operation_type: str
    compute_attribute: str
    constants_header: str
    tensors: tuple[Tensor, ...]
    fields: tuple[Field, ...]
    api: Api
    mode: Field | None
    rules: tuple[Rule, ...]
    gates: Mapping[str, tuple[Enumerator, ...]]
    cases: Cases
    counted: Tensor | None
    owned: frozenset[str]

    @property
    def name(self) -> str:
        return self.config.name

    @property
    def class_name(self) -> str:
        return self.config.class_name

    @property
    def label(self) -> str:
        return self.config.error_label or self.name

    def context(self, item: Tensor | Field) -> str:
        """How the frontend's error messages speak of `item`."""
        if isinstance(item, Field) and item.kind == "data_type":
            return f"{self.label} {item.label}"
        return f"{self.label} {item.name}"

    @property
    def union_member(self) -> str:
        return self.config.frontend.node_attributes_union_type or self.config.fbs_table

    @property
    def data_type(self) -> str:
        """The FlatBuffers object class that holds the operation's table."""
        return f"{SDK}::{self.config.fbs_table}T"

    @property
    def schema_file(self) -> str:
        return self.config.fbs_generated_header.removesuffix("_generated.h") + ".fbs"

    @property
    def helper_header(self) -> str:
        helper = self.config.data_fields_helper
        return header_name(helper.include) if helper else ""

    @property
    def lowered(self) -> list[tuple[Case, Case]]:
        """Pairs of what the frontend is given and what the graph then holds."""
        pairs = [*((case, case) for case in self.cases.accepted), *self.cases.scenarios]
        return [
            (given, expected)
            for given, expected in pairs
            if given.varies or all(each in given.tensors for each in self.api.needed)
        ]

    @property
    def items(self) -> tuple[Tensor | Field, ...]:
        return (*self.tensors, *self.fields)

    @property
    def attributes(self) -> list[str]:
        names = [*(item.attribute for item in self.items), self.compute_attribute]
        return list(filter(None, names))

    @property
    def defined_modes(self) -> list[Field]:
        """One field for each enum that has an `enum_def`."""
        modes: dict[str, Field] = {}
        for field in sorted(self.fields, key=lambda field: field.shared):
            if field.enum and field.enum.values:
                modes.setdefault(field.tag, field)
        return list(modes.values())

    @property
    def own_modes(self) -> list[Field]:
        """The fields whose enum this operation brings."""
        return [field for field in self.defined_modes if field.tag in self.owned]

    @property
    def constants(self) -> list[str]:
        """What the generated tests take from the constants header."""
        stems = [sample.constant for each in self.tensors for sample in each.samples]
        parts = ("UID", "DIMS", "STRIDES")
        names = [f"{stem}_{part}" for stem in stems if stem for part in parts]
        return names + [field.constant for field in self.fields if field.constant]
