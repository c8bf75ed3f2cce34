"""An export's `manifest.json`. Readers ignore the fields that they do not know."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from ...backends.cpu.abi import dtype_number
from ...diagnostics import UNKNOWN, CompileError, Diagnostic, Location
from ...ir import STREAM, KernelDef, Param, PtrType, ScalarType, TensorType, Type, Value
from ...ir.types import scalar_type
from ...version import VERSION as COTILE_VERSION

T = TypeVar("T")

FILE = "manifest.json"
FORMAT = "cotile export"
VERSION = 1
ABI_VERSION = 1


@dataclass(frozen=True)
class Signature:
    """A kernel's C `function`, and its `definition` without a body.

    A lane kernel takes a grid and a block, which it needs unless it `states_launch`.
    """

    function: str
    definition: KernelDef
    written: tuple[bool, ...]
    is_lane: bool = False
    states_launch: bool = False


@dataclass(frozen=True)
class Manifest:
    """`variants` maps each one's name to its family: cpu, cuda or hip.

    `files` has the SHA-256 of every other file of the export, by its relative path.
    """

    name: str
    package_version: str
    machine: str
    variants: Mapping[str, str]
    kernels: tuple[Signature, ...]
    files: Mapping[str, str]

    @property
    def shared_library(self) -> str:
        return f"lib/lib{self.name}.so"


def bad_export(path: Path, problem: str, hint: str = "export it again") -> CompileError:
    return CompileError(Diagnostic("bad-export", problem, Location(str(path)), hint))


def _checksum(record: Mapping[str, object]) -> str:
    rest = {key: value for key, value in record.items() if key != "checksum"}
    text = json.dumps(rest, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()


def _write_type(type: Type) -> dict[str, object]:
    if isinstance(type, TensorType):
        return {**_write_type(type.elem), "kind": "tensor", "shape": type.shape}
    if isinstance(type, PtrType):
        return {**_write_type(type.pointee), "kind": "pointer"}
    if isinstance(type, ScalarType):
        return {"kind": "scalar", "type": type.name, "dtype": dtype_number(type)}
    return {"kind": "stream"}


def _write_kernel(kernel: Signature) -> dict[str, object]:
    definition, result = kernel.definition, kernel.definition.result_type
    params = [
        {"name": param.name, **_write_type(param.type), "dims": param.dims}
        | {"written": written, "location": param.loc[:3]}
        for param, written in zip(definition.params, kernel.written, strict=True)
    ]
    return {
        "name": definition.name,
        "function": kernel.function,
        "location": definition.loc[:3],
        "params": params,
        "result": result and _write_type(result),
        "lanes": kernel.is_lane,
        "states_launch": kernel.states_launch,
    }


def write_manifest(manifest: Manifest, **notes: object) -> bytes:
    """`notes` are further fields, for people."""
    record = {
        "format": FORMAT,
        "version": VERSION,
        "abi_version": ABI_VERSION,
        "written_by": f"cotile {COTILE_VERSION}",
        **vars(manifest),
        "kernels": list(map(_write_kernel, manifest.kernels)),
        **notes,
    }
    return (
        f"{json.dumps({**record, 'checksum': _checksum(record)}, indent=1)}\n".encode()
    )


def _field(record: Any, name: str, kind: type[T]) -> T:
    value = record[name]
    if not isinstance(value, kind):
        raise TypeError(f"'{name}' is {value!r}")
    return value


def _read_type(record: Any) -> Type:
    if (kind := record["kind"]) == "stream":
        return STREAM
    elem = scalar_type(record["type"])
    if kind == "tensor":
        return TensorType(elem, tuple(_field(record, "shape", list)))
    types: dict[str, Type] = {"scalar": elem, "pointer": PtrType(elem)}
    return types[kind]


def _read_location(record: Any) -> Location:
    file, line, column = _field(record, "location", list)
    return Location(file, line, column) if file else UNKNOWN


def _read_kernel(record: Any) -> Signature:
    params = [
        Param(
            _field(each, "name", str),
            Value(_read_type(each)),
            tuple(_field(each, "dims", list)),
            loc=_read_location(each),
        )
        for each in _field(record, "params", list)
    ]
    definition = KernelDef(_field(record, "name", str), params)
    definition.result_type = record["result"] and _read_type(record["result"])
    definition.loc = _read_location(record)
    return Signature(
        _field(record, "function", str),
        definition,
        tuple(_field(each, "written", bool) for each in record["params"]),
        *(_field(record, name, bool) for name in ("lanes", "states_launch")),
    )


def _parse(path: Path) -> Manifest:
    record = json.loads(path.read_bytes())
    if not isinstance(record, dict) or record.get("format") != FORMAT:
        hint = "name a folder that `cotile export` wrote"
        raise bad_export(path, "this is not the manifest of an export", hint)
    for name, known in (("version", VERSION), ("abi_version", ABI_VERSION)):
        if (found := _field(record, name, int)) > known:
            problem = f"this export has {name} {found}, and this cotile reads {known}"
            raise bad_export(path, problem, "upgrade cotile, or export with this one")
    if record["checksum"] != _checksum(record):
        raise ValueError("its checksum is wrong")
    return Manifest(
        _field(record, "name", str),
        _field(record, "package_version", str),
        _field(record, "machine", str),
        _field(record, "variants", dict),
        tuple(map(_read_kernel, _field(record, "kernels", list))),
        _field(record, "files", dict),
    )


def read_manifest(folder: Path) -> Manifest:
    """Raises `CompileError`."""
    path = folder / FILE
    try:
        if not path.is_file():
            hint = "name a .co file, or a folder that `cotile export` wrote"
            raise bad_export(folder, f"this folder has no {FILE}", hint)
        return _parse(path)
    except OSError as error:
        problem = f"cannot read this manifest: {error.strerror}"
        raise bad_export(path, problem, "check its permissions") from None
    except (ValueError, TypeError, LookupError, RecursionError) as error:
        problem = f"this manifest is damaged ({type(error).__name__}: {error})"
        raise bad_export(path, problem) from None
