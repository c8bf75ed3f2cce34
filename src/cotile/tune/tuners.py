"""Tuning a file, a spec, or the operators that a function calls."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from ..api import SourceOptions, make_source
from ..diagnostics import Diagnostic, LaunchError
from ..ir import STREAM, KernelDef
from ..kernels.spec import SourceSpec, build_spec
from ..ops.dispatch import Place
from ..runtime.winners import Config, sizes_of, spell_sizes
from .checking import RETURNED
from .copies import freeze, is_tensor
from .devices import Site
from .options import Options, SweepOptions
from .recording import copy_call, listening
from .results import Result
from .space import Space, expand, prune
from .subjects import Builder, FileSubject, SpecSubject, Subject, bad_space, builder_of
from .sweep import Sweep

if TYPE_CHECKING:
    from typing_extensions import Unpack


class FileOptions(SourceOptions, SweepOptions, total=False):
    pass


def _complete(kernel: KernelDef, args: Any) -> tuple[object, ...]:
    """Streams may be left out at the end."""
    names = [param.name for param in kernel.params]
    if isinstance(args, Sequence) and not is_tensor(args):
        rest = kernel.params[len(args) :]
        if len(args) <= len(names) and all(param.type == STREAM for param in rest):
            return (*args, *[None] * len(rest))
    message = f"{kernel.name} takes a sequence of {len(names)} arguments"
    hint = f"pass ({', '.join(names)})"
    raise LaunchError(Diagnostic("argument-count", message, kernel.loc, hint))


def sweep(
    subject: Subject,
    configs: Sequence[Config],
    args: Sequence[object],
    site: Site,
    options: Options,
    reference: object = None,
) -> Result:
    site.backend()
    field = prune(subject, configs)
    kernel, _ = subject.define(field.default.config)
    args = _complete(kernel, args)
    pairs = zip(kernel.params, args, strict=True)
    names = [param.name for param, arg in pairs if is_tensor(arg)]
    names += [RETURNED] * (kernel.result_type is not None)
    options = options.with_reference(reference, names)
    return Sweep(subject, field, freeze(args), site, options).run()


def file(
    path: str | os.PathLike[str],
    args: Sequence[object],
    space: Space,
    target: str = "cpu",
    *,
    kernel: str | None = None,
    reference: Mapping[str, object] | None = None,
    cpu: str | None = None,
    emulate: bool = False,
    **options: Unpack[FileOptions],
) -> Result:
    """Tune a kernel of a `.co` file on copies of `args`, over values of its macros.

    `load` then uses the winner. `reference` has what outputs must hold, by name.
    """
    others: Any = dict(options)
    reading: Any = {
        n: others.pop(n) for n in options if n in SourceOptions.__annotations__
    }
    settings, configs = Options(**others), expand(space)
    source = make_source(os.fsdecode(path), None, target, reading)
    subject = FileSubject(source, kernel, [{}, *configs])
    return sweep(
        subject, configs, args, Site(target, emulate, cpu), settings, reference
    )


def spec(
    spec: object,
    args: Sequence[object],
    space: Space | None = None,
    target: str = "cpu",
    *,
    build: Builder | None = None,
    reference: Mapping[str, object] | None = None,
    emulate: bool = False,
    **options: Unpack[SweepOptions],
) -> Result:
    """Tune a spec's kernel on copies of `args`, over values of its fields.

    `space` defaults to the spec's own candidates. A spec from outside the library
    needs `build(spec, target)`, which raises `ValueError` for a bad one.
    """
    subject = SpecSubject(spec, build or builder_of(spec), target)
    if space is None:
        space = spec.candidates(target) if isinstance(spec, SourceSpec) else {}
    site = Site(target, emulate)
    return sweep(subject, expand(space), args, site, Options(**options), reference)


def calls(
    function: Callable[..., object],
    args: Sequence[object] = (),
    kwargs: Mapping[str, object] | None = None,
    *,
    space: Mapping[str, Sequence[Any]] | None = None,
    **options: Unpack[SweepOptions],
) -> list[Result]:
    """Call `function` once on copies, and tune each kernel that its operators launch.

    `space` takes the place of the candidates of the kernels that have its tiles.
    """
    settings, launches = Options(**options), {}

    def note(spec: SourceSpec, place: Place, args: Sequence[object]) -> None:
        key = spec, place, spell_sizes(sizes_of(args), rounded=True)
        if key not in launches:
            values = spec.candidates(place.target)
            if space is not None:
                tiles = spec.defaults(place.target)
                values = {name: space[name] for name in space if name in tiles}
            launches[key] = values, freeze(args) if values else ()

    args, kwargs = copy_call(args, kwargs)
    with listening(note):
        function(*args, **kwargs)
    if not launches:
        hint = "pass an operator of cotile.ops, or a function that calls some"
        raise bad_space("the function launched no kernel of the library", hint)
    known = {
        name for spec, place, _ in launches for name in spec.defaults(place.target)
    }
    for name in (space or {}).keys() - known:
        hint = f"choose from {', '.join(sorted(known))}" if known else "they have none"
        raise bad_space(f"no kernel of this call has the tile '{name}'", hint)
    results = []
    for (spec, place, _), (values, frozen) in launches.items():
        if values:
            subject = SpecSubject(spec, build_spec, place.target)
            field = prune(subject, expand(values))
            results.append(Sweep(subject, field, frozen, Site(*place), settings).run())
    return results
