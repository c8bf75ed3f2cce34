"""`cotile cache`: show or clear the disk cache."""

from __future__ import annotations

import argparse
import json

from ..diagnostics import Diagnostic, Error, Location
from ..runtime import cache

_MEGABYTE = 1 << 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "action",
        nargs="?",
        choices=("info", "clear"),
        default="info",
        help="show what it holds (the default), or remove every entry first",
    )
    parser.add_argument("--json", action="store_true", help="one JSON object")


def _clear() -> None:
    for entry in cache.entries():
        try:
            entry.path.unlink(missing_ok=True)
        except OSError as error:
            message = f"cannot remove this entry: {error.strerror}"
            place, hint = Location(str(entry.path)), "check the folder's permissions"
            raise Error(Diagnostic("cannot-write", message, place, hint)) from None


def execute(args: argparse.Namespace) -> int:
    folder, limit = cache.folder(), cache.limit()
    if args.action == "clear":
        _clear()
    sizes = [entry.size for entry in cache.entries()]
    if args.json:
        held = {"entries": len(sizes), "bytes": sum(sizes), "limit": limit}
        print(json.dumps({"folder": str(folder), **held}))
    else:
        used = f"{sum(sizes) / _MEGABYTE:.1f} of {limit // _MEGABYTE} MB"
        print(f"folder:  {folder}\nentries: {len(sizes)}\nsize:    {used}")
    return 0
