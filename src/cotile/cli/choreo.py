"""`cotile choreo`: the Choreo compiler's command line, for existing build scripts."""

from __future__ import annotations

import argparse
import hashlib
import shlex
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ..arch import CpuTarget, cpu_target, host_cpu
from ..arch.nvidia import NVIDIA_GPUS
from ..diagnostics import CompileError, Diagnostic, Location
from ..lang import Program, preprocess_file
from ..runtime import TARGETS, Source
from ..runtime.host import HostSource, write_source
from ..runtime.host.rocm import against_rocm
from ..runtime.host.source import gpu_of
from .choreo_flags import CommandLine, UsageError, describe_flags, read_command_line
from .options import parse_define
from .output import check_destination, report, write_file

_USAGE = "cotile choreo [FLAGS] FILE"
_GPU_DEFAULTS = {"cute": "sm_86", "hip": "gfx1030"}
_ALIASES = {"cpu": "cc", "gpu": "cute", "amdgpu": "hip", "sm_90": "sm_90a"}
_PRIVATE_TARGETS = ("gcu", "topscc", "factor")

_DUMPS = ("-e", "-i", "-ii")
_ACTIONS = ("-E", *_DUMPS, "-s", "-es", "-gs", "-c", "--lib")
_HOST_FLAGS = ("-g", "-O0", "-O1", "-O2", "-O3")
_CPP_SUFFIXES = (".c", ".cc", ".cpp", ".cxx")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    # argparse cannot read this command line, so it is told that no word is a flag.
    parser.prefix_chars = "\0"
    parser.usage = _USAGE
    parser.add_argument("words", nargs="*")


def _find_target(line: CommandLine) -> str:
    """The cotile target that `-t` and `-arch` name."""
    family, arch = (
        _ALIASES.get(n, n) for n in (line.last("-t", "cc"), line.last("-arch"))
    )
    if family.lower().startswith(_PRIVATE_TARGETS) or arch.startswith("gcu"):
        message = (
            f"the target {arch if family == 'cc' else family} has no public toolchain"
        )
        hint = "pass -t cc without -arch to build the file for this CPU"
        raise CompileError(Diagnostic("private-target", message, hint=hint))
    if "-t" not in line and arch.startswith(("sm_", "gfx")):
        family = "cute" if arch.startswith("sm_") else "hip"
    if family == "cc":
        if arch not in ("", "native"):
            cpu_target(arch)  # Refuses an unknown name, also where nothing is built.
        return "cpu"
    if family not in _GPU_DEFAULTS:
        raise UsageError(f"-t takes cc, cute or hip, not {family}")
    default = _GPU_DEFAULTS[family]
    known = [name for name in TARGETS if name[:3] == default[:3]]
    if arch and arch not in known:
        raise UsageError(f"-arch takes {', '.join(known)} with -t {family}, not {arch}")
    return arch or default


def _source_of(path: str, line: CommandLine) -> Source:
    if "--use-prepack" in line and "--use-prepack-v2" in line:
        raise UsageError("--use-prepack and --use-prepack-v2 name different layouts")
    target = _find_target(line)
    source = Source(
        path,
        target=target,
        defines=dict(map(parse_define, line.given.get("-D", ()))),
        include_dirs=tuple(line.given.get("-I", ())),
        tf32="--tf32" in line or target != "cpu",
    )
    if "--use-prepack-v2" in line:
        return replace(source, prepack="v2")
    return replace(source, prepack="v1") if "--use-prepack" in line else source


