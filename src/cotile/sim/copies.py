"""Updates, from outside a level, of buffers that its threads or groups each have."""

from __future__ import annotations

from collections.abc import Iterator

from ..analysis.roots import roots_of, roots_written, views_read
from ..analysis.variation import INDIVIDUAL, is_private
from ..ir import Op
from ..ir.arithmetic import Array
from .unit import Unit


class Copies:
    """A collective that reads and writes private buffers is done on each copy."""

    def __init__(self, op: Op) -> None:
        self._op, self._written = op, list(roots_written(op))
        made = {step.result for step in op.walk()}
        views = (view for step in op.walk() for view in views_read(step))
        roots = {root for view in views if is_private(view) for root in roots_of(view)}
        self._read = list(roots - made)
        self._repeats = (
            bool(self._read and self._written)
            and all(is_private(root) and root not in made for root in self._written)
            and not any(step.name in INDIVIDUAL for step in op.walk())
        )

    def each(self, unit: Unit, team: Array) -> Iterator[None]:
        """Yields once for each copy, with the buffers turned to it."""
        if unit.launch is None or not self._repeats:
            yield
            return
        read = list(map(unit.buffer, self._read))
        written = list(map(unit.buffer, self._written))
        span = written[0].span
        count = unit.rows_written(self._op, written[0], team[:1]).size
        if count == 1 or any(buffer.span != span for buffer in written):
            yield
            return
        try:
            for shift in range(0, count * span, span):
                for buffer in (*read, *written):
                    buffer.shift = shift
                # A block may have more threads than the level that wrote the copies.
                if not (shift and any(b.is_blank(int(team[0])) for b in read)):
                    yield
        finally:
            for buffer in (*read, *written):
                buffer.shift = None
