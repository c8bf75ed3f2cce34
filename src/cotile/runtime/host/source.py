"""A file's C++, with a function in place of each kernel and a thunk for each call."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from ...arch import AMD_GPUS
from ...arch.nvidia import NVIDIA_GPUS
from ...backends.cpu.abi import dtype_number
from ...diagnostics import Location
from ...ir import KernelDef, ScalarType, TensorType, Type
from .spelling import quote, spell_array, spell_parameter, spell_scalar

if TYPE_CHECKING:
    from ...lang import CallArgument, CallSite, CppText, Program


@dataclass(frozen=True)
class HostSource:
    """The C++ of the file `name`.

    `anchors` are the places of the kernels and calls that generated lines stand for.
    `beside` holds the folders of the `.co` files, which quoted includes search first.
    `target` is that of its kernels, if it is a GPU. With an `arch`, it is compiled for
    that GPU against the real CUDA or ROCm, and otherwise against the stand-in.
    """

    name: str
    text: str
    thunks: tuple[str, ...] = ()
    anchors: tuple[Location, ...] = ()
    beside: tuple[str, ...] = ()
    include_dirs: tuple[str, ...] = ()
    target: str = ""
    arch: str = ""


def gpu_of(target: str | None) -> str:
    """The target if it is a GPU, or else nothing."""
    return target if target and (target in NVIDIA_GPUS or target in AMD_GPUS) else ""


def write_source(
    program: Program,
    name: str,
    include_dirs: Iterable[str | Path] = (),
    target: str | None = None,
) -> HostSource:
    """C++ that needs a prologue to define `COTILE_THUNK` and `cotile_kernel`.

    `cotile_kernel(n)` stands for `program.kernels[n]`. On an NVIDIA `target` the
    thunks are device functions. On an AMD one they are of both kinds, as the emulator
    needs the host's.
    """
    from ...lang import CppText

    host, gpu = program.host, gpu_of(target)
    arch = gpu if gpu in NVIDIA_GPUS else ""
    writers = [_write_thunk] * (not arch) + [_write_device_thunk] * bool(gpu)
    lines = ["using namespace choreo;"]
    lines += [f"#define {macro} {value}" for macro, value in host.defines.items()]
    if "NDEBUG" in host.defines:
        lines.append("#include <cassert>")  # It was read before the macro was defined.
    anchors, files = [], [name]
    for piece in host.pieces:
        if isinstance(piece, CppText):
            lines.append(_write_text(piece))
            files.append(piece.location.file)
            continue
        position = program.kernels.index(piece.kernel)
        lines.append(_at(piece.kernel.loc, _write_stub(piece.kernel, position)))
        lines += [write(call) for call in piece.calls for write in writers]
        anchors += [piece.kernel.loc, *(call.location for call in piece.calls)]
    return HostSource(
        name,
        "\n".join(lines) + "\n",
        () if arch else tuple(call.symbol for call in host.calls),
        tuple(anchors),
        tuple(dict.fromkeys(str(Path(file).absolute().parent) for file in files)),
        tuple(str(Path(folder).absolute()) for folder in include_dirs),
        gpu,
        arch,
    )


def _at(location: Location, text: str) -> str:
    return f"#line {max(location.line, 1)} {quote(location.file)}\n{text}"


def _write_text(piece: CppText) -> str:
    return _at(piece.location, " " * (piece.location.column - 1) + piece.text)


def _write_stub(kernel: KernelDef, position: int) -> str:
    """The host's function for a kernel. Its names avoid any macro of the user's."""
    typed = [(param.type, f"cotile_{n}") for n, param in enumerate(kernel.params)]
    params = ", ".join(f"{spell_parameter(type)} {name}" for type, name in typed)
    args = ", ".join(_pack_argument(type, name) for type, name in typed)
    result, runner = _result_and_runner(kernel.result_type)
    launch = f"{runner}(::cotile_kernel({position}), {{{args}}})"
    return f"{result} {kernel.name}({params}) {{ return {launch}; }}"


def _pack_argument(type: Type, name: str) -> str:
    if isinstance(type, TensorType):
        return f"::cotile::tensor_argument({name}, {dtype_number(type.elem)})"
    return f"::cotile::scalar_argument({name})"


def _result_and_runner(type: Type | None) -> tuple[str, str]:
    if isinstance(type, TensorType):
        array = spell_array(type)
        return f"::choreo::spanned_data{array}", f"::cotile::run_for_tensor{array}"
    if isinstance(type, ScalarType):
        return spell_scalar(type), f"::cotile::run_for_scalar<{spell_scalar(type)}>"
    return "void", "(void)::cotile::run_kernel"


def _write_thunk(call: CallSite) -> str:
    """`const char* symbol(Frame*)`, as `backends.cpu.lower.calls` describes it."""
    args = ", ".join(_unpack_argument(*each) for each in enumerate(call.arguments))
    body = f"{call.callee}({args})"
    if call.result is not None:
        result = spell_scalar(call.result)
        body = f"::cotile::set_call_result<{result}>(cotile_frame, {body})"
    head = f"COTILE_THUNK const char* {call.symbol}(::cotile::Frame* cotile_frame)"
    run = f"::cotile::run_call(cotile_frame, [&] {{ {body}; }})"
    text = f'{head} __asm__("{call.symbol}"); {head} {{ return {run}; }}'
    return f"#ifndef __HIP__\n{_at(call.location, text)}\n#endif"


def _unpack_argument(position: int, argument: CallArgument) -> str:
    fetch = (
        f"::cotile::call_argument<{_spell_type(argument)}>(cotile_frame, {position})"
    )
    return _spell_argument(argument, fetch)


def _spell_type(argument: CallArgument) -> str:
    if argument.elem is None:
        return "void*"
    return spell_scalar(argument.elem) + "*" * argument.pointer


def _spell_argument(argument: CallArgument, value: str) -> str:
    value = "nullptr" if argument.elem is None else value
    return f"({argument.cast}){value}" if argument.cast else value


def _write_device_thunk(call: CallSite) -> str:
    """A C function of scalars and pointers, in which a narrow float is its bits."""
    params, args = [], []
    for position, argument in enumerate(call.arguments):
        type, name = _spell_type(argument), f"cotile_{position}"
        params.append(f"::cotile::Passed<{type}> {name}")
        args.append(_spell_argument(argument, f"::cotile::pun<{type}>({name})"))
    result, body = "void", f"{call.callee}({', '.join(args)})"
    if call.result is not None:
        type = spell_scalar(call.result)
        result = f"::cotile::Passed<{type}>"
        body = f"return ::cotile::pun<{result}>({type}({body}))"
    text = f'extern "C" __device__ {result} {call.symbol}({", ".join(params)})'
    thunk = _at(call.location, f"{text} {{ {body}; }}")
    return f"#ifdef COTILE_DEVICE_THUNKS\n{thunk}\n#endif"
