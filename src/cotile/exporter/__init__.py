"""`cotile.export`: kernels as a library for C and C++, which needs no Python."""

from .exporting import export

__all__ = ["export"]
