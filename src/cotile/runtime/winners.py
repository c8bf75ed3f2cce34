"""The tuner's winners: a JSON file for each kernel, machine and class of shapes.

Unlike the cache, this outlives the compiler that wrote it. A file appears by an atomic
rename. One that this version cannot read is reported, and is left as it is.
"""

from __future__ import annotations

import hashlib
import json
import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np

from ..diagnostics import Diagnostic, Error, KernelWarning, Location
from .machine import Machine

VERSION = 1
_INTEGERS = int, np.integer, np.bool_

Setting = bool | int | float | str | None
Config = Mapping[str, Setting]
# For each argument: a tensor's extents, an integer, or None for anything else.
Sizes = tuple[tuple[int, ...] | int | None, ...]


def sizes_of(args: Sequence[Any]) -> Sizes:
    return tuple(
        [
            int(a) if isinstance(a, _INTEGERS) else getattr(a, "shape", None)
            for a in args
        ]
    )


def spell_sizes(sizes: Sizes, *, rounded: bool = False) -> str:
    """If `rounded`, each up to a power of two: that is the *class* of the shapes."""

    def spell(size: int) -> str:
        return str(1 << (size - 1).bit_length() if rounded and size > 0 else int(size))

    return " ".join(
        spell(size)
        if isinstance(size, int)
        else "x".join(map(spell, size or ())) or "-"
        for size in sizes
    )


def _digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:20]


def folder() -> Path:
    base = os.environ.get("XDG_DATA_HOME") or "~/.local/share"
    chosen = os.environ.get("COTILE_TUNING_DIR") or Path(base, "cotile", "tuning")
    return Path(os.path.expanduser(chosen))  # noqa: PTH111  (Path's may raise)


def path_of(kernel: str, source: str, machine: Machine, shape_class: str) -> Path:
    return folder() / f"{_digest(kernel)}-{_digest(source, machine, shape_class)}.json"


@dataclass(frozen=True)
class Winner:
    """`config` beat the default of `kernel` on `shapes`.

    `source` is the digest of a user's file, and is empty for a spec.
    """

    kernel: str
    source: str
    machine: Machine
    shape_class: str
    shapes: str
    config: Config
    seconds: float
    default_seconds: float

    @property
    def path(self) -> Path:
        return path_of(self.kernel, self.source, self.machine, self.shape_class)


def _unreadable(path: Path, problem: str, hint: str) -> Error:
    return Error(Diagnostic("tuning-file", problem, Location(str(path)), hint))


def _parse(path: Path) -> Winner:
    record = json.loads(path.read_bytes())
    if (version := record["version"]) != VERSION:
        problem = f"this winner has format {version!r}, and this cotile reads {VERSION}"
        hint = "upgrade cotile, or set COTILE_TUNING_DIR to another folder"
        raise _unreadable(path, problem, hint)
    record["machine"] = Machine(*map(record["machine"].__getitem__, Machine._fields))
    found = Winner(*(record[field.name] for field in fields(Winner)))
    texts = found.kernel, found.source, found.shape_class, found.shapes
    if not (
        all(isinstance(text, str) for text in (*texts, *found.machine[:2]))
        and isinstance(found.machine.threads, int)
        and all(isinstance(value, Setting) for value in found.config.values())
        and min(found.seconds, found.default_seconds) > 0
        and found.path == path
    ):
        raise ValueError("a field has a wrong value")
    return found


def read(path: Path) -> Winner | None:
    """None if there is no such file. Raises `Error` for one that cannot be used."""
    try:
        return _parse(path)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        problem = f"cannot read this winner: {error.strerror}"
        raise _unreadable(path, problem, "check its permissions") from None
    except (
        ValueError,
        TypeError,
        LookupError,
        AttributeError,
        RecursionError,
    ) as error:
        problem = f"this winner is damaged ({type(error).__name__}: {error})"
        raise _unreadable(path, problem, "repair or delete the file") from None


def warn(code: str, message: str, path: Path, hint: str) -> None:
    found = Diagnostic(code, message, Location(str(path)), hint, "warning")
    warnings.warn(KernelWarning(found), stacklevel=2)


def stored(kernel: str | None = None) -> list[Winner]:
    """The winners of one kernel or of all, on any machine. Bad files give warnings."""
    start, names, found = "" if kernel is None else _digest(kernel), [], []
    with suppress(OSError):
        names = sorted(os.listdir(folder()))  # noqa: PTH208  (quicker)
    for name in names:
        if name.startswith(start) and name.endswith(".json"):
            try:
                found.append(read(folder() / name))
            except Error as error:
                (fault,) = error.diagnostics
                warn(fault.code, fault.message, folder() / name, fault.hint)
    return [winner for winner in found if winner is not None]


def _cannot_write(path: Path, error: OSError) -> Error:
    message = f"cannot change the stored winners: {error.strerror}"
    hint = "set COTILE_TUNING_DIR to a folder that you can write"
    return Error(Diagnostic("cannot-write", message, Location(str(path)), hint))


def make_folder() -> None:
    try:
        folder().mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise _cannot_write(folder(), error) from None


def to_record(winner: Winner) -> dict[str, object]:
    return {"version": VERSION, **vars(winner), "machine": winner.machine._asdict()}


def write(winner: Winner) -> None:
    """Raises `Error` rather than replace a file that cannot be read."""
    path = winner.path
    read(path)
    make_folder()
    draft = path.with_suffix(f".{os.urandom(8).hex()}")
    try:
        with draft.open("w") as file:
            print(json.dumps(to_record(winner), indent=2), file=file, flush=True)
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise _cannot_write(path, error) from None
    finally:
        with suppress(OSError):
            draft.unlink()


def remove(winners: Iterable[Winner]) -> None:
    for winner in winners:
        try:
            if read(winner.path):
                winner.path.unlink(missing_ok=True)
        except OSError as error:
            raise _cannot_write(winner.path, error) from None
