"""On a machine with an NVIDIA GPU: run the tests that need one, then the benchmarks.

cotile is taken from src/, so it need not be installed. The whole takes a few minutes.
"""

from __future__ import annotations

import argparse
import importlib.util
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
NEEDED = ("llvmlite", "ml_dtypes", "numpy", "pytest", "torch", "yaml")
TESTS = ("-m", "pytest", "-q", "-p", "no:cacheprovider")
# A kernel that hangs cannot be interrupted, but its process can be ended.
DEFAULT_SECONDS = 190


def run(title: str, words: list[str], seconds: int) -> bool:
    """Whether Python succeeds with these words, in time."""
    print(f"\n== {title}: python {' '.join(words)}", flush=True)
    path = os.pathsep.join(filter(None, [str(ROOT / "src"), os.getenv("PYTHONPATH")]))
    environment = {**os.environ, "PYTHONPATH": path}
    try:
        done = subprocess.run(
            [sys.executable, *words], cwd=ROOT, env=environment, timeout=seconds
        )
    except subprocess.TimeoutExpired:
        print(f"It was stopped after {seconds} seconds.")
        return False
    return not done.returncode


def steps(emulated: str | None) -> dict[str, list[str]]:
    if emulated:
        return {
            "tests": [*TESTS, "tests/cuda", "-k", emulated],
            "library": [*TESTS, "tests/library", "-k", emulated],
            "benchmarks": ["benchmarks/gpu.py", "--emulate", emulated],
        }
    return {
        "tests": [*TESTS, "tests/cuda", "tests/nvidia", "-m", "gpu"],
        "library": [*TESTS, "tests/library", "-m", "gpu"],
        "benchmarks": ["benchmarks/gpu.py"],
    }


def has_gpu() -> bool:
    import torch

    return torch.cuda.is_available()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--emulate",
        nargs="?",
        const="sm_90a",
        choices=("sm_80", "sm_90a"),
        help="use the emulator and small sizes, and measure nothing",
    )
    parser.add_argument("--only", choices=steps(None), help="run one of the steps")
    parser.add_argument(
        "--timeout", type=int, default=DEFAULT_SECONDS, help="seconds for each step"
    )
    args = parser.parse_args()
    if missing := [name for name in NEEDED if not importlib.util.find_spec(name)]:
        sys.exit(f"error: this needs the Python packages {', '.join(missing)}")
    if not args.emulate and not has_gpu():
        sys.exit("error: this PyTorch sees no NVIDIA GPU; --emulate needs none")
    failed = [
        title
        for title, words in steps(args.emulate).items()
        if args.only in (None, title) and not run(title, words, args.timeout)
    ]
    print(f"\nFAILED: {', '.join(failed)}" if failed else "\nAll passed.")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
