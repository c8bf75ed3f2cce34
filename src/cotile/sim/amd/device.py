"""The emulated GPU, as its driver would present it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from weakref import WeakKeyDictionary

from ...arch import ArchTarget
from ...ir import KernelDef, Op
from ..gpu.device import DeviceMemory
from ..gpu.faults import require
from ..gpu.shapes import dims
from ..gpu.statistics import Statistics
from ..ops.calls import Caller
from ..values import dtype_for
from . import ops  # noqa: F401 (it registers the instructions)
from .assembler import Assembler, Program
from .attempts import run_launch
from .launch import Shape

_MOST_THREADS = 1024
# A dispatch counts the threads along each axis in 32 bits.
_MOST_ALONG_AXIS = (1 << 32) - 1
# Race detection takes the square of this in memory.
_MOST_COOPERATING_WAVES = 2048


def param_sizes(function: KernelDef) -> tuple[int, ...]:
    return tuple(dtype_for(param.type).itemsize for param in function.params)


class Device(DeviceMemory):
    """What a driver refuses raises `LaunchError`, and a finding `SimulationError`."""

    def __init__(self, gpu: ArchTarget | str) -> None:
        super().__init__()
        self.gpu = ArchTarget.from_gfx(gpu)
        self._programs: WeakKeyDictionary[KernelDef, Program] = WeakKeyDictionary()

    def launch(
        self,
        functions: Sequence[KernelDef],
        name: str,
        grid: int | Sequence[int],
        threads: int | Sequence[int],
        shared_bytes: int,
        params: Sequence[bytes],
        cooperative: bool = False,
        calls: Sequence[Op] = (),
        caller: Caller | None = None,
    ) -> Statistics:
        """Run the function `name` to its end. `params` has each parameter's bytes.

        `shared_bytes` of LDS follow those of the function's attribute `lds_bytes`.
        `caller` makes the C++ `calls` of the source, whose symbols are invoked.
        """
        named = {function.name: function for function in functions}
        require(name in named, f"the module has no kernel {name}")
        kernel = named[name]
        lds_bytes = shared_bytes + _number(kernel, "lds_bytes", 0)
        shape = Shape(dims(grid), dims(threads), lds_bytes, cooperative)
        self._check(kernel, shape)
        sizes, wanted = tuple(map(len, params)), param_sizes(kernel)
        require(
            sizes == wanted, f"{name} takes parameters of {wanted} bytes, not {sizes}"
        )
        if kernel not in self._programs:
            thunks = {op.text("symbol"): op for op in calls}
            self._programs[kernel] = Assembler(self.gpu, named, thunks).assemble(kernel)
        return run_launch(self._memory, self._programs[kernel], shape, params, caller)

    def _check(self, kernel: KernelDef, shape: Shape) -> None:
        grid, block, lds_bytes, cooperative = shape
        gpu, threads = self.gpu, math.prod(block)
        require(min(*grid, *block) >= 1, f"a grid {grid} of blocks {block} is empty")
        require(
            all(n * m <= _MOST_ALONG_AXIS for n, m in zip(grid, block, strict=True)),
            f"a grid {grid} of blocks {block} has 2^32 threads or more along an axis",
        )
        most = min(_MOST_THREADS, _number(kernel, "max_workgroup_size", _MOST_THREADS))
        exact = _number(kernel, "threads", min(threads, most))
        require(
            threads == exact,
            f"{kernel.name} is compiled for blocks of {exact} threads, not {threads}",
        )
        require(
            0 <= lds_bytes <= gpu.lds_capacity_bytes,
            f"{gpu.name} has {gpu.lds_capacity_bytes} bytes of LDS, not {lds_bytes}",
        )
        waves = math.prod(grid) * -(-threads // gpu.wave_size)
        require(
            not cooperative or waves <= _MOST_COOPERATING_WAVES,
            f"the emulator holds {_MOST_COOPERATING_WAVES} waves of a cooperative "
            f"grid, not {waves}",
        )


def _number(kernel: KernelDef, attr: str, default: int) -> int:
    value = kernel.attrs.get(attr)
    return value if isinstance(value, int) else default
