"""The text form of the IR. docs/ir.md has its grammar and its versioning rules."""

from .reader import from_text, functions_from_text
from .writer import to_text

__all__ = ["from_text", "functions_from_text", "to_text"]
