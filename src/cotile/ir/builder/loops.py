"""Loops that carry values, and control flow that Python resolves while building."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import cached_property
from types import TracebackType

from ..core import Region, Value
from ..misuse import bad_call
from ..types import I32, VarType
from .base import Index, Operand
from .control import ControlBuilder

Entered = tuple[Value, list[Value]]
Filling = AbstractContextManager[Entered]


class CarryingLoop:
    """What `scf_for_iter` gives. It enters as the counter and the carried values."""

    def __init__(self, fill: Callable[[CarryingLoop], Filling]) -> None:
        self._filling: Filling | None = None
        self._fill = fill
        self._results: list[Value] | None = None

    @property
    def results(self) -> list[Value]:
        """The carried values after the last iteration."""
        if self._results is None:
            hint = "read `results` after the loop's `with` block"
            raise bad_call("the loop has no results before its body is complete", hint)
        return self._results

    def __enter__(self) -> Entered:
        if self._filling is not None:
            raise bad_call("the loop already has a body", "call `scf_for_iter` again")
        self._filling = self._fill(self)
        return self._filling.__enter__()

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        trace: TracebackType | None,
    ) -> None:
        if self._filling is not None:
            self._filling.__exit__(kind, error, trace)


class LoopBuilder(ControlBuilder):
    @cached_property
    def _unyielded(self) -> dict[Region, Sequence[Value]]:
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
        for name, initial in iter_args:
            if not isinstance(initial, Value):
                self.refuse(f"{name!r} must start as a Value, not {initial!r}")
        if not any(isinstance(bound, Value) for bound in (lower, upper, step)):
            lower = self.operand(lower, I32)
        bounds = self._alike([lower, upper, step])

        @contextmanager
        def fill(loop: CarryingLoop) -> Iterator[Entered]:
            cells = [self.var(initial, name) for name, initial in iter_args]
            body = self.new_region(bounds[0].type)
            body.args[0].name = iv_name
            self.emit("for", *bounds, regions=(body,), unroll=0 if unroll else 1)
            self._unyielded[body] = cells
            with self.inside(body):
                yield body.args[0], [self.get(cell) for cell in cells]
            if self._unyielded.pop(body, None):
                names = ", ".join(cell.name for cell in cells)
                hint = "end its body with `scf_yield`"
                self.refuse(f"the loop gives no next value for {names}", hint)
            loop._results = [self.get(cell) for cell in cells]

        return CarryingLoop(fill)

    def scf_yield(self, *values: Operand) -> None:
        """Give the carried values of the next iteration."""
        if values and self.region not in self._unyielded:
            hint = "yield once, in the body itself; `select` chooses between values"
            self.refuse("no `scf_for_iter` awaits values here", hint)
        cells = self._unyielded.pop(self.region, ())
        if len(values) != len(cells):
            self.refuse(f"the loop carries {len(cells)} values, not {len(values)}")
        for cell, value in zip(cells, values, strict=True):
            carried = cell.type.content if isinstance(cell.type, VarType) else None
            if isinstance(value, Value) and value.type != carried:
                self.refuse(f"{cell.name!r} is {carried}, but is given {value.type}")
            self.set(cell, value)

    def unroll(self, start: int, stop: int | None = None, step: int = 1) -> range:
        """Python's `range`, for a loop that is written out while building."""
        if step == 0:
            self.refuse("a loop's step cannot be 0")
        return range(0, start, step) if stop is None else range(start, stop, step)

    def static_for(
        self, start: int, stop: int, step: int, body: Callable[[int], object]
    ) -> None:
        """Call `body` with each number of a Python range."""
        for index in self.unroll(start, stop, step):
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
