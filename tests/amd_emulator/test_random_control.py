"""Random control flow gives each thread what running it alone would.

Barriers stand only where a wave's lanes agree, and make waves part and meet again.
"""

import random

import pytest
from support.amd_device import run, start, zeros

THREADS, BLOCKS, WAVE = 80, 2, 32


def generate(choose, depth, by_wave, loops):
    """Statements. `loops` tells of each loop around them whether lanes may leave it."""
    statements = []
    for _ in range(choose.randint(1, 4)):
        kind, number = choose.choice("+++||iiffbr"), choose.randint(2, 4)
        agree = by_wave and choose.random() < 0.7
        if kind in "if" and depth:
            inner = [*loops, not agree] if kind == "f" else loops
            arms = [generate(choose, depth - 1, agree, inner) for _ in range(2)]
            statements.append((kind, number, agree, arms))
        elif kind == "b" and loops and (by_wave or loops[-1]):
            return [*statements, (choose.choice("bc"), 0, False, [])]
        elif kind == "r" and depth < 2:
            return [*statements, ("r", 0, False, [])]
        else:
            statements.append(("|" if kind == "|" and by_wave else "+", number, 0, []))
    return statements


def emit(b, statements, t, cell, finish):
    for kind, number, agree, arms in statements:
        key = (t // WAVE + b.block_id_x() if agree else t + b.get(cell)) % (number or 1)
        if kind == "+":
            b.set(cell, (b.get(cell) * 3 + number) % 9973)
        elif kind == "i":
            with b.scf_if_else(b.cmp_eq(key, 0)) as branches:
                for branch, arm in zip(branches, arms, strict=True):
                    with branch:
                        emit(b, arm, t, cell, finish)
        elif kind == "f":
            with b.scf_for(b.const_i32(0), key) as i:
                b.set(cell, b.get(cell) + i)
                emit(b, arms[0], t, cell, finish)
        else:
            {"|": b.sync, "b": b.break_loop, "c": b.continue_loop, "r": finish}[kind]()


def alone(statements, t, block, value):
    """The value, and the kind of statement that ended these, if one did."""
    for kind, number, agree, arms in statements:
        key, end = (t // WAVE + block if agree else t + value) % (number or 1), None
        if kind == "+":
            value = (value * 3 + number) % 9973
        elif kind == "i":
            value, end = alone(arms[key != 0], t, block, value)
        elif kind == "f":
            for i in range(key):
                value, end = alone(arms[0], t, block, value + i)
                if end in ("b", "r"):
                    break
            end = end if end == "r" else None
        elif kind != "|":
            end = kind
        if end:
            return value, end
    return value, None


@pytest.mark.parametrize("seed", range(40))
def test_random_control_flow(seed):
    statements = generate(random.Random(seed), 4, True, [])
    b, t, out = start("out")
    cell = b.var(t)

    def finish():
        b.global_store(out, b.block_id_x() * THREADS + t, b.get(cell))
        b.ret()

    emit(b, statements, t, cell, finish)
    finish()
    run(b, "gfx1100", BLOCKS, THREADS, found := zeros(BLOCKS * THREADS))
    wanted = [
        alone(statements, n, m, n)[0] for m in range(BLOCKS) for n in range(THREADS)
    ]
    assert found.tolist() == wanted
