"""Keeping Python's cycle collector out of a compilation's way."""

from __future__ import annotations

import gc
from collections.abc import Iterator
from contextlib import contextmanager

# New objects between two collections: about ten megabytes of IR.
_PATIENCE = 100_000


@contextmanager
def collecting_rarely() -> Iterator[None]:
    """Raise the collector's first threshold, unless it is off or already as high.

    Passes make many objects that outlive a young collection. They would bring on full
    collections, which walk everything that the program has imported.
    """
    young, *older = gc.get_threshold()
    if not 0 < young < _PATIENCE:
        yield
        return
    gc.set_threshold(_PATIENCE, *older)
    try:
        yield
    finally:
        gc.set_threshold(young, *older)
