"""The text form of the IR. docs/ir.md has its grammar and its versioning rules."""

from .reader import file_from_text, from_text, functions_from_text
from .writer import file_to_text, to_text

__all__ = [
    "file_from_text",
    "file_to_text",
    "from_text",
    "functions_from_text",
    "to_text",
]
