"""Inlines small PTX functions, which `ptxas` would call.

A call costs far more than the shuffle or the atomic that most thunks wrap. The body
goes into a scope of its own, and the parameters of the call become registers.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from itertools import count

_FUNCTION = re.compile(
    r"\.func\s+(?:\(\.param \.b\d+ (?P<result>\w+)\)\s*)?\w+\((?P<params>[^)]*)\)\s*"
    r"\{(?P<body>.*)\}",
    re.DOTALL,
)
_SITE = re.compile(
    r"\{ // callseq.*?(?P<call>call\.uni\s+(?:\((?P<result>\w+)\),\s*)?(?P<name>\w+),"
    r"\s*\((?P<args>[^)]*)\);).*?\} // callseq",
    re.DOTALL,
)
_LOAD = re.compile(r"ld\.param\.([a-z])(\d+)\s+(%[a-z]+)(\d+), \[(\w+)(?:\+0)?\]")
_STORE = re.compile(r"st\.param\.[a-z](32|64)\s+\[(\w+)(?:\+0)?\]")
# Memory of the function's own would exist once for each place that calls it.
_STAYS = re.compile(r"\.(shared|local) |\bcall\b")


def _move(load: re.Match[str]) -> str:
    kind, bits, bank, number, source = load.groups()
    width = {"%rs": "16", "%r": "32", "%rd": "64"}.get(bank, bits)
    if width == bits and int(bits) >= 32:
        return f"mov.b{bits} {bank}{number}, {source}"
    kind = "s" if kind == "s" else "u"
    return f"cvt.{kind}{width}.{kind}{bits} {bank}{number}, {source}"


def _inline(site: re.Match[str], function: re.Match[str], tag: str) -> str:
    formals = re.findall(r"\.b\d+ (\w+)", function["params"])
    names = dict(zip(formals, re.findall(r"\w+", site["args"]), strict=True))
    names[function["result"]] = site["result"]
    body = re.sub(r"\w+", lambda word: names.get(word[0], word[0]), function["body"])
    body = re.sub(r"\bret;", "bra $L__end;", body) + "$L__end:\n"
    text = site[0].replace(site["call"], "{" + body.replace("$L__", f"$L{tag}_") + "}")
    text = _STORE.sub(r"mov.b\1 \2", _LOAD.sub(_move, text))
    text = re.sub(r"\.param (\.b(?:32|64) )", r".reg \1", text)
    return site[0] if ".param" in text else text


def inline_calls(ptx: str, definitions: Mapping[str, str]) -> str:
    """LLVM's `ptx`, without those calls of `definitions` that are simple enough."""
    tags = count()

    def replace(site: re.Match[str]) -> str:
        function = _FUNCTION.fullmatch(definitions.get(site["name"], ""))
        if function is None or _STAYS.search(function["body"]):
            return site[0]
        return _inline(site, function, str(next(tags)))

    return _SITE.sub(replace, ptx)
