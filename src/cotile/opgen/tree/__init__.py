"""Puts operations into a hipDNN tree."""

from .apply import apply_to_tree, find_root

__all__ = ["apply_to_tree", "find_root"]
