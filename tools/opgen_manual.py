"""Rewrite the keys in docs/opgen.md, and the JSON Schema, from the typed config.

With --check, only fail if either is out of date.
"""

from __future__ import annotations

import argparse
import dataclasses
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from cotile.opgen.config import json_schema, keys
from cotile.opgen.config.shapes import alternatives, is_section, key_type

ROOT = Path(__file__).resolve().parents[1]
MANUAL = ROOT / "docs" / "opgen.md"
SCHEMA = ROOT / "examples" / "opgen" / "opgen.schema.json"
MARKER = "<!-- tools/opgen_manual.py writes the rest. -->\n"


def nested(annotation: Any) -> Iterator[tuple[type[keys.Section], str]]:
    """The sections that a key can hold, and how their path goes on."""
    for option in alternatives(annotation):
        origin, arguments = get_origin(option), get_args(option)
        if is_section(option):
            yield option, ""
        elif origin is tuple and is_section(arguments[0]):
            yield arguments[0], "[]"
        elif origin is Mapping and is_section(arguments[1]):
            yield arguments[1], ".NAME"


def describe(field: dataclasses.Field[Any], annotation: Any) -> str:
    words = [field.metadata["doc"]]
    for option in alternatives(annotation):
        if get_origin(option) is Literal:
            words.append(f"One of: {', '.join(get_args(option))}.")
    default = (
        None
        if field.default_factory is dataclasses.MISSING
        else field.default_factory()
    )
    if isinstance(default, bool):
        words.append(f"Default: {str(default).lower()}.")
    elif default and isinstance(default, str | tuple):
        words.append(
            f"Default: `{default if isinstance(default, str) else list(default)}`."
        )
    if types := field.metadata["only"]:
        words.append(f"For {', '.join(types)}.")
    return " ".join(words)


def tables(section: type[keys.Section], paths: list[str]) -> Iterator[str]:
    yield f"\n### {', '.join(f'`{path}`' for path in paths) or 'The file'}\n"
    yield "| Key | Meaning |\n|---|---|"
    inner: dict[type[keys.Section], list[str]] = {}
    for name, field in keys.keys_of(section).items():
        annotation = key_type(section, name)
        star = " *" if keys.is_mandatory(field) else ""
        yield f"| `{name}`{star} | {describe(field, annotation)} |"
        for child, suffix in nested(annotation):
            parent = f"{paths[0]}.".removeprefix("operation.") if paths else ""
            inner.setdefault(child, []).append(parent + name + suffix)
    for child, child_paths in inner.items():
        yield from tables(child, child_paths)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true")
    check = parser.parse_args().check
    prose = MANUAL.read_text(encoding="utf-8").partition(MARKER)[0]
    manual = prose + MARKER + "\n".join(tables(keys.Config, [])) + "\n"
    for path, text in ((MANUAL, manual), (SCHEMA, json_schema())):
        if not check:
            path.write_text(text, encoding="utf-8")
        elif path.read_text(encoding="utf-8") != text:
            print(f"{path} is out of date; run tools/opgen_manual.py")
            return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
