"""The kernels that are to be exported, whatever they come from."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, is_dataclass, replace
from functools import cache
from inspect import cleandoc
from pathlib import Path
from typing import NamedTuple, Protocol

from ..api import SourceOptions, make_source
from ..diagnostics import CompileError, Diagnostic, Location
from ..ir import KernelDef, verify
from ..ir.rewrite import Rewriter
from ..kernels.spec import SourceSpec
from ..ops.tuned import spec_name, with_config
from ..runtime import Source
from ..runtime.build import check_built, cpp_of
from ..runtime.files import digest_file
from ..runtime.host import HostSource
from ..runtime.source import run_checks
from ..runtime.winners import Setting
from ..tune.subjects import builder_of, file_kernel_name, with_macros

# A macro or a field, and the value that a winner of the tuner gives it.
_Change = tuple[str, Setting]


class Checked(NamedTuple):
    """What a back end compiles."""

    kernel: KernelDef
    warnings: tuple[Diagnostic, ...] = ()
    cpp: HostSource | None = None


class _Reader(Protocol):
    def __call__(self, target: str, /, *config: _Change) -> Checked: ...


@dataclass(frozen=True)
class Subject:
    """`read` gives the kernel for a target, with the changes of a tuner's winner.

    Winners are stored under its `origin` and `digest`. `shape_class` picks one.
    `manual` is for the header.
    """

    name: str
    origin: str
    read: _Reader
    digest: str = ""
    shape_class: str | None = None
    manual: str = ""


def bad_option(message: str, hint: str) -> CompileError:
    return CompileError(Diagnostic("bad-option", message, hint=hint))


def _of_source(source: Source, first_target: str) -> list[Subject]:
    """Only the kernels that are exported have to pass a target's checks."""

    @cache
    def read_all(target: str, *config: _Change) -> dict[str, Checked]:
        changed = with_macros(replace(source, target=target), dict(config))
        program = changed.parse()
        rest = program.warnings, cpp_of(program, changed)
        return {kernel.name: Checked(kernel, *rest) for kernel in program.kernels}

    def subject(name: str) -> Subject:
        @cache
        def read(target: str, *config: _Change) -> Checked:
            if name not in (found := read_all(target, *config)):
                message = f"the file has no kernel called '{name}' on {target}"
                hint = "choose kernels that all the targets have, with --kernel"
                place = Location(source.name)
                raise CompileError(Diagnostic("kernel-choice", message, place, hint))
            kernel, earlier, cpp = found[name]
            return Checked(kernel, run_checks([kernel], target, earlier), cpp)

        digest = digest_file(Path(source.name)) if source.text is None else ""
        return Subject(name, file_kernel_name(source, name), read, digest)

    return list(map(subject, read_all(first_target)))


def _check(kernel: KernelDef, target: str) -> Checked:
    verify(kernel)
    return Checked(*check_built(Rewriter(kernel, reuse=False).run(), target))


def _manual_of(spec: object) -> str:
    """Its fields, and what its class and its bases say of the kernel's parameters."""
    kinds = (kind for kind in type(spec).__mro__ if kind not in SourceSpec.__mro__)
    texts = [(kind.__name__, cleandoc(kind.__doc__ or "")) for kind in kinds]
    # A dataclass that has no docstring is given its signature for one.
    written = (text for name, text in texts if not text.startswith(f"{name}("))
    return "\n\n".join([spec_name(spec), *filter(None, written)])


def of_spec(spec: object, first_target: str) -> Subject:
    build, origin = builder_of(spec), spec_name(spec)

    @cache
    def read(target: str, *config: _Change) -> Checked:
        try:
            kernel = build(with_config(spec, dict(config)), target)
        except (ValueError, TypeError, NotImplementedError) as error:
            message = f"{origin} cannot be built for {target}: {error}"
            raise bad_option(message, "change the spec, or the targets") from None
        return (
            Checked(kernel) if isinstance(spec, SourceSpec) else _check(kernel, target)
        )

    name = read(first_target).kernel.name
    return Subject(name, origin, read, manual=_manual_of(spec))


def _is_source(item: object) -> bool:
    return isinstance(item, str | os.PathLike)


def _subjects_of(item: object, target: str, options: SourceOptions) -> list[Subject]:
    if isinstance(item, Subject):
        return [item]
    if isinstance(item, str) and "\n" in item:
        return _of_source(make_source("<source>", item, target, options), target)
    if isinstance(item, str | os.PathLike):
        return _of_source(make_source(os.fsdecode(item), None, target, options), target)
    if isinstance(item, KernelDef):
        read = cache(lambda target, *_: _check(item, target))
        return [Subject(item.name, "a builder", read)]
    if is_dataclass(item) and not isinstance(item, type):
        return [of_spec(item, target)]
    hint = "pass a .co file, a spec of the library or a builder's .kernel"
    raise bad_option(f"cannot export a value of type {type(item).__name__}", hint)


def listed(what: object) -> list[tuple[str | None, object]]:
    """The items of `export`'s first argument, each with its new name if it has one."""
    if isinstance(what, Mapping):
        return list(what.items())
    if not isinstance(what, list | tuple):
        return [(None, what)]
    return [pair for item in what for pair in listed(item)]


def _choice(message: str, hint: str) -> CompileError:
    return CompileError(Diagnostic("kernel-choice", message, hint=hint))


def gather(
    items: Sequence[tuple[str | None, object]],
    wanted: Sequence[str],
    target: str,
    options: SourceOptions,
) -> list[Subject]:
    """The `wanted` kernels of files, or all of them, and every other item's one."""
    has_source = any(_is_source(item) for _, item in items)
    for option, value in {**options, "kernels": wanted}.items():
        if value and not has_source:
            message = f"the option '{option}' applies only to a .co file"
            raise bad_option(message, "leave it out")
    subjects, in_files = [], []
    for name, item in items:
        found = _subjects_of(item, target, options)
        if _is_source(item):
            in_files += [each.name for each in found]
            found = [each for each in found if not wanted or each.name in wanted]
        if name is not None:
            if not isinstance(name, str) or not name.isidentifier():
                raise bad_option(f"a kernel cannot be called {name!r}", "use a C name")
            if len(found) != 1:
                message = f"the name '{name}' is given to {len(found)} kernels"
                raise _choice(message, "choose one kernel of the file with --kernel")
            found = [replace(found[0], name=name)]
        subjects += found
    for name in sorted(set(wanted) - set(in_files)):
        hint = f"choose among {', '.join(in_files) or 'the kernels of another file'}"
        raise _choice(f"there is no kernel called '{name}'", hint)
    if not subjects:
        raise _choice("there is no kernel to export", "write a __co__ function")
    names = [each.name for each in subjects]
    for name in (name for name in names if names.count(name) > 1):
        hint = "give each a name: NAME=... on the command line, or a dict in Python"
        raise _choice(f"{names.count(name)} kernels are called '{name}'", hint)
    return subjects
