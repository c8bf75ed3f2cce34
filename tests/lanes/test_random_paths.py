"""Wave ops under random control flow. An emulated AMD wave masks lanes by itself."""

import os
import random

import numpy as np
import pytest

import cotile
from cotile import I32, IRBuilder, PtrType

THREADS = 45


class Program:
    def __init__(self, seed):
        self.random, self.b = random.Random(seed), IRBuilder("k")
        b = self.b
        self.out, self.n = b.param("out", PtrType(I32)), b.param("n", I32)
        self.t = b.thread_id_x()
        self.cell = b.var(self.t * 7)
        self.region(0, 0)
        b.global_store(self.out, self.t, b.get(self.cell))

    def condition(self):
        b, choose = self.b, self.random.choice
        value = choose([self.t, self.n, b.get(self.cell) & 255, self.t // 32])
        return value % choose([2, 3, 5]) < choose([1, 2])

    def mix(self, value):
        self.b.set(self.cell, self.b.get(self.cell) * 31 + self.b.cast(value, I32))

    def region(self, depth, loops):
        b, choose = self.b, self.random.choice
        for _ in range(choose([2, 3])):
            kind = choose(
                ["vote", "first", "load", *["if", "for", "exit"] * (depth < 3)]
            )
            if kind == "vote":
                self.mix(b.wave_ballot(self.condition()))
            elif kind == "first":
                self.mix(b.readfirstlane(b.get(self.cell)))
            elif kind == "load":
                earlier = b.global_load(self.out, self.t, I32)
                b.global_store(self.out, self.t, b.get(self.cell))
                self.mix(b.wave_any(earlier & 1) + earlier)
            elif kind == "if":
                for side in b.scf_if_else(self.condition())[: choose([1, 2])]:
                    with side:
                        self.region(depth + 1, loops)
            elif kind == "for":
                with b.scf_for(0, choose([self.n, self.t % 4])) as counter:
                    self.mix(counter)
                    self.region(depth + 1, loops + 1)
            else:
                with b.scf_if(self.condition()):
                    self.leave(loops)

    def leave(self, loops):
        b = self.b
        if loops and self.random.random() < 0.8:
            way = self.random.choice([b.break_loop, b.continue_loop])
            way(self.random.randrange(loops))
        else:
            b.global_store(self.out, self.t, -b.get(self.cell))
            b.ret()


@pytest.mark.parametrize("seed", range(int(os.environ.get("COTILE_LANE_SEEDS", "2"))))
def test_all_targets_agree(seed):
    kernel, results = Program(seed).b.kernel, {}
    for target in ("gfx1100", "cpu", "sim", "sm_80"):
        results[target] = np.arange(THREADS, dtype=np.int32)
        module = cotile.compile(kernel, target, emulate=target not in ("cpu", "sim"))
        module.k(results[target], 3, grid=1, block=THREADS)
        np.testing.assert_array_equal(results[target], results["gfx1100"], target)
