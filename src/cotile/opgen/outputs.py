"""The whole files of an operation."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from . import layout
from .model import Field, Operation
from .render import render_file

MODES = ("backend", "frontend", "full")


@dataclass(frozen=True)
class File:
    path: str
    template: str
    values: Mapping[str, object] = dataclasses.field(default_factory=dict)

    def render(self, op: Operation) -> str:
        return render_file(self.template, op=op, **self.values)


def files_of(op: Operation, mode: str) -> Iterator[File]:
    if mode != "frontend":
        yield from _backend_files(op)
    if mode != "backend":
        yield from _frontend_files(op)
    if mode != "backend" and op.config.frontend.generate_node:
        yield from node_files(op)


def _backend_files(op: Operation) -> Iterator[File]:
    stem, tests = op.api.packer_stem, layout.DESCRIPTOR_TESTS
    integration = f"{layout.INTEGRATION_TESTS}/Integration{stem}Descriptor"
    yield File(f"{layout.DESCRIPTORS}/{op.class_name}.hpp", "backend/descriptor.hpp")
    yield File(f"{layout.DESCRIPTORS}/{op.class_name}.cpp", "backend/descriptor.cpp")
    yield File(f"{layout.DETAIL}/{stem}Packer.hpp", "frontend/packer.hpp")
    yield File(f"{layout.DETAIL}/{op.api.unpacker_header}", "frontend/unpacker.hpp")
    yield File(f"{tests}/Test{op.class_name}.cpp", "tests/descriptor.cpp")
    yield File(
        f"{tests}/TestGraphDescriptor{op.name}.cpp", "tests/graph_descriptor.cpp"
    )
    yield File(f"{tests}/Test{op.name}OperationFromNode.cpp", "tests/from_node.cpp")
    yield File(f"{integration}Lowering.cpp", "tests/lowering.cpp")
    yield File(f"{integration}Lifting.cpp", "tests/lifting.cpp")
    if not op.config.test_data.constants_include:
        yield constants_file(op, op.constants)
    yield from map(_enum_header, op.own_modes)


def _frontend_files(op: Operation) -> Iterator[File]:
    stem = op.api.file_stem
    yield File(f"{layout.ATTRIBUTES}/{stem}Attributes.hpp", "frontend/attributes.hpp")
    yield File(
        f"{layout.FRONTEND_TESTS}/Test{stem}Attributes.cpp", "tests/attributes.cpp"
    )
    yield File(f"{layout.FRONTEND_TESTS}/TestGraph{stem}.cpp", "tests/graph.cpp")


def node_files(op: Operation) -> Iterator[File]:
    yield File(f"{layout.NODES}/{op.api.node_header}", "frontend/node.hpp")
    yield File(
        f"{layout.FRONTEND_TESTS}/Test{op.api.file_stem}Node.cpp", "tests/node.cpp"
    )


def constants_file(op: Operation, names: list[str]) -> File:
    path = f"{layout.CONSTANTS}/{op.constants_header}"
    return File(path, "backend/constants.hpp", {"names": names})


def _enum_header(field: Field) -> File:
    assert field.enum is not None
    path = f"{layout.C_HEADERS}/{field.enum.header}"
    return File(path, "backend/enum.h", {"field": field})