class _Job:
    """One command line. Nothing is written until all of it has succeeded."""

    def __init__(self, line: CommandLine, args: argparse.Namespace) -> None:
        self.line, self.args = line, args
        actions = [action for action in _ACTIONS if action in line]
        if len(actions) > 1:
            raise UsageError(f"{' and '.join(actions)} ask for different outputs")
        self.action = actions[0] if actions else ""
        if self.action == "-s" and "-o" in line:
            raise UsageError("-s writes nothing, so it takes no -o")
        if not line.files or (len(line.files) > 1 and self.action != "--lib"):
            raise UsageError("name one file; only --lib takes several")
        self.sources = [_source_of(path, line) for path in line.files]
        stem = Path(line.files[0]).stem
        defaults = {"": "a.out", "-c": f"{stem}.o", "--lib": f"lib{stem}.a"}
        self.output = line.last("-o", defaults.get(self.action, "-"))
        if self.output == "-" and self.action in defaults and sys.stdout.isatty():
            raise UsageError(
                "a binary is not written to a terminal: name a file with -o"
            )
        self._guard(line.files)

    def _guard(self, inputs: Sequence[str | Path]) -> None:
        if self.output != "-":
            check_destination(Path(self.output), inputs)

    def run(self) -> None:
        if self.action == "-s":
            self._read(self.sources[0])
            return
        product = self._make()
        if isinstance(product, str):
            product = product.encode(errors="surrogateescape")
        if self.output == "-":
            sys.stdout.buffer.write(product)
        else:
            write_file(
                Path(self.output), product, executable=self.action in ("", "-gs")
            )

    def _make(self) -> str | bytes:
        from ..ir import to_text
        from ..runtime.host.products import build_archive, build_object, build_program
        from ..runtime.host.script import write_script

        source, flags = self.sources[0], self._host_flags()
        if self.action == "-E":
            return preprocess_file(source.name, source.options())
        if self.action in _DUMPS:
            return to_text(self._read(source).kernels)
        if self.action == "--lib":
            return build_archive(
                [self._translate(each) for each in self.sources], flags
            )
        host = self._translate(source)
        if self.action == "-es":
            return host.text
        if self.action == "-gs":
            return write_script(host, flags)
        return (build_object if self.action == "-c" else build_program)(host, flags)

    def _host_flags(self) -> list[str]:
        try:
            more = shlex.split(" ".join(self.line.given.get("--target-options", ())))
        except ValueError as error:
            raise UsageError(f"--target-options: {str(error).lower()}") from None
        return [*(flag for flag in self.line.given if flag in _HOST_FLAGS), *more]

    def _read(self, source: Source) -> Program:
        program = source.read()
        self._guard(program.dependencies)
        if program.warnings and "-Werror" in self.line:
            raise CompileError(replace(w, severity="error") for w in program.warnings)
        if "-w" not in self.line:
            report(program.warnings, self.args)
        return program

    def _translate(self, source: Source) -> HostSource:
        """A file as C++ that needs nothing but our headers."""
        from ..runtime.host.standalone import write_standalone

        cpu = self._cpu(source)
        if self.action == "--lib" and Path(source.name).suffix in _CPP_SUFFIXES:
            return self._with_toolkit(_plain_cpp(source))
        program = self._read(source)
        if not self.action and not program.has_main:
            message = "the file has no main(), so it cannot become a program"
            hint = "pass -c or --lib, or run a kernel with `cotile run`"
            raise CompileError(
                Diagnostic("no-main", message, Location(source.name), hint)
            )
        host = write_source(program, source.name, source.include_dirs, source.target)
        if self.action == "--lib" or "--suppress-main" in self.line:
            tag = hashlib.sha256(ascii(host.text).encode()).hexdigest()[:16]
            host = replace(host, text=f"#define main main_{tag}\n{host.text}")
        return write_standalone(self._with_toolkit(host), program.kernels, cpu)

    def _with_toolkit(self, host: HostSource) -> HostSource:
        host, notes = against_rocm(host)
        if "-w" not in self.line:
            report(notes, self.args)
        return host

    def _cpu(self, source: Source) -> CpuTarget:
        if source.target != "cpu":
            return host_cpu()
        arch = self.line.last("-arch", "native")
        return host_cpu() if arch == "native" else cpu_target(arch)


def _plain_cpp(source: Source) -> HostSource:
    path = Path(source.name).absolute()
    if not path.is_file():
        raise CompileError(
            Diagnostic("cannot-read", "there is no such file", Location(source.name))
        )
    lines = [f"#define {name} {value}" for name, value in source.defines.items()]
    text = "\n".join([*lines, f'#include "{path}"', ""])
    return HostSource(
        source.name,
        text,
        include_dirs=tuple(map(str, source.include_dirs)),
        target=gpu_of(source.target),
        arch=source.target if source.target in NVIDIA_GPUS else "",
    )


def execute(args: argparse.Namespace) -> int:
    try:
        line = read_command_line(args.words)
        if "-h" in line:
            print(f"usage: {_USAGE}\n{describe_flags()}")
            return 0
        for flag in line.unnecessary() if "-v" in line else ():
            print(f"{flag.names[0]} is unnecessary: {flag.meaning}", file=sys.stderr)
        _Job(line, args).run()
    except (UsageError, argparse.ArgumentTypeError) as error:
        args.parser.error(str(error))
    return 0
