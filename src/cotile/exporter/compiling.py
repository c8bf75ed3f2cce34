"""The machine code of a library's kernels, and of the runtime library under them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

from ..arch import AMD_GPUS, CpuTarget
from ..arch.nvidia import NVIDIA_GPUS
from ..backends.llvm import print_module
from ..backends.llvm.codegen import compile_object
from ..backends.llvm.machines import baseline
from ..diagnostics import UNKNOWN, CompileError, Diagnostic, Location
from ..ir import STREAM, KernelDef, PtrType, ScalarType, TensorType, Type
from ..ir.lanes import host_signature, is_lane_kernel, stated_launch
from ..runtime import cache
from ..runtime.cpu.backend import CpuBackend
from ..runtime.cpu.launcher import CpuCode
from ..runtime.cpu.library import code_identity
from ..runtime.cuda.backend import CudaBackend
from ..runtime.exported.manifest import Signature
from ..runtime.gpu.code import Image
from ..runtime.gpu.vendors import AMD
from ..runtime.hip.backend import HipBackend
from ..runtime.winners import Config
from .subjects import Checked, Subject
from .variants import Variant

# By family, the modules whose `build_library` makes a part of the runtime library.
_RUNTIME = {
    "cpu": (),
    "cuda": ("gpu.host.native", "nvidia.host.library"),
    "hip": ("gpu.host.native", "amd.host.library"),
}


class Code(NamedTuple):
    """One variant of a kernel. On a GPU, `host` launches the `image`."""

    host: CpuCode
    image: Image | None = None
    synchronous: bool = True


@dataclass(frozen=True)
class Compiled:
    """`codes` has one for each variant."""

    signature: Signature
    codes: tuple[Code, ...]
    warnings: tuple[Diagnostic, ...]
    manual: str

    @property
    def entry(self) -> KernelDef:
        """What its code takes."""
        definition = self.signature.definition
        return host_signature(definition) if self.signature.is_lane else definition


def without_folder(location: Location) -> Location:
    """An export holds none of the source's text, and is alike wherever that lies."""
    if location == UNKNOWN:
        return Location("")
    return Location(Path(location.file).name, location.line, location.column)


def _refusal(message: str, location: Location, hint: str) -> CompileError:
    return CompileError(Diagnostic("cannot-export", message, location, hint))


def _compile(checked: Checked, variant: Variant) -> Code:
    kernel, cpp = checked.kernel, checked.cpp
    if variant.vendor is None:
        for call in (op for op in kernel.body.walk() if op.name == "call"):
            callee = call.text("callee")
            raise _refusal(
                f"an export for a CPU cannot call the C++ function '{callee}'",
                call.loc,
                "write it in the kernel, leave this kernel out with --kernel, or build "
                "the whole file with `cotile choreo`",
            )
        return Code(CpuBackend(variant.cpu).compile(kernel))
    if variant.vendor == AMD:
        hip = HipBackend(AMD_GPUS[variant.name], variant.cpu, emulate=False)
        made = hip.compile(kernel, cpp).executable()
    else:
        cuda = CudaBackend(NVIDIA_GPUS[variant.name], variant.cpu, emulate=False)
        made = cuda.compile(kernel, cpp).executable()
    return Code(made.host, made.image, made.synchronous)


def _spell_type(type: Type | None) -> str:
    if isinstance(type, TensorType):
        extents = ", ".join("?" if n is None else str(n) for n in type.shape)
        return f"{type.elem} [{extents}]"
    return str(type or "void")


def _spell_types(kernel: KernelDef) -> str:
    params = ", ".join(_spell_type(param.type) for param in kernel.params)
    return f"{_spell_type(kernel.result_type)} ({params})"


def _check_types(name: str, kernels: dict[str, KernelDef]) -> None:
    """`kernels` has one for each target."""
    (first_target, first), *others = kernels.items()
    passed = (p.type for p in first.params if not isinstance(p.type, PtrType))
    for type in (*(type for type in passed if type is not STREAM), first.result_type):
        if not isinstance(type, TensorType | ScalarType | None):
            message = f"{name} takes or gives a {type}, which an export cannot pass"
            raise _refusal(message, first.loc, "use tensors and scalars")
    for target, other in others:
        if _spell_types(other) != _spell_types(first):
            message = (
                f"{name} is {_spell_types(first)} on {first_target}, "
                f"but {_spell_types(other)} on {target}"
            )
            raise _refusal(message, first.loc, "make an export for each target")


def compile_subject(
    subject: Subject,
    function: str,
    variants: Sequence[Variant],
    configs: Sequence[Config],
) -> Compiled:
    """`configs` has one for each variant. Raises `CompileError`."""
    read = [
        subject.read(variant.target, *config.items())
        for variant, config in zip(variants, configs, strict=True)
    ]
    pairs = list(zip(read, variants, strict=True))
    _check_types(subject.name, {v.name: checked.kernel for checked, v in pairs})
    codes = tuple(_compile(*pair) for pair in pairs)
    kernel = read[0].kernel
    params = [replace(p, loc=without_folder(p.loc)) for p in kernel.params]
    definition = KernelDef(subject.name, params, result_type=kernel.result_type)
    definition.loc = without_folder(kernel.loc)
    written = tuple(any(c.host.written[n] for c in codes) for n in range(len(params)))
    lanes = is_lane_kernel(kernel), stated_launch(kernel) is not None
    warnings = tuple(warning for checked in read for warning in checked.warnings)
    signature = Signature(function, definition, written, *lanes)
    return Compiled(signature, codes, warnings, subject.manual)


def _compile_part(module: str, cpu: CpuTarget) -> bytes:
    functions = import_module(f"..backends.{module}", __package__).build_library(cpu)
    return compile_object(print_module(functions, cpu.triple), cpu)


def runtime_objects(variants: Sequence[Variant]) -> list[bytes]:
    """They run on any processor that can run one of the variants."""
    cpu = baseline(variants[0].cpu)
    parts = [module for variant in variants for module in _RUNTIME[variant.family]]
    return [
        cache.remember(
            cache.make_key("exported runtime", module, code_identity(cpu)),
            bytes,
            partial(_compile_part, module, cpu),
        )
        for module in dict.fromkeys(["cpu.native.library", *parts])
    ]
