"""One C++ file that holds a host, its kernels and the runtime library.

What is built from it needs neither Python nor cotile. Kernels and the library stand in
it as assembly. The library's functions are weak, so a program that is linked from many
such files has one thread pool.
"""

from __future__ import annotations

import importlib
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from ...arch import AMD_GPUS, CpuTarget
from ...arch.nvidia import NVIDIA_GPUS
from ...backends.cpu.abi import ENTRY, MAX_THREADS, REPORT, Refusal
from ...diagnostics import Diagnostic
from ...ir import KernelDef, TensorType
from .. import cache
from ..cpu.backend import CpuBackend
from ..cpu.launcher import CpuCode
from ..cpu.library import code_identity
from ..cpu.reports import describe_report
from ..gpu.code import Executable
from ..gpu.vendors import AMD, NVIDIA, Vendor
from .compiler import compile_flags
from .source import HostSource
from .spelling import quote

_MESSAGE = "\0"
_ARGUMENT_REFUSALS = (
    Refusal.ARGUMENT_SHAPE,
    Refusal.ARGUMENT_OVERLAP,
    Refusal.ARGUMENT_DEVICE,
)
_DEFINED = re.compile(r"^([\w.$]+):|^\s*\.l?comm\s+([\w.$]+)", re.MULTILINE)
_GLOBAL = re.compile(r"^([ \t]*)\.globl(\s+)([\w.$]+)", re.MULTILINE)
# A line is a label, or else a mnemonic or directive and then its operands.
_LINE = re.compile(r"^([ \t]+\S+|)(.*)", re.MULTILINE)
_SYMBOL = re.compile(r'"(?:\\.|[^"])*"|(?<![%@])\.?\b[A-Za-z_][\w.$]*')


# By name, the module whose `build_library` makes each part of the runtime library.
_CPU_LIBRARIES = {"library": "cpu.native.library"}
_GPU_LIBRARIES = {
    NVIDIA: {"gpu": "gpu.host.native", "cuda": "nvidia.host.library"},
    AMD: {"gpu": "gpu.host.native", "hip": "amd.host.library"},
}


class _Compiled(NamedTuple):
    """A kernel's code for the CPU, and an expression for its `request`."""

    assembly: str
    code: CpuCode
    request: str = "nullptr"


def write_standalone(
    source: HostSource, kernels: Sequence[KernelDef], cpu: CpuTarget
) -> HostSource:
    """`kernels` are those that `source` was written for."""
    vendor = AMD if source.target in AMD_GPUS else NVIDIA
    libraries = {**_CPU_LIBRARIES, **(_GPU_LIBRARIES[vendor] if source.target else {})}
    parts = [
        f"// Compile with {quote(shlex.join(compile_flags(source)))}",
        f"#include <cotile/{'standalone_gpu' if source.target else 'standalone'}.h>",
        *(_embed(_library_assembly(*library, cpu)) for library in libraries.items()),
    ]
    rows = []
    for position, kernel in enumerate(kernels):
        prefix = f"cotile_kernel{position}_"
        assembly, code, request = _compile(kernel, source, cpu)
        parts += [
            f"// {kernel.name}",
            _embed(_prefix_local_names(_GLOBAL.sub("", assembly), prefix)),
            f'extern "C" int32_t {prefix}{ENTRY}(cotile::Call*, const cotile::Arg*);',
            _write_reporter(f"{prefix}report", kernel, code),
        ]
        row = f"{prefix}{ENTRY}, {prefix}report, cotile_free, {request}"
        rows.append(f"      {{{row}}},")
    if rows:
        parts += [
            "static const cotile::Kernel& cotile_kernel(int position) {",
            *([_write_connection(vendor, source.target)] if source.target else []),
            *("  static const cotile::Kernel kernels[] = {", *rows, "  };"),
            f"  cotile::start_runtime({MAX_THREADS});",
            "  return kernels[position];\n}",
        ]
    return replace(source, text="\n".join([*parts, source.text]))


def _compile(kernel: KernelDef, source: HostSource, cpu: CpuTarget) -> _Compiled:
    if not source.target:
        backend = CpuBackend(cpu)
        return _Compiled(backend.emit(kernel, "asm"), backend.compile(kernel))
    functions, code = _compile_for_gpu(kernel, source, cpu)
    image = code.image
    fields = (
        _quote_binary(image.binary),
        "\n".join(map(quote, image.text.splitlines(keepends=True) or [""])),
        quote(image.target),
        *(str(int(n)) for n in (image.chip, image.exact, code.synchronous)),
    )
    request = f"cotile::new_request(driver, {', '.join(fields)})"
    return _Compiled(_assemble(functions, cpu), code.host, request)


