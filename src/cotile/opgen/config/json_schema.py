"""The dialect as a JSON Schema, for completion and checking in editors."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Annotated, Any, Literal, get_args, get_origin

from . import keys
from .scalars import Values
from .shapes import alternatives, is_section, key_type

_Schema = dict[str, Any]
_PLAIN_TYPES = {bool: "boolean", int: "integer", float: "number", str: "string"}
_SCALAR = {"type": ["number", "boolean", "string"]}


def json_schema() -> str:
    schema = {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "cotile opgen config, format 1",
        **_section(keys.Config),
    }
    return json.dumps(schema, indent=2) + "\n"


def _section(section: type[keys.Section]) -> _Schema:
    fields = keys.keys_of(section)
    properties = {
        name: {"description": field.metadata["doc"], **_any(key_type(section, name))}
        for name, field in fields.items()
    }
    schema = {
        "type": "object",
        "properties": properties,
        "required": [name for name in fields if keys.is_mandatory(fields[name])],
        "additionalProperties": False,
    }
    return {"anyOf": [properties["name"], schema]} if section is keys.Port else schema


def _any(annotation: Any) -> _Schema:
    options = [_one(option) for option in alternatives(annotation)]
    return options[0] if len(options) == 1 else {"anyOf": options}


def _one(annotation: Any) -> _Schema:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if is_section(annotation):
        return _section(annotation)
    if annotation is Values:
        return {"anyOf": [_SCALAR, {"type": "array", "items": _SCALAR}]}
    if origin is tuple:
        return {"type": "array", "items": _any(arguments[0])}
    if origin is Mapping:
        return {"type": "object", "additionalProperties": _any(arguments[1])}
    if origin is Literal:
        return {"enum": [int(text) if text.isdigit() else text for text in arguments]}
    if origin is Annotated:
        pattern = f"^({arguments[1].pattern})$"
        # An editor reads `default_value: 0` as a number.
        kinds = _SCALAR if arguments[1].noun.endswith("type") else {"type": "string"}
        return {**kinds, "pattern": pattern}
    return {"type": _PLAIN_TYPES[annotation]}
