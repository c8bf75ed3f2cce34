"""Exported kernels in a C program and in a CMake C++ program, beside the JIT.

The C program links the static library, and the C++ one the shared library. All three
use the same cores and pages of memory, in alternating turns, after a check of results.
"""

from __future__ import annotations

import argparse
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from harness import describe_machine, print_header, print_row

import cotile
from cotile.arch import host_cpu
from cotile.kernels import AttentionSpec, MatmulSpec
from cotile.kernels.spec import build_spec
from cotile.tune.timing import time_call

TIMER = Path(__file__).with_name("deployed")
SPECS = {"gemm": MatmulSpec(), "attention": AttentionSpec(head_size=64)}
SLOT = 1 << 22
# Every contender runs on the first of these, as cores may differ in speed.
CORES = sorted(os.sched_getaffinity(0))
ALLOWED = 1.03
# A product has M, K and N. Attention has its heads, its tokens and the keys ahead.
CASES = {
    "GEMM 1024 x 1024 x 1024": ("gemm", 1024, 1024, 1024),
    "GEMM, BERT feed-forward, 128 x 768 x 3072": ("gemm", 128, 768, 3072),
    "Attention, BERT, 12 heads of 512": ("attention", 12, 512, 512),
    "Attention, GPT-2, 12 heads of 1024, causal": ("attention", 12, 1024, 0),
}

Case = tuple[str, int, int, int]
# Gives the median seconds of a call, for a case, a thread count and a turn's length.
Contender = Callable[[Case, int, float], float]


def build_programs(folder: Path) -> dict[str, Path]:
    export = folder / "kernels"
    cotile.export(SPECS, export)
    static = export / "lib/libkernels.a", "-lm", "-ldl", "-pthread"
    for command in (
        ["cc", "-O2", TIMER / "timer.c", f"-I{export}/include", *static, "-o", "timer"],
        ["cmake", "-S", TIMER, "-B", "build", f"-DCMAKE_PREFIX_PATH={export}"],
        ["cmake", "--build", "build"],
    ):
        subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
    return {"C": folder / "timer", "C++": folder / "build/timer"}


def arguments(slots: np.ndarray, case: Case) -> list[np.ndarray]:
    """The inputs, and then the output."""
    kernel, x, y, z = case
    shapes = {0: (x, y), 1: (y, z), 3: (x, z)}
    if kernel == "attention":
        shapes = dict.fromkeys(range(4), (1, x, y, 64))
    return [slots[n, : np.prod(shape)].reshape(shape) for n, shape in shapes.items()]


def reference(case: Case, inputs: list[np.ndarray]) -> np.ndarray:
    first, second, *rest = (array.astype(np.float64) for array in inputs)
    if case[0] == "gemm":
        return first @ second
    weights = np.tril(np.exp(first @ second.swapaxes(-1, -2) / 8), case[3])
    return weights @ rest[0] / weights.sum(-1, keepdims=True)


def in_process(slots: np.ndarray) -> Contender:
    modules = {name: cotile.compile(build_spec(spec)) for name, spec in SPECS.items()}
    kernels = {name: next(iter(module)) for name, module in modules.items()}

    def take_turn(case: Case, threads: int, turn: float) -> float:
        scalars = (0.125, *case[2:], False) if case[0] == "attention" else ()
        call = partial(kernels[case[0]], *arguments(slots, case), *scalars)
        cotile.set_num_threads(threads)
        os.sched_setaffinity(0, CORES[:threads])
        end = time.perf_counter() + turn
        times = [time_call(call)]
        while time.perf_counter() < end:
            times.append(time_call(call))
        return statistics.median(times)

    return take_turn


def in_program(program: Path, memory: Path, stack: ExitStack) -> Contender:
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    process = stack.enter_context(subprocess.Popen([program, memory], **pipes))

    def take_turn(case: Case, threads: int, turn: float) -> float:
        os.sched_setaffinity(process.pid, CORES[:threads])
        print(*case, threads, turn, file=process.stdin, flush=True)
        return float(process.stdout.readline())

    return take_turn


def measure(
    contenders: dict[str, Contender], case: Case, threads: int, args: argparse.Namespace
) -> dict[str, list[float]]:
    turns: dict[str, list[float]] = {name: [] for name in contenders}
    names = list(contenders)
    for round in range(args.rounds):
        for name in names[round % len(names) :] + names[: round % len(names)]:
            time.sleep(0.002)  # The last contender's threads stop spinning.
            turns[name].append(contenders[name](case, threads, args.turn))
    return turns


def compare(
    contenders: dict[str, Contender], slots: np.ndarray, args: argparse.Namespace
) -> float:
    """Print the table, and give the worst ratio. Each is a median over the rounds."""
    print_header(["Case", "Threads", "JIT ms", "C / JIT", "C++ / JIT"])
    worst = 0.0
    for title, case in CASES.items():
        *inputs, output = arguments(slots, case)
        wanted = reference(case, inputs)
        for threads in sorted(args.threads):
            for take_turn in contenders.values():
                output.fill(np.nan)
                take_turn(case, threads, 0)
                np.testing.assert_allclose(output, wanted, atol=1e-3)
            turns = measure(contenders, case, threads, args)
            jit = np.array(turns.pop("JIT"))
            ratios = [float(np.median(times / jit)) for times in turns.values()]
            cells = (f"{ratio:.3f}" for ratio in ratios)
            print_row(title, threads, f"{np.median(jit) * 1e3:.2f}", *cells)
            worst = max(worst, *ratios)
    return worst


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--rounds", type=int, default=90)
    parser.add_argument("--turn", type=float, default=0.005, help="seconds")
    args = parser.parse_args()
    print(f"{describe_machine()}, {host_cpu().name} code")
    with TemporaryDirectory() as name, ExitStack() as stack:
        memory = Path(name, "tensors")
        slots = np.asarray(np.memmap(memory, np.float32, "w+", shape=(4, SLOT)))
        slots[:] = np.random.default_rng(0).uniform(-1, 1, slots.shape)
        contenders = {"JIT": in_process(slots)}
        for language, program in build_programs(Path(name)).items():
            contenders[language] = in_program(program, memory, stack)
        worst = compare(contenders, slots, args)
    print(f"\nAt worst, an export takes {worst:.3f} of the JIT's time.")
    return int(worst > ALLOWED)


if __name__ == "__main__":
    sys.exit(main())
