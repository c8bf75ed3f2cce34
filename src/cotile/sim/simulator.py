"""A kernel, ready to be simulated."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence

import numpy as np

from ..diagnostics import Diagnostic, Error, LaunchError, Location
from ..ir import KernelDef, PtrType, TensorType
from ..ir.arithmetic import Array
from ..ir.core import FLAT
from .arguments import flatten, make_dense
from .assembler import Assembler
from .geometry import Geometry
from .memory import Buffer
from .ops.calls import Caller
from .ops.levels import emit_instance
from .strands import STOP
from .unit import Run, Unit
from .values import Register, uniform


class Simulator:
    """Raises `CompileError` for a kernel with an op that it cannot run.

    `written` tells, for each parameter, whether the kernel may write it.
    """

    def __init__(self, kernel: KernelDef) -> None:
        self._kernel, asm = kernel, Assembler(kernel)
        for param in kernel.params:
            asm.define(param.value)
        emit_instance(asm, kernel.body)
        asm.emit(lambda strand: STOP)
        self._program, self._storage = asm.program, asm.storage
        self.written = tuple(p.value in asm.storage.written for p in kernel.params)
        self._warned: set[tuple[str, Location]] = set()

    def run(
        self,
        arguments: Sequence[Array | None],
        *,
        warn: Callable[[Diagnostic], object],
        caller: Caller | None = None,
    ) -> object:
        """Run the kernel, and give its result. Each warning is given once for all runs.

        A tensor is an array of any strides, a scalar one of rank 0, and a stream None.
        A pointer is an array to point into, or an address that only a `call` can use.
        Raises `SimulationError` for a finding, and `LaunchError` as any target would.
        """
        run = Run(self._program, self._storage, caller, _print)
        regs = self._program.registers.copy()
        copies = self._bind(run, regs, arguments)
        run.findings.order.begin_launch()
        try:
            with np.errstate(all="ignore"):
                Unit(run, Geometry.of_blocks(1, 1)).start(0, regs)
            run.findings.settle()
        except Error as error:
            raise run.findings.explain(error) from None
        except MemoryError:
            message, hint = "the simulator has run out of memory", "use smaller sizes"
            found = Diagnostic("out-of-memory", message, self._kernel.loc, hint)
            raise LaunchError(found) from None
        finally:
            for original, copy in copies:
                original[...] = copy
            for key, warning in run.findings.warnings.items():
                if key not in self._warned:
                    self._warned.add(key)
                    warn(warning)
        return run.result

    def _bind(
        self, run: Run, regs: list[Register], arguments: Sequence[Array | None]
    ) -> list[tuple[Array, Array]]:
        """Set the parameters, and give each output that was copied with its copy."""
        tensors, slots = [], self._program.slots
        for param, array, written in zip(
            self._kernel.params, arguments, self.written, strict=True
        ):
            if array is None:
                continue
            if param.dims == FLAT:
                array = flatten(param, array)
            points = isinstance(param.type, PtrType) and array.ndim > 0
            if points or isinstance(param.type, TensorType):
                tensors.append((param, array, written))
                start = self._storage.pointer(param.value) if points else array.shape
                regs[slots[param.value]] = start
            else:
                regs[slots[param.value]] = uniform(array)
        copies = []
        for (param, array, written), dense in zip(
            tensors, make_dense(tensors), strict=True
        ):
            layout, data = self._storage.layout(param.value), dense.reshape(-1)
            run.buffers[param.value] = Buffer(
                layout, array.shape, run.findings, data=data
            )
            if written and dense is not array and array.size:
                copies.append((array, dense))
        return copies


def _print(text: str) -> None:
    """Flushed at once, to keep its place among what C++ code prints."""
    sys.stdout.write(text)
    sys.stdout.flush()
