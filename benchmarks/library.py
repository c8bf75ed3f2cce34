"""`cotile.ops` beside PyTorch's CPU build, on shapes from real models."""

from __future__ import annotations

import argparse
import importlib
import pkgutil
from collections import defaultdict

import cases
import torch
from harness import (
    describe_machine,
    geometric_mean,
    print_header,
    print_row,
    race,
    restart_without_overrides,
)

import cotile


def check(case: cases.Case, ours: torch.Tensor, theirs: torch.Tensor) -> None:
    limit = case.tolerance * float(theirs.double().abs().max())
    torch.testing.assert_close(ours, theirs, rtol=0, atol=limit)


def measure(case: cases.Case, rounds: int, turn: float) -> float:
    """Prints a row, and gives torch's time over cotile's."""
    ours, theirs = case.prepare()
    check(case, ours(), theirs())
    contenders = {"cotile": ours, "torch": theirs}
    if case.moved:
        source, to = torch.ones(2, case.moved // 8)
        contenders["copy"] = lambda: to.copy_(source)
    seconds = race(contenders, rounds, turn)
    ratio = seconds["torch"] / seconds["cotile"]
    of_copy = f"{seconds['copy'] / seconds['cotile']:.0%}" if case.moved else ""
    times = (f"{seconds[name] * 1e3:.3f}" for name in ("cotile", "torch"))
    print_row(case.group, case.name, *times, f"{ratio:.2f}", of_copy)
    return ratio


def main() -> None:
    modules = [module.name for module in pkgutil.iter_modules(cases.__path__)]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=modules, default=modules)
    parser.add_argument("--match", default="", help="text in a case's group or name")
    parser.add_argument("--threads", type=int, default=cotile.get_num_threads())
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--turn", type=float, default=0.05, help="seconds")
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    cotile.set_num_threads(options.threads)
    print(f"{describe_machine()}; {options.threads} threads; torch {torch.__version__}")
    print_header(["Group", "Case", "cotile ms", "torch ms", "Ratio", "Of a copy"])
    groups, counted = defaultdict(list), []
    for module in options.only:
        for case in importlib.import_module(f"cases.{module}").cases():
            if options.match in f"{case.group} {case.name}":
                torch.manual_seed(0)
                with torch.no_grad():
                    ratio = measure(case, options.rounds, options.turn)
                groups[case.group].append(ratio)
                counted += [ratio] * case.counted
    print_header(["Group", "Cases", "Geometric mean", "Lowest"])
    for group, ratios in {**groups, "all that count": counted}.items():
        if ratios:
            mean = geometric_mean(ratios)
            print_row(group, len(ratios), f"{mean:.2f}", f"{min(ratios):.2f}")


if __name__ == "__main__":
    restart_without_overrides()
    main()
