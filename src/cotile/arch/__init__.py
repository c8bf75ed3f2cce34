"""Hardware facts, as data."""

from .cpu import CACHE_LINE, CPUS, CpuTarget, cpu_target, host_cpu, runnable_cpus

__all__ = ["CACHE_LINE", "CPUS", "CpuTarget", "cpu_target", "host_cpu", "runnable_cpus"]
