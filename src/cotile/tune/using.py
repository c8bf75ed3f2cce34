"""Using, listing and forgetting the stored winners."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from ..api import SourceOptions, make_source, warn_of
from ..diagnostics import CompileError
from ..ops.dispatch import reread_winners
from ..ops.tuned import Chooser, spec_name, with_config
from ..runtime import Kernel, Module, Source
from ..runtime import winners as store
from ..runtime.build import Build, build_source
from ..runtime.files import digest_file
from ..runtime.tracing import is_being_traced, untraced
from ..runtime.winners import Config, Winner
from .devices import Site
from .subjects import Builder, builder_of, file_kernel_name, with_macros

if TYPE_CHECKING:
    from typing_extensions import Unpack

T = TypeVar("T")


class _Variants:
    """A file's kernels under each configuration, compiled when first needed."""

    def __init__(self, source: Source, site: Site) -> None:
        self._source, self._backend = source, site.backend()
        self._digest = digest_file(Path(source.name))
        self._modules: dict[str, Module] = {}
        self.default = self._default()
        self._modules[repr({})] = Module(self.default.bind(self._backend))

    def _default(self) -> Build:
        """A file that needs the tuned macros takes them from any of its winners."""
        try:
            return build_source(self._source, self._backend)
        except CompileError:
            for winner in store.stored():
                if winner.source == self._digest:
                    with suppress(CompileError):
                        build = self._build(winner.config)
                        names = (kernel.name for kernel, _ in build.kernels)
                        if winner.kernel in map(self._stored_name, names):
                            return build
            raise

    def _stored_name(self, kernel: str) -> str:
        return file_kernel_name(self._source, kernel)

    def _build(self, config: Config) -> Build:
        return build_source(with_macros(self._source, config), self._backend)

    def kernel(self, name: str, config: Config) -> Kernel:
        if (key := repr(config)) not in self._modules:
            self._modules[key] = Module(self._build(config).bind(self._backend))
        if name not in self._modules[key]:
            raise ValueError(f"the file has no kernel called '{name}'")
        return self._modules[key][name]

    def winners(self, name: str) -> list[Winner]:
        found = store.stored(self._stored_name(name))
        current = [winner for winner in found if winner.source == self._digest]
        for winner in () if current else found[:1]:
            message = f"the source of {winner.kernel} has changed since it was tuned"
            hint = "the default is used; tune again, or `cotile tune --forget` it"
            store.warn("stale-winner", message, winner.path, hint)
        return current


class TunedKernel(Kernel):
    """A call runs the winner for its shapes. All else describes the default."""

    def __init__(self, default: Kernel, chooser: Chooser[Kernel]) -> None:
        vars(self).update(vars(default))
        self.choose = chooser.choose

    def __call__(self, /, *args: object, **kwargs: object) -> Any:
        if is_being_traced():
            return untraced(self.__call__)(*args, **kwargs)
        if kwargs or len(args) != self._arity:
            args = self._in_order(args, kwargs)
        return self.choose(args)(*args)


def load_source(source: Source, site: Site, *, exact: bool = False) -> Module:
    variants, kernels = _Variants(source, site), []
    warn_of(variants.default.warnings, 4)
    for definition, _ in variants.default.kernels:
        build = partial(variants.kernel, definition.name)
        kernel = build({})
        if site.is_hardware and (found := variants.winners(definition.name)):
            chooser = Chooser(found, build, site.target, site.cpu, exact=exact)
            kernel = TunedKernel(kernel, chooser)
        kernels.append(kernel)
    return Module(kernels)


def load(
    path: str | os.PathLike[str],
    target: str = "cpu",
    *,
    cpu: str | None = None,
    emulate: bool = False,
    exact: bool = False,
    **options: Unpack[SourceOptions],
) -> Module:
    """As `cotile.load`, but a call runs the winner for its shapes, if there is one.

    If `exact`, a winner serves only the very shapes that it was checked on.
    """
    source = make_source(os.fsdecode(path), None, target, options)
    return load_source(source, Site(target, emulate, cpu), exact=exact)


def best(
    spec: T,
    args: Sequence[object],
    target: str = "cpu",
    *,
    build: Builder | None = None,
) -> T:
    """`spec` with the fields that won for such arguments, or else as it is."""
    builder = build or builder_of(spec)

    def tuned(config: Config) -> T:
        changed = with_config(spec, config)
        if config:
            builder(changed, target)
        return changed

    Site(target).backend()
    return Chooser(store.stored(spec_name(spec)), tuned, target).choose(args)


def winners() -> list[Winner]:
    """All that are stored, for any machine."""
    return sorted(store.stored(), key=lambda w: (w.kernel, w.machine, w.shape_class))


def forget(winners: Iterable[Winner]) -> None:
    """Delete these winners. Modules that are already loaded keep theirs."""
    try:
        store.remove(winners)
    finally:
        reread_winners()
