"""Calling a kernel that is written for one lane."""

from __future__ import annotations

import operator
from functools import cached_property
from typing import Any

from ..diagnostics import Diagnostic, LaunchError
from ..ir import KernelDef
from ..ir.lanes import UNSTATED, host_signature, stated_launch
from .module import Kernel
from .tracing import is_being_traced, untraced

_EXTENT_LIMIT = 1 << 63


class LaneKernel(Kernel):
    """It takes its arguments, and a `grid` and a `block` of up to three extents."""

    def __call__(
        self, /, *args: object, grid: Any = None, block: Any = None, **kwargs: object
    ) -> Any:
        if is_being_traced():
            return untraced(self.__call__)(*args, grid=grid, block=block, **kwargs)
        if kwargs or len(args) != self._arity:
            args = self._in_order(args, kwargs)
        args += self._extents("grid", grid) + self._extents("block", block)
        return (self._launch or self.load())(args)

    @property
    def signature(self) -> str:
        default = "=None" * self._states_launch
        words = [*self._params(), "*", f"grid{default}", f"block{default}"]
        return f"{self.name}({', '.join(words)})"

    @property
    def _entry(self) -> KernelDef:
        return host_signature(self.definition)

    @cached_property
    def _states_launch(self) -> bool:
        return stated_launch(self.definition) is not None

    def _extents(self, what: str, given: Any) -> tuple[int, ...]:
        if given is None:
            if not self._states_launch:
                raise self._misuse(f"got no `{what}`, and does not state its launch")
            return UNSTATED, UNSTATED, UNSTATED
        try:
            listed = given if isinstance(given, (tuple, list)) else (given,)
            extents = tuple(map(operator.index, listed))
        except TypeError:
            extents = ()
        if (
            not 0 < len(extents) < 4
            or min(extents) < 0
            or max(extents) >= _EXTENT_LIMIT
        ):
            message = f"{self.name} cannot be launched with `{what}={given!r}`"
            hint = "pass a count, or a tuple of up to three: x, y, z"
            raise LaunchError(
                Diagnostic(f"{what}-size", message, self.definition.loc, hint)
            )
        return (*extents, 1, 1)[:3]
