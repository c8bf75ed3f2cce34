"""Checks what a config's keys mean together, and builds the `Operation`."""

from .operation import check_together, resolve_operation

__all__ = ["check_together", "resolve_operation"]
