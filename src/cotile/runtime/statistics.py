"""Collects what emulated launches count."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ..sim.gpu.statistics import Statistics

_RECORDS: list[list[Statistics]] = []


@contextmanager
def record_statistics() -> Iterator[list[Statistics]]:
    """Enters as a list, to which each emulated launch of a kernel adds an item."""
    records: list[Statistics] = []
    _RECORDS.append(records)
    try:
        yield records
    finally:
        _RECORDS[:] = [other for other in _RECORDS if other is not records]


def note_launch(statistics: Statistics) -> None:
    for records in _RECORDS:
        records.append(statistics)
