"""Allots the numbers of new enumerators. They are ABI, so no existing one changes."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

from ..places import InEnum


def allot(place: InEnum, text: str, names: Sequence[str]) -> dict[str, int | None]:
    """A number for each name, in ascending order, that no other enumerator has."""
    taken = {member.name: member.value for member in place.members(text)}
    numbers = {name: taken[name] for name in names if name in taken}
    highest = max((n for n in taken.values() if n < place.limit), default=0)
    start = (
        max(numbers.values()) + 1
        if numbers
        else (highest // place.step + 1) * place.step
    )
    free = itertools.filterfalse(
        set(taken.values()).__contains__, itertools.count(start)
    )
    numbers |= zip((name for name in names if name not in taken), free, strict=False)
    return dict(sorted(numbers.items(), key=lambda item: item[1]))
