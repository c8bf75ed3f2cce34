"""A lane kernel as a device function with the author's parameters, and its launch."""

from __future__ import annotations

import math
import re
from dataclasses import replace
from typing import cast

from ...ir import I1, U8, KernelDef, Op, PtrType, Type, Value, VarType
from ...ir.types import SmemType
from ...passes.lanes.host import Host
from ...passes.lanes.origins import Origins
from . import ops as _ops  # noqa: F401  (registers the declarations)
from .memory import round_up
from .prepare import Unroller
from .refusal import refusal
from .swizzle import CHUNK


def symbol_of(kernel: KernelDef) -> str:
    """The kernel's own name, if that is a C identifier."""
    plain = re.sub(r"\W", "_", kernel.name, flags=re.ASCII)
    return plain if re.match(r"[A-Za-z]|_.", plain) else f"cotile_{plain}"


class DeviceWriter(Unroller):
    """Lays out the shared arrays. Any other lane op is left to a vendor's subclass.

    `block` is the one that the kernel states, and `capacity` the bytes that `gpu` has.
    """

    def __init__(
        self, kernel: KernelDef, block: tuple[int, ...] | None, gpu: str, capacity: int
    ) -> None:
        super().__init__(kernel, reuse=False)
        self.block = block
        self.offsets: dict[Op, int] = {}
        self.shared_bytes = 0
        for op in kernel.body.walk():
            if op.name == "smem_alloc":
                self.offsets[op] = self.shared_bytes
                self.shared_bytes += round_up(_bytes_of(op), CHUNK)
        if self.shared_bytes > capacity:
            raise refusal(
                max(self.offsets, key=_bytes_of),
                f"a block needs {self.shared_bytes} bytes of shared memory (LDS), and "
                f"{gpu} has {capacity}",
                "use smaller tiles or fewer stages",
            )
        self._declare()

    def _declare(self) -> None:
        function = self.b.kernel
        function.name = symbol_of(self.source)
        function.attrs.pop("wave_size", None)
        function.attrs["exported"] = True
        most = math.prod(self.block or [self.source.max_workgroup_size])
        function.attrs["max_workgroup_size"] = most
        if self.block == (most, 1, 1):
            function.attrs["threads"] = function.attrs.pop("max_workgroup_size")
        for position, param in enumerate(self.source.params):
            if cast(int, param.attrs.get("align", 0)) > CHUNK:
                # The host arranges no more, and no instruction needs more.
                attrs = {**param.attrs, "align": CHUNK}
                function.params[position] = replace(
                    function.params[position], attrs=attrs
                )
            elif param.type is I1:
                byte = Value(U8, name=param.name, builder=self.b)
                function.params[position] = replace(param, value=byte)
                self.values[param.value] = self.b.cast(byte, I1)

    def type(self, old: Type) -> Type:
        if isinstance(old, VarType):
            return VarType(self.type(old.content))
        return PtrType(old.elem, "shared") if isinstance(old, SmemType) else old

    def rewrite(self, op: Op) -> None:
        b = self.b
        if op.name == "smem_alloc":
            start = b.ptr_add(b.compute("shared_base"), self.offsets[op])
            self.values[op.value] = b.bitcast(start, self.type(op.value.type))
        elif op.name == "block_dim" and self.block:
            self.values[op.value] = b.const(
                self.block[op.number("axis")], op.value.type
            )
        else:
            super().rewrite(op)


def _bytes_of(alloc: Op) -> int:
    type = alloc.value.type
    assert isinstance(type, SmemType)
    return math.prod(type.shape) * type.elem.size


def _wide_roots(kernel: KernelDef, origins: Origins) -> set[Value]:
    """The pointers that the kernel may take to be more aligned than their elements."""
    wide = {p.value for p in kernel.params if p.attrs.get("align")}
    for op in kernel.body.walk():
        if op.name in ("bitcast", "amd.buffer", "amd.global_load_lds"):
            wide |= origins.of(op.groups[0][0])
        elif op.attrs.get("align"):
            wide |= origins.of(op.arg("ptr"))
    return wide


def emit_launch(host: Host, shared_bytes: int = 0) -> KernelDef:
    """Finish `host` with its launch, which asks for `shared_bytes` at run time."""
    kernel = host.lanes
    origins, params = Origins(kernel), [param.value for param in kernel.params]

    def positions(roots: set[Value]) -> tuple[int, ...]:
        return tuple(n for n, param in enumerate(params) if param in roots)

    host.b.emit(
        "gpu.launch",
        *(host.grid, host.block, host.b.index(shared_bytes), None, host.mapped(params)),
        kernel=symbol_of(kernel),
        written=positions(origins.written),
        aligned=positions(_wide_roots(kernel, origins)),
    )
    return host.b.kernel
