"""The kernels of examples/gpu on a GPU, beside cuBLAS, Triton and PyTorch.

Every contender's result is checked first, on random inputs and over an output of NaNs.
With --emulate, small cases run on the emulator beside PyTorch on the CPU. That checks
this script and the kernels, and measures nothing.
"""

from __future__ import annotations

import argparse
import importlib.util
import statistics
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import torch
from harness import EXAMPLES, print_header, print_row
from torch.nn.attention import SDPBackend, sdpa_kernel

import cotile
from cotile.arch.nvidia import NVIDIA_GPUS, target_for

ROUNDS, CALLS = 7, 10
# Of the error's norm to the exact result's. Rounding to bf16 alone gives 0.002.
TOLERANCE = 0.01
BLOCK = 128

Contender = Callable[[], torch.Tensor]


@dataclass(frozen=True)
class Machine:
    """`multiprocessors` sizes a persistent grid."""

    target: str
    emulate: bool
    multiprocessors: int

    def load(self, example: str, **defines: int) -> cotile.Kernel:
        path = EXAMPLES / "gpu" / example
        (kernel,) = cotile.load(
            path, self.target, emulate=self.emulate, defines=defines
        )
        return kernel

    def random(self, *shape: int, dtype: torch.dtype = torch.bfloat16) -> torch.Tensor:
        return torch.randn(shape, device="cpu" if self.emulate else "cuda").to(dtype)


@dataclass(frozen=True)
class Case:
    """`contenders` start with cotile's, then the peer that ratios are taken to."""

    name: str
    operations: float
    exact: torch.Tensor
    output: torch.Tensor
    contenders: dict[str, Contender]


def writing(
    output: torch.Tensor, run: Callable[..., object], *args: object
) -> Contender:
    """A contender that calls `run(*args)`, which writes `output`."""
    return lambda: (run(*args), output)[1]


def triton_products(machine: Machine, *abc: torch.Tensor) -> dict[str, Contender]:
    if machine.emulate or not importlib.util.find_spec("triton"):
        return {}
    import triton_gemm

    hopper = NVIDIA_GPUS[machine.target].is_hopper
    run = triton_gemm.launcher(*abc, machine.multiprocessors if hopper else None)
    return {"Triton": writing(abc[2], run)}


