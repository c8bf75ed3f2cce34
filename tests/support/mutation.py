"""Kernels with one wait, trigger or barrier removed or misplaced; damaged IR text."""

import pickle
import re
from typing import NamedTuple

import cotile
from cotile.analysis.roots import roots_read, roots_written
from cotile.ir import IRBuilder, KernelDef, verify

SYNCHRONISING = ("wait", "await", "trigger", "bind", "barrier")


class Mutant(NamedTuple):
    """`title` says what was done to which op, by its number among those that count."""

    title: str
    kernel: KernelDef


def mutants(kernel):
    """Each such op is removed, moved either way past the next op that acts, or given
    the next slot. A move that would leave its operands behind is not made."""
    ops = [op for op in kernel.body.walk() if op.name in SYNCHRONISING]
    for number, op in enumerate(ops):
        for change in (remove, advance, delay, shift):
            copy = pickle.loads(pickle.dumps(kernel))
            own = [op for op in copy.body.walk() if op.name in SYNCHRONISING][number]
            if change(_surroundings(copy.body, own)) and _is_valid(copy):
                yield Mutant(f"{change.__name__} {op.name} {number}", copy)


def _is_valid(kernel):
    try:
        verify(kernel)
    except cotile.Error:
        return False
    return True


def _surroundings(region, wanted):
    """The list of ops and the position in it, at each depth down to `wanted`."""
    for position, op in enumerate(region.ops):
        if op is wanted:
            return [(region.ops, position)]
        for inner in op.regions:
            if path := _surroundings(inner, wanted):
                return [(region.ops, position), *path]
    return []


def _acts(op):
    synchronises = any(inner.name in SYNCHRONISING for inner in op.walk())
    return synchronises or bool(roots_read(op) | roots_written(op))


def remove(path):
    ops, position = path[-1]
    del ops[position]
    return True


def advance(path):
    """The arithmetic before it moves along. From a region's top it moves out."""
    ops, position = path[-1]
    start = next((n for n in reversed(range(position)) if _acts(ops[n])), None)
    between = ops[start or 0 : position]
    needed = [ops[position]]
    for op in reversed(between):
        if not _acts(op) and any(op.result in user.operands for user in needed):
            needed.insert(0, op)
    for op in needed:
        ops.remove(op)
    if start is None:
        ops, start = path[-2]
    ops[start:start] = needed
    return True


def delay(path):
    ops, position = path[-1]
    op = ops.pop(position)
    after = next((n for n in range(position, len(ops)) if _acts(ops[n])), None)
    if after is None:
        ops, after = path[-2]
    ops.insert(after + 1, op)
    return True


def shift(path):
    ops, position = path[-1]
    op, b = ops[position], IRBuilder("shift")
    if "index" not in op.definition.positions:
        return False
    slots = op.arg("event").op.number("slots")
    index = b.arith("add", op.arg("index"), 1)
    index = index if op.attrs["ring"] else b.arith("mod", index, slots)
    op.groups = (op.groups[0], (index,), *op.groups[2:])
    ops[position:position] = b.region.ops
    return slots > 1


def damaged_ir(text, rng):
    """`text` with a few tokens or lines replaced, dropped or moved."""
    by_line = rng.random() < 0.2
    pieces = text.splitlines(True) if by_line else re.split(r"(%?[-\w.]+)", text)
    odd = ["", "0", "-1", "9" * 30, "1e999", "nan", "()", '"', "\0", "é", "i1", "%0"]
    for _ in range(rng.choice([1, 1, 2])):
        at = rng.randrange(len(pieces))
        alike = [piece for piece in pieces if piece[:1] == pieces[at][:1]]
        pieces[at] = rng.choice(rng.choice([pieces, alike, alike, odd]))
    return "".join(pieces)
