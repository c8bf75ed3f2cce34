"""The disk cache: one checksummed file for each entry, which any process may share.

A file is `_HEADER`, the SHA-256 of its key and payload, and the payload, a pickle. It
appears by an atomic rename. Whatever goes wrong with one is a miss. Entries hold code
that will be run, so the folder needs the same trust as the installation.
"""

from __future__ import annotations

import hashlib
import os
import pickle
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple, TypeVar

from .settings import read_setting

T = TypeVar("T")

_HEADER = b"cotile cache 1\n"
_DIGEST_BYTES = 32
_DEFAULT_MEGABYTES = 512

# A write trims only its own subfolder, to keep its cost small in a full cache.
_SHARDS = "0123456789abcdef"

# Nothing else is ever counted or removed, in case the folder has other uses.
_FILE_NAME = re.compile(r"[0-9a-f]{64}\.entry(\.[0-9a-f]+)?")


class Entry(NamedTuple):
    used: int
    size: int
    path: Path


def folder() -> Path:
    if chosen := os.environ.get("COTILE_CACHE_DIR"):
        return Path(os.path.expanduser(chosen))  # noqa: PTH111  (Path's may raise)
    base = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111
    return Path(base, "cotile")


def limit() -> int:
    """The most bytes that the cache may hold. With 0, it is not used."""
    megabytes = read_setting("COTILE_CACHE_MB", 0, 1 << 30)
    return (_DEFAULT_MEGABYTES if megabytes is None else megabytes) << 20


@cache
def _compiler_digest() -> bytes:
    """Changes with any file of this package, and with the Python that pickles."""
    digest = hashlib.sha256(f"{sys.implementation.cache_tag} {sys.platform}".encode())
    package = Path(__file__).parents[1]
    for parent, folders, files in os.walk(package):
        folders[:] = sorted(set(folders) - {"__pycache__"})
        for name in sorted(files):
            # Making a `Path` takes longer than reading the file.
            with suppress(OSError), open(f"{parent}/{name}", "rb", 0) as file:  # noqa: PTH123
                content = file.read()
                digest.update(f"{name} {len(content)}\n".encode() + content)
    return digest.digest()


def make_key(*parts: str | bytes) -> str:
    """The key of what this compiler makes from `parts`."""
    digest = hashlib.sha256(_compiler_digest())
    for part in parts:
        data = part if isinstance(part, bytes) else part.encode(errors="surrogatepass")
        digest.update(b"%d\n" % len(data) + data)
    return digest.hexdigest()


def _path(key: str) -> Path:
    return folder() / key[0] / f"{key}.entry"


def _seal(key: str, payload: bytes) -> bytes:
    return _HEADER + hashlib.sha256(key.encode() + payload).digest()


def read(key: str, kind: type[T]) -> T | None:
    """The value stored under `key`, if there is an intact one of `kind`."""
    if not limit():
        return None
    path, start = _path(key), len(_HEADER) + _DIGEST_BYTES
    try:
        content = path.read_bytes()
        if content[:start] != _seal(key, content[start:]):
            return None
        value = pickle.loads(content[start:])
    except Exception:
        return None
    with suppress(OSError):
        os.utime(path)
    return value if isinstance(value, kind) else None


def write(key: str, value: object) -> None:
    """Store `value` if that is possible, and drop the entries that were used least."""
    room = limit() // len(_SHARDS)
    if not room:
        return
    path = _path(key)
    draft = path.with_name(f"{path.name}.{os.urandom(8).hex()}")
    try:
        payload = pickle.dumps(value, pickle.HIGHEST_PROTOCOL)
        folder().mkdir(0o700, parents=True, exist_ok=True)
        path.parent.mkdir(exist_ok=True)
        draft.write_bytes(_seal(key, payload) + payload)
        draft.replace(path)
    except (OSError, RecursionError):
        with suppress(OSError):
            draft.unlink()
    for entry in sorted(_entries_in(path.parent), reverse=True):
        if entry.size <= room:
            room -= entry.size
        else:
            with suppress(OSError):
                entry.path.unlink()


def remember(key: str, kind: type[T], make: Callable[[], T]) -> T:
    """The value under `key`, which is made and stored on a miss."""
    value = read(key, kind)
    if value is None:
        value = make()
        write(key, value)
    return value


def _entries_in(shard: Path) -> list[Entry]:
    found = []
    with suppress(OSError):
        for path in shard.iterdir():
            if _FILE_NAME.fullmatch(path.name):
                with suppress(OSError):
                    status = path.stat()
                    found.append(Entry(status.st_mtime_ns, status.st_size, path))
    return found


def entries() -> list[Entry]:
    """Every entry, and any draft that an interrupted writer left."""
    return [entry for shard in _SHARDS for entry in _entries_in(folder() / shard)]
