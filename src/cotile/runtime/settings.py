"""Numbers that come from the environment."""

from __future__ import annotations

import os

from ..diagnostics import Diagnostic, Error


def read_setting(name: str, lowest: int, highest: int) -> int | None:
    """The whole number in the environment variable `name`, or None if it is unset."""
    text = os.environ.get(name, "").strip()
    if not text:
        return None
    if text.isdecimal() and len(text) < 20 and lowest <= int(text) <= highest:
        return int(text)
    raise Error(
        Diagnostic(
            "bad-setting",
            f"{name} is {text!r}",
            hint=f"set it to a whole number from {lowest} to {highest}, or unset it",
        )
    )
