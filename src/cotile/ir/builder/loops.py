"""Loops that carry values, and control flow that Python resolves while building."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import cached_property
from types import TracebackType

from ..core import Region, Value
from ..types import I32
from .base import Index, Operand
from .control import ControlBuilder

Entered = tuple[Value, list[Value]]


class CarryingLoop:
    """What `scf_for_iter` gives. It enters as the counter and the carried values."""

    def __init__(
        self, builder: LoopBuilder, body: Region, cells: Sequence[Value]
    ) -> None:
        self._b = builder
        self._body = body
        self._cells = cells
        self._results: list[Value] | None = None
        self._filling: AbstractContextManager[Entered] = self._fill()

    @property
    def results(self) -> list[Value]:
        """The carried values after the last iteration."""
        if self._results is None:
            hint = "read `results` after the loop's `with` block"
            self._b.refuse("the loop has no results before its body is complete", hint)
        return self._results

    def __enter__(self) -> Entered:
        if self._results is not None:
            self._b.refuse("the loop's body is already complete")
        return self._filling.__enter__()

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        trace: TracebackType | None,
    ) -> None:
        self._filling.__exit__(kind, error, trace)

    @contextmanager
    def _fill(self) -> Iterator[Entered]:
        b, body = self._b, self._body
        with b.inside(body):
            yield body.args[0], [b.get(cell) for cell in self._cells]
        if self._cells and body in b.unyielded:
            names = ", ".join(cell.name for cell in self._cells)
            hint = "end its body with `scf_yield`"
            b.refuse(f"the loop gives no next value for {names}", hint)
        self._results = [b.get(cell) for cell in self._cells]


class LoopBuilder(ControlBuilder):
    @cached_property
    def unyielded(self) -> dict[Region, Sequence[Value]]:
        """The cells that each loop's body has yet to set, by `scf_yield`."""
        return {}

    def scf_for_iter(
        self,
        lower: Index,
        upper: Index,
        step: Index,
        iter_args: Sequence[tuple[str, Value]],
        iv_name: str = "k0",
        unroll: bool = False,
    ) -> CarryingLoop:
        """A counted loop that carries a value for each (name, initial value).

        Its body ends with `scf_yield`. If all bounds are Python's, it counts in i32.
        """
        cells = [self.var(initial, name) for name, initial in iter_args]
        if not any(isinstance(bound, Value) for bound in (lower, upper, step)):
            lower = self.operand(lower, I32)
        bounds = self._alike([lower, upper, step])
        body = self.new_region(bounds[0].type)
        body.args[0].name = iv_name
        self.emit("for", *bounds, regions=(body,), unroll=0 if unroll else 1)
        self.unyielded[body] = cells
        return CarryingLoop(self, body, cells)

    def scf_yield(self, *values: Operand) -> None:
        """Give the carried values of the next iteration."""
        cells = self.unyielded.pop(self.region, None)
        if cells is None and values:
            hint = "yield once, in the body itself; `select` chooses between values"
            self.refuse("no `scf_for_iter` awaits values here", hint)
        if len(values) != len(cells or ()):
            self.refuse(
                f"the loop carries {len(cells or ())} values, not {len(values)}"
            )
        for cell, value in zip(cells or (), values, strict=True):
            self.set(cell, value)

    def unroll(self, start: int, stop: int | None = None, step: int = 1) -> range:
        """Python's `range`, for a loop that is written out while building."""
        return range(start) if stop is None else range(start, stop, step)

    def static_for(
        self, start: int, stop: int, step: int, body: Callable[[int], object]
    ) -> None:
        """Call `body` with each number of a Python range."""
        for index in range(start, stop, step):
            body(index)

    def static_if(
        self,
        cond: bool,
        then_body: Callable[[], object],
        else_body: Callable[[], object] | None = None,
    ) -> None:
        """Call one of the bodies, by a condition that Python knows."""
        if cond:
            then_body()
        elif else_body is not None:
            else_body()
