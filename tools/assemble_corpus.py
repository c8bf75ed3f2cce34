"""Compile every `.co` file of a folder for a GPU, and say what became of it."""

from __future__ import annotations

import argparse
import re
import warnings
from collections import Counter
from pathlib import Path

import cotile
from cotile.arch import AMD_GPUS
from cotile.arch.nvidia import NVIDIA_GPUS

FEATURES = {
    "wgmma": "wgmma.mma",
    "mma.sync": r"mma(\.sp)?\.sync",
    "TMA": "bulk.tensor",
    "MFMA": "v_mfma",
    "WMMA": "v_wmma",
}


def describe(path: Path, target: str) -> list[str]:
    """What is true of a file's kernels. The first word says if it has machine code."""
    try:
        kernels = [kernel for kernel in cotile.load(path, target) if kernel.binary]
    except cotile.Error as error:
        first = error.diagnostics[0]
        return ["refused", f"{first.code}: {first.message[:100]!r}"]
    found = []
    for kernel in kernels:
        found += [
            name for name, form in FEATURES.items() if re.search(form, kernel.asm)
        ]
        found += ["spills" for function in kernel.report if function.spill_bytes]
        if target in NVIDIA_GPUS:
            found += [warning[:100] for warning in kernel.code.warnings]
    return ["assembled", *dict.fromkeys(found)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", type=Path, nargs="+")
    parser.add_argument(
        "-t", "--target", choices=[*NVIDIA_GPUS, *AMD_GPUS], default="sm_90a"
    )
    args, totals = parser.parse_args(), Counter[str]()
    warnings.simplefilter("ignore", cotile.KernelWarning)
    for given in args.paths:
        for path in sorted(given.rglob("*.co")) if given.is_dir() else [given]:
            words = describe(path, args.target)
            totals.update(words)
            print(path.name, *words, sep=" | ", flush=True)
    print(*(f"{count:4} {word}" for word, count in totals.most_common()), sep="\n")


if __name__ == "__main__":
    main()
