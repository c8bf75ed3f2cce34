"""Joins a kernel's LLVM module with that of the HIP functions that it calls."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields

import llvmlite.binding as llvm

from ...diagnostics import CompileError, Diagnostic
from ...ir import Op
from .codegen import DeviceModule
from .isolation import compile_in_child
from .support import check_linkable
from .toolchain import assemble


@dataclass(frozen=True, kw_only=True)
class LinkedModule(DeviceModule):
    """`text` is the LLVM module that holds the callees of `calls` too."""

    text: str
    calls: tuple[Op, ...]

    def llvm(self) -> str:
        return self.text

    def object(self) -> bytes:
        if " asm " not in self.text:
            return self._compile(assembly=False)
        return assemble(self.asm(), self.gpu.name, [("", self.calls[0].loc)])

    def _compile(self, *, assembly: bool) -> bytes:
        chip = self.gpu.name
        return compile_in_child(self.text, chip, self.foreign, assembly=assembly)


def _unreadable(error: RuntimeError, call: Op) -> CompileError:
    version = llvm.llvm_version_info[0]
    message = f"cannot link the C++ of this call: {str(error).strip()}"
    hint = f"name a clang of version {version} or older in HIPCXX"
    return CompileError(Diagnostic("amd-llvm", message, call.loc, hint))


def _keep_private(module: llvm.ModuleRef, entries: set[str]) -> None:
    """All else can then be inlined, and goes if the kernel does not reach it."""
    for value in (*module.functions, *module.global_variables):
        own = value.name in entries or value.name.startswith("llvm.")
        if not own and not value.is_declaration:
            value.visibility, value.linkage = "default", "internal"


def link_calls(
    device: DeviceModule, bitcode: bytes, calls: Sequence[Op]
) -> LinkedModule:
    """`bitcode` defines the symbol of each of the tile ops `calls`."""
    symbols = {call.text("symbol") for call in calls}
    for op in device.foreign:
        if op.attrs.get("name") not in symbols:
            check_linkable(op, device.gpu)
    with llvm.create_context() as context:
        try:
            library = llvm.parse_bitcode(bitcode, context)
        except RuntimeError as error:
            raise _unreadable(error, calls[0]) from None
        with llvm.parse_assembly(device.llvm(), context) as module:
            module.data_layout = library.data_layout
            module.link_in(library)
            for symbol in symbols:
                module.get_function(symbol).add_function_attribute("alwaysinline")
            _keep_private(module, {function.name for function in device.functions})
            text = str(module)
    known = {field.name: getattr(device, field.name) for field in fields(device)}
    return LinkedModule(**known, text=text, calls=tuple(calls))