def _compile_for_gpu(
    kernel: KernelDef, source: HostSource, cpu: CpuTarget
) -> tuple[Sequence[KernelDef], Executable]:
    """The functions of a kernel's host code, and all of it compiled."""
    if source.target in AMD_GPUS:
        from ..hip.code import HipCode
        from ..hip.stages import Stages as HipStages

        amd = HipStages(kernel, AMD_GPUS[source.target], cpu, source)
        return amd.host.functions, HipCode.of(amd, b"").executable()
    from ..cuda.stages import Stages

    nvidia = Stages(kernel, NVIDIA_GPUS[source.target], cpu, source)
    code = nvidia.code()
    return nvidia.host.functions, code.executable()


def _quote_binary(content: bytes) -> str:
    """A `std::string_view`."""
    return f"{{{quote(content.decode('ascii', 'surrogateescape'))}, {len(content)}}}"


def _write_connection(vendor: Vendor, target: str) -> str:
    from ..hip.driver import copier_hsaco

    copier = copier_hsaco(AMD_GPUS[target]) if vendor == AMD else b""
    known = f"cotile_{vendor.api}_connect", quote(vendor.name), quote(vendor.variable)
    arguments = f"{{{', '.join(known)}}}, {quote(target)}, {_quote_binary(copier)}"
    return f"  static void* const driver = cotile::connect_driver({arguments});"


def _assemble(functions: Sequence[KernelDef], cpu: CpuTarget) -> str:
    from ...backends.llvm import print_module
    from ...backends.llvm.codegen import compile_assembly

    return compile_assembly(print_module(functions, cpu.triple), cpu)


def _library_assembly(name: str, module: str, cpu: CpuTarget) -> str:
    def make() -> str:
        build = importlib.import_module(
            f"...backends.{module}", __package__
        ).build_library
        private = _prefix_local_names(_assemble(build(cpu), cpu), f"cotile_in_{name}_")
        return _GLOBAL.sub(r"\1.weak\2\3", private)

    key = cache.make_key("library text", name, code_identity(cpu))
    return cache.remember(key, str, make)


def _prefix_local_names(assembly: str, prefix: str) -> str:
    """Keep what is not global apart from the names in the rest of the file."""
    defined = {label or common for label, common in _DEFINED.findall(assembly)}
    local = defined - {name for _, _, name in _GLOBAL.findall(assembly)}

    def rename(symbol: re.Match[str]) -> str:
        name = symbol[0]
        if name not in local:
            return name
        return f".L{prefix}{name[2:]}" if name.startswith(".L") else prefix + name

    return _LINE.sub(lambda line: line[1] + _SYMBOL.sub(rename, line[2]), assembly)


def _embed(assembly: str) -> str:
    lines = [line for line in assembly.splitlines() if line.strip()]
    kept = "\n".join(line for line in lines if line.split()[0] != ".file")
    block = f'asm(R"cotile(\n\t.pushsection .text\n{kept}\n\t.popsection\n)cotile");'
    on_host = "!defined(__CUDA_ARCH__) && !defined(__HIP_DEVICE_COMPILE__)"
    return f"#if {on_host}\n{block}\n#endif"


def _possible_reports(
    kernel: KernelDef, code: CpuCode
) -> Iterator[tuple[int, int, Diagnostic]]:
    """A C++ view always has its parameter's type and rank, and is writable."""
    keys = [(site, -1) for site in (*range(len(code.sites)), *Refusal)]
    keys += [
        (refusal, position)
        for position, param in enumerate(kernel.params)
        if isinstance(param.type, TensorType)
        for refusal in _ARGUMENT_REFUSALS
    ]
    for site, argument in keys:
        report = REPORT.pack(site=site, argument=argument)
        yield int(site), argument, describe_report(report, kernel, code.sites)


def _write_reporter(name: str, kernel: KernelDef, code: CpuCode) -> str:
    lines = [
        f"static void {name}(cotile::Call* call) {{",
        "  cotile::print_reports(call, {",
    ]
    for site, argument, diagnostic in _possible_reports(kernel, code):
        before, _, after = str(replace(diagnostic, message=_MESSAGE)).partition(
            _MESSAGE
        )
        lines.append(f"      {{{site}, {argument}, {quote(before)}, {quote(after)}}},")
    return "\n".join([*lines, "  });\n}"])