def dense(machine: Machine, size: int) -> Case:
    a, b, c = (machine.random(size, size) for _ in range(3))
    if NVIDIA_GPUS[machine.target].is_hopper:
        gemm = machine.load("gemm_hopper.co", CLUSTERS=machine.multiprocessors // 2)
    else:
        gemm = machine.load("gemm_ampere.co")
    contenders = {
        "cotile": writing(c, gemm, a, b, c),
        "cuBLAS": partial(torch.matmul, a, b.T, out=c),
        **triton_products(machine, a, b, c),
    }
    return Case(f"bf16 {size}³", 2 * size**3, a.float() @ b.float().T, c, contenders)


def scaled(machine: Machine, size: int) -> Case:
    """The scales are powers of two, so cuBLAS gets the same numbers in bf16."""
    a, b = (machine.random(size, size, dtype=torch.float8_e4m3fn) for _ in range(2))
    blocks, c = size // BLOCK, machine.random(size, size)
    a_scales, b_scales = (
        machine.random(rows, blocks, dtype=torch.float32).round().exp2()
        for rows in (size, blocks)
    )
    wide_a = a.float() * a_scales.repeat_interleave(BLOCK, 1)
    wide_b = b.float() * b_scales.repeat_interleave(BLOCK, 0).repeat_interleave(
        BLOCK, 1
    )
    contenders = {
        "cotile": writing(c, machine.load("gemm_fp8.co"), a, a_scales, b, b_scales, c),
        "cuBLAS bf16": partial(
            torch.matmul, wide_a.bfloat16(), wide_b.bfloat16().T, out=c
        ),
    }
    return Case(f"scaled fp8 {size}³", 2 * size**3, wide_a @ wide_b.T, c, contenders)


def sparse(machine: Machine, size: int) -> Case:
    random = partial(machine.random, dtype=torch.float16)
    a, b, c = random(size, size // 2), random(size, size), random(size, size)
    kept = random(size, size // 4, 4).argsort()[..., :2].sort().values
    whole = a.new_zeros(size, size // 4, 4).scatter(2, kept, a.view(size, -1, 2))
    nibbles = (kept[..., 0] | kept[..., 1] << 2).to(torch.uint8)
    meta = (nibbles[:, ::2] | nibbles[:, 1::2] << 4).view(torch.uint32)
    whole = whole.view(size, size)
    contenders = {
        "cotile": writing(c, machine.load("gemm_sparse.co"), a, meta, b, c),
        "cuBLAS dense": partial(torch.matmul, whole, b.T, out=c),
    }
    exact = whole.float() @ b.float().T
    return Case(f"2:4 f16 {size}³", 2 * size**3, exact, c, contenders)


def attention(machine: Machine, shape: tuple[int, int, int, int], causal: bool) -> Case:
    q, k, v, o = (machine.random(*shape) for _ in range(4))
    attend = partial(torch.nn.functional.scaled_dot_product_attention, is_causal=causal)

    def flash() -> torch.Tensor:
        with sdpa_kernel(SDPBackend.FLASH_ATTENTION):
            return attend(q, k, v)

    with sdpa_kernel(SDPBackend.MATH):
        heads = zip(*(x.flatten(0, 1).float() for x in (q, k, v)), strict=True)
        exact = torch.stack([attend(*head) for head in heads]).view(shape)
    kernel = machine.load("attention.co", D=shape[3])
    contenders = {
        "cotile": writing(o, kernel, q, k, v, o, causal),
        "PyTorch flash": flash,
    }
    name = f"attention {list(shape)}{', causal' * causal}"
    return Case(name, (2 if causal else 4) * q.numel() * shape[2], exact, o, contenders)


def cases(machine: Machine) -> Iterator[Callable[[], Case]]:
    sizes = (BLOCK,) if machine.emulate else (4096, 8192)
    shape = (1, 1, 130, 128) if machine.emulate else (4, 16, 4096, 128)
    yield from (partial(dense, machine, size) for size in sizes)
    yield from (partial(attention, machine, shape, causal) for causal in (False, True))
    if NVIDIA_GPUS[machine.target].is_hopper:
        yield from (partial(make, machine, sizes[0]) for make in (scaled, sparse))


def error_of(case: Case, run: Contender) -> float:
    case.output.fill_(torch.nan)
    return float((run().float() - case.exact).norm() / case.exact.norm())


def time_once(run: Contender) -> float:
    """Seconds a call, by the device's clock, with the stream already busy."""
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    run()
    start.record()
    for _ in range(CALLS):
        run()
    end.record()
    end.synchronize()
    return start.elapsed_time(end) / 1000 / CALLS


def speeds(case: Case) -> list[tuple[str, ...]]:
    """For each contender, which take turns: TFLOP/s, their spread, and the ratio."""
    turns = [list(map(time_once, case.contenders.values())) for _ in range(ROUNDS + 1)]
    times = list(zip(*turns[1:], strict=True))
    medians = list(map(statistics.median, times))
    return [
        (
            f"{case.operations / median / 1e12:.0f}",
            f"{(max(each) - min(each)) / median:.0%}",
            f"{medians[1] / median:.2f}",
        )
        for each, median in zip(times, medians, strict=True)
    ]


def report(machine: Machine, case: Case) -> bool:
    """Whether every result is right. Wrong ones are not timed."""
    errors = {name: error_of(case, run) for name, run in case.contenders.items()}
    right = all(error < TOLERANCE for error in errors.values())
    timed = right and not machine.emulate
    figures = speeds(case) if timed else [("-",) * 3] * len(errors)
    for (name, error), cells in zip(errors.items(), figures, strict=True):
        verdict = "" if error < TOLERANCE else " WRONG"
        print_row(case.name, name, f"{error:.1e}{verdict}", *cells)
    return right


def find_machine(emulated: str | None) -> Machine:
    if emulated:
        print(f"Emulated {emulated}. The peers are PyTorch on the CPU.")
        return Machine(emulated, True, 2)
    if not torch.cuda.is_available():
        raise SystemExit("error: this PyTorch sees no GPU; --emulate needs none")
    gpu = torch.cuda.get_device_properties(0)
    target = target_for(10 * gpu.major + gpu.minor)
    if target is None:
        raise SystemExit(f"error: cotile has no target for the {gpu.name}")
    print(f"{gpu.name} as {target}; PyTorch {torch.__version__}")
    return Machine(target, False, gpu.multi_processor_count)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--emulate", nargs="?", const="sm_90a", choices=NVIDIA_GPUS)
    machine, failures = find_machine(parser.parse_args().emulate), 0
    print_header(["Case", "By", "Error", "TFLOP/s", "Spread", "Speed to the peer"])
    for make in cases(machine):
        try:
            failures += not report(machine, make())
        except cotile.Error as error:
            print(f"{make.func.__name__} did not run:\n{error}")
            failures += 1
    return 1 if failures else 0


if __name__ == "__main__":
    raise SystemExit(main())
