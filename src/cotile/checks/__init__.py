"""Static checks on tile IR. docs/diagnostics.md explains each finding."""

from .kernel import check_kernel

__all__ = ["check_kernel"]
