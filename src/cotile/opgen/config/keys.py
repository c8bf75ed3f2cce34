"""Every key of a config. The reader, the JSON Schema and the manual derive from it."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from ...diagnostics import UNKNOWN, Location
from .scalars import (
    Code,
    DataTypeName,
    FileName,
    Getter,
    Identifier,
    Qualified,
    Suffix,
    Values,
    Word,
)

FieldType = Literal[
    "vector_int64",
    "scalar_float",
    "scalar_int32",
    "scalar_int64",
    "bool",
    "mode",
    "enum",
]

# Keys that the dialect once had, and what to do now.
RETIRED = {
    "frontend_getter_returns_optional": "use 'fbs_optional'",
    "dim_consistency_checks": "list the checks under 'custom_checks'",
}


def key(doc: str, default: object = dataclasses.MISSING, only: str = "") -> Any:
    """Declare a key. One with no default is mandatory; `only` names field types."""
    metadata = {"doc": doc, "only": only.split()}
    if default is dataclasses.MISSING:
        return dataclasses.field(metadata=metadata)
    return dataclasses.field(default_factory=lambda: default, metadata=metadata)


@dataclass(frozen=True, kw_only=True)
class Section:
    """A YAML mapping. `given` holds the position of each key that was written."""

    location: Location = UNKNOWN
    given: Mapping[str, Location] = dataclasses.field(default_factory=dict)

    def at(self, name: str) -> Location:
        return self.given.get(name, self.location)


def keys_of(section: type[Section]) -> dict[str, dataclasses.Field[Any]]:
    fields = dataclasses.fields(section)
    return {field.name: field for field in fields if field.metadata}


def is_mandatory(field: dataclasses.Field[Any]) -> bool:
    return field.default_factory is dataclasses.MISSING


@dataclass(frozen=True, kw_only=True)
class DescriptorType(Section):
    enum_name: Identifier = key(
        "Default: `HIPDNN_BACKEND_OPERATION_<NAME>_DESCRIPTOR_EXT`.", ""
    )


@dataclass(frozen=True, kw_only=True)
class Port(Section):
    """An input or output of the frontend class. A bare string is its `name`."""

    name: Word = key("The tensor's name in the frontend.")
    enum_name: Identifier = key("Its enumerator. Default: the name in capitals.", "")
    enum_value: int | None = key("Default: the one before plus 1, from 0.", None)
    required: bool = key("Must agree with the tensor field.", True)
    getter_name: Identifier = key("Default: `get_<name>`.", "")
    setter_name: Identifier = key("Default: `set_<name>`.", "")


@dataclass(frozen=True, kw_only=True)
class GraphParameter(Section):
    name: Identifier = key("The parameter's name.")
    tensor_name: Word = key("The input or field that it sets. Default: `name`.", "")
    type: Code = key("Its C++ type. Default: that of what it sets.", "")
    optional: bool = key("A null argument leaves the tensor as it was.", False)


@dataclass(frozen=True, kw_only=True)
class Frontend(Section):
    packer_function: Identifier = key("Default: `create<Name>Operation`.", "")
    unpacker_function: Identifier = key("Default: `unpack<Name>Operation`.", "")
    node_class: Identifier = key("Default: `<Name>Node`.", "")
    attributes_class: Identifier = key("Default: `<Name>Attributes`.", "")
    attributes_include: FileName = key("The header that declares that class.", "")
    attributes_filename: Identifier = key(
        "Stem of the frontend's file names. Default: the class less `Attributes`.", ""
    )
    unpacker_include: FileName = key(
        "The unpacker's header, if it has another name.", ""
    )
    inputs: tuple[Port, ...] = key("Needed to generate the frontend.", ())
    outputs: tuple[Port, ...] = key("Needed to generate the frontend.", ())
    graph_method_name: Identifier = key("Default: the name in snake case.", "")
    graph_method_params: tuple[GraphParameter, ...] = key(
        "Default: the required inputs.", ()
    )
    graph_return_type: Literal["single", "array"] = key(
        "`array` returns a `std::tuple`.", "single"
    )
    graph_return_outputs: tuple[Word, ...] = key(
        "Default: the first output, or all for `array`.", ()
    )
    node_type_enum: Qualified = key("Default: `NodeType::<NAME>`, with a warning.", "")
    node_attributes_union_type: Identifier = key(
        "The member of `NodeAttributes`. Default: `fbs_table`.", ""
    )
    compatibility_typedef: Identifier = key("A second name for the class.", "")
    generate_node: bool = key("False if you write the node and its test.", True)


@dataclass(frozen=True, kw_only=True)
class TensorKeys(Section):
    name: Word = key("The name in the descriptor and in `test_data`.")
    fbs_field: Identifier = key("The table's field.")
    frontend_getter: Getter = key("Default: found by name.", "")
    output_tensor: bool = key("The operation writes it.", False)
    work_data_dependent: bool = key("Its contents decide the amount of work.", False)


@dataclass(frozen=True, kw_only=True)
class TensorField(TensorKeys):
    attr_suffix: Suffix = key("The attribute is `<operation_attr_prefix>_<suffix>`.")
    required: bool = key("`finalize` refuses its absence.", True)
    expected_data_type: DataTypeName | None = key("`finalize` refuses others.", None)


@dataclass(frozen=True, kw_only=True)
class TensorArrayField(TensorKeys):
    attr_name: Identifier = key("The attribute's enumerator.")
    required: bool = key("`finalize` refuses an empty array.", False)
    test_uids: tuple[int, ...] = key("Default: two unused UIDs.", ())
    test_label: str = key("Names the array in test output.", "")


@dataclass(frozen=True, kw_only=True)
class EnumValue(Section):
    name: Suffix = key("The C enumerator is `<backend_prefix><name>`.")
    value: int = key("Its number in the C enum.")
    sentinel: bool = key(
        "Means 'not set': absent in C, `NOT_SET` in the frontend.", False
    )
    description: str = key("Becomes a comment.", "")
    frontend_name: Identifier = key("Default: `name`.", "")
    sdk_name: Identifier = key("The name in the schema. Default: `frontend_name`.", "")
    frontend_value: int | None = key("Default: `value`.", None)


@dataclass(frozen=True, kw_only=True)
class EnumDefinition(Section):
    backend_header: FileName = key("Default: `Hipdnn<Enum>.h`.", "")
    backend_prefix: Identifier = key("Default: `HIPDNN_<ENUM>_`.", "")
    values: tuple[EnumValue, ...] = key("The enumerators.")


_NUMBERS = "vector_int64 scalar_float scalar_int32 scalar_int64 bool"
_ENUMS = "mode enum"


@dataclass(frozen=True, kw_only=True)
class DataField(Section):
    name: Identifier = key("The member of the frontend class.")
    fbs_field: Identifier = key("The table's field.")
    attr_name: Identifier = key("The attribute's enumerator.")
    type: FieldType = key("`enum` is the older form of `mode`, passed as an INT64.")
    required: bool = key(
        "If false, a number is optional and a vector may be empty.", True
    )
    frontend_getter: Getter = key(
        "`get_x()` implies `set_x`; `x` is a public member. Default: `get_<name>()`.",
        "",
    )
    default_value: Code = key("The frontend's initial value.", "")
    shared: bool = key("Another operation defines the attribute and its enum.", False)
    fbs_optional: bool = key(
        "A number or `bool` is optional; a mode's getter returns an optional.",
        False,
        "scalar_float scalar_int32 scalar_int64 bool mode",
    )
    test_value: Values | None = key("A value for the tests.", None, _NUMBERS)
    test_label: str = key("Names the field in test output.", "")
    test_constant_name: Identifier = key("The constant with that value.", "", _NUMBERS)
    build_node_check: bool = key("False leaves it out of the `buildNode` test.", True)
    cpp_enum: Qualified = key("The schema's enum. Default: from `name`.", "", _ENUMS)
    frontend_type: Qualified = key("Default: named like the schema's.", "", _ENUMS)
    frontend_converter: Qualified = key("Frontend enum to schema enum.", "", "enum")
    frontend_inverse_converter: Identifier = key(
        "Back to the frontend's enum. Default: `fromHipdnn<Enum>` for a mode, "
        "`fromX` where `frontend_converter` is `toX`.",
        "",
        _ENUMS,
    )
    test_enum_value: Suffix = key(
        "The value for the tests; mandatory without `enum_def`.", "", _ENUMS
    )
    test_alt_enum_value: Suffix = key("A second value for the tests.", "", _ENUMS)
    backend_setter: Identifier = key("Mandatory, as in `setConvMode`.", "", "mode")
    backend_getter: Identifier = key("Mandatory, as in `getConvMode`.", "", "mode")
    backend_type_name: Identifier = key(
        "Mandatory: the `HIPDNN_TYPE_` tag.", "", "mode"
    )
    test_backend_value: Identifier = key(
        "Mandatory: the C enumerator of `test_enum_value`.", "", "mode"
    )
    backend_converter: Identifier = key(
        "Frontend enum to C enum. Default: `toBackend<Enum>`.", "", "mode"
    )
    test_c_type: Identifier = key(
        "The C typedef. Default: `hipdnn<Enum>_t`.", "", "mode"
    )
    test_default_value: Identifier = key(
        "The C enumerator that a test's buffer starts with.", "", "mode"
    )
    mode_sentinel: Literal["required", "optional", "none"] | None = key(
        "`required`: it must be set. `optional`: it may stay unset. "
        "Default: `required` if `enum_def` has a sentinel.",
        None,
        "mode",
    )
    mode_converter_optional: bool = key(
        "`backend_converter` returns an optional even with no sentinel.", False, "mode"
    )
    frontend_sentinel_only: bool = key("The schema has no sentinel.", False, "mode")
    enum_def: EnumDefinition | None = key("Generates the three enums.", None, "mode")


@dataclass(frozen=True, kw_only=True)
class DataTypeField(Section):
    name: Identifier = key("The member of the frontend class, and the table's field.")
    attr_name: Identifier = key("The attribute's enumerator.")
    frontend_getter: Getter = key("Default: `get_<name>()`.", "")
    sentinel: Qualified = key("The value that is not sent.", "DataType::NOT_SET")
    error_label: str = key("Names it in error messages.", "")


@dataclass(frozen=True, kw_only=True)
class FieldsHelper(Section):
    pack_function: Identifier = key("Packs all data fields and the compute type.", "")
    unpack_function: Identifier = key("Unpacks them.", "")
    include: FileName = key("Their header in `hipdnn_frontend/detail`.")
    label: str = key("Passed to both, for error messages.", "")


@dataclass(frozen=True, kw_only=True)
class InferProperties(Section):
    strategy: str = key(
        "`match_input` copies a shape; with any other, the caller sets shapes.", "stub"
    )
    reference_input: Word = key("The input to copy. Default: the first required.", "")
    dimension_formula: str = key("Becomes a comment.", "")


@dataclass(frozen=True, kw_only=True)
class Validation(Section):
    required_input_tensors: tuple[Word, ...] = key(
        "The node refuses their absence.", ()
    )
    required_input_dims: tuple[Word, ...] = key(
        "The node refuses them with no shape.", ()
    )
    custom_checks: tuple[str, ...] = key("Become TODO comments in the node.", ())


@dataclass(frozen=True, kw_only=True)
class Extent(Section):
    tensor: Word = key("A tensor that the mode has.")
    dimension: int = key("An index into its shape.")


@dataclass(frozen=True, kw_only=True)
class ScalarConstraint(Section):
    equals: Values | None = key("The only value allowed.", None)
    minimum: Values | None = key("The least value allowed.", None)
    maximum: Values | Extent | None = key("The greatest: a number or an extent.", None)


@dataclass(frozen=True, kw_only=True)
class ModeRule(Section):
    mode: Suffix = key("A value of the one mode field. Each value needs a rule.")
    required_optional_tensors: tuple[Word, ...] = key(
        "The mode needs these; other optional tensors are not packed and are refused.",
        (),
    )
    serialized_scalars: tuple[Word, ...] = key(
        "A scalar that any rule names is packed only where it is listed here.", ()
    )
    scalar_constraints: Mapping[str, ScalarConstraint] = key("By field name.", {})


@dataclass(frozen=True, kw_only=True)
class Scenario(Section):
    name: str = key("Names it in test output.")
    mode: Suffix = key("The mode to set.")
    provided_optional_inputs: tuple[Word, ...] = key("Set in the frontend.", ())
    expected_optional_inputs: tuple[Word, ...] = key("Expected in the graph.", ())
    scalar_overrides: Mapping[str, Values] = key("Set in the frontend.", {})
    expected_scalar_values: Mapping[str, Values] = key("Expected in the graph.", {})


@dataclass(frozen=True, kw_only=True)
class TensorShape(Section):
    dims: tuple[int, ...] = key("The extents.", (1,))
    strides: tuple[int, ...] = key("Default: packed, row-major.", ())
    data_type: DataTypeName | None = key("Default: the expected type, or FLOAT.", None)


@dataclass(frozen=True, kw_only=True)
class Samples(Section):
    tensor_uids: Mapping[str, int] = key("A distinct UID for each tensor field.", {})
    tensor_configs: Mapping[str, TensorShape] = key("By tensor name.", {})
    field_values: Mapping[str, Values] = key("By field name; before `test_value`.", {})
    constants_include: FileName = key("A header with the constants.", "")
    tensor_const_prefix: Identifier = key(
        "Default: `K_<NAME>_`, or `K_` with `constants_include`.", ""
    )


@dataclass(frozen=True, kw_only=True)
class WorkModel(Section):
    tensor: Word = key("A required tensor.")
    flops_per_element: float = key("Operations for each of its elements.")


@dataclass(frozen=True, kw_only=True)
class OperationKeys(Section):
    name: Word = key("As in `Matmul`.")
    class_name: Identifier = key("The backend descriptor class.")
    fbs_table: Identifier = key("The table in the FlatBuffers schema.")
    fbs_generated_header: FileName = key("`<schema>_generated.h`.")
    descriptor_type: DescriptorType = key("The descriptor's type.", DescriptorType())
    operation_attr_prefix: Identifier = key(
        "Default: `HIPDNN_ATTR_OPERATION_<NAME>`.", ""
    )
    operation_type_enum: Identifier = key(
        "Default: `HIPDNN_OPERATION_TYPE_<NAME>_EXT`.", ""
    )
    has_compute_data_type: bool = key("The descriptor has a compute type.", True)
    compute_data_type_attr: Identifier = key("Mandatory with a compute type.", "")
    compute_data_type_shared: bool = key("Another operation defines it.", False)
    error_label: str = key("Names the operation in the frontend's errors.", "")
    packer_operation_label: str = key("The same, where creation fails.", "")
    packer_finalize_label: str = key("The same, where `finalize` fails.", "")
    test_params_method_name: Identifier = key("The tests' field setter.", "setFields")
    data_fields_section_label: str = key("A comment above the fields.", "Parameters")
    build_node_attrs_var: Identifier = key(
        "A variable of the `buildNode` test.", "built"
    )
    frontend: Frontend = key("The C++ API.", Frontend())
    tensor_fields: tuple[TensorField, ...] = key("The operands.", ())
    tensor_array_fields: tuple[TensorArrayField, ...] = key("Lists of operands.", ())
    data_fields: tuple[DataField, ...] = key("The parameters.", ())
    extra_data_type_fields: tuple[DataTypeField, ...] = key("Optional data types.", ())
    data_fields_helper: FieldsHelper | None = key("Hand-written packing.", None)
    infer_properties: InferProperties = key("Output shapes.", InferProperties())
    validation: Validation = key("The node's checks.", Validation())
    mode_rules: tuple[ModeRule, ...] = key("What each mode needs.", ())
    mode_integration_scenarios: tuple[Scenario, ...] = key("More test cases.", ())
    work_model: WorkModel | None = key("FLOPs for hipDNN's heuristics.", None)
    test_data: Samples = key("Values for the generated tests.", Samples())


@dataclass(frozen=True, kw_only=True)
class Config(Section):
    format: Literal["1"] = key("The version of this dialect.", "1")
    operation: OperationKeys = key("The operation.")
