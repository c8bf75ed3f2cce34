"""Compiles Triton kernels without a GPU, and runs their PTX in the emulator."""

import functools
import os
import tempfile
from typing import NamedTuple

import numpy as np
import triton
from triton import knobs
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource
from triton.experimental.gluon._runtime import GluonASTSource

from cotile.arch.nvidia import NVIDIA_GPUS
from cotile.sim.ptx import Device

os.environ.setdefault("TRITON_DEFAULT_FP_FUSION", "1")

TYPES = {
    "float16": "fp16",
    "bfloat16": "bf16",
    "float32": "fp32",
    "float64": "fp64",
    "float8_e4m3fn": "fp8e4nv",
    "float8_e5m2": "fp8e5",
    "int8": "i8",
    "uint8": "u8",
    "int16": "i16",
    "int32": "i32",
    "uint32": "u32",
    "int64": "i64",
}
# CUtensorMapDataType, where Triton's own number for a type is another.
MAP_TYPES = {"float16": 6, "float32": 7, "float64": 8, "bfloat16": 9, "int32": 3}


class Tiles(NamedTuple):
    """An argument that is a tensor descriptor in the kernel. Gluon needs a layout."""

    array: np.ndarray
    block: tuple
    layout: object = None


def type_of(argument):
    if isinstance(argument, Tiles):
        element = TYPES[argument.array.dtype.name]
        layout = f",{argument.layout!r}" if argument.layout else ""
        return f"tensordesc<{element}{list(argument.block)}{layout}>"
    if isinstance(argument, np.ndarray):
        return f"*{TYPES[argument.dtype.name]}"
    return "fp32" if isinstance(argument, float) else "i32"


def _stop_at_ptx(backend=None, stages=None, *_):
    """Triton's hook on its stages. Without arguments it gives its cache keys."""
    if stages:
        stages["cubin"] = lambda *_: b""
    return "ptx", "ptx"


@functools.cache
def _compile(kernel, types, aligned, constants, capability, options):
    names = [name for name in kernel.arg_names if name not in dict(constants)]
    signature = dict(zip(names, types, strict=True))
    signature |= dict.fromkeys(dict(constants), "constexpr")
    attrs = {(position,): [["tt.divisibility", 16]] for position in aligned}
    source = (GluonASTSource if kernel.is_gluon() else ASTSource)(
        kernel, signature, dict(constants), attrs
    )
    with (
        tempfile.TemporaryDirectory() as cache,
        knobs.cache.scope(),
        knobs.runtime.scope(),
    ):
        knobs.cache.dir = cache
        knobs.runtime.add_stages_inspection_hook = _stop_at_ptx
        target = GPUTarget("cuda", capability, 32)
        return triton.compile(source, target, dict(options))


class Run:
    """One kernel with its arguments. Upper-case keywords are its constants."""

    def __init__(self, kernel, grid, *arguments, capability=90, **keywords):
        self.grid, self.arguments = grid, arguments
        self.gpu = NVIDIA_GPUS["sm_90a" if capability == 90 else f"sm_{capability}"]
        aligned = tuple(
            position
            for position, argument in enumerate(arguments)
            if isinstance(argument, np.ndarray)
            or (isinstance(argument, int) and argument % 16 == 0)
        )
        constants = tuple(item for item in keywords.items() if item[0].isupper())
        options = tuple(item for item in keywords.items() if not item[0].isupper())
        types = tuple(map(type_of, arguments))
        compiled = _compile(kernel, types, aligned, constants, capability, options)
        self.ptx, self.metadata = compiled.asm["ptx"], compiled.metadata

    def __call__(self, ptx=None):
        """Launch it, or an edited `ptx`, and copy every array back."""
        device, metadata = Device(self.gpu), self.metadata
        function = device.load_module(ptx or self.ptx).function(metadata.name)
        maps, params, copies = iter(metadata.tensordesc_meta or ()), [], []
        for argument in self.arguments:
            array = argument.array if isinstance(argument, Tiles) else argument
            if not isinstance(array, np.ndarray):
                params.append(np.array(array, "f4" if type(array) is float else "i4"))
                continue
            address = device.alloc(array.nbytes)
            device.write(address, array)
            copies.append((array, address))
            if isinstance(argument, Tiles):
                params += _descriptor(device, array, address, next(maps))
            else:
                params.append(np.uint64(address))
        # Triton's two scratch pointers, which these kernels do not use.
        params = [param.tobytes() for param in params] + [bytes(8)] * 2
        grid = (self.grid[0] * metadata.num_ctas, *self.grid[1:])
        statistics = device.launch(
            function,
            grid,
            32 * metadata.num_warps,
            metadata.shared,
            params,
            cooperative=metadata.launch_cooperative_grid,
        )
        for array, address in copies:
            found = np.frombuffer(device.read(address, array.nbytes), array.dtype)
            array[...] = found.reshape(array.shape)
        return statistics


def _descriptor(device, array, address, meta):
    """The parameters of a descriptor: its tensor map, its shape and its strides."""
    encoded = device.encode_tensor_map(
        MAP_TYPES.get(array.dtype.name, meta["elem_type"]),
        address,
        array.shape[::-1],
        array.strides[-2::-1],
        meta["block_size"][::-1],
        [1] * array.ndim,
        swizzle=meta["swizzle"],
    )
    strides = [np.int64(stride // array.itemsize) for stride in array.strides]
    return [np.frombuffer(encoded, "u1"), *map(np.int32, array.shape), *strides]
