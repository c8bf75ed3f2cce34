"""The Choreo compiler's flags: what becomes of each, and how a command line is read."""

from __future__ import annotations

import difflib
import re
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

Status = Literal["honoured", "unnecessary", "refused"]


class Flag(NamedTuple):
    """The first name is the one to ask for. A flag without `value` is a switch."""

    status: Status
    names: tuple[str, ...]
    value: str
    meaning: str


def _flags(status: Status, meanings: dict[str, str]) -> Iterator[Flag]:
    """A key lists flags with commas, and a flag's names and value with spaces."""
    for key, meaning in meanings.items():
        for words in map(str.split, key.split(",")):
            names = tuple(word for word in words if word.startswith("-"))
            yield Flag(status, names, "".join(words[len(names) :]), meaning)


_HONOURED = {
    "-t --target NAME": "cc (the default), cute or hip",
    "-arch NAME": "a GPU such as sm_90a, or for cc a CPU of `cotile targets`",
    "-o FILE": "the output; - is standard output",
    "-es": "write one C++ file that holds the host and its kernels",
    "-gs --generate-script": "write a bash script that builds and runs that file",
    "-c --compile": "write an object file",
    "--lib": "write a static library from .co and C++ files, without their main()",
    "--suppress-main": "leave main() out",
    "-E": "write the preprocessed source",
    "-e --dump-ast, -i --infer-types, -ii --infer-types-with-strides": (
        "write the tile IR, which shows every type and shape"
    ),
    "-s --no-codegen": "only check the file",
    "-D NAME[=VALUE]": "define a macro",
    "-I FOLDER": "search a folder for included files",
    "--use-prepack, --use-prepack-v2": "name the layout of u32 sparsity metadata",
    "--tf32": "round the f32 operands of mma to tf32, as cute and hip always do",
    "-g, -O0, -O1, -O2, -O3": "goes to the C++ compiler; kernels are always optimised",
    "--target-options -tos FLAGS": "more flags for the C++ compiler",
    "-w": "print no warnings",
    "-Werror": "fail on a warning",
    "-v --verbose": "say which of the given flags are unnecessary, and why",
    "-h --help": "list the flags",
}

_UNNECESSARY = {
    "--use-warpspec": "`inthreads.async` roles always run concurrently",
    "--runtime-check -rtc none|entry|low|medium|high|all, --disable-runtime-check, "
    "--zero-cost -zero-cost": "every check is always made, unless it is proved to hold",
    "--stmatrix, --hoist-offset, --hoist-scale, --ptx-barrier, --tma-cluster-aware, "
    "--wgmma-wait-depth N, --wgmma-split-batch, -fopt-dma, --insert-dma-fences, "
    "--assume-aligned-global, --mem-reuse, --no-sala, --vectorize -vec, "
    "--shared-mem-alignment -fsmem-align N": (
        "it tunes code without changing results, and cotile makes that choice itself"
    ),
    "--use-fast-math --use_fast_math -fmath": "it only permits less accurate math",
    "-use-cuda-type, --native-f16 -f16n": "each narrow float has just one C++ type",
    "--diag-dma -dd": "copies are always checked",
    "--disable-cuda-runtime-env-check": "no such check is made",
    "--fast-compile -fc, -j N": "it only changes how the build is scheduled",
    "--remove-comments -n": "comments change nothing that is built",
}

_REFUSED = {
    "--stop-after -sa PASS, --print-after -pa PASS, --print-before -pb PASS, "
    "--print-after-all -paa, --print-before-all -pba, --debug-visit -dv PASS, "
    "--trace-visit -tv PASS, --disable-visit -dp PASS, --dump-symbol-after -ds PASS, "
    "--dump-symbol -l, --print-valno -vn, --show-passes -sp, --show-assess -sass, "
    "--trace-assess -tass, --dump-hb, --stats, --debug -d, --visualize -u, "
    "--save-temps": (
        "it shows the Choreo compiler's internals; `cotile compile --emit` shows ours"
    ),
    "--target-debug -tg, --debug-line-path MODE": (
        "kernels carry no debugging information; -g serves the C++"
    ),
    "--no-preprocess -npp": "a source is always preprocessed",
    "--api -api MODE, --no-decay-spanview -ndecay-spv, --use-kernel-template -kt": (
        "a kernel has one C++ interface; call it from Python with `cotile.load`"
    ),
    "--max-local-mem-capacity -fmax-local N": "the limits are those of the target",
    "--sim -sim": "simulate with `cotile run -t sim`",
}

