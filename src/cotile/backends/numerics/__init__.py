"""The numerical contract, written out in the ops that a machine has."""

from .legalise import legalise

__all__ = ["legalise"]
