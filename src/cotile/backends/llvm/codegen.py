"""LLVM text to machine code, and machine code into this process."""

from __future__ import annotations

import os
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache

import llvmlite.binding as llvm

from ...arch.cpu import CpuTarget
from ...arch.nvidia import NvidiaTarget
from .machines import AMDGCN_OPTIONS, NVPTX_OPTIONS, nvptx_machine

_LIBRARY = "code"

# llvmlite takes its own lock around every call, a finaliser's too. A child that was
# forked while another thread held it would wait for ever, so a fork waits for it here.
_LLVMLITE_LOCK: threading.RLock = llvm.ffi.lib._lock._lock
os.register_at_fork(
    before=_LLVMLITE_LOCK.acquire,
    after_in_parent=_LLVMLITE_LOCK.release,
    after_in_child=_LLVMLITE_LOCK.release,
)


@cache
def _initialise() -> None:
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    llvm.initialize_native_asmparser()


def new_machine(cpu: CpuTarget) -> llvm.TargetMachine:
    _initialise()
    return llvm.Target.from_triple(cpu.triple).create_target_machine(
        cpu.llvm_cpu, cpu.llvm_features, opt=2, reloc="pic", codemodel="small"
    )


_machine = cache(new_machine)


def _optimise(module: llvm.ModuleRef, machine: llvm.TargetMachine) -> None:
    """Tidy what the printer leaves. Low IR arrives unrolled and vectorised."""
    with (
        llvm.create_pipeline_tuning_options(speed_level=1) as options,
        llvm.create_pass_builder(machine, options) as builder,
        llvm.create_new_module_pass_manager() as passes,
    ):
        passes.add_always_inliner_pass()
        passes.add_global_dead_code_eliminate_pass()
        passes.add_sroa_pass()
        passes.add_simplify_cfg_pass()
        passes.add_instruction_combine_pass()
        passes.add_simplify_cfg_pass()
        passes.run(module, builder)


@contextmanager
def optimised(text: str, machine: llvm.TargetMachine) -> Iterator[llvm.ModuleRef]:
    # A context of its own frees the module's types and constants along with it.
    with llvm.create_context() as context, llvm.parse_assembly(text, context) as module:
        module.data_layout = str(machine.target_data)
        module.verify()
        _optimise(module, machine)
        yield module


@cache
def _nvptx_machine(gpu: NvidiaTarget) -> llvm.TargetMachine:
    _initialise()
    for option in NVPTX_OPTIONS:
        llvm.set_option("cotile", option)
    return llvm.Target.from_triple(gpu.triple).create_target_machine(
        gpu.name, nvptx_machine(gpu).features, opt=2
    )


def compile_ptx(text: str, gpu: NvidiaTarget) -> str:
    machine = _nvptx_machine(gpu)
    with optimised(text, machine) as module:
        return str(machine.emit_assembly(module))


@cache
def _amdgcn_machine(triple: str, chip: str) -> llvm.TargetMachine:
    _initialise()
    for option in AMDGCN_OPTIONS:
        llvm.set_option("cotile", option)
    return llvm.Target.from_triple(triple).create_target_machine(
        chip, opt=2, reloc="pic", codemodel="small"
    )


def compile_amdgcn(text: str, triple: str, chip: str, *, assembly: bool) -> bytes:
    """An object file or its `assembly`. LLVM ends the process on what a chip lacks."""
    machine = _amdgcn_machine(triple, chip)
    with optimised(text, machine) as module:
        if assembly:
            return str(machine.emit_assembly(module)).encode()
        return bytes(machine.emit_object(module))


def compile_object(text: str, cpu: CpuTarget) -> bytes:
    """A position-independent object file. `cpu` need not be this machine's."""
    machine = _machine(cpu)
    with optimised(text, machine) as module:
        return bytes(machine.emit_object(module))


def compile_assembly(text: str, cpu: CpuTarget) -> str:
    """The code of `compile_object`, as assembly text."""
    machine = _machine(cpu)
    with optimised(text, machine) as module:
        return str(machine.emit_assembly(module))


class LoadedObject:
    """Machine code in this process. Its addresses are valid while this object lives."""

    def __init__(self, objects: Sequence[bytes], symbols: Mapping[str, int]) -> None:
        _initialise()
        library = llvm.JITLibraryBuilder().add_current_process()
        for code in objects:
            library.add_object_img(code)
        for name, address in symbols.items():
            library.import_symbol(name, address)
        self._jit = llvm.create_lljit_compiler(use_jit_link=True)
        self._trackers = [library.link(self._jit, _LIBRARY)]
        self._addresses: dict[str, int] = {}

    def address(self, name: str) -> int:
        """The address of an exported function. Code is linked at the first request."""
        if name not in self._addresses:
            try:
                found = self._jit.lookup(_LIBRARY, name)
            except RuntimeError as error:
                raise RuntimeError(f"cannot link '{name}': {error}") from None
            self._trackers.append(found)
            self._addresses[name] = found[name]
        return self._addresses[name]


def load_object(code: bytes, symbols: Mapping[str, int] | None = None) -> LoadedObject:
    """Load an object file, which may call `symbols` and the process's C libraries."""
    return LoadedObject([code], symbols or {})
