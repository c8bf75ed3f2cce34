"""Running the iterations of independent loops in the lanes of vectors."""

from .choice import vectorise

__all__ = ["vectorise"]
