"""Low IR to LLVM text. `codegen`, which loads LLVM itself, is imported on its own."""

from .printer import print_module

__all__ = ["print_module"]
