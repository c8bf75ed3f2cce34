"""Just enough reading of C++, and of schemas, to find one's way in a file."""

from __future__ import annotations

import functools
import re

COMMENT = r"//(?:\\\n|[^\n])*|/\*(?s:.*?)\*/"
STRING = r'R"(?P<tag>[^(\s"]*)\((?s:.*?)\)(?P=tag)"|"(?:\\.|[^"\\\n])*"'
# After a digit, an apostrophe separates digits.
CHARACTER = r"(?<![0-9a-fA-F])'(?:\\.|[^'\\\n])+'"
_NOT_CODE = re.compile(f"{COMMENT}|{STRING}|{CHARACTER}")


@functools.lru_cache(maxsize=64)
def code_of(text: str) -> str:
    """`text` with spaces for its comments and literals, so that offsets carry over.

    Newlines inside them go too: each one that is left ends a line of code.
    """
    return _NOT_CODE.sub(lambda found: " " * len(found[0]), text)


def mentions(text: str, name: str) -> bool:
    """Whether the code in `text` holds the identifier `name`. An include does not."""
    if name not in text:
        return False
    lines = (line for line in code_of(text).split("\n") if name in line)
    code = "\n".join(line for line in lines if not re.match(r"\s*#\s*include", line))
    return bool(re.search(rf"\b{name}\b", code))


def closing(code: str, opening: int) -> int:
    """The offset of the brace that closes the one at `opening`, or -1."""
    depth = 0
    for brace in re.compile("[{}]").finditer(code, opening):
        depth += 1 if brace[0] == "{" else -1
        if depth == 0:
            return brace.start()
    return -1


def depth_between(code: str, start: int, end: int) -> int:
    return code.count("{", start, end) - code.count("}", start, end)


def end_of_code(code: str, before: int) -> int:
    """The offset just past the last character of code that precedes `before`."""
    return len(code[:before].rstrip())
