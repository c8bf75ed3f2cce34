"""The instruction sets on which a test of vector code is repeated."""

from cotile.arch import runnable_cpus

# One with `marks` differs from the next only in `mma`, and is the default anyway.
PLAIN_CPUS = [cpu for cpu in runnable_cpus() if not cpu.marks]
