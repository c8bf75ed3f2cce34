"""Reads the user's text files, however an editor saved them."""

from __future__ import annotations

import codecs
import os
from collections.abc import Callable, Iterable
from pathlib import Path

from ..diagnostics import Location
from .findings import failure

MAX_BYTES = 1 << 20
_SUFFIXES = (".yaml", ".yml")
# UTF-32 comes first because its little-endian mark starts with that of UTF-16.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def read_text(path: Path) -> str:
    """The text of `path`, without a byte-order mark and with `\\n` line ends."""
    where = Location(str(path))
    try:
        with path.open("rb") as stream:
            data = stream.read(MAX_BYTES + 1)
    except OSError as error:
        message = f"cannot read the file: {error.strerror}"
        raise failure("unreadable", message, where, "check the path") from None
    if len(data) > MAX_BYTES:
        message = f"the file is larger than {MAX_BYTES} bytes"
        raise failure("limit", message, where, "describe one operation a file")
    encoding = next((name for mark, name in _MARKS if data.startswith(mark)), "utf-8")
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        where = where._replace(line=data.count(b"\n", 0, error.start) + 1)
        message = f"byte 0x{data[error.start]:02x} is not {encoding.upper()}"
        raise failure("encoding", message, where, "save the file as UTF-8") from None
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def locate(path: Path, text: str, offset: int) -> Location:
    """The position of character `offset` in `text`."""
    start = text.rfind("\n", 0, offset) + 1
    end = text.find("\n", start)
    line = text[start:] if end < 0 else text[start:end]
    return Location(str(path), text.count("\n", 0, start) + 1, offset - start + 1, line)


def passes(test: Callable[[], bool]) -> bool:
    """A test such as `path.is_file`, which a path that cannot be reached fails."""
    try:
        return test()
    except OSError:
        return False


def find_configs(paths: Iterable[Path]) -> list[Path]:
    """Each named file once, with folders replaced by the YAML files in them."""
    found: dict[str, Path] = {}
    for path in paths:
        for config in _configs_in(path) if passes(path.is_dir) else [path]:
            # Unlike `resolve`, this raises nothing for a loop of links.
            found.setdefault(os.path.realpath(config), config)
    return list(found.values())


def _configs_in(folder: Path) -> list[Path]:
    configs = [
        path
        for path in sorted(folder.glob("*"))
        if path.suffix.lower() in _SUFFIXES and not path.name.startswith(".")
    ]
    if not configs:
        message = "the folder holds no .yaml or .yml file"
        raise failure("no-config", message, Location(str(folder)), "check the path")
    return configs
