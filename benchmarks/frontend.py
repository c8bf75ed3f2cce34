"""How long `cotile check` takes in a warm process, and how that grows with the source.

    python benchmarks/frontend.py [FOLDER...]

It times each `.co` file in the folders (by default, the examples), and then sources
that grow tenfold in several ways.
"""

from __future__ import annotations

import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

from harness import EXAMPLES, describe_machine, print_header, print_row

from cotile import CompileError
from cotile.runtime.source import Source

GEMM = """
  parallel {m, n} by [cdiv(M, 64), cdiv(N, 64)] : block {
    acc = mma.fill.f32 0.0f;
    foreach k in [cdiv(K, 32)] {
      x = dma.copy a.subspan(64, 32).at(m, k) => shared;
      y = dma.copy b.subspan(32, 64).at(k, n) => shared;
      mma.op acc, x.data, y.data;
    }
    mma.store acc, c.subspan(64, 64).at(m, n);
  }
"""
HEADER = "(global f32 [M, K] a, global f32 [K, N] b, global f32 [M, N] c)"
SIZES = (8, 80, 800)


def repeated(text: str, count: int) -> str:
    return "".join(text.replace("@", str(i)) for i in range(count))


def in_threads(body: str) -> str:
    levels = "parallel i by M : block, j by 32 : thread"
    return f"__co__ void k{HEADER} {{ {levels} {{\n{body}}} }}"


GROWTH: dict[str, Callable[[int], str]] = {
    "kernels": lambda n: repeated(f"__co__ void k@{HEADER} {{{GEMM}}}\n", n // 4),
    "launches in a kernel": lambda n: f"__co__ void k{HEADER} {{{GEMM * (n // 4)}}}",
    "statements in a level": lambda n: in_threads(
        repeated("c.at(i, j) += a.at(i, @) * b.at(@, j);\n", n)
    ),
    "macros": lambda n: (
        repeated("#define F@(x) (x + @)\n", n)
        + in_threads(repeated("x@ = F@(j);\n", n))
    ),
    "lines of C++": lambda n: repeated("int f@(int x) { return x * @ + 1; }\n", 10 * n),
}


def milliseconds(source: Source, rounds: int = 3) -> float:
    """The fastest of a few readings, in CPU time."""
    times = []
    for _ in range(rounds):
        start = time.process_time()
        source.read()
        times.append(time.process_time() - start)
    return 1000 * min(times)


def time_files(folders: list[Path]) -> None:
    print_header(["Folder", "Files accepted", "Median ms", "Slowest ms"])
    for folder in folders:
        times = []
        for path in sorted(folder.rglob("*.co")):
            try:
                times.append(milliseconds(Source(str(path))))
            except CompileError:
                print(f"{path} is refused", file=sys.stderr)
        print_row(
            folder.name,
            len(times),
            f"{statistics.median(times):.1f}",
            f"{max(times):.1f}",
        )


def time_growth() -> None:
    print_header(["Growing in", "1x, ms", "10x, ms", "100x, ms", "Last step"])
    for name, make in GROWTH.items():
        times = [milliseconds(Source(name, make(size))) for size in SIZES]
        print_row(name, *(f"{t:.1f}" for t in times), f"{times[-1] / times[-2]:.1f}x")


if __name__ == "__main__":
    print(describe_machine())
    time_files([Path(folder) for folder in sys.argv[1:]] or [EXAMPLES])
    time_growth()
