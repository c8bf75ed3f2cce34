"""Run every `.co` file with a `main()` in some folders, and count those that pass.

    python tools/run_corpus.py FOLDER... [--probe] [--results FILE] [--retry]

A program passes if it exits with 0, prints no failure, and prints the `CHECK:` lines
of its source in order. It runs from a copy, with timing off and its default sizes
halved down to `--largest`. With `--probe`, a program that passes runs once more on the
CPU with every kernel's outputs zeroed, which shows whether its check looks at them.
With `--target sim`, the codes of the simulator's warnings are counted too.
"""

from __future__ import annotations

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

RESULTS_VERSION = 1
ZEROED = "--zeroed"

_SIZE = re.compile(r"(#\s*define\s+(?:\w*DEFAULT_)?[MNK]\s+|size_t [MNK] = )(\d+)\b")
_TIMING_OFF = {
    "CHOREO_DISABLE_TIMING": "1",
    "CHOREO_TIMING_WARMUP": "0",
    "CHOREO_TIMING_REPEAT": "1",
}
_CHECK = re.compile(r"^\s*//\s*CHECK(?:-NEXT)?:(.*)", re.MULTILINE)
_FAILURE = re.compile(r".*(?:\bFAIL|\bFailed\b|\bfailed\b|[Mm]ismatch at).*")
_ERROR = re.compile(r".*\berror: .*")
_WARNING = re.compile(r": warning: .* \[([a-z-]+)\]$", re.MULTILINE)


@dataclass
class Result:
    """`problem` is empty for a pass. `notices` is whether zeroed outputs fail it."""

    problem: str
    reduced: bool = False
    notices: bool | None = None
    warnings: Sequence[str] = ()


def reduce_sizes(text: str, largest: int) -> str:
    def halve(match: re.Match[str]) -> str:
        size = int(match[2])
        while size > largest and size % 2 == 0:
            size //= 2
        return f"{match[1]}{size}"

    return _SIZE.sub(halve, text)


def missing_line(text: str, output: str) -> str | None:
    """The first `CHECK:` line that is not printed. `{{...}}` holds a pattern."""
    for line in _CHECK.findall(text) if "--execute" in text else ():
        parts = re.split(r"\{\{(.*?)\}\}", " ".join(line.split()))
        parts[::2] = map(re.escape, parts[::2])
        found = re.search("".join(parts), output)
        if found is None:
            return str(line.strip())
        output = output[found.end() :]
    return None


def judge(text: str, done: subprocess.CompletedProcess[str]) -> str:
    """What is wrong with a finished run, or nothing."""
    output = re.sub(r"[ \t]+", " ", done.stdout)
    failure = _FAILURE.search(output)
    if done.returncode:
        said = _ERROR.search(done.stderr) or failure
        last = (done.stderr or output).strip().rpartition("\n")[2]
        return f"status {done.returncode}: {said[0] if said else last}"
    if failure:
        return f"printed: {failure[0]}"
    line = missing_line(text, output)
    return f"did not print: {line}" if line else ""


def prepack_of(text: str) -> str:
    """The metadata layout that the file's own `RUN:` line names, if any."""
    named = re.search(r"RUN:.*--use-prepack(-v2)?", text)
    return "" if named is None else "v2" if named[1] else "v1"


def run_once(
    path: Path, text: str, args: argparse.Namespace, *, zeroed: bool = False
) -> Result:
    folder, prepack = str(path.parent.absolute()), prepack_of(text)
    words = ["-m", "cotile", "run", path.name, "-I", folder, "-t", args.target]
    words += ["--prepack", prepack] if prepack else []
    if zeroed:
        words = [str(Path(__file__).absolute()), ZEROED, path.name, folder, prepack]
    words += ["--", "--disable-timing"] if '"--disable-timing"' in text else []
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, path.name).write_text(text, errors="surrogateescape")
        try:
            done = subprocess.run(
                [sys.executable, *words],
                cwd=scratch,
                env={**os.environ, **_TIMING_OFF},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                errors="replace",
                timeout=args.timeout,
                check=False,
            )
        except subprocess.TimeoutExpired:
            return Result(f"did not end in {args.timeout:g} s")
    return Result(judge(text, done), warnings=sorted({*_WARNING.findall(done.stderr)}))


