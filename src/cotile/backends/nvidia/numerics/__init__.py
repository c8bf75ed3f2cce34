"""The numerical contract in PTX: `backends.numerics` with NVIDIA's instructions."""

from .legalise import legalise

__all__ = ["legalise"]