FLAGS = (
    *_flags("honoured", _HONOURED),
    *_flags("unnecessary", _UNNECESSARY),
    *_flags("refused", _REFUSED),
)
_BY_NAME = {name: flag for flag in FLAGS for name in flag.names}
_ATTACHED = re.compile(r"(-[DI])(.+)|(-j)(\d+)", re.DOTALL)
_TRUTHS = {"true": True, "1": True, "false": False, "0": False}


class UsageError(Exception):
    """A command line that cannot be obeyed."""


@dataclass
class CommandLine:
    """The input files, and the values given for each flag under its first name."""

    files: list[str] = field(default_factory=list)
    given: dict[str, list[str]] = field(default_factory=dict)

    def __contains__(self, name: str) -> bool:
        return name in self.given

    def last(self, name: str, default: str = "") -> str:
        return self.given.get(name, [default])[-1]

    def unnecessary(self) -> list[Flag]:
        flags = (_BY_NAME[name] for name in self.given)
        return [flag for flag in flags if flag.status == "unnecessary"]


def _find(name: str) -> Flag:
    if name not in _BY_NAME:
        near = difflib.get_close_matches(name, _BY_NAME, 1)
        advice = f"did you mean {near[0]}?" if near else "see --help"
        raise UsageError(f"there is no flag {name}; {advice}")
    flag = _BY_NAME[name]
    if flag.status == "refused":
        raise UsageError(f"{name} is not supported: {flag.meaning}")
    return flag


def _split(word: str) -> tuple[str, str | None]:
    if attached := _ATTACHED.fullmatch(word):
        return attached[1] or attached[3], attached[2] or attached[4]
    name, equals, value = word.partition("=")
    return name, value if equals else None


def _checked(flag: Flag, name: str, value: str | None) -> str:
    wrong_choice = "|" in flag.value and value not in flag.value.split("|")
    if not value or wrong_choice or (flag.value == "N" and not value.isdecimal()):
        raise UsageError(f"{name} takes {flag.value}, not {value or 'nothing'}")
    return value


def read_command_line(words: Sequence[str]) -> CommandLine:
    """A value follows `=` or a space. A switch may be given `=true` or `=false`."""
    line, rest = CommandLine(), iter(words)
    for word in rest:
        if not word.startswith("-"):
            line.files.append(word)
            continue
        name, value = _split(word)
        flag = _find(name)
        if flag.value:
            value = _checked(flag, name, next(rest, None) if value is None else value)
            line.given.setdefault(flag.names[0], []).append(value)
        elif value is not None and value not in _TRUTHS:
            raise UsageError(f"{name} takes true or false, not {value or 'nothing'}")
        else:
            line.given.pop(flag.names[0], None)
            if _TRUTHS[value or "true"]:
                line.given[flag.names[0]] = []
    return line


def describe_flags() -> str:
    """The flags by status, with those of one meaning together."""
    groups: dict[Status, dict[str, list[str]]] = {}
    for flag in FLAGS:
        spelling = " ".join(["/".join(flag.names), flag.value]).strip()
        groups.setdefault(flag.status, {}).setdefault(flag.meaning, []).append(spelling)
    lines = []
    for status, meanings in groups.items():
        lines += ["", f"{status}:"]
        for meaning, spellings in meanings.items():
            wrapped = textwrap.wrap(", ".join(spellings), 86, break_on_hyphens=False)
            lines += [f"  {line}" for line in wrapped]
            lines.append(f"      {meaning}")
    return "\n".join(lines)
