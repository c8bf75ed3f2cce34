"""One C++ file that holds a host, its CPU kernels and the runtime library.

What is built from it needs neither Python nor cotile. Kernels and the library stand in
it as assembly. The library's functions are weak, so a program that is linked from many
such files has one thread pool.
"""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ...arch import CpuTarget
from ...backends.cpu.abi import ENTRY, MAX_THREADS, REPORT, Refusal
from ...diagnostics import Diagnostic
from ...ir import KernelDef, TensorType
from .. import cache
from ..cpu.backend import CpuBackend
from ..cpu.launcher import CpuCode
from ..cpu.reports import describe_report
from .compiler import compile_flags
from .source import HostSource
from .spelling import quote

_MESSAGE = "\0"
_DEFINED = re.compile(r"^([\w.$]+):|^\s*\.l?comm\s+([\w.$]+)", re.MULTILINE)
_GLOBAL = re.compile(r"^([ \t]*)\.globl(\s+)([\w.$]+)", re.MULTILINE)
# A line is a label, or else a mnemonic or directive and then its operands.
_LINE = re.compile(r"^([ \t]+\S+|)(.*)", re.MULTILINE)
_SYMBOL = re.compile(r'"(?:\\.|[^"])*"|(?<![%@])\.?\b[A-Za-z_][\w.$]*')


def write_standalone(
    source: HostSource, kernels: Sequence[KernelDef], cpu: CpuTarget
) -> HostSource:
    """`kernels` are those that `source` was written for."""
    backend = CpuBackend(cpu)
    parts = [
        f"// Compile with {quote(shlex.join(compile_flags(source)))}",
        "#include <cotile/standalone.h>",
        _embed(_library_assembly(backend)),
    ]
    rows = []
    for position, kernel in enumerate(kernels):
        prefix = f"cotile_kernel{position}_"
        assembly = _GLOBAL.sub("", backend.emit(kernel, "asm"))
        parts += [
            f"// {kernel.name}",
            _embed(_prefix_local_names(assembly, prefix)),
            f'extern "C" int32_t {prefix}{ENTRY}(cotile::Call*, const cotile::Arg*);',
            _write_reporter(f"{prefix}report", kernel, backend.compile(kernel)),
        ]
        rows.append(f"      {{{prefix}{ENTRY}, {prefix}report, cotile_free}},")
    if rows:
        parts += [
            "static const cotile::Kernel& cotile_kernel(int position) {",
            *("  static const cotile::Kernel kernels[] = {", *rows, "  };"),
            f"  cotile::start_runtime({MAX_THREADS});",
            "  return kernels[position];\n}",
        ]
    return replace(source, text="\n".join([*parts, source.text]))


def _library_assembly(backend: CpuBackend) -> str:
    def make() -> str:
        from ...backends.cpu.native.library import build_library
        from ...backends.llvm import print_module
        from ...backends.llvm.codegen import compile_assembly

        cpu = backend.cpu
        assembly = compile_assembly(print_module(build_library(cpu), cpu.triple), cpu)
        private = _prefix_local_names(assembly, "cotile_library_")
        return _GLOBAL.sub(r"\1.weak\2\3", private)

    return cache.remember(cache.make_key("library text", backend.identity), str, make)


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
    return f'asm(R"cotile(\n\t.pushsection .text\n{kept}\n\t.popsection\n)cotile");'


def _possible_reports(
    kernel: KernelDef, code: CpuCode
) -> Iterator[tuple[int, int, Diagnostic]]:
    """A C++ view always has its parameter's type and rank, and is writable."""
    keys = [(site, -1) for site in (*range(len(code.sites)), *Refusal)]
    keys += [
        (refusal, position)
        for position, param in enumerate(kernel.params)
        if isinstance(param.type, TensorType)
        for refusal in (Refusal.ARGUMENT_SHAPE, Refusal.ARGUMENT_OVERLAP)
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
