"""Where a kernel's tensors lie while it is checked and timed, and the clock there."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import numpy as np

from ..diagnostics import Diagnostic, LaunchError
from ..ops.dispatch import Place
from ..runtime import Backend, Code, open_backend
from ..runtime.machine import Machine, cpu_model, this_machine
from ..runtime.tensors.pytorch import to_torch
from .copies import on_host
from .timing import time_call


class Host:
    def upload(self, value: Any) -> Any:
        return value

    def assign(self, to: Any, source: Any) -> None:
        to[...] = source

    def time(self, run: Callable[[], object], *, repeatable: bool = True) -> float:
        return time_call(run)


class Gpu(Host):
    """PyTorch holds the tensors, so that no copy from the host is timed."""

    _BATCH = 10

    def __init__(self, target: str) -> None:
        self.torch: Any = None
        with suppress(ImportError):
            self.torch = import_module("torch")
        if not (self.torch and self.torch.cuda.is_available()):
            lack = "sees none" if self.torch else "is not installed"
            message = f"timing on {target} needs a GPU under PyTorch, which {lack}"
            hint = "use such a machine; `cotile tune --emulate` only checks results"
            raise LaunchError(Diagnostic("no-gpu", message, hint=hint))

    def upload(self, value: Any) -> Any:
        if not isinstance(value, np.ndarray):
            return value
        backwards = any(stride < 0 for stride in value.strides)
        tensor: Any = to_torch(value.copy() if backwards else value)
        if isinstance(tensor, np.ndarray):
            message = f"PyTorch cannot hold a tensor of {value.dtype} on the GPU"
            hint = "pass its bits in an integer tensor"
            raise LaunchError(Diagnostic("argument-dtype", message, hint=hint))
        return tensor.cuda()

    def time(self, run: Callable[[], object], *, repeatable: bool = True) -> float:
        """By the GPU's clock. Calls that can be repeated find the stream busy."""
        start, end = (self.torch.cuda.Event(enable_timing=True) for _ in range(2))
        calls = self._BATCH if repeatable else 1
        if repeatable:
            run()
        start.record()
        for _ in range(calls):
            run()
        end.record()
        end.synchronize()
        return float(start.elapsed_time(end)) / 1000 / calls


def download(value: Any) -> np.ndarray:
    """A copy of a tensor or a number."""
    return np.array(on_host(value) if hasattr(value, "__dlpack__") else value)


@dataclass(frozen=True)
class Site:
    """A target, with the choices of `open_backend`."""

    target: str = "cpu"
    emulate: bool = False
    cpu: str | None = None

    @staticmethod
    def of(backend: Any) -> Site:
        if hasattr(backend, "gpu"):
            return Site(backend.gpu.name, backend.emulate)
        return Site(cpu=backend.cpu.name) if hasattr(backend, "cpu") else Site("sim")

    @property
    def is_hardware(self) -> bool:
        return Place(self.target, self.emulate).is_hardware

    def backend(self) -> Backend[Code]:
        return open_backend(self.target, cpu=self.cpu, emulate=self.emulate)

    def device(self) -> Host:
        return Gpu(self.target) if self.is_hardware and self.target != "cpu" else Host()

    def machine(self) -> Machine:
        if self.is_hardware:
            return this_machine(self.target, self.cpu)
        return Machine(cpu_model(), "emulated " * self.emulate + self.target, 0)
