"""What an operation adds to shared files. A fragment is some of these, as text."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from . import layout
from .listings import Includes, Listing, Sources, Union
from .model import Field, Operation
from .outputs import files_of
from .places import (
    AtEnd,
    BeforeFunction,
    InClass,
    InEnum,
    InList,
    InListBefore,
    InNamespace,
    InSwitch,
    Place,
)
from .render import render_macro

_BACKEND = InNamespace("hipdnn_backend")
# From these limits on, hipDNN numbers the extensions that belong to no one operation.
_ATTRIBUTES = InEnum("hipdnnBackendAttributeName_t", limit=60000, step=100)
_TAGS = InEnum("hipdnnBackendAttributeType_t", limit=10000)


@dataclass(frozen=True)
class Line:
    fragment: str
    path: str
    place: Listing
    text: str


@dataclass(frozen=True)
class Block:
    """Code that gives a file `names`. A tree gets it for those that the file lacks.

    If the file has the names but not `partner`, they belong to another operation.
    `field` is the mode that the block serves.
    """

    fragment: str
    path: str
    place: Place
    macro: str
    names: Sequence[str]
    includes: Sequence[str] = ()
    partner: str = ""
    field: Field | None = None

    @property
    def name(self) -> str:
        """Tells the block from the operation's others in the same file."""
        name = self.macro.partition(".")[2]
        if self.field:
            return f"{self.field.fbs_type}.{name}"
        return self.place.function if isinstance(self.place, InSwitch) else name

    def render(self, op: Operation, numbers: Mapping[str, int | None]) -> str:
        return render_macro(self.macro, self.field or op, numbers)


Piece = Line | Block


def pieces_of(op: Operation, mode: str) -> Iterator[Piece]:
    """Attributes and enums that another operation defines are left out."""
    if mode != "frontend":
        yield from _enumerators(op)
        yield from _factories(op)
        yield from _lifting(op)
        yield from _graph_schema(op)
        yield from _work_model(op)
        yield from _cmake_entries("cmake_entries", op, "backend")
        for field in op.own_modes:
            yield from _backend_plumbing(op, field)
            yield from _frontend_plumbing(field)
    if mode != "backend":
        yield from _graph_method(op)
        yield from _cmake_entries("frontend_cmake_entries", op, "frontend")


def _enumerators(op: Operation) -> Iterator[Piece]:
    attributes = [name for name in op.attributes if name in op.owned]
    tags = [field.tag for field in op.own_modes]
    yield Block(
        "attribute_enum_block",
        layout.ATTRIBUTE_NAMES,
        _ATTRIBUTES,
        "backend.attribute_enumerators",
        attributes,
    )
    yield Block(
        "descriptor_type_enum",
        layout.DESCRIPTOR_TYPES,
        InEnum("hipdnnBackendDescriptorType_t"),
        "backend.descriptor_enumerator",
        [op.descriptor_type],
    )
    yield Block(
        "operation_type_enum",
        layout.OPERATION_TYPES,
        InEnum("hipdnnOperationType_ext_t"),
        "backend.operation_enumerator",
        [op.operation_type],
    )
    for function, names in (
        ("hipdnnGetBackendDescriptorTypeName", [op.descriptor_type]),
        ("hipdnnGetAttributeNameString", attributes),
    ):
        place = InSwitch(function)
        yield Block(
            "string_utils_block",
            layout.ENUM_STRINGS,
            place,
            "backend.name_cases",
            names,
        )
    names = [op.descriptor_type, *attributes, *tags]
    yield Block(
        "string_utils_tests",
        layout.ENUM_STRING_TESTS,
        AtEnd(),
        "backend.name_test",
        names,
    )


def _factories(op: Operation) -> Iterator[Piece]:
    includes = [f'"{op.class_name}.hpp"']
    for fragment, path, function, name in (
        ("factory_case", layout.DESCRIPTOR_FACTORY, "create", op.descriptor_type),
        (
            "node_factory_case",
            layout.NODE_FACTORY,
            "createOperationFromNode",
            op.union_member,
        ),
    ):
        place, macro = InSwitch(function), f"backend.{fragment}"
        yield Block(fragment, path, place, macro, [name], includes, op.class_name)


def _lifting(op: Operation) -> Iterator[Piece]:
    api = op.api
    node, in_node = f"{layout.NODES}/{api.node_header}", InClass(api.node_class)
    includes = [f"<hipdnn_frontend/node/{api.node_header}>"]
    yield Block(
        "operation_unpacker_case",
        layout.UNPACKER,
        InSwitch("createNodeForType"),
        "frontend.unpacker_case",
        [op.operation_type],
        includes,
        api.node_class,
    )
    yield Block(
        "operation_unpacker_test",
        layout.UNPACKER_TESTS,
        AtEnd(),
        "frontend.unpacker_test",
        [api.node_class],
        includes,
    )
    for macro, method, header in (
        (
            "frontend.create_override",
            "create_operation",
            f"{api.packer_stem}Packer.hpp",
        ),
        ("frontend.unpack_override", "unpack_from_descriptor", api.unpacker_header),
    ):
        includes = [f"<hipdnn_frontend/detail/{header}>"]
        yield Block("node_unpack_override", node, in_node, macro, [method], includes)


