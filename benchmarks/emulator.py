"""CPU time of the emulators, all checks on: on Triton's PTX, and our GEMM for AMD."""

from __future__ import annotations

import sys
import time

import numpy as np
from harness import EXAMPLES, describe_machine, print_header, print_row

sys.path.append(str(EXAMPLES.parent / "tests"))

from support.triton_products import attention_run, pointer_run, tma_run

import cotile
from cotile.kernels.universal_gemm import UniversalGemmSpec, build_universal_gemm

SIZE = (256, 256, 256)
ROUNDS = 5


def amd_case(chip: str):
    """Its host code is compiled here, and only the launch is timed."""
    definition = build_universal_gemm(UniversalGemmSpec(), chip)
    kernel = cotile.compile(definition, chip, emulate=True).gemm
    a, b = np.random.default_rng(0).integers(-2, 3, (2, *SIZE[1:])).astype("f2")
    result = np.zeros(SIZE[:2], "f2")

    def run():
        with cotile.record_statistics() as launches:
            kernel(a, b, result, *SIZE)
        return launches[0]

    return run, result, a.astype("f4") @ b.T.astype("f4")


def main() -> None:
    cases = {
        "f16 GEMM, 256³: TMA and `wgmma`": tma_run(
            "f2", (128, 128, 64), size=SIZE, num_warps=8
        ),
        "f16 GEMM, 256³: `cp.async` and `mma.sync`": pointer_run(
            "f2", "f4", (128, 128, 32), size=SIZE, capability=80
        ),
        "Attention, 256 by 256, heads of 64": attention_run(256, 256),
    }
    for chip in ("gfx942", "gfx950", "gfx1030", "gfx1201"):
        cases[f"f16 GEMM, 256³: {chip}"] = amd_case(chip)
    print(describe_machine())
    print_header(["kernel", "warp instructions", "CPU seconds"])
    for name, (run, result, expected) in cases.items():
        executions = sum(line.executions for line in run().lines)
        np.testing.assert_allclose(result, expected, atol=2e-3)
        seconds = []
        for _ in range(ROUNDS):
            start = time.process_time()
            run()
            seconds.append(time.process_time() - start)
        print_row(name, f"{executions:,}", f"{np.median(seconds):.2f}")


if __name__ == "__main__":
    main()
