"""From source to cubin, beside Triton, for a product of the same tile and stages.

Neither has a cache, and both have compiled before in this process. cotile's time
includes its host code, which Triton builds only at the first launch. No GPU is needed.
"""

from __future__ import annotations

import os
import statistics
import tempfile
import time
from collections.abc import Callable
from functools import partial

import triton
import triton_gemm
from harness import EXAMPLES, describe_machine, print_header, print_row
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

import cotile
from cotile.backends.nvidia.toolchain import disassemble

ROUNDS = 5
# The example, its target, and what the machine code of both must hold.
CASES = (
    ("gemm_ampere.co", "sm_80", ("HMMA", "LDGSTS")),
    ("gemm_hopper.co", "sm_90a", ("HGMMA", "UTMALDG")),
)


def with_cotile(example: str, target: str) -> bytes:
    return cotile.load(EXAMPLES / "gpu" / example, target).gemm.binary


def with_triton(target: str) -> bytes:
    kernel, tiling, types = triton_gemm.by_pointers, triton_gemm.AMPERE, ["*bf16"] * 3
    if target == "sm_90a":
        kernel, tiling = triton_gemm.by_tma, triton_gemm.HOPPER
        types = [f"tensordesc<bf16{box}>" for box in triton_gemm.tma_boxes(tiling)]
    types += ["i32"] * 3 + ["constexpr"] * 3
    signature = dict(zip(kernel.arg_names, types, strict=True))
    first = 3 * (kernel is triton_gemm.by_tma)
    aligned = {(n,): [["tt.divisibility", 16]] for n in range(first, 6)}
    source = ASTSource(kernel, signature, tiling.constants, aligned)
    gpu = GPUTarget("cuda", int(target[3:5]), 32)
    return triton.compile(source, gpu, tiling.options).asm["cubin"]


def seconds(build: Callable[[], bytes]) -> float:
    start = time.perf_counter()
    build()
    return time.perf_counter() - start


def measure(example: str, target: str, instructions: tuple[str, ...]) -> None:
    builds = partial(with_cotile, example, target), partial(with_triton, target)
    for build in builds:
        code = disassemble(build())
        assert all(name in code for name in instructions), f"{build} is not alike"
    turns = [[seconds(build) for build in builds] for _ in range(ROUNDS)]
    ours, theirs = map(statistics.median, zip(*turns, strict=True))
    print_row(example, target, f"{ours:.2f}", f"{theirs:.2f}", f"{ours / theirs:.2f}")


def main() -> None:
    print(f"{describe_machine()}; Triton {triton.__version__}")
    print_header(["Example", "Target", "cotile s", "Triton s", "Ratio"])
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(COTILE_CACHE_MB="0", TRITON_ALWAYS_COMPILE="1")
        os.environ["TRITON_CACHE_DIR"] = folder
        for case in CASES:
            measure(*case)


if __name__ == "__main__":
    main()
