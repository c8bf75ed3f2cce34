"""Time `cotile opgen` on a folder of configs, as a new process with an empty output."""

from __future__ import annotations

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from harness import EXAMPLES, describe_machine

RUNS = 5


def generate(configs: Path) -> tuple[float, int]:
    """The seconds of one run, and the number of files that it wrote."""
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "cotile", "opgen", "--config", str(configs)]
        command += ["--mode", "full", "--output-dir", folder]
        start = time.perf_counter()
        subprocess.run(command, check=True, capture_output=True)
        seconds = time.perf_counter() - start
        return seconds, sum(path.is_file() for path in Path(folder).rglob("*"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("configs", type=Path, nargs="?", default=EXAMPLES / "opgen")
    configs = parser.parse_args().configs
    seconds, files = zip(*(generate(configs) for _ in range(RUNS)), strict=True)
    print(describe_machine())
    print(f"{files[0]} files in {statistics.median(seconds):.2f} s (median of {RUNS})")


if __name__ == "__main__":
    main()
