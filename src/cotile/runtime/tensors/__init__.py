"""A caller's values as NumPy arrays over the same memory, and results the other way."""

from .arguments import bind_arguments, export_result
from .memory import element_type, view_memory

__all__ = ["bind_arguments", "element_type", "export_result", "view_memory"]