def run_program(path: Path, text: str, args: argparse.Namespace) -> Result:
    reduced = reduce_sizes(text, args.largest)
    for old, new in args.reduce:
        reduced = reduced.replace(old, new)
    result = replace(run_once(path, reduced, args), reduced=reduced != text)
    if args.probe and not result.problem:
        result.notices = bool(run_once(path, reduced, args, zeroed=True).problem)
    return result


def run_zeroed(file: str, folder: str, prepack: Any, *words: str) -> int:
    """Run `main()` with kernels that zero all that they have written."""
    from cotile.runtime import Code, Kernel, Source, open_backend
    from cotile.runtime.build import build_source
    from cotile.runtime.host.program import prepare_main

    class Zeroing:
        def __init__(self, kernel: Kernel) -> None:
            self.kernel = kernel

        def load(self, *_: object) -> Zeroing:
            return self

        def __call__(self, values: Sequence[Any]) -> object:
            result = self.kernel(*values)
            pairs = zip(values, self.kernel.code.written, strict=True)
            for output in (*(value for value, written in pairs if written), result):
                if hasattr(output, "fill"):
                    output.fill(0)
            return result

    backend = open_backend("cpu")
    source = Source(file, None, "cpu", {}, (folder,), prepack=prepack or None)
    build = build_source(source, backend)
    assert build.host is not None
    kernels = [
        Kernel(kernel.definition, Code(b"", kernel.code.written), Zeroing(kernel))
        for kernel in build.bind(backend)
    ]
    return prepare_main(build.host, kernels, lambda diagnostics: None)(
        [file, *words[1:]]
    )


def read_results(path: Path | None) -> dict[str, Result]:
    stored = json.loads(path.read_text()) if path and path.exists() else {}
    if stored.get("version") != RESULTS_VERSION:
        return {}
    return {name: Result(**fields) for name, fields in stored["programs"].items()}


def write_results(path: Path, results: dict[str, Result]) -> None:
    programs = {name: asdict(result) for name, result in results.items()}
    path.write_text(json.dumps({"version": RESULTS_VERSION, "programs": programs}))


def summarise(results: Sequence[Result], without_main: int) -> None:
    passed = [result for result in results if not result.problem]
    print(
        f"\n{len(passed)} of {len(results)} programs pass, "
        f"{sum(result.reduced for result in passed)} of them at reduced sizes. "
        f"{without_main} more files have no main()."
    )
    probed = [result.notices for result in passed if result.notices is not None]
    if probed:
        print(f"Of {len(probed)} probed, {sum(probed)} notice zeroed outputs.")
    kinds = Counter(
        re.sub(r"\d+|\S+\.co\S*", "_", result.problem)[:120] for result in results
    )
    kinds.update(f"warning: {code}" for result in results for code in result.warnings)
    for kind, count in kinds.most_common():
        if kind:
            print(f"{count:4}  {kind}")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folders", nargs="+", type=Path, metavar="FOLDER")
    parser.add_argument("--target", choices=("cpu", "sim"), default="cpu")
    parser.add_argument("--results", type=Path, help="a JSON file to resume from")
    parser.add_argument("--probe", action="store_true", help="test the checks too")
    parser.add_argument("--retry", action="store_true", help="rerun its failures")
    parser.add_argument("--match", default="", help="a pattern for the paths to run")
    parser.add_argument("--largest", type=int, default=512, help="of M, N and K")
    parser.add_argument(
        "--reduce",
        nargs=2,
        action="append",
        default=[],
        metavar=("OLD", "NEW"),
        help="replace the text of another size",
    )
    parser.add_argument("--timeout", type=float, default=120, help="seconds a run")
    return parser.parse_args()


def main() -> int:
    if sys.argv[1:2] == [ZEROED]:
        return run_zeroed(*sys.argv[2:])
    args = parse_arguments()
    known, seen, without_main = read_results(args.results), [], 0
    for path in sorted(path for f in args.folders for path in f.rglob("*.co")):
        name, text = str(path), path.read_text(errors="surrogateescape")
        if not re.search(args.match, name):
            continue
        if not re.search(r"\bmain\s*\(", text):
            without_main += 1
            continue
        if name not in known or (args.retry and known[name].problem):
            known[name] = run_program(path, text, args)
            print(f"{path.name}: {known[name].problem or 'passes'}", flush=True)
            if args.results:
                write_results(args.results, known)
        seen.append(known[name])
    summarise(seen, without_main)
    return 0


if __name__ == "__main__":
    sys.exit(main())
