"""The driver table over `sim.amd`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cache, partial

from ...arch import ArchTarget
from ...ir import KernelDef, Op
from ...sim.amd import Device, Statistics, param_sizes
from ..gpu.emulator import EmulatedDriver, Grid
from ..sim.calls import make_call


@cache
def emulated_device(gpu: ArchTarget) -> Device:
    """The one device on which this process emulates a target."""
    return Device(gpu)


class HipEmulator(EmulatedDriver[KernelDef]):
    """For one kernel, whose device code is `functions` in their final form.

    `thunks` has the host's code for the symbols of the kernel's C++ `calls`.
    """

    def __init__(
        self,
        gpu: ArchTarget,
        functions: Sequence[KernelDef],
        calls: Sequence[Op],
        thunks: Mapping[str, int],
    ) -> None:
        self._device, self._module = emulated_device(gpu), functions
        self._calls = calls
        self._caller = (
            partial(make_call, thunks, warp=gpu.wave_size) if thunks else None
        )
        super().__init__(self._device)

    def _find(self, image: int | None, name: str) -> KernelDef:
        functions = self._module
        if image is None:
            from ...backends.amd.host.copier import copier_module

            functions = copier_module(self._device.gpu).functions
        return next(function for function in functions if function.name == name)

    def _start(self, function: KernelDef, grid: Grid) -> Statistics:
        return self._device.launch(
            *([*self._module, function], function.name, grid.blocks, grid.threads),
            *(grid.shared, grid.values(param_sizes(function)), grid.cooperative),
            *(self._calls, self._caller),
        )
