"""A kernel that has been compiled for an NVIDIA GPU."""

from __future__ import annotations

from dataclasses import dataclass

from ...arch.nvidia import NvidiaTarget
from ...backends.nvidia.toolchain import INSTALL_HINT, Usage
from ...diagnostics import CompileError, Diagnostic
from ..cpu.launcher import CpuCode
from ..gpu.code import Executable, Image
from ..gpu.vendors import NVIDIA
from ..targets import Code, Stage


@dataclass(frozen=True)
class CudaCode(Code):
    """`binary` is the cubin. It, `usage` and `warnings` are empty without `ptxas`.

    It is `synchronous` unless all its launches are marked `.async`.
    """

    gpu: NvidiaTarget
    ptx: str
    usage: dict[str, Usage]
    warnings: tuple[str, ...]
    host: CpuCode
    synchronous: bool

    @property
    def links_calls(self) -> bool:
        return True

    def machine_code(self) -> bytes:
        if not self.binary:
            message = "a cubin needs ptxas, which is not on this machine"
            raise CompileError(Diagnostic("no-toolkit", message, hint=INSTALL_HINT))
        return self.binary

    def text(self, stage: Stage) -> str | None:
        return self.ptx if stage == "asm" else None

    def executable(self) -> Executable:
        gpu = self.gpu
        image = Image(gpu.name, self.binary, self.ptx, gpu.capability, gpu.is_exact)
        return Executable(NVIDIA, image, self.host, self.synchronous)
