"""Check that the C++ engine writes the same LLVM text as Python, and that it compiles.

Every example and library kernel is lowered for every target, with its sizes left open.
docs/engine.md says what is checked.
"""

import argparse
import gc
import itertools
import multiprocessing
import os
import pickle
import shutil
import subprocess
import sys
import time
import zlib
from collections import Counter
from functools import partial
from pathlib import Path

import llvmlite.binding as llvm
from engine_cases import (
    CODE_TARGETS,
    ROOT,
    Case,
    examples,
    library,
    omissions,
    read_example,
)

from cotile import Error
from cotile.arch.cpu import CPUS, host_machine
from cotile.backends.llvm.binding import print_file
from cotile.backends.opening import openable
from cotile.ir.text import file_to_text
from cotile.runtime import cache, open_backend
from cotile.runtime.low_ir import kernel_file, runtime_file

LLC = "llc-22"
# What the Python side depends on, besides cotile.
INPUTS = [
    *(ROOT / "tools" / name for name in ("check_byte_identity.py", "engine_cases.py")),
    *sorted(p for p in (ROOT / "examples").rglob("*") if p.suffix in (".co", ".h")),
]
RUNTIME = Case("runtime", None, ("cpu", "sm_90a", "gfx942"))


class Failure(Exception):
    pass


def run(*command, text=""):
    done = subprocess.run(command, input=text.encode(), capture_output=True)
    if done.returncode:
        output = (done.stderr or done.stdout).decode(errors="replace").strip()
        raise Failure(f"{Path(command[0]).name} fails:\n{output[-2000:]}")
    return done.stdout.decode(errors="replace")


def build_engine(source, folder, *options, target="cotile-engine"):
    """The path of the program. One translation unit builds soonest."""
    unity = "-DCMAKE_UNITY_BUILD=ON", "-DCMAKE_UNITY_BUILD_BATCH_SIZE=0"
    flags = "-DCMAKE_BUILD_TYPE=None", "-DCMAKE_CXX_FLAGS=-O1", *unity, *options
    run("cmake", "-S", source, "-B", folder, "-DCOTILE_ENGINE_WERROR=ON", *flags)
    run("cmake", "--build", folder, "--parallel", "2", "--target", target)
    return Path(folder, target)


def compare(python, engine):
    lines = itertools.zip_longest(python.split("\n"), engine.split("\n"))
    for number, (ours, theirs) in enumerate(lines if python != engine else (), 1):
        if ours != theirs:
            ours, theirs = ("(ends)" if s is None else s for s in (ours, theirs))
            raise Failure(
                f"line {number} differs\n  Python: {ours}\n  C++:    {theirs}"
            )


def verify(text):
    try:
        with llvm.create_context() as context, llvm.parse_assembly(text, context) as m:
            m.verify()
    except RuntimeError as error:
        raise Failure(f"LLVM refuses the text:\n{str(error)[:2000]}") from None


def generate(text, machine):
    flags = f"-mcpu={machine.cpu}", f"-mattr={machine.features}"
    run(LLC, "-O0", *flags, *machine.options.split(), "-o", os.devnull, text=text)


def files_of(case, target, cpu):
    backend = open_backend(target, cpu=cpu if target == "cpu" else None)
    if case.read is None:
        return [runtime_file(backend)]
    return [
        kernel_file(backend, kernel, [c.name for c in openable(kernel).values()])
        for kernel in case.read(target)
    ]


def print_in_python(file):
    """The file's text, its bindings, and each module's name, machine and LLVM text."""
    constants = enumerate(file.constants)
    values = {c.name: min(1000 + 24 * n, c.range[1]) for n, c in constants}
    texts = [
        (m.name, m.machine, print_file(file, values, m.name)) for m in file.modules
    ]
    return file_to_text(file), values, texts


def python_side(case, target, cpu):
    """It is kept in cotile's cache, whose keys cover all of cotile's source."""

    def make():
        printed = list(map(print_in_python, files_of(case, target, cpu)))
        return zlib.compress(pickle.dumps(printed), 1)

    inputs = [path.read_bytes() for path in INPUTS]
    key = cache.make_key("gate", case.name, target, cpu, host_machine(), *inputs)
    return pickle.loads(zlib.decompress(cache.remember(key, bytes, make)))


