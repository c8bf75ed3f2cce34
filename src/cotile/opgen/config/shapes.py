"""Takes the annotation of a key apart, for the reader and the JSON Schema."""

from __future__ import annotations

import functools
import types
import typing
from typing import Any, TypeGuard

from .keys import Section


@functools.cache
def _type_hints(section: type) -> dict[str, Any]:
    return typing.get_type_hints(section, include_extras=True)


def key_type(section: type, name: str) -> Any:
    return _type_hints(section)[name]


def alternatives(annotation: Any) -> list[Any]:
    """The members of a union but None, or the annotation alone."""
    if typing.get_origin(annotation) not in (typing.Union, types.UnionType):
        return [annotation]
    return [item for item in typing.get_args(annotation) if item is not type(None)]


def is_section(annotation: Any) -> TypeGuard[type[Section]]:
    is_class = typing.get_origin(annotation) is None and isinstance(annotation, type)
    return is_class and issubclass(annotation, Section)
