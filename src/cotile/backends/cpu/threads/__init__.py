"""The GPU's execution model as sequential code. docs/execution.md is the overview."""

from .kernel import sequentialise

__all__ = ["sequentialise"]