def _graph_schema(op: Operation) -> Iterator[Piece]:
    table, file = op.config.fbs_table, op.schema_file
    member = table if table == op.union_member else f"{op.union_member}: {table}"
    yield Line("graph_schema", layout.GRAPH_SCHEMA, Includes(), f'include "{file}";')
    yield Line("graph_schema", layout.GRAPH_SCHEMA, Union("NodeAttributes"), member)
    schemas = Sources(r"schemas/\w+\.fbs")
    yield Line("graph_schema", layout.SCHEMA_LIST, schemas, f"schemas/{file}")


def _work_model(op: Operation) -> Iterator[Piece]:
    rows: list[tuple[str, Place, str]]
    if op.counted:
        rows = [
            ("node_flops_overload", BeforeFunction("flopsOf"), "flops_overload"),
            ("logical_flops_case", InSwitch("logicalFlops"), "flops_case"),
            ("work_model_test_case", InListBefore("counted"), "counted_test"),
        ]
    else:
        rows = [
            ("node_flops_overload", InList("NO_COUNTING_CONVENTION"), "uncounted"),
            ("work_model_test_case", AtEnd(), "uncounted_test"),
        ]
    for fragment, place, macro in rows:
        path = layout.FEATURE_TESTS if macro.endswith("test") else layout.FEATURES
        name = f"{op.config.fbs_table}T" if macro == "counted_test" else op.union_member
        yield Block(fragment, path, place, f"work.{macro}", [name])


def _cmake_entries(fragment: str, op: Operation, mode: str) -> Iterator[Piece]:
    for path in (PurePosixPath(file.path) for file in files_of(op, mode)):
        if path.suffix == ".cpp":
            list_path, pattern = layout.SOURCE_LISTS[str(path.parent)]
            entry = str(path.relative_to(PurePosixPath(list_path).parent))
            yield Line(fragment, list_path, Sources(pattern), entry)


def _backend_plumbing(op: Operation, field: Field) -> Iterator[Piece]:
    assert field.enum is not None
    enum, fragment = field.enum, f"mode_backend_plumbing_{field.name}"
    c_header = [f'"{enum.header}"']
    sdk_header = (
        f"<hipdnn_flatbuffers_sdk/data_objects/{op.config.fbs_generated_header}>"
    )
    tag_names = InSwitch("hipdnnGetAttributeTypeString")
    converter, both = f"toSdk{enum.name}", [*c_header, sdk_header]
    conversions = ['"DataTypeConversion.hpp"']
    rows: list[tuple[str, Place, str, str, list[str]]] = [
        (layout.ATTRIBUTE_TYPES, _TAGS, "type_tag", field.tag, []),
        (layout.CONVERSION_HEADER, _BACKEND, "declare_converters", converter, both),
        (layout.CONVERSION_SOURCE, _BACKEND, "define_converters", converter, []),
        (layout.ACCESSOR_HEADER, _BACKEND, "declare_accessors", enum.setter, both),
        (
            layout.ACCESSOR_SOURCE,
            _BACKEND,
            "define_accessors",
            enum.setter,
            conversions,
        ),
        (layout.ENUM_STRINGS, tag_names, "tag_name", field.tag, []),
        (layout.ENUM_STRINGS, _BACKEND, "value_names", enum.name_function, c_header),
        (layout.ENUM_STRING_TESTS, AtEnd(), "value_names_test", enum.name_function, []),
    ]
    yield Line(fragment, layout.C_API, Includes(), f"#include {c_header[0]}")
    for path, place, macro, name, includes in rows:
        partner = enum.name if name == enum.setter else ""
        yield Block(
            fragment, path, place, f"modes.{macro}", [name], includes, partner, field
        )


def _frontend_plumbing(field: Field) -> Iterator[Piece]:
    assert field.enum is not None
    enum, place = field.enum, InNamespace("hipdnn_frontend")
    fragment = f"mode_frontend_plumbing_{field.name}"
    for macro, name, includes in (
        ("modes.frontend_enum", enum.frontend_type, []),
        ("modes.to_backend", enum.to_backend, [f"<{enum.header}>"]),
        ("modes.to_frontend", enum.to_frontend, [f"<{enum.header}>"]),
    ):
        yield Block(
            fragment,
            layout.TYPES,
            place,
            macro,
            [name],
            includes,
            enum.frontend_type,
            field,
        )
    yield Block(
        f"mode_frontend_tests_{field.name}",
        layout.TYPES_TESTS,
        AtEnd(),
        "modes.conversion_test",
        [enum.to_frontend],
        field=field,
    )


def _graph_method(op: Operation) -> Iterator[Piece]:
    api = op.api
    for header in (f"attributes/{api.attributes_header}", f"node/{api.node_header}"):
        line = f"#include <hipdnn_frontend/{header}>"
        yield Line("graph_includes", layout.GRAPH, Includes(), line)
    in_graph, in_enum = InClass("Graph"), InEnum("NodeType")
    yield Block(
        "graph_method",
        layout.GRAPH,
        in_graph,
        "frontend.graph_method",
        [api.node_class],
    )
    yield Block(
        "node_type_enum",
        layout.NODE_TYPES,
        in_enum,
        "frontend.node_enumerator",
        [api.node_type],
    )