def check_file(printed, engine, generates, seen, counts):
    text, values, modules = printed
    bindings = [f"--bind={name}={value}" for name, value in values.items()]
    for name, machine, expected in modules:
        written = run(engine, "-", "--module", name, *bindings, text=text)
        compare(expected, written)
        counts["identical"] += 1
        if written not in seen:
            seen.add(written)
            verify(written)
        if generates:
            generate(written, machine)
            counts["compiled"] += 1


def in_turn(case):
    """An instruction set and a GPU of each vendor, which differ from case to case."""
    turn = zlib.crc32(case.name.encode())
    vendors = [[t for t in case.targets if t.startswith(v)] for v in ("sm_", "gfx")]
    gpus = [targets[turn % len(targets)] for targets in vendors if targets]
    return list(CPUS)[turn % len(CPUS)], gpus


def check_case(case, options):
    """The counts, and the lines to show."""
    counts, lines, seen, refusing = Counter(), [], set(), []
    cpu, gpus = in_turn(case)
    for target in case.targets:
        generates = options.compile_all or target in ("cpu", *gpus)
        try:
            files = python_side(case, target, cpu)
            refusing += [] if files else [target]
            for file in files:
                check_file(file, options.engine, generates, seen, counts)
        except Exception as error:
            reason = error if isinstance(error, Failure | Error) else repr(error)
            lines.append(f"FAILED {case.name} on {target}: {reason}")
            counts["failures"] += 1
    if refusing:
        lines.append(f"{case.name} does not fit {', '.join(refusing)}")
    return counts, lines


def check_all(cases, options):
    """Each case has a process of its own, which ends instead of collecting garbage."""
    warming = Case("", partial(read_example, ROOT / "examples/linear.co"))
    for target in {"cpu", "sm_90a", "gfx942"}.intersection(options.target):
        files_of(warming, target, None)
    gc.disable()
    workers = min(len(cases), os.cpu_count() or 1, 8)
    with multiprocessing.get_context("fork").Pool(workers, maxtasksperchild=1) as pool:
        results = pool.imap(partial(check_case, options=options), cases)
        # A pool would wait for ever for a process that has been killed.
        yield from (results.next(timeout=600) for _ in cases)


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", metavar="NAME", help="kernels whose names hold this")
    parser.add_argument(
        "-t", "--target", choices=CODE_TARGETS, action="append", help="(default: all)"
    )
    parser.add_argument(
        "--engine", type=Path, help="a built cotile-engine (default: build/engine's)"
    )
    parser.add_argument(
        "--compile-all", action="store_true", help="generate code for every module"
    )
    options = parser.parse_args()
    options.target = options.target or CODE_TARGETS
    cases = [*examples(), *library(), RUNTIME]
    wanted, targets = (options.only or "").lower(), options.target
    chosen = [
        case._replace(targets=tuple(t for t in case.targets if t in targets))
        for case in cases
        if wanted in case.name.lower() and set(targets) & set(case.targets)
    ]
    if not chosen:
        parser.error(f"no kernel matches; there are {', '.join(c.name for c in cases)}")
    return options, chosen


def main():
    options, cases = parse_arguments()
    for program in (LLC, options.engine or "cmake"):
        if not shutil.which(program):
            sys.exit(
                f"cannot run {program}; tests/engine/apt-packages.txt has the tools"
            )
    try:
        options.engine = options.engine or build_engine(
            ROOT / "cpp", ROOT / "build/engine"
        )
    except Failure as error:
        sys.exit(str(error))
    started, missed = time.monotonic(), list(omissions())
    for omission in missed:
        print(f"FAILED: {omission}")
    counts = Counter(failures=len(missed))
    for found, lines in check_all(cases, options):
        counts.update(found)
        for line in lines:
            print(line, flush=True)
    print(
        f"{len(cases)} kernels: {counts['identical']} modules identical and valid, "
        f"{counts['compiled']} compiled, {counts['failures']} failures, "
        f"{time.monotonic() - started:.0f} s"
    )
    return 1 if counts["failures"] or not counts["identical"] else 0


if __name__ == "__main__":
    sys.exit(main())
