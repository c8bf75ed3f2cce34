"""`universal_gemm` beside Triton: the time from spec to HSACO, and the main loop.

Both get the same tile, waves, atom and layouts. Neither has a cache, and both have
compiled before in this process. No GPU is needed, and no kernel runs on one.
"""

from __future__ import annotations

import argparse
import itertools
import os
import tempfile
from collections.abc import Sequence

import numpy as np
import triton
from amd_triton import compile_gemm
from harness import describe_machine, print_header, print_row, race

import cotile
from cotile.backends.resources import Block, FunctionReport, read_amd_assembly
from cotile.kernels.universal_gemm import (
    DataSpec,
    TileSpec,
    UniversalGemmSpec,
    build_universal_gemm,
)

ARCHS = ("gfx942", "gfx950")
TILES = (
    TileSpec(128, 128, 64, 2, 2, warp_tile_m=16),
    TileSpec(128, 128, 64, 2, 2, warp_tile_m=32),
    TileSpec(256, 256, 64, 2, 4, warp_tile_m=16),
)
LAYOUTS = ("RCR", "RRR")


def checked(spec: UniversalGemmSpec, arch: str) -> str:
    """The kernel's assembly, once emulation finds it right at a ragged size."""
    gemm = cotile.compile(build_universal_gemm(spec, arch), arch, emulate=True).gemm
    m, n, k = 130, 136, 200
    rng = np.random.default_rng(0)
    a, b = (rng.integers(-3, 4, shape).astype(np.float16) for shape in ((m, k), (k, n)))
    c = np.full((m, n), np.nan, np.float16)
    gemm(a, b if spec.data.layout == "RRR" else b.T.copy(), c, m, n, k)
    assert (c == a.astype(np.float32) @ b).all(), f"{spec} is wrong on {arch}"
    return gemm.asm


def atoms_in(assembly: str) -> set[str]:
    return {word for word in assembly.split() if word.startswith("v_mfma")}


def summary(report: FunctionReport) -> Sequence[str]:
    """Instructions for each MFMA of the main loop, and registers."""
    spills = f" + {report.spill_bytes} B spilled" * bool(report.spill_bytes)
    return f"{report.main_loop.mix.per_matrix:.2f}", f"{report.vgprs}{spills}"


def measure(arch: str, tile: TileSpec, layout: str, rounds: int) -> None:
    spec = UniversalGemmSpec(tile=tile, data=DataSpec(layout=layout))
    builds = {
        "cotile": lambda: cotile.compile_kernel(
            build_universal_gemm(spec, arch), arch=arch
        ),
        "Triton": lambda: compile_gemm(arch, tile, layout),
    }
    builds["cotile"]()
    texts = checked(spec, arch), builds["Triton"]().asm["amdgcn"]
    (atom,) = atoms_in(texts[0]) | atoms_in(texts[1])
    reports = [read_amd_assembly(text, {"gemm": Block()})[0] for text in texts]
    ours, theirs = race(builds, rounds).values()
    print_row(
        *(
            arch,
            f"{tile.tile_m}x{tile.tile_n}x{tile.tile_k}",
            atom.split("_")[3],
            layout,
        ),
        *(f"{ours:.2f}", f"{theirs:.2f}", f"{ours / theirs:.2f}"),
        *map(" / ".join, zip(*map(summary, reports), strict=True)),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--arch", choices=ARCHS, help="only this chip")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    print(f"{describe_machine()}; Triton {triton.__version__}")
    print_header(
        [
            *("Chip", "Tile", "Atom", "Layout", "cotile s", "Triton s", "Ratio"),
            *("Instructions per MFMA, cotile / Triton", "VGPRs, cotile / Triton"),
        ]
    )
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(COTILE_CACHE_MB="0", TRITON_CACHE_DIR=folder)
        os.environ.update(TRITON_ALWAYS_COMPILE="1", TRITON_DEFAULT_FP_FUSION="1")
        for case in itertools.product(
            [args.arch] if args.arch else ARCHS, TILES, LAYOUTS
        ):
            measure(*case, args.rounds)


if __name__ == "__main__":
    main()
