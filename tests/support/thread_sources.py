"""Running `.co` kernels called `k` whose parameters are vectors of s32."""

import numpy as np

import cotile
from cotile import lang
from cotile.backends.cpu.threads import sequentialise
from cotile.ir import verify


def source(body, *, launch="parallel b by 1 : block", host=""):
    """The body starts on line 3. It reads `x` and writes `y`."""
    head = "__co__ void k(global s32 [N] x, global s32 [M] y) {"
    return f"{head} {host}\n{launch} {{{body}}} }}"


def sequential(text):
    (kernel,) = lang.read_text(text, "k.co", lang.Options()).kernels
    result = sequentialise(kernel)
    verify(result)
    return result


def ops_named(kernel, name):
    return [op for op in kernel.body.walk() if op.name == name]


def fiber_counts(text):
    """How many fibers each place in the kernel starts."""
    spawns = ops_named(sequential(text), "cpu.fibers")
    return [int(np.prod([n.value for n in op.args("extents")])) for op in spawns]


def runner(text):
    """A function of `x` and the size of `y`, which gives `y` as a list."""
    sequential(text)
    kernel = cotile.compile(text).k

    def run(x, size):
        y = np.zeros(size, np.int32)
        kernel(np.array(x, np.int32), y)
        return y.tolist()

    return run
