"""Putting an export's files into a folder, beside whatever else is there.

All are first written to a draft folder. Only then does each replace its old version,
the manifest last, and a failure puts the old ones back. A file is the export's own if a
manifest has its digest: the folder's, or that of a draft that a killed writer left.
"""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterable, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path

from ..diagnostics import CompileError, Diagnostic, Location
from ..runtime.exported.library import locked
from ..runtime.exported.manifest import FILE, read_manifest
from ..runtime.files import digest_file

_DRAFT = ".cotile-export-"


def _cannot_write(path: Path, reason: str, hint: str) -> CompileError:
    message = f"cannot write the export here: {reason}"
    return CompileError(Diagnostic("cannot-write", message, Location(str(path)), hint))


def _failed(folder: Path, error: OSError | ValueError) -> CompileError:
    reason = getattr(error, "strerror", None) or str(error)
    return _cannot_write(
        folder, reason, "choose a folder that you can write, with room"
    )


def _drafts(folder: Path) -> list[Path]:
    return [path for path in folder.glob(f"{_DRAFT}*") if not path.is_symlink()]


def _own_files(folder: Path, library: str) -> set[tuple[str, str]]:
    own: set[tuple[str, str]] = set()
    for draft in _drafts(folder):
        with suppress(CompileError):
            own.update(read_manifest(draft / "new").files.items())
    if not os.path.lexists(folder / FILE):
        return own
    hint = "choose another folder, or remove what is in this one"
    try:
        manifest = read_manifest(folder)
    except CompileError as error:
        raise _cannot_write(folder / FILE, error.diagnostics[0].message, hint) from None
    if manifest.name != library:
        raise _cannot_write(folder, f"it holds the export '{manifest.name}'", hint)
    return own.union(manifest.files.items())


def _check_files(folder: Path, library: str, names: Iterable[str]) -> None:
    own = _own_files(folder, library)
    for name in names:
        path = folder / name
        if name == FILE or not os.path.lexists(path):
            continue
        if path.is_symlink() or (name, digest_file(path)) not in own:
            reason = "this file is not from an earlier export, or has been changed"
            raise _cannot_write(path, reason, "move it, or choose another folder")


def check_folder(folder: Path, library: str, names: Iterable[str]) -> None:
    """Refuse, before any work is done, what `write_folder` would."""
    try:
        if folder.is_dir():
            with locked(folder, exclusive=False):
                _check_files(folder, library, names)
        elif os.path.lexists(folder):
            raise _cannot_write(folder, "this is not a folder", "name a folder")
    except (OSError, ValueError) as error:
        raise _failed(folder, error) from None


def _make_folders(folder: Path, undo: ExitStack) -> None:
    for path in reversed([p for p in (folder, *folder.parents) if not p.is_dir()]):
        path.mkdir(exist_ok=True)
        undo.callback(_remove_if_empty, path)


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


def _write_draft(path: Path, content: bytes) -> None:
    path.touch(0o777 if path.suffix == ".so" else 0o666)
    with path.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


def _replace_files(folder: Path, draft: Path, files: Mapping[str, bytes]) -> None:
    """The files' own names differ, whatever their folders."""
    new, old = draft / "new", draft / "old"
    for each in (new, old):
        each.mkdir(parents=True)
    for name, content in files.items():
        _write_draft(new / Path(name).name, content)
    with ExitStack() as undo:
        for name in sorted(files, key=lambda name: name == FILE):
            path = folder / name
            _make_folders(path.parent, undo)
            if path.exists():
                undo.callback(os.replace, shutil.copy2(path, old), path)
            else:
                undo.callback(path.unlink, missing_ok=True)
            (new / path.name).replace(path)
        undo.pop_all()


def write_folder(folder: Path, library: str, files: Mapping[str, bytes]) -> None:
    """`files` are by relative path, with the manifest. Raises `CompileError`."""
    draft = folder / f"{_DRAFT}{os.urandom(8).hex()}"
    try:
        with ExitStack() as undo:
            _make_folders(folder, undo)
            with locked(folder, exclusive=True):
                _check_files(folder, library, files)
                abandoned = _drafts(folder)
                try:
                    _replace_files(folder, draft, files)
                finally:
                    shutil.rmtree(draft, ignore_errors=True)
                for each in abandoned:
                    shutil.rmtree(each, ignore_errors=True)
            undo.pop_all()
    except (OSError, ValueError) as error:
        raise _failed(folder, error) from None
