"""The kernels that check_byte_identity.py compares: the examples and the library's."""

import importlib
import pkgutil
from collections.abc import Callable
from contextlib import suppress
from dataclasses import fields, replace
from functools import partial
from inspect import isabstract
from pathlib import Path
from typing import NamedTuple

from cotile import CompileError, kernels
from cotile.kernels.spec import SOURCES, SourceSpec
from cotile.runtime import TARGETS, Source
from cotile.runtime.build import check_built

ROOT = Path(__file__).resolve().parents[1]
CODE_TARGETS = tuple(name for name in TARGETS if name != "sim")
AMD_TARGETS = tuple(name for name in TARGETS if name.startswith("gfx"))

# Specs that select a source file which no default and no single flag does.
VARIANTS = {"GroupedMatmulSpec": [{"ragged": "k"}]}
# The families that a builder makes: a spec, and the targets that it is for.
BUILT = {
    "build_universal_gemm": (kernels.UniversalGemmSpec(), AMD_TARGETS),
    "build_mfma_gemm": (kernels.MfmaGemmSpec(64, 64, 64), AMD_TARGETS[:3]),
}
# Smaller tiles for an example whose own do not fit a GPU's shared memory.
SMALLER = {
    "attention.co": {"D": 64, "TILE_KV": 32},
    "gemm_ampere.co": {"TILE_N": 128},
    "gemm_fp8.co": {"STAGES": 1},
    "matmul_hopper.co": {"STAGES": 1},
}


class Case(NamedTuple):
    """`read` gives the kernels for a target."""

    name: str
    read: Callable[[str], list]
    targets: tuple[str, ...] = CODE_TARGETS


def read_example(path, target):
    """With its own tiles if they fit, and no kernel if the chip lacks what it needs."""
    for defines in ({}, SMALLER.get(path.name, {})):
        try:
            return Source(str(path), None, target, defines).read().kernels
        except CompileError as error:
            errors = {d.code for d in error.diagnostics if d.severity == "error"}
            if not errors <= {"shared-overflow", "cluster-limit"}:
                raise
    return []


def read_spec(spec, target):
    return spec.source(target).read().kernels


def read_built(builder, spec, target):
    return [check_built(getattr(kernels, builder)(spec, target), target)[0]]


def examples():
    for path in sorted((ROOT / "examples").rglob("*.co")):
        yield Case(str(path.relative_to(ROOT)), partial(read_example, path))


def spec_classes():
    """Every family that is written in `.co`, whether or not it is exported."""
    for module in pkgutil.walk_packages(kernels.__path__, f"{kernels.__name__}."):
        for item in vars(importlib.import_module(module.name)).values():
            is_spec = isinstance(item, type) and issubclass(item, SourceSpec)
            if is_spec and item.__module__ == module.name and not isabstract(item):
                yield item


def sources_of(spec):
    """The file of `sources/` for each target that the spec is valid on."""
    files = {}
    for target in CODE_TARGETS:
        with suppress(ValueError):
            files[target] = spec.resolved(target).recipe(target).file
    return files


def files_of(spec):
    return set(sources_of(spec).values())


def specs():
    """Each family's default and `VARIANTS`, and any flag that selects another file."""
    for kind in spec_classes():
        default = kind()
        seen = set()
        for changes in ({}, *VARIANTS.get(kind.__name__, ())):
            seen |= files_of(spec := replace(default, **changes))
            yield spec, changes
        for flag in (f.name for f in fields(kind) if isinstance(f.default, bool)):
            changes = {flag: not getattr(default, flag)}
            files = files_of(spec := replace(default, **changes))
            if files - seen:
                seen |= files
                yield spec, changes


def library():
    for spec, changes in specs():
        listed = ", ".join(f"{key}={value}" for key, value in changes.items())
        name = f"{type(spec).__name__}({listed})"
        yield Case(name, partial(read_spec, spec), tuple(sources_of(spec)))
    for builder, (spec, targets) in BUILT.items():
        read = partial(read_built, builder, spec)
        yield Case(f"{type(spec).__name__}()", read, targets)


def omissions():
    """What the library has and no case reaches."""
    reached = set()
    for spec, _ in specs():
        if not (files := files_of(spec)):
            yield f"{spec} is valid on no target"
        reached |= files
    for path in sorted(SOURCES.glob("*.co")):
        if path.name not in reached:
            yield f"no spec selects {path.name}: add one to VARIANTS"
    names = {base.__name__ for kind in spec_classes() for base in kind.__mro__}
    for name in kernels.__all__:
        if name.startswith("build_") and name not in BUILT:
            taken = getattr(kernels, name).__annotations__.get("spec", "")
            if not set(taken.split(" | ")) <= names:
                yield f"no case calls {name}: add it to BUILT"
