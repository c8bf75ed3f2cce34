"""Target-independent rewrites of tile IR."""

from .independence import mark_independent

__all__ = ["mark_independent"]
