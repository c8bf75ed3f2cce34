"""cotile: a tile-kernel compiler.

The builder's names come from `cotile.ir` and `cotile.arch`, when they are first used.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from .api import (
    compile,
    compile_kernel,
    emit_llvm,
    get_num_threads,
    load,
    lower_kernel_to_llvm,
    runtime_low_ir,
    set_num_threads,
)
from .diagnostics import (
    CompileError,
    Error,
    KernelWarning,
    LaunchError,
    SimulationError,
)
from .runtime import Kernel, Module
from .runtime.statistics import record_statistics
from .version import VERSION

if TYPE_CHECKING:
    from . import kernels as kernels
    from . import ops as ops
    from . import tune as tune
    from .arch import ArchTarget, MfmaAtom, MmaOp, WmmaAtom
    from .exporter import export
    from .ir import (
        BF8E5M2,
        BF8E5M2FNUZ,
        BF16,
        F16,
        F32,
        F64,
        FP8E4M3,
        FP8E4M3FNUZ,
        I1,
        I8,
        I16,
        I32,
        I64,
        U8,
        U16,
        U32,
        U64,
        BuildError,
        IRBuilder,
        KernelDef,
        PtrType,
        SmemType,
        Value,
        VectorType,
    )
else:

    def __getattr__(name: str) -> object:
        if name in ("kernels", "ops", "tune"):
            return import_module(f".{name}", __name__)
        if name == "export":
            return import_module(".exporter", __name__).export
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        ir = import_module(".ir", __name__)
        return getattr(
            ir if name in ir.__all__ else import_module(".arch", __name__), name
        )

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})


__version__ = VERSION

__all__ = [
    "BF8E5M2",
    "BF8E5M2FNUZ",
    "BF16",
    "F16",
    "F32",
    "F64",
    "FP8E4M3",
    "FP8E4M3FNUZ",
    "I1",
    "I8",
    "I16",
    "I32",
    "I64",
    "U8",
    "U16",
    "U32",
    "U64",
    "ArchTarget",
    "BuildError",
    "CompileError",
    "Error",
    "IRBuilder",
    "Kernel",
    "KernelDef",
    "KernelWarning",
    "LaunchError",
    "MfmaAtom",
    "MmaOp",
    "Module",
    "PtrType",
    "SimulationError",
    "SmemType",
    "Value",
    "VectorType",
    "WmmaAtom",
    "compile",
    "compile_kernel",
    "emit_llvm",
    "export",
    "get_num_threads",
    "load",
    "lower_kernel_to_llvm",
    "record_statistics",
    "runtime_low_ir",
    "set_num_threads",
]
