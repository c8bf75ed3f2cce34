"""The emulated GPU, as its driver would present it."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...arch.nvidia import NVIDIA_GPUS, NvidiaTarget
from ..gpu.device import DeviceMemory
from ..gpu.faults import Fault, require
from ..gpu.memory import Region
from ..gpu.shapes import dims
from ..gpu.statistics import Statistics
from .faults import malformed
from .launch import Launch
from .literals import integer, literal_bits
from .program import Function, Linker
from .shapes import Shape, check_shape
from .syntax import Variable, parse
from .tensormaps import TensorMap

_ADDRESS = re.compile(r"generic\(([\w$]+)\)(\+\d+)?")


@dataclass(frozen=True)
class Module:
    """The kernels of a PTX text, and its variables in global and constant memory."""

    _functions: dict[str, Function]
    _variables: dict[str, Region]

    def function(self, name: str) -> Function:
        require(name in self._functions, f"the module has no kernel {name}")
        return self._functions[name]

    def variable(self, name: str) -> tuple[int, int]:
        """The address and the size in bytes."""
        require(name in self._variables, f"the module has no variable {name}")
        return self._variables[name].start, self._variables[name].size


class Device(DeviceMemory):
    """What a driver refuses raises `LaunchError`, and a finding `SimulationError`."""

    def __init__(self, gpu: NvidiaTarget = NVIDIA_GPUS["sm_90a"]) -> None:
        super().__init__()
        self.gpu = gpu

    def load_module(self, text: str, name: str = "kernel.ptx") -> Module:
        """Decode all that the kernels of `text` can reach. Findings call it `name`."""
        source = parse(text, name)
        defined = [variable for variable in source.variables if not variable.extern]
        regions = {v: self._memory.alloc(v.size, v.name, v.space) for v in defined}
        named = {variable.name: region for variable, region in regions.items()}
        for variable, region in regions.items():
            _initialise(variable, region, named)
        addresses = {variable: region.start for variable, region in regions.items()}
        kernels = [routine for routine in source.routines.values() if routine.is_kernel]
        functions = {k.name: Linker(source, k, addresses).link() for k in kernels}
        return Module(functions, named)

    def encode_tensor_map(
        self,
        data_type: int,
        address: int,
        dims: Sequence[int],
        strides: Sequence[int],
        box: Sequence[int],
        element_strides: Sequence[int],
        interleave: int = 0,
        swizzle: int = 0,
        l2_promotion: int = 0,
        oob_fill: int = 0,
    ) -> bytes:
        """The 128 bytes of `cuTensorMapEncodeTiled`, whose enumerations it takes.

        Dimensions come innermost first. `strides` are in bytes, and omit the first.
        """
        require(self.gpu.is_hopper, f"{self.gpu.name} has no tensor maps")
        require(interleave == 0, "the emulator does not know interleaved tensor maps")
        require(0 <= l2_promotion <= 3, f"{l2_promotion} is no L2 promotion")
        sizes = (tuple(map(int, s)) for s in (dims, strides, box, element_strides))
        return TensorMap(data_type, swizzle, oob_fill, address, *sizes).encode()

    def launch(
        self,
        function: Function,
        grid: int | Sequence[int],
        block: int | Sequence[int],
        shared_bytes: int,
        params: Sequence[bytes],
        cooperative: bool = False,
        cluster: int | Sequence[int] | None = None,
    ) -> Statistics:
        """Run a kernel to its end. `cluster` defaults to its `.reqnctapercluster`."""
        if cluster is None:
            cluster = function.directives.get("reqnctapercluster", 1)
        shape = Shape(dims(grid), dims(block), dims(cluster), shared_bytes, cooperative)
        check_shape(shape, function, self.gpu)
        sizes, wanted = tuple(map(len, params)), function.param_sizes
        require(
            sizes == wanted,
            f"{function.name} takes parameters of {wanted} bytes, not {sizes}",
        )
        layout = function.layout
        region = self._memory.alloc(
            layout.size_of("param"), "the kernel's parameters", "param"
        )
        try:
            for offset, param in zip(layout.params.values(), params, strict=True):
                self.write(region.start + offset, param)
            return Launch(self._memory, function, shape).run()
        finally:
            self.free(region.start)


def _initialise(variable: Variable, region: Region, named: dict[str, Region]) -> None:
    def bits(text: str) -> int:
        if (address := _ADDRESS.fullmatch(text)) and address[1] in named:
            return named[address[1]].start + integer(address[2] or "0")
        return literal_bits(text, variable.type)

    try:
        values = np.array(list(map(bits, variable.initialiser)), variable.type.bank)
        if values.nbytes > variable.size:
            raise malformed(f"{variable.name} has more initial values than elements")
    except Fault as fault:
        raise fault.at(variable.location) from None
    region.data.fill(0)
    region.data[: values.nbytes] = values.view(np.uint8)
