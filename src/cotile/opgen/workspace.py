"""A folder whose changes are gathered in memory, then written all or not at all."""

from __future__ import annotations

import contextlib
import difflib
import io
import itertools
import os
import shutil
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from ..diagnostics import Location
from .findings import Findings, failure
from .inputs import locate, passes
from .stamps import KEEP, Marked, find_stamp, stamp_file

_BOM = "\ufeff"


def _decode(data: bytes) -> str:
    text = data.decode(errors="surrogateescape").removeprefix(_BOM)
    return text.replace("\r\n", "\n") if _is_crlf(data) else text


def _encode(text: str, former: bytes) -> bytes:
    """`text` with the line ends and the byte-order mark of the `former` contents."""
    text = text.replace("\n", "\r\n") if _is_crlf(former) else text
    mark = _BOM if former.startswith(_BOM.encode()) else ""
    return (mark + text).encode(errors="surrogateescape")


def _is_crlf(data: bytes) -> bool:
    return 0 < data.count(b"\n") == data.count(b"\r\n")


class Workspace:
    """Paths are relative to `root`, with `/`. A text of None is an absent file."""

    def __init__(self, root: Path, findings: Findings, force: bool) -> None:
        self.root = root
        self.findings = findings
        self._force = force
        self._stored: dict[str, bytes | None] = {}
        self._texts: dict[str, str | None] = {}

    def read(self, path: str) -> str | None:
        if path not in self._texts:
            try:
                self._stored[path] = (self.root / path).read_bytes()
            except FileNotFoundError:
                self._stored[path] = None
            except OSError as error:
                message = f"cannot read the file: {error.strerror}"
                raise failure(
                    "unreadable", message, self.at(path), "check the path"
                ) from None
            self._texts[path] = self._former(path)
        return self._texts[path]

    def write(self, path: str, text: str | None) -> None:
        self.read(path)
        self._texts[path] = text

    def files_in(self, folder: str, pattern: str = "*") -> list[str]:
        """The files that `folder` will hold."""
        stored = (
            path for path in (self.root / folder).glob(pattern) if passes(path.is_file)
        )
        paths = {f"{folder}/{path.name}" for path in stored}
        for path in map(PurePosixPath, self._texts):
            if str(path.parent) == folder and path.match(pattern):
                paths.add(str(path))
        return sorted(path for path in paths if self.read(path) is not None)

    def at(self, path: str, offset: int | None = None) -> Location:
        if offset is None:
            return Location(str(self.root / path))
        return locate(self.root / path, self.read(path) or "", offset)

    def may_replace(self, path: str, marked: Marked) -> bool:
        """Whether generated text is ours to change; reports a hand edit."""
        if marked.kept:
            return False
        if marked.edited and not self._force:
            hint = (
                f"to keep the edit, write '{KEEP}' for the checksum; --force drops it"
            )
            where = self.at(path, marked.start)
            self.findings.error(
                "edited", "generated code was edited by hand", where, hint
            )
            return False
        return True

    def generate(self, path: str, owner: str, body: str) -> None:
        """Make `path` a generated file, unless that would lose somebody's work."""
        body = f"\n{body}"
        text = self.read(path)
        marked = find_stamp(text) if text else None
        if text and marked and marked.owner == owner:
            if not marked.says(body) and self.may_replace(path, marked):
                self.write(path, text[: marked.start] + stamp_file(owner, body))
        elif text and not self._force:
            origin = f"generated for {marked.owner}" if marked else "not generated here"
            hint = f"give {owner} other names, or overwrite it with --force"
            self.findings.error("exists", f"the file was {origin}", self.at(path), hint)
        elif not (marked and marked.kept):
            self.write(path, stamp_file(owner, body))

    def retire(self, path: str, owner: str) -> bool:
        """Remove `path` if it was generated for `owner`, and say whether it is gone."""
        marked = find_stamp(self.read(path) or "")
        if marked and marked.owner == owner and not marked.kept:
            if marked.edited:
                # It may be a copy that was made to save the edits from --force.
                message = f"{owner} does not generate this file, and it has hand edits"
                hint = f"write '{KEEP}' for the checksum, or delete the file"
                self.findings.error(
                    "edited", message, self.at(path, marked.start), hint
                )
            else:
                self.write(path, None)
        return self.read(path) is None

    def _former(self, path: str) -> str | None:
        data = self._stored[path]
        return None if data is None else _decode(data)

    def changes(self) -> dict[str, str]:
        """For each path that differs from the disk: `create`, `update` or `remove`."""
        verbs = {}
        for path, text in sorted(self._texts.items()):
            if text != (former := self._former(path)):
                self._check_inside(path)
                verb = "remove" if text is None else "update"
                verbs[path] = "create" if former is None else verb
        return verbs

    def _check_inside(self, path: str) -> None:
        target = (self.root / path).resolve()
        if not target.is_relative_to(self.root.resolve()):
            message = f"a link leads this file out of {self.root}, to {target}"
            raise failure("outside", message, self.at(path), "remove the link")

    def diff(self) -> Iterator[str]:
        """The changes as the lines of a patch."""
        for path, verb in self.changes().items():
            former, text = self._stored[path] or b"", self._texts[path]
            before, after = (
                io.StringIO(data.decode(errors="surrogateescape")).readlines()
                for data in (former, _encode(text, former) if text else b"")
            )
            source = "/dev/null" if verb == "create" else f"a/{path}"
            target = "/dev/null" if verb == "remove" else f"b/{path}"
            for line in difflib.unified_diff(before, after, source, target):
                ending = (
                    "" if line.endswith("\n") else "\n\\ No newline at end of file\n"
                )
                yield line + ending

    def commit(self) -> None:
        """Write the changes. If one fails, undo the others."""
        paths = list(self.changes())
        try:
            with contextlib.ExitStack() as undo:
                staged = [self._stage(path, undo) for path in paths]
                for path, temporary in zip(paths, staged, strict=True):
                    self._swap(path, temporary, undo)
                undo.pop_all()
        except OSError as error:
            message = f"cannot write: {error.strerror}; nothing was changed"
            where = Location(str(error.filename or self.root))
            raise failure(
                "unwritable", message, where, "check space and permissions"
            ) from None

    def _stage(self, path: str, undo: contextlib.ExitStack) -> Path | None:
        """Put the new contents beside the file, where a full disk does no harm."""
        text, former = self._texts[path], self._stored[path]
        if text is None:
            return None
        target = (self.root / path).resolve()
        absent = itertools.takewhile(lambda folder: not folder.exists(), target.parents)
        for folder in reversed(list(absent)):
            folder.mkdir()
            undo.callback(folder.rmdir)
        temporary = target.with_name(f".opgen-{os.getpid()}-{target.name}")
        undo.callback(temporary.unlink, missing_ok=True)
        temporary.write_bytes(_encode(text, former or b""))
        if former is not None:
            shutil.copymode(target, temporary)
        return temporary

    def _swap(
        self, path: str, temporary: Path | None, undo: contextlib.ExitStack
    ) -> None:
        target, former = (self.root / path).resolve(), self._stored[path]
        if temporary is None:
            target.unlink()
        else:
            temporary.replace(target)
        if former is None:
            undo.callback(target.unlink)
        else:
            undo.callback(target.write_bytes, former)
