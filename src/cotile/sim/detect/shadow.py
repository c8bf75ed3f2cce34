"""Race detection on one buffer."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from ...diagnostics import Diagnostic
from .history import History, refined, subset, zeros
from .order import Actors, Array, Order
from .reports import Kind, Site, race, redundant_write

# What each kind of access races with, besides the last write. The history of `WRITE`
# holds *twins*: unordered repeats of the last write, with its value and from its site.
_RIVALS = {
    Kind.READ: (Kind.UPDATE,),
    Kind.UPDATE: (Kind.READ,),
    Kind.PEEK: (),
    Kind.WRITE: tuple(Kind),
}

# Gives the bits that the cells of a write hold, and those that it puts there.
Bits = Callable[[], tuple[Array, Array]]


class Shadow:
    """Who touched each cell of a buffer. A cell is the least that an access covers.

    `spell` gives the words for a cell, and `warn` takes a finding that is no error.
    """

    def __init__(
        self,
        order: Order,
        size: int,
        name: str,
        spell: Callable[[int], str],
        warn: Callable[[Diagnostic], None],
    ) -> None:
        self._order, self._size = order, size
        self._name, self._spell, self._warn = name, spell, warn
        self._written = zeros(size, np.int64)
        self._histories: dict[Kind, History] = {}

    def access(
        self, site: Site, cells: Array, actors: Actors, bits: Bits | None = None
    ) -> None:
        """Check and record that each of `actors` touches its cell, or one actor all.

        Given `bits`, unordered writes of one value by one site are only warned of.
        """
        order, kind = self._order, site.kind
        stamps, last = order.stamp(site, actors), self._written[cells]
        late = order.unordered(last, actors)
        if kind is Kind.WRITE:
            twins = self._histories.get(Kind.WRITE)
            if late is not None or (twins and twins.conflict(cells, actors)):
                rest = ~self._add_twins(cells, stamps, actors, last, late, bits)
                cells, stamps, actors = (
                    subset(x, rest) for x in (cells, stamps, actors)
                )
                bits = _part(bits, rest)
        elif late is not None:
            self._follow_twins(cells[late], subset(stamps, late), actors, last, late)
        for rival in _RIVALS[kind]:
            history = self._histories.get(rival)
            if history and (found := history.conflict(cells, actors)):
                position, stamp = found
                self._fail(cells[position], subset(stamps, position), stamp)
        if kind is Kind.WRITE:
            self._write(cells, stamps, actors, bits)
        else:
            self._history(kind).add(cells, stamps, actors, own=False)

    def access_one(self, site: Site, cell: int, actor: int) -> bool:
        """A quick `access`, which does nothing and gives False unless all is plain."""
        order = self._order
        if not order.surely_ordered(self._written.item(cell), actor):
            return False
        for history in self._histories.values():
            if not history.is_behind(cell, actor):
                return False
        if site.kind is Kind.WRITE:
            self._written[cell] = order.stamp(site, actor)
        else:
            self._history(site.kind).supersede(cell, order.stamp(site, actor))
        return True

    def erase(self, cells: Array) -> None:
        """Forget all about `cells`, which are now new memory."""
        self._written[cells] = 0
        for history in self._histories.values():
            history.erase(cells)

    def refine(self, parts: int) -> None:
        """Make each cell into `parts` cells, for an access that covers less."""
        self._size *= parts
        self._written = refined(self._written, parts)
        for history in self._histories.values():
            history.refine(parts)

    def _history(self, kind: Kind) -> History:
        if kind not in self._histories:
            self._histories[kind] = History(self._order, self._size)
        return self._histories[kind]

    def _write(
        self, cells: Array, stamps: Any, actors: Actors, bits: Bits | None
    ) -> None:
        for history in self._histories.values():
            history.forget(cells)
        if isinstance(actors, int):
            self._written[cells] = stamps
            return
        # In reverse, so that a report names the first of the threads that collide.
        self._written[cells[::-1]] = stamps[::-1]
        winners = self._written[cells]
        if (lost := winners != stamps).any():
            self._add_twins(cells, stamps, actors, winners, lost, _rivals(bits, cells))

    def _add_twins(
        self,
        cells: Array,
        stamps: Any,
        actors: Actors,
        last: Array,
        late: Array | None,
        bits: Bits | None,
    ) -> Array:
        """Record and mask the writes that repeat `last`, as all `late` ones must."""
        order, same = self._order, np.zeros(len(cells), bool)
        if bits is not None:
            here = order.site_of(subset(stamps, 0)).location
            known = np.unique(last[last >= order.launch])
            alike = [stamp for stamp in known if order.site_of(stamp).location == here]
            same = np.equal(*bits()) & np.isin(last, alike)
        if late is not None:
            if (wrong := late & ~same).any():
                first = int(wrong.argmax())
                self._fail(cells[first], subset(stamps, first), last[first])
            first = int(late.argmax())
            parties = order.party(subset(stamps, first)), order.party(last[first])
            self._warn(redundant_write(self._spell(cells[first]), *parties))
        chosen = cells[same], subset(stamps, same), subset(actors, same)
        self._history(Kind.WRITE).add(*chosen, own=True)
        return same

    def _follow_twins(
        self, cells: Array, stamps: Any, actors: Actors, last: Array, late: Array
    ) -> None:
        """Accept accesses that do not follow the last write if they follow a twin."""
        last, good = last[late], np.zeros(len(cells), bool)
        if twins := self._histories.get(Kind.WRITE):
            good = twins.followed(cells, subset(actors, late), last)
        if not good.all():
            first = int(good.argmin())
            self._fail(cells[first], subset(stamps, first), last[first])

    def _fail(self, cell: int, stamp: int, earlier: int) -> NoReturn:
        parties = self._order.party(stamp), self._order.party(earlier)
        raise race(self._name, self._spell(cell), *parties)


def _part(bits: Bits | None, chosen: Array) -> Bits | None:
    return bits and (lambda: (bits()[0][chosen], bits()[1][chosen]))


def _rivals(bits: Bits | None, cells: Array) -> Bits | None:
    """The bits of one write's lanes, beside those of the first lane on each cell."""
    if bits is None:
        return None
    _, first, inverse = np.unique(cells, return_index=True, return_inverse=True)
    new = bits()[1]
    return lambda: (new[first][inverse], new)
