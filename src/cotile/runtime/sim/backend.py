"""Compiling for the simulator, and calling a kernel in it."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from ...diagnostics import CompileError, Diagnostic, KernelWarning
from ...ir import KernelDef, PtrType, TensorType
from ...ir.lanes import is_lane_kernel
from ...sim import Caller, Simulator
from ..host import HostSource
from ..targets import Code, Launcher, Stage, Target
from ..tensors import bind_arguments, export_result


class SimLauncher:
    """A kernel in the simulator. `caller` makes its C++ calls."""

    def __init__(self, kernel: KernelDef, caller: Caller | None = None) -> None:
        self._kernel, self._caller = kernel, caller
        self._simulator = Simulator(kernel)

    def launch(self, args: tuple[object, ...]) -> object:
        kernel, found = self._kernel, list[Diagnostic]()
        # The simulator checks what a pointer points to, so it takes an array for one.
        arrays = {
            position: arg
            for position, (param, arg) in enumerate(
                zip(kernel.params, args, strict=True)
            )
            if isinstance(param.type, PtrType) and isinstance(arg, np.ndarray)
        }
        plain = [0 if position in arrays else arg for position, arg in enumerate(args)]
        bound = bind_arguments(kernel, plain, self._simulator.written)
        bound = [arrays.get(position, array) for position, array in enumerate(bound)]
        try:
            result = self._simulator.run(bound, warn=found.append, caller=self._caller)
        finally:
            for warning in found:
                warnings.warn(KernelWarning(warning), stacklevel=3)
        if isinstance(kernel.result_type, TensorType) and isinstance(
            result, np.ndarray
        ):
            return export_result(result, kernel, args)
        return result


@dataclass(frozen=True)
class SimCode(Code):
    """`program` is the kernel itself, or the tile IR of a lane kernel."""

    program: KernelDef


class SimBackend:
    """It interprets the kernel's own IR, so it has no code and no later stages."""

    identity = "sim"

    def compile(self, kernel: KernelDef, cpp: HostSource | None = None) -> SimCode:
        if is_lane_kernel(kernel):
            from ...passes.lanes.expand import expand_lanes

            kernel = expand_lanes(kernel, simulated=True)
        return SimCode(b"", Simulator(kernel).written, kernel)

    def emit(
        self, kernel: KernelDef, stage: Stage, cpp: HostSource | None = None
    ) -> str:
        message = f"the target sim interprets the IR, and has no stage '{stage}'"
        hint = "ask for the stage 'ir', or choose a target that makes code"
        raise CompileError(Diagnostic("bad-option", message, hint=hint))

    def load(
        self, kernel: KernelDef, code: SimCode, thunks: Mapping[str, int]
    ) -> Launcher:
        if not thunks:
            return SimLauncher(code.program).launch
        from .calls import make_call

        return SimLauncher(code.program, partial(make_call, thunks)).launch


def open_backend(target: Target) -> SimBackend:
    return SimBackend()
