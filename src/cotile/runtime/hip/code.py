"""A kernel that has been compiled for an AMD GPU."""

from __future__ import annotations

from dataclasses import dataclass, fields
from functools import cached_property
from typing import TYPE_CHECKING

from ...arch import ArchTarget, CpuTarget
from ...ir import KernelDef
from .. import cache
from ..cpu.launcher import CpuCode
from ..cpu.library import code_identity
from ..gpu.code import Executable, Image
from ..gpu.vendors import AMD
from ..host import HostSource
from ..targets import Code, Stage

if TYPE_CHECKING:
    from ...backends.resources import Report
    from .stages import Stages


@dataclass(frozen=True)
class HipCode(Code):
    """`binary` is the HSACO, or empty where it is left until it is asked for.

    The host code, which `cpu` runs, is always left until then. The kernel is
    `synchronous` unless all its launches are marked `.async`. If it was compiled to be
    `emulated`, the C++ that it calls runs on the CPU.
    """

    kernel: KernelDef
    gpu: ArchTarget
    cpu: CpuTarget
    cpp: HostSource | None
    synchronous: bool
    emulated: bool

    def __getstate__(self) -> dict[str, object]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @classmethod
    def of(cls, stages: Stages, binary: bytes, *, emulated: bool = False) -> HipCode:
        source = stages.kernel, stages.gpu, stages.cpu, stages.cpp
        code = cls(binary, stages.written, *source, stages.synchronous, emulated)
        vars(code)["stages"] = stages
        return code

    @cached_property
    def stages(self) -> Stages:
        """They are not stored, so code from the cache is lowered again for them."""
        from .stages import Stages

        return Stages(self.kernel, self.gpu, self.cpu, self.cpp)

    @cached_property
    def host(self) -> CpuCode:
        from ...ir import to_text

        text = to_text(self.kernel, locations=True)
        key = cache.make_key("host", self.gpu.name, code_identity(self.cpu), text)
        return cache.remember(key, CpuCode, lambda: self.stages.host_code())

    @cached_property
    def _linked(self) -> bytes:
        from ...backends.amd.toolchain import link

        return link(self.stages.object)

    @property
    def links_calls(self) -> bool:
        return not self.emulated

    def machine_code(self) -> bytes:
        return self.binary or self._linked

    def text(self, stage: Stage) -> str:
        return self.stages.text(stage)

    def report(self) -> Report:
        return self.stages.report()

    def executable(self, *, emulated: bool = False) -> Executable:
        """The emulator takes the functions of `stages`, and so no machine code."""
        image = Image(self.gpu.name, b"" if emulated else self.machine_code())
        return Executable(AMD, image, self.host, self.synchronous)
