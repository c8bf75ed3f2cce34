"""The arguments of a GPU kernel, from Python's values."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from typing import Any

from ...backends.cpu.abi import ARG
from ...ir import STREAM, KernelDef, TensorType, Type
from ...ir.arithmetic import dtype_of
from ..cpu.launcher import (
    pack_argument,
    pack_tensor,
)
from ..tensors.arguments import bind_value, refuse
from ..tensors.memory import Description, Unusable
from .driver import Driver
from .frameworks import Framework, framework_of, stream_handle, vendor_of
from .vendors import Vendor


def _other_vendor(given: Vendor, wanted: Vendor) -> Unusable:
    problem = (
        f"is a {given.platform} tensor on an {given.name} GPU, "
        f"but the kernel is compiled for an {wanted.name} GPU"
    )
    hint = f"compile for an {given.name} target, or copy the tensor to the CPU"
    return Unusable("argument-device", problem, hint)


class Arguments:
    """One call's `ARG`s, and all that they point to."""

    def __init__(self, driver: Driver, vendor: Vendor) -> None:
        self.driver, self.vendor = driver, vendor
        self.framework: Framework | None = None
        self.owners: list[object] = []
        self.results: dict[int, Any] = {}

    def pack(self, value: object, type: Type, written: bool) -> bytes:
        if type is STREAM:
            return ARG.pack(data=stream_handle(value))
        if isinstance(type, TensorType) and (vendor := vendor_of(value)):
            if vendor != self.vendor:
                raise _other_vendor(vendor, self.vendor)
            self.framework = self.framework or framework_of(value, vendor)
            return self._pack_tensor(self.framework.describe(value, written=written))
        array = bind_value(value, type, written)
        self.owners.append(array)
        return pack_argument(array, type)

    def _pack_tensor(self, tensor: Description) -> bytes:
        owner, address, dtype, shape, strides, read_only = tensor
        self.owners.append(owner)
        if 0 not in shape and not address:
            raise Unusable(
                "argument-type", "has no memory", "pass a tensor that has data"
            )
        if 0 not in shape and not self.driver.holds(address):
            problem = "is on a GPU, but the kernel is emulated"
            raise Unusable("argument-device", problem, "copy it to the CPU")
        if strides is None:
            strides = [prod(shape[axis + 1 :]) for axis in range(len(shape))]
        byte_strides = [stride * dtype.itemsize for stride in strides]
        return pack_tensor(address, dtype, shape, byte_strides, read_only)

    def allocate_result(self, size: int) -> int:
        assert self.framework is not None
        try:
            memory, address = self.framework.allocate(size)
        except (MemoryError, RuntimeError):
            return 0
        self.results[address] = memory
        return address

    def pack_all(
        self, kernel: KernelDef, written: Sequence[bool], args: Sequence[object]
    ) -> list[bytes]:
        """Raises `LaunchError`."""
        packed = []
        for param, is_written, value in zip(kernel.params, written, args, strict=True):
            try:
                packed.append(self.pack(value, param.type, is_written))
            except Unusable as reason:
                raise refuse(param, reason) from None
        return packed

    def result_at(self, arg: bytes, type: TensorType) -> object:
        """The returned `ARG` as a tensor, if `allocate_result` gave its memory."""
        memory = self.results.get(*ARG.unpack(arg, "data"))
        if memory is None or self.framework is None:
            return None
        shape = ARG.unpack(arg, "extents")[: type.rank]
        return self.framework.reinterpret(memory, dtype_of(type.elem), shape)
