"""From a spec and its arguments to a compiled kernel."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import NamedTuple

from ..kernels.spec import SourceSpec
from ..runtime import Kernel, open_backend
from ..runtime.build import build_source


class Place(NamedTuple):
    target: str
    emulate: bool = False


CPU = Place("cpu")
FORCED: ContextVar[Place | None] = ContextVar("cotile_target", default=None)


@contextmanager
def on_target(target: str, *, emulate: bool = False) -> Iterator[None]:
    """Run this thread's operators on `target`, such as `sim`, wherever tensors lie."""
    open_backend(target, emulate=emulate)
    token = FORCED.set(Place(target, emulate))
    try:
        yield
    finally:
        FORCED.reset(token)


@cache
def compiled(spec: SourceSpec, place: Place) -> Kernel:
    """Raises `ValueError` for a bad spec."""
    backend = open_backend(place.target, emulate=place.emulate)
    (kernel,) = build_source(spec.source(place.target), backend).bind(backend)
    return kernel


def kernel_for(spec: SourceSpec, place: Place, args: Sequence[object]) -> Kernel:
    """The kernel to call with `args`."""
    return compiled(spec, place)
