"""Compiles Triton kernels for AMD without a GPU, and gives their LLVM text."""

import tempfile

import numpy as np
import triton
from support.triton_kernels import TYPES
from triton import knobs
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

from cotile.arch import ArchTarget

_TYPES = TYPES | {"float8_e4m3fnuz": "fp8e4b8", "float8_e5m2fnuz": "fp8e5b16"}


class _Done(Exception):
    pass


def _stop_after_llvm(backend=None, stages=None, *_):
    """Triton's hook on its stages. Without arguments it gives its cache keys."""

    def stop(text, metadata):
        raise _Done(text, metadata["shared"])

    if stages:
        stages["amdgcn"] = stop
    return "llir", "llir"


def compile_for_amd(kernel, chip, args, constants, **options):
    """The text, and the bytes of LDS. Tensors are small, so buffers are used."""
    types = [
        f"*{_TYPES[a.dtype.name]}" if isinstance(a, np.ndarray) else "i32" for a in args
    ]
    signature = dict(zip(kernel.arg_names, types, strict=False))
    hints = {
        (n,): [["tt.divisibility", 16], ["tt.pointer_range", 32]]
        for n, arg in enumerate(args)
        if isinstance(arg, np.ndarray)
    }
    signature |= dict.fromkeys(constants, "constexpr")
    target = GPUTarget("hip", chip, ArchTarget.from_gfx(chip).wave_size)
    with (
        knobs.cache.scope(),
        knobs.runtime.scope(),
        tempfile.TemporaryDirectory() as at,
    ):
        knobs.cache.dir = at
        knobs.runtime.add_stages_inspection_hook = _stop_after_llvm
        try:
            triton.compile(
                ASTSource(kernel, signature, constants, hints), target, options
            )
        except _Done as done:
            return done.args
    raise AssertionError("Triton has no stage `amdgcn`")
