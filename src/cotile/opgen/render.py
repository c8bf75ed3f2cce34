"""Renders the templates."""

from __future__ import annotations

import functools
import re
from collections.abc import Mapping
from pathlib import Path

import jinja2

from . import spelling


def _trailing_doc(text: str) -> str:
    return f" ///< {spelling.comment_text(text)}" if text.strip() else ""


def _enumerator(name: str, numbers: Mapping[str, int | None]) -> str:
    return name if numbers[name] is None else f"{name} = {numbers[name]}"


def _without_last_newline(value: object) -> object:
    """Lets a macro be called on a line of its own without leaving an empty one."""
    return value.rstrip("\n") if isinstance(value, str) else value


@functools.cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_without_last_newline,
        auto_reload=False,
        optimized=False,
    )
    environment.globals["SDK"] = spelling.SDK
    environment.filters |= {
        "aliased": lambda code: code.replace(f"{spelling.SDK}::", "sdk::"),
        "braced": spelling.braced,
        "comment": spelling.comment_text,
        "enumerator": _enumerator,
        "integer": spelling.integer_literal,
        "literal": spelling.string_literal,
        "number": spelling.number_literal,
        "pascal": spelling.pascal,
        "snake": spelling.snake,
        "trailing_doc": _trailing_doc,
        "tuple": tuple,
    }
    return environment


def _tidy(text: str) -> str:
    """Drop the empty lines that sections with nothing to say leave behind."""
    text = re.sub(r"\n{3,}", "\n\n", text)
    text = re.sub(r"(?m)^( +\{\n)\n", r"\1", text)
    text = re.sub(r"(?m)^\n(?= *\};?$)", "", text)
    return text.strip("\n") + "\n"


def render_file(template: str, **values: object) -> str:
    return _tidy(_environment().get_template(f"{template}.j2").render(values))


def render_macro(macro: str, *arguments: object) -> str:
    """Call `macro`, which is written `file.name`, of the templates in `blocks`."""
    file, name = macro.split(".")
    module = _environment().get_template(f"blocks/{file}.j2").module
    return _tidy(getattr(module, name)(*arguments))
