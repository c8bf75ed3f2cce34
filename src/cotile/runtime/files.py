"""Telling whether the files behind a cache entry have changed."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable
from pathlib import Path

ABSENT = ""


def digest_file(path: Path) -> str:
    try:
        if not path.is_file():
            return ABSENT
        with path.open("rb") as file:
            digest = hashlib.sha256()
            while block := file.read(1 << 20):
                digest.update(block)
        return digest.hexdigest()
    except (OSError, ValueError):
        return ABSENT


def settled(paths: Iterable[Path], since: int) -> bool:
    """Whether these are plain files that have not changed since a time in ns."""
    try:
        return all(p.is_file() and p.stat().st_ctime_ns < since for p in paths)
    except OSError:
        return False
