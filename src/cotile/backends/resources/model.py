"""The report of a kernel, and its text. docs/report.md explains each figure."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from ...arch import Occupancy

CLASSES = (
    *("matrix", "vector", "scalar", "shared", "global", "scratch"),
    *("wait", "barrier", "branch", "nop"),
)
_LIMITERS = {
    "waves": "the most waves that a core holds",
    "blocks": "the most blocks that a core holds",
    "vgprs": "vector registers",
    "sgprs": "scalar registers",
    "lds": "shared memory",
}


class Block(NamedTuple):
    """How a function is launched. None is what only the launch or the code can tell.

    `shared_bytes` is what the launch adds to the code's own shared memory.
    """

    threads: int | None = None
    shared_bytes: int | None = 0


@dataclass(frozen=True)
class Mix:
    """Instructions as written, not as run. `mix["matrix"]` counts one of `CLASSES`.

    `rows` has each mnemonic's class, name and count, the commonest first.
    """

    rows: tuple[tuple[str, str, int], ...]

    @classmethod
    def of(cls, instructions: Iterable[tuple[str, str]]) -> Mix:
        """From the class and the mnemonic of each instruction."""
        return cls(tuple((*key, n) for key, n in Counter(instructions).most_common()))

    def __getitem__(self, kind: str) -> int:
        if kind not in CLASSES:
            raise KeyError(f"{kind!r} is none of the classes {', '.join(CLASSES)}")
        return sum(count for own, _, count in self.rows if own == kind)

    def count(self, prefix: str) -> int:
        """The instructions whose mnemonic starts with `prefix`."""
        return sum(count for _, name, count in self.rows if name.startswith(prefix))

    @property
    def total(self) -> int:
        return self.count("")

    @property
    def per_matrix(self) -> float | None:
        """All instructions for each matrix instruction, if there is one."""
        return self.total / self["matrix"] if self["matrix"] else None


@dataclass(frozen=True)
class Loop:
    """`mix` includes the loops inside it. An outermost loop has `depth` 1."""

    label: str
    depth: int
    mix: Mix


@dataclass(frozen=True)
class FunctionReport:
    """One device function. Registers, spills and scratch are those of one thread.

    `loops` lists each loop before those inside it. `shared_bytes` and `occupancy`
    leave out shared memory whose size only the launch knows, if it `has_more_shared`.
    """

    name: str
    threads: int
    vgprs: int
    agprs: int
    sgprs: int
    shared_bytes: int
    has_more_shared: bool
    spill_bytes: int
    spilled_sgprs: int
    scratch_bytes: int
    occupancy: Occupancy
    mix: Mix
    loops: tuple[Loop, ...]

    @property
    def main_loop(self) -> Loop | None:
        """Of the innermost loops with matrix instructions, the one with the most.

        Of equals it is the first: a loop for a ragged end follows the one it serves.
        Where no loop has any, it is the longest of the innermost loops.
        """
        loops = [loop for loop in self.loops if loop.mix["matrix"]] or self.loops
        depths = [loop.depth for loop in loops[1:]] + [0]
        leaves = [x for x, then in zip(loops, depths, strict=False) if then <= x.depth]
        return max(leaves, key=lambda x: x.mix["matrix"] or x.mix.total, default=None)


@dataclass(frozen=True)
class Report:
    """The device functions of a kernel, in the order of its code. `str` is its text."""

    target: str
    functions: tuple[FunctionReport, ...]

    def __iter__(self) -> Iterator[FunctionReport]:
        return iter(self.functions)

    def __len__(self) -> int:
        return len(self.functions)

    def __getitem__(self, key: int | str) -> FunctionReport:
        """A function, by its position or its name."""
        if isinstance(key, int):
            return self.functions[key]
        return {function.name: function for function in self.functions}[key]

    def __str__(self) -> str:
        texts = ["\n".join(_describe(function, self.target)) for function in self]
        return "\n\n".join(texts) or f"no device code for {self.target}"


def _describe(function: FunctionReport, target: str) -> Iterator[str]:
    f, (waves, blocks, limiter) = function, function.occupancy
    kinds = {"vector": f.vgprs, "accumulation": f.agprs, "scalar": f.sgprs}
    spills = [f"{f.spill_bytes} bytes"] * bool(f.spill_bytes)
    spills += [f"{f.spilled_sgprs} scalar registers"] * bool(f.spilled_sgprs)
    more = ", and what each launch adds" * f.has_more_shared
    yield f"{f.name} on {target}, {f.threads} threads a block"
    yield f"  registers  {', '.join(f'{n} {kind}' for kind, n in kinds.items() if n)}"
    yield f"  shared     {f.shared_bytes} bytes{more}"
    yield f"  spills     {', '.join(spills) or 'none'}"
    yield f"  scratch    {f.scratch_bytes} bytes"
    yield f"  occupancy  waves a SIMD: {waves}, blocks a core: {blocks}"
    yield f"  limited by {_LIMITERS[limiter]}"
    yield ""
    yield from _table(function)


def _titled_loops(function: FunctionReport) -> Iterator[tuple[str, Mix]]:
    """Neighbours that are alike, as unrolling leaves them, are shown once."""
    main = function.main_loop
    alike = groupby(function.loops, lambda x: (x.depth, x is main, set(x.mix.rows)))
    for (depth, is_main, _), (loop, *copies) in alike:
        note = " (main)" * is_main + f" and {len(copies)} alike" * bool(copies)
        yield f"{'  ' * (depth - 1)}{loop.label}{note}", loop.mix


def _table(function: FunctionReport) -> Iterator[str]:
    kinds = [kind for kind in CLASSES if function.mix[kind]]
    rows = [["instructions", "total", *kinds, "per matrix" * ("matrix" in kinds)]]
    for title, mix in [("all", function.mix), *_titled_loops(function)]:
        ratio = "" if mix.per_matrix is None else f"{mix.per_matrix:.2f}"
        rows.append([title, str(mix.total), *(str(mix[kind]) for kind in kinds), ratio])
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    for title, *cells in rows:
        figures = "  ".join(map(str.rjust, cells, widths))
        yield f"  {title:{first}}  {figures}".rstrip()
