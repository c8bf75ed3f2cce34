"""CPU time of the PTX emulator, all checks on, for kernels that Triton compiled."""

from __future__ import annotations

import sys
import time

import numpy as np
from harness import EXAMPLES, describe_machine, print_header, print_row

sys.path.append(str(EXAMPLES.parent / "tests"))

from support.triton_products import attention_run, pointer_run, tma_run

SIZE = (256, 256, 256)
ROUNDS = 5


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
    print(describe_machine())
    print_header(["kernel", "warp instructions", "seconds to load and run"])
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
