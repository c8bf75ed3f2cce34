"""Measure the front end against the Choreo compiler's tests and example kernels.

    python tools/conformance.py TESTS EXAMPLES --reference path/to/choreo

TESTS is a checkout of LancerLab/croqtile and EXAMPLES a folder of real kernels; neither
is part of this project. docs/compatibility.md gives the method and the results.
"""

from __future__ import annotations

import argparse
import os
import re
import subprocess
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from cotile import ir
from cotile.diagnostics import CompileError, Diagnostic
from cotile.lang.errors import Findings
from cotile.lang.syntax.statements import parse_function
from cotile.lang.text.source import read_source
from cotile.lang.text.split import KernelText, split
from cotile.runtime.source import Source

EXPECTS_ERROR = re.compile(
    r"CHECK[\w-]*(?<!-NOT):.*(error:|errors have been|Parsing failed)"
)
REFERENCE_ERROR = re.compile(
    r"(?:^|:)(\d+)(?:\.\d+)?(?:-[\d.]+)?: error: (.*)", re.MULTILINE
)
# A refusal that names a chip or a back end is no rule of the language.
ABOUT_A_TARGET = re.compile(
    r"SM_\d|GPU|HIP|GFX|CuTe|WGMMA|TMA box|target|memory OUT OF BOUND|block dimension",
)


@dataclass
class Test:
    """One of the reference's programs, and how its first RUN line uses it."""

    path: Path
    words: list[str]
    expects_error: bool

    @property
    def defines(self) -> dict[str, str]:
        pairs = (
            word[2:].partition("=") for word in self.words if word.startswith("-D")
        )
        return {name: value or "1" for name, _, value in pairs}

    @property
    def backend(self) -> str:
        if "-t" in self.words:
            return self.words[self.words.index("-t") + 1]
        return "hip" if "amdgpu" in self.path.parts else "cute"

    @property
    def arch(self) -> str | None:
        named = (word[6:].lower() for word in self.words if word.startswith("-arch="))
        return next(named, None)


def read_test(path: Path) -> Test:
    text = path.read_text(errors="replace")
    run = re.search(r"// *RUN:([^|\n]*)", text)
    words = run[1].split() if run else []
    # Some programs are sound, and test a wrong command line.
    is_about_options = path.parent.name == "cli"
    expects_error = (
        "not" in words or EXPECTS_ERROR.search(text)
    ) and not is_about_options
    return Test(path, words, bool(expects_error))


def errors_of(path: Path, defines: dict[str, str]) -> list[Diagnostic]:
    """What `cotile check` finds, after which the IR must also verify."""
    try:
        for kernel in Source(str(path), defines=defines).read().kernels:
            ir.verify(kernel)
    except CompileError as error:
        return [found for found in error.diagnostics if found.severity == "error"]
    return []


def errors_at_stage(test: Test) -> list[Diagnostic]:
    """A program that the reference only preprocesses or parses is taken just as far."""
    only_preprocessed = "-E" in test.words or "copp" in test.words
    if not only_preprocessed and "-e" not in test.words:
        return errors_of(test.path, test.defines)
    findings = Findings()
    pieces = split(read_source(test.path), test.defines, [], findings).pieces
    for piece in pieces:
        if isinstance(piece, KernelText) and not only_preprocessed:
            parse_function(piece.tokens, findings)
    return [found for found in findings.diagnostics if found.severity == "error"]


def reference_error(reference: Path, test: Test) -> tuple[int, str] | None:
    """The first error of a whole compilation, with line 0 if it has no line."""
    command = [
        str(reference),
        "-es",
        "-o",
        os.devnull,
        "-t",
        test.backend,
        str(test.path),
    ]
    command += [f"-arch={test.arch}"] if test.arch else []
    command += [f"-D{name}={value}" for name, value in test.defines.items()]
    done = subprocess.run(
        command, capture_output=True, text=True, errors="replace", timeout=60
    )
    if found := REFERENCE_ERROR.search(done.stderr + done.stdout):
        return int(found[1]), found[2]
    return (0, done.stderr.strip()[-200:]) if done.returncode else None


def brief(found: Diagnostic) -> str:
    return f"line {found.location.line}: {found.message} [{found.code}]"


def judge_accepted(test: Test, reference: Path | None) -> tuple[str, str]:
    errors = errors_at_stage(test)
    if not errors:
        return "accepted", ""
    if reference and reference_error(reference, test):
        return "refused, as by the reference's whole pipeline", brief(errors[0])
    return "refused", brief(errors[0])


def judge_refused(test: Test, reference: Path | None) -> tuple[str, str]:
    errors = errors_of(test.path, test.defines)
    ours = brief(errors[0]) if errors else "accepted"
    if reference is None:
        return ("refused", "") if errors else ("accepted", ours)
    line, message = reference_error(reference, test) or (0, "")
    detail = f"{ours}; the reference, line {line}: {message}"
    if not line:
        return "not counted: the reference names no line", detail
    if ABOUT_A_TARGET.search(message):
        return "not counted: a limit of one target", detail
    if line in (found.location.line for found in errors):
        return "refused on the same line", ""
    return ("refused on another line" if errors else "accepted"), detail


def report(title: str, verdicts: dict[Path, tuple[str, str]], verbose: bool) -> None:
    counts = Counter(verdict for verdict, _ in verdicts.values())
    total = sum(
        n for verdict, n in counts.items() if not verdict.startswith("not counted")
    )
    print(f"{title}: {len(verdicts)}")
    for verdict, count in counts.most_common():
        share = "" if verdict.startswith("not counted") else f" ({count / total:.1%})"
        print(f"  {count:4} {verdict}{share}")
        for path, (other, detail) in verdicts.items():
            if verbose and other == verdict and detail:
                print(f"         {path.parent.name}/{path.name}: {detail}")


def judge_example(path: Path) -> tuple[str, str]:
    errors = errors_of(path, {})
    return ("refused", brief(errors[0])) if errors else ("accepted", "")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("tests", type=Path, help="a checkout of the reference")
    parser.add_argument("examples", type=Path, help="a folder of example kernels")
    parser.add_argument("--reference", type=Path, help="its compiler, to compare lines")
    parser.add_argument("-v", "--verbose", action="store_true", help="name each miss")
    args = parser.parse_args()
    tests = [read_test(path) for path in sorted(args.tests.rglob("*.co"))]
    sound = {
        t.path: judge_accepted(t, args.reference) for t in tests if not t.expects_error
    }
    wrong = {t.path: judge_refused(t, args.reference) for t in tests if t.expects_error}
    examples = {
        path: judge_example(path) for path in sorted(args.examples.rglob("*.co"))
    }
    report("Programs that the reference accepts", sound, args.verbose)
    report("Programs that the reference refuses", wrong, args.verbose)
    report("Example kernels", examples, args.verbose)


if __name__ == "__main__":
    main()
