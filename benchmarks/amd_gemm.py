"""`universal_gemm` beside Triton: the time from spec to HSACO, and the main loop.

Both get the same tile, waves, atom and layouts. Neither has a cache, and both have
compiled before in this process. No GPU is needed, and no kernel runs on one.
"""

from __future__ import annotations

import argparse
import os
import tempfile
from collections.abc import Sequence
from functools import partial
from itertools import product

import numpy as np
import triton
from amd_triton import compile_gemm
from harness import describe_machine, print_header, print_row, race

import cotile
from cotile.backends.resources import Block, FunctionReport, read_amd_assembly
from cotile.kernels.universal_gemm import (
    DataSpec,
    TileSpec,
    TraitSpec,
    UniversalGemmSpec,
    build_universal_gemm,
)

SMALL = TileSpec(128, 128, 64, 2, 2, warp_tile_m=16)
WIDE_ATOMS = TileSpec(128, 128, 64, 2, 2, warp_tile_m=32)
LARGE = TileSpec(256, 256, 64, 2, 4, warp_tile_m=16)
# For each chip: the tile, our buffers in LDS, and Triton's stages, of which 2 is the
# default. On gfx942 that keeps one buffer, so its last case gives both sides two.
DEFAULTS = [(tile, None, 2) for tile in (SMALL, WIDE_ATOMS, LARGE)]
CASES = {"gfx942": [*DEFAULTS, (SMALL, 2, 3)], "gfx950": DEFAULTS}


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
    """Instructions for each MFMA of the main loop, registers, and KiB of LDS."""
    spills = f" + {report.spill_bytes} B spilled" * bool(report.spill_bytes)
    registers, lds = f"{report.vgprs + report.agprs}{spills}", report.shared_bytes
    return f"{report.main_loop.mix.per_matrix:.2f}", registers, f"{lds / 1024:.0f}"


def measure(arch: str, spec: UniversalGemmSpec, stages: int, rounds: int) -> None:
    tile, layout = spec.tile, spec.data.layout

    def with_cotile() -> bytes:
        return cotile.compile(build_universal_gemm(spec, arch), arch).gemm.binary

    with_triton = partial(compile_gemm, arch, tile, layout, stages)
    peer = with_triton()
    assert with_cotile()[:4] == peer.asm["hsaco"][:4] == b"\x7fELF"
    texts = checked(spec, arch), peer.asm["amdgcn"]
    (atom,) = atoms_in(texts[0]) | atoms_in(texts[1])
    blocks = Block(), Block(shared_bytes=peer.metadata.shared)
    reports = [
        read_amd_assembly(text, {"gemm": block})[0]
        for text, block in zip(texts, blocks, strict=True)
    ]
    builds = {"cotile": with_cotile, "Triton": with_triton}
    # A shared machine's speed drifts, so only times of the same turn are compared.
    turns = [tuple(race(builds, rounds=1).values()) for _ in range(rounds)]
    ours, theirs = sorted(turns, key=lambda turn: turn[0] / turn[1])[rounds // 2]
    shape = f"{tile.tile_m}x{tile.tile_n}x{tile.tile_k}"
    print_row(
        *(arch, shape, atom.split("_")[3], layout),
        *(f"{ours:.2f} / {theirs:.2f}", f"{ours / theirs:.2f}"),
        *map(" / ".join, zip(*map(summary, reports), strict=True)),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--arch", choices=CASES, help="only this chip")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    print(f"{describe_machine()}; Triton {triton.__version__}")
    print(f"Each pair is cotile / Triton. Of {args.rounds} turns, the median by ratio.")
    case = ["Chip", "Tile", "Atom", "Layout"]
    print_header(
        [*case, "Seconds", "Ratio", "Instructions per MFMA", "Registers", "LDS KiB"]
    )
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(COTILE_CACHE_MB="0", TRITON_CACHE_DIR=folder)
        os.environ.update(TRITON_ALWAYS_COMPILE="1", TRITON_DEFAULT_FP_FUSION="1")
        for arch in [args.arch] if args.arch else CASES:
            for (tile, buffers, stages), layout in product(CASES[arch], ("RCR", "RRR")):
                trait, data = TraitSpec(lds_buffers=buffers), DataSpec(layout=layout)
                measure(
                    arch,
                    UniversalGemmSpec("gemm", tile, trait, data),
                    stages,
                    args.rounds,
                )


if __name__ == "__main__":
    main()
