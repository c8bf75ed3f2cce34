"""What the statistics say of an instruction: its class, and the loops around it."""

from __future__ import annotations

import re
from collections.abc import Sequence

from .lanes import Step

_CLASSES = {
    "sync": r"bar|mbarrier|fence|membar|\S*\.(wait|commit|fence)",
    "matrix": r"mma|wgmma",
    "shared": r"ldmatrix|stmatrix|(ld|st|atom|red)\S*\.shared",
    "private": r"(ld|st)\S*\.(local|param|const)",
    "global": r"(ld|ldu|st|atom|red|cp)\.",
    "wave": r"shfl|vote|match|redux|elect|activemask|movmatrix",
    "branch": r"bra|brx|call|ret|exit",
}
_CLASS = re.compile("|".join(f"(?P<{k}>{v})" for k, v in _CLASSES.items()))


def class_of(opcode: str) -> str:
    match = _CLASS.match(opcode)
    return (match and match.lastgroup) or "arithmetic"


def loop_depths(steps: Sequence[Step], priority: Sequence[int]) -> list[int]:
    """For each step, the natural loops that hold it. `priority` falls on a way back."""
    sources: list[list[int]] = [[] for _ in range(len(steps) + 1)]
    for pc, step in enumerate(steps):
        for target in (*step.targets, *[pc + 1] * step.falls_through):
            sources[target].append(pc)
    depths = [0] * len(steps)
    for head in range(len(steps)):
        pending = [pc for pc in sources[head] if priority[pc] >= priority[head] > 0]
        body = {head} if pending else set()
        while pending:
            if (pc := pending.pop()) not in body and priority[pc] > priority[head]:
                body.add(pc)
                pending += sources[pc]
        for pc in body:
            depths[pc] += 1
    return depths
