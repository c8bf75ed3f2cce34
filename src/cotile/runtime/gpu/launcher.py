"""Calling a GPU kernel's native entry from Python."""

from __future__ import annotations

import ctypes
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from ...backends.cpu.abi import CALL, ENTRY
from ...backends.gpu.host.abi import REQUEST
from ...diagnostics import Diagnostic
from ...ir import KernelDef, TensorType
from ..cpu.fastcall import Fastcall, make_fastcall, notice_torch
from ..cpu.launcher import (
    ENTRY_TYPE,
    flush_output,
    link_kernel,
    take_result,
    tell,
)
from ..cpu.reports import take_reports
from ..tensors import export_result
from .arguments import Arguments
from .code import Executable, PackedImage
from .driver import Driver, host_library


def _allocate_result(request: int, size: int) -> int:
    owner: Any = ctypes.py_object.from_address(request + REQUEST.offset("owner"))
    arguments: Arguments = owner.value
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
        arguments = Arguments(self._driver, self._code.vendor)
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
        self, arguments: Arguments, args: Sequence[object]
    ) -> tuple[bytes, list[Diagnostic | BaseException]]:
        """Take any kind of argument. Gives the `CALL`, and the driver's findings."""
        notice_torch()
        packed = arguments.pack_all(self._kernel, self._code.host.written, args)
        packed.append(self._request_for(arguments))
        call = ctypes.create_string_buffer(CALL.size)
        findings = self._driver.run(partial(self._enter, call, b"".join(packed)))
        return call.raw, findings

    def request(self, **fields: int) -> bytes:
        """A `REQUEST` for this kernel, which is valid while this object lives."""
        image = self._image.address
        return REQUEST.pack(driver=self._driver.table, image=image, **fields)

    def _request_for(self, arguments: Arguments) -> bytes:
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
        self, call: bytes, arguments: Arguments, args: Sequence[object]
    ) -> object:
        type, framework = self._kernel.result_type, arguments.framework
        if framework and isinstance(type, TensorType):
            tensor = arguments.result_at(call[CALL.offset("result") :], type)
            if tensor is not None:
                return tensor
        result = take_result(call, self._kernel)
        if not isinstance(result, np.ndarray):
            return result
        return (
            framework.upload(result)
            if framework
            else export_result(result, self._kernel, args)
        )
