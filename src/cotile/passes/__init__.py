"""Target-independent rewrites of tile IR."""

from .hoist import hoist_checks
from .independence import mark_independent

__all__ = ["hoist_checks", "mark_independent"]
