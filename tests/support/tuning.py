"""Small kernels to tune, and an executor that dictates the times."""

from concurrent.futures import Executor, Future
from dataclasses import replace

import numpy as np

from cotile.tune import Trial
from cotile.tune.trials import Final

SCALE = """
#ifndef TILE
#define TILE 8
#endif
#ifndef FAULT
#define FAULT 0
#endif
// UNUSED is only in this comment.
__co__ void scale(global f32 [N] x, global f32 [N] y) {
  parallel b by cdiv(N, TILE) : block
    foreach i in TILE
      if (b * TILE + i < N) {
#if FAULT == 0
        y.at(b * TILE + i) = 2.0f * x.at(b * TILE + i);
#elif FAULT == 1
        if (x.at(0) > 1e30f) y.at(0) = 0.0f;
#elif FAULT == 2
        y.at(b * TILE + i) = 2.01f * x.at(b * TILE + i);
#elif FAULT == 3
        while (x.at(0) < 1e30f) y.at(0) += 1.0f;
#else
        assert(x.at(0) > 1e30f, "too small");
#endif
      }
}
"""


def vectors(n=20):
    """The output already holds the right values, which hides an idle kernel."""
    x = np.arange(n, dtype=np.float32) + 1
    return x, 2 * x


class Dictated(Executor):
    """Runs each task for real, and then sets its times to `seconds(config)`.

    The final takes `final(config, round)` instead, if given.
    """

    def __init__(self, seconds, final=None, machine=None):
        self.seconds, self.machine, self.tried = seconds, machine, []
        self.final = final or (lambda config, round: seconds(config))

    def submit(self, task, job, subject, *rest):
        result = task(job, subject, *rest)
        machine = self.machine or getattr(result, "machine", None)
        if isinstance(result, Trial):
            self.tried.append(result.config)
            seconds = result.seconds and self.seconds(result.config)
            result = replace(result, seconds=seconds, machine=machine)
        elif isinstance(result, Final):
            configs = {each.digest: each.config for each in subject}
            rounds = {
                digest: [self.final(configs[digest], n) for n in range(len(times))]
                for digest, times in result.rounds.items()
            }
            result = result._replace(rounds=rounds, machine=machine)
        future = Future()
        future.set_result(result)
        return future


def favouring(**config):
    return Dictated(lambda tried: 1.0 if config.items() <= tried.items() else 2.0)
