"""What a timing depends on, besides the kernel and its arguments."""

from __future__ import annotations

import ctypes
import platform
from contextlib import suppress
from functools import cache
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from ..arch import host_cpu
from .cpu.threads import get_num_threads

_CUDA = "cuInit", "cuDeviceGetName", ["libcuda.so.1"]
_HIP = "hipInit", "hipDeviceGetName", [f"libamdhip64.so{v}" for v in (".7", ".6", "")]


class Machine(NamedTuple):
    """`code` is an instruction set or a GPU target. A GPU has 0 `threads`."""

    device: str
    code: str
    threads: int

    def __str__(self) -> str:
        threads = f", {self.threads} thread{'s' * (self.threads > 1)}"
        return f"{self.device}, {self.code}{threads if self.threads else ''}"


@cache
def cpu_model() -> str:
    """With its numbers, as virtual machines give many models one name."""
    facts = {}
    with suppress(OSError), Path("/proc/cpuinfo").open(errors="replace") as lines:
        for line in takewhile(str.strip, lines):
            key, _, value = line.partition(":")
            facts[key.strip()] = value.strip()
    name = facts.get("model name") or platform.machine()
    keys = "cpu family", "model", "CPU implementer", "CPU part"
    numbers = "/".join(facts[key] for key in keys if key in facts)
    return f"{name} ({numbers})" if numbers else name


@cache
def _gpu_model(target: str) -> str:
    """Of the first GPU."""
    start, ask, libraries = _HIP if target.startswith("gfx") else _CUDA
    name = ctypes.create_string_buffer(256)
    for library in libraries:
        with suppress(OSError, AttributeError):
            driver = ctypes.CDLL(library)
            if not driver[start](0) and not driver[ask](name, len(name), 0):
                return name.value.decode(errors="replace")
    return "unknown GPU"


def this_machine(target: str, cpu: str | None = None) -> Machine:
    """For a target that runs on hardware. `cpu` is as in `open_backend`."""
    if target == "cpu":
        return Machine(cpu_model(), cpu or host_cpu().name, get_num_threads())
    return Machine(_gpu_model(target), target, 0)
