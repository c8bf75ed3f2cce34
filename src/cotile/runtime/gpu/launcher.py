"""Calling a GPU kernel's native entry from Python."""

from __future__ import annotations

import ctypes
import struct
from collections.abc import Sequence
from functools import partial
from math import prod
from typing import Any

import numpy as np

from ...backends.cpu.abi import ARG, CALL, ENTRY, dtype_number
from ...backends.gpu.host.abi import REQUEST
from ...diagnostics import Diagnostic
from ...ir import STREAM, KernelDef, TensorType, Type
from ...ir.arithmetic import dtype_of
from ...ir.types import MAX_RANK
from ..cpu.fastcall import Fastcall, make_fastcall, notice_torch
from ..cpu.launcher import (
    ENTRY_TYPE,
    flush_output,
    link_kernel,
    pack_argument,
    take_result,
    tell,
)
from ..cpu.reports import take_reports
from ..tensors import element_type, export_result
from ..tensors.arguments import bind_value, refuse
from ..tensors.memory import Description, Unusable
from .code import Executable, PackedImage
from .driver import Driver, host_library
from .frameworks import Framework, framework_of, stream_handle, vendor_of
from .vendors import Vendor

_TENSOR_ARG = struct.Struct(f"Qiiq{2 * MAX_RANK}q")
_PADDING = (0,) * MAX_RANK


def _other_vendor(given: Vendor, wanted: Vendor) -> Unusable:
    problem = (
        f"is a {given.platform} tensor on an {given.name} GPU, "
        f"but the kernel is compiled for an {wanted.name} GPU"
    )
    hint = f"compile for an {given.name} target, or copy the tensor to the CPU"
    return Unusable("argument-device", problem, hint)


class _Arguments:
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
        size = dtype.itemsize
        return _TENSOR_ARG.pack(
            *(address, dtype_number(element_type(dtype)), len(shape), read_only),
            *(*shape, *_PADDING)[:MAX_RANK],
            *(*[stride * size for stride in strides], *_PADDING)[:MAX_RANK],
        )

    def allocate_result(self, size: int) -> int:
        assert self.framework is not None
        try:
            memory, address = self.framework.allocate(size)
        except (MemoryError, RuntimeError):
            return 0
        self.results[address] = memory
        return address


def _allocate_result(request: int, size: int) -> int:
    owner: Any = ctypes.py_object.from_address(request + REQUEST.offset("owner"))
    arguments: _Arguments = owner.value
    return arguments.allocate_result(size)


_CALLBACK = ctypes.CFUNCTYPE(*[ctypes.c_uint64] * 3)(_allocate_result)
_ALLOCATE_RESULT = ctypes.cast(_CALLBACK, ctypes.c_void_p).value or 0


class GpuLauncher:
    """A kernel on one driver. Its device code is loaded when a GPU first runs it."""

    def __init__(self, kernel: KernelDef, code: Executable, driver: Driver) -> None:
        self._kernel, self._code, self._driver = kernel, code, driver
        self.loaded = link_kernel(code.host, host_library().symbols)
        self._enter = ENTRY_TYPE(self.loaded.address(ENTRY))
        self._image = PackedImage(code.image)
        self._plain_request = ctypes.create_string_buffer(self.request())
        self._fastcall: Fastcall = lambda args: False
        has_tensors = any(isinstance(p.type, TensorType) for p in kernel.params)
        allocates = isinstance(kernel.result_type, TensorType)
        if driver.is_native and has_tensors and not allocates:
            request = ctypes.addressof(self._plain_request)
            entry = self.loaded.address(ENTRY)
            self._fastcall = make_fastcall(
                kernel, code.host.written, entry, request, code.vendor.devices[0]
            )

    def launch(self, args: tuple[object, ...]) -> object:
        if self._code.host.prints:
            flush_output()
        call = self._fastcall(args)
        if call is None:
            return None
        arguments = _Arguments(self._driver, self._code.vendor)
        findings: list[Diagnostic | BaseException] = []
        if not isinstance(call, bytes):
            call, findings = self._call_slowly(arguments, args)
        result = self._result(call, arguments, args)
        reports = take_reports(call, self._kernel, self._code.host.sites)
        tell(found for found in findings if isinstance(found, Diagnostic))
        for found in findings:
            if isinstance(found, BaseException):
                raise found
        tell(reports)
        return result

    def _call_slowly(
        self, arguments: _Arguments, args: Sequence[object]
    ) -> tuple[bytes, list[Diagnostic | BaseException]]:
        """Take any kind of argument. Gives the `CALL`, and the driver's findings."""
        notice_torch()
        packed = []
        uses = zip(self._kernel.params, self._code.host.written, strict=True)
        for (param, written), value in zip(uses, args, strict=True):
            try:
                packed.append(arguments.pack(value, param.type, written))
            except Unusable as reason:
                raise refuse(param, reason) from None
        packed.append(self._request_for(arguments))
        call = ctypes.create_string_buffer(CALL.size)
        findings = self._driver.run(partial(self._enter, call, b"".join(packed)))
        return call.raw, findings

    def request(self, **fields: int) -> bytes:
        """A `REQUEST` for this kernel, which is valid while this object lives."""
        image = self._image.address
        return REQUEST.pack(driver=self._driver.table, image=image, **fields)

    def _request_for(self, arguments: _Arguments) -> bytes:
        framework = arguments.framework
        if framework is None:
            return self.request(waits=self._code.synchronous)
        return self.request(
            stream=framework.stream,
            waits=framework.waits,
            allocate_result=_ALLOCATE_RESULT if framework.allocates else 0,
            owner=id(arguments),
            device=framework.device + 1,
        )

    def _result(
        self, call: bytes, arguments: _Arguments, args: Sequence[object]
    ) -> object:
        type, framework = self._kernel.result_type, arguments.framework
        if framework and isinstance(type, TensorType):
            arg = call[CALL.offset("result") :]
            memory = arguments.results.get(*ARG.unpack(arg, "data"))
            if memory is not None:
                shape = ARG.unpack(arg, "extents")[: type.rank]
                return framework.reinterpret(memory, dtype_of(type.elem), shape)
        result = take_result(call, self._kernel)
        if not isinstance(result, np.ndarray):
            return result
        return (
            framework.upload(result)
            if framework
            else export_result(result, self._kernel, args)
        )
