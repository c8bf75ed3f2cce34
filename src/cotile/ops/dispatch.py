"""From a spec and its arguments to a compiled kernel."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import NamedTuple

from ..kernels.spec import SourceSpec
from ..runtime import Kernel, open_backend
from ..runtime.build import build_source
from ..runtime.winners import stored
from .recording import forget_scripts, watching
from .tuned import Chooser, spec_name, with_config


class Place(NamedTuple):
    target: str
    emulate: bool = False

    @property
    def is_hardware(self) -> bool:
        return not self.emulate and self.target != "sim"


Launch = tuple[SourceSpec, Sequence[object]]

CPU = Place("cpu")
FORCED: ContextVar[Place | None] = ContextVar("cotile_target", default=None)
# It is told of each launch, before the kernel runs.
LISTENER: ContextVar[Callable[[SourceSpec, Place, Sequence[object]], None] | None] = (
    ContextVar("cotile_listener", default=None)
)
# Where it is set, a launch joins this list, and is neither compiled nor run.
REHEARSED: ContextVar[list[Launch] | None] = ContextVar(
    "cotile_rehearsed", default=None
)


@contextmanager
def on_target(target: str, *, emulate: bool = False) -> Iterator[None]:
    """Run this thread's operators on `target`, such as `sim`, wherever tensors lie."""
    open_backend(target, emulate=emulate)
    with watching(FORCED, Place(target, emulate)):
        yield


@contextmanager
def rehearsing(target: str) -> Iterator[list[Launch]]:
    """List what this thread's operators would launch on `target`, and run none."""
    launches: list[Launch] = []
    with on_target(target), watching(REHEARSED, launches):
        yield launches


@cache
def compiled(spec: SourceSpec, place: Place) -> Kernel:
    """Raises `ValueError` for a bad spec."""
    backend = open_backend(place.target, emulate=place.emulate)
    (kernel,) = build_source(spec.source(place.target), backend).bind(backend)
    return kernel


def kernel_for(spec: SourceSpec, place: Place, args: Sequence[object]) -> Kernel:
    """The kernel to call with `args`: the tuner's winner for them, or the default."""
    if (listener := LISTENER.get()) is not None:
        listener(spec, place, args)
    found = _kernels_of(spec, place)
    return found if isinstance(found, Kernel) else found.choose(args)


@cache
def _kernels_of(spec: SourceSpec, place: Place) -> Kernel | Chooser[Kernel]:
    """The store is read once for each spec."""
    winners = stored(spec_name(spec)) if place.is_hardware else ()
    if not winners:
        return compiled(spec, place)
    return Chooser(
        winners, lambda config: compiled(with_config(spec, config), place), place.target
    )


def reread_winners() -> None:
    _kernels_of.cache_clear()
    forget_scripts()
