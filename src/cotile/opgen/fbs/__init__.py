"""FlatBuffers schemas: reads one, checks a config against it, drafts either."""

from .check import check_against_schema, check_wire_format
from .draft import draft_config
from .parser import Schema, load_schema, parse_schema
from .writer import render_schema

__all__ = [
    "Schema",
    "check_against_schema",
    "check_wire_format",
    "draft_config",
    "load_schema",
    "parse_schema",
    "render_schema",
]
