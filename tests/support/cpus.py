"""The instruction sets and thread counts on which a test is repeated."""

from contextlib import contextmanager

import cotile
from cotile.arch import runnable_cpus

# The others differ from the next only in `mma`, and are the default where they run.
PLAIN_CPUS = [cpu for cpu in runnable_cpus() if not (cpu.marks or cpu.has_amx)]


@contextmanager
def num_threads(count):
    before = cotile.get_num_threads()
    cotile.set_num_threads(count)
    try:
        yield
    finally:
        cotile.set_num_threads(before)
