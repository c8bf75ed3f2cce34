"""The steps of an export."""

from __future__ import annotations

import hashlib
import os
import re
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from ..api import SourceOptions, warn_of
from ..runtime.exported.manifest import FILE, Manifest, write_manifest
from ..runtime.winners import Config
from .folder import check_folder, write_folder
from .names import OWN_FUNCTIONS, c_names, library_name
from .subjects import bad_option, gather, listed
from .tuned import winning_configs
from .variants import choose_variants

if TYPE_CHECKING:
    from typing_extensions import Unpack

_CMAKE = Path(__file__).parent / "cmake"


def _names(option: str, given: str | Iterable[str] | None) -> list[str]:
    many = isinstance(given, Iterable) and not isinstance(given, str)
    names = list(given or ()) if many or given is None else [given]
    if not all(isinstance(name, str) for name in names):
        raise bad_option(f"{option} is {given!r}", "pass a name, or a list of names")
    return list(map(str, names))


def _cmake_package(library: str, version: str) -> dict[str, bytes]:
    if not re.fullmatch(r"[0-9]{1,9}(\.[0-9]{1,9}){0,3}", str(version)):
        hint = "give up to four numbers, as in 2.1.0"
        raise bad_option(f"the package's version is {version!r}", hint)
    files = {}
    for template in sorted(_CMAKE.glob("*.in")):
        text = template.read_text().replace("@NAME@", library)
        path = f"lib/cmake/{library}/{library}{template.stem}"
        files[path] = text.replace("@VERSION@", str(version)).encode()
    return files


def export(
    what: object,
    folder: str | os.PathLike[str],
    targets: str | Iterable[str] = "cpu",
    *,
    name: str | None = None,
    cpus: str | Iterable[str] | None = None,
    kernels: str | Iterable[str] | None = None,
    tuned: bool | str = False,
    package_version: str = "1.0.0",
    **options: Unpack[SourceOptions],
) -> Path:
    """Write the library `name` into `folder`, and give the path of its header.

    `what` is a `.co` file, a spec or a builder's kernel; a list of those; or a dict of
    them by the names that they are to have. `cpus` are instruction sets, by default all
    of this machine's kind. `kernels` chooses among a file's. `tuned` takes the tuner's
    stored winners, and may name their class of shapes. Raises `CompileError`.
    """
    # These load LLVM, which `from cotile import *` must not.
    from .compiling import compile_subject
    from .header import write_header
    from .linking import find_c_compiler, link

    if sys.platform != "linux":
        raise bad_option("an export is a Linux library", "make it on Linux")
    if not isinstance(folder, str | os.PathLike) or not os.fspath(folder):
        raise bad_option(f"the folder is {folder!r}", "pass its path")
    variants = choose_variants(_names("targets", targets), _names("cpus", cpus))
    items, machine = listed(what), variants[0].cpu.machine
    only = items[0][1] if len(items) == 1 else None
    is_file = isinstance(only, str | os.PathLike) and "\n" not in str(only)
    library = library_name(name, Path(str(only)).stem if is_file else None)
    files = _cmake_package(library, package_version)
    paths = f"include/{library}.h", f"lib/lib{library}.so", f"lib/lib{library}.a"
    compiler = find_c_compiler()
    check_folder(Path(folder), library, [*paths, *files])

    subjects = gather(items, _names("kernels", kernels), variants[0].target, options)
    taken = [f"{library}_{each}" for each in OWN_FUNCTIONS]
    functions = c_names((f"{library}_{each.name}" for each in subjects), taken)
    compiled, origins = [], {}
    for subject, function in zip(subjects, functions, strict=True):
        configs: list[Config] = [{} for _ in variants]
        if tuned:
            shape_class = tuned if isinstance(tuned, str) else None
            configs = winning_configs(subject, variants, shape_class)
        compiled.append(compile_subject(subject, function, variants, configs))
        changes = {v.name: c for v, c in zip(variants, configs, strict=True) if c}
        origins[subject.name] = {"from": subject.origin, "tuned": changes}
    warn_of(dict.fromkeys(warning for each in compiled for warning in each.warnings))

    families = {variant.name: variant.family for variant in variants}
    header = write_header(library, compiled, ", ".join(families))
    libraries = link(compiler, library, header, variants, compiled)
    files |= zip(paths, (header.encode(), *libraries), strict=True)
    digests = {path: hashlib.sha256(files[path]).hexdigest() for path in sorted(files)}
    signatures = tuple(each.signature for each in compiled)
    manifest = Manifest(
        library, str(package_version), machine, families, signatures, digests
    )
    files[FILE] = write_manifest(manifest, origins=origins)
    write_folder(Path(folder), library, files)
    return Path(folder, paths[0])
