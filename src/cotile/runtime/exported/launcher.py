"""Calling a kernel of an export from Python."""

from __future__ import annotations

import ctypes
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ...backends.cpu.abi import ARG
from ...backends.gpu.host.abi import DEFAULT_STREAM
from ...diagnostics import Diagnostic
from ...ir import KernelDef, TensorType
from ..cpu.launcher import flush_output, pack_argument, read_result, tell
from ..gpu.arguments import Arguments
from ..gpu.driver import Driver
from ..gpu.frameworks import vendor_of
from ..gpu.vendors import AMD, NVIDIA, Vendor
from ..tensors import bind_arguments, export_result
from .library import ALLOCATE, REPORT, Library, Options

_VENDORS = {vendor.api: vendor for vendor in (NVIDIA, AMD)}


class _Context:
    """What the library's callbacks reach during one call."""

    def __init__(self) -> None:
        self.reports: list[Diagnostic] = []
        self.arguments: Arguments | None = None


def _hear(report: Any, context: _Context) -> None:
    context.reports.append(report.contents.diagnostic())


def _allocate(size: int, context: _Context) -> int:
    assert context.arguments is not None
    return context.arguments.allocate_result(size)


_HEAR, _ALLOCATE = REPORT(_hear), ALLOCATE(_allocate)


class ExportLauncher:
    """The kernel at `position`. A `cotile_value` has the layout of an `ARG`.

    Without a `target`, a call runs where its tensors lie, if the library can.
    """

    def __init__(
        self,
        library: Library,
        position: int,
        kernel: KernelDef,
        written: Sequence[bool],
        variants: Mapping[str, str],
        target: str | None,
    ) -> None:
        self._library, self._position, self._kernel = library, position, kernel
        self._written, self._target = written, target
        families = [variants.get(target, target)] if target else variants.values()
        self._vendors = [vendor for api, vendor in _VENDORS.items() if api in families]
        self._has_cpu = "cpu" in families

    def _place(self, args: Sequence[object]) -> tuple[Vendor | None, str | None]:
        """The maker of the GPU that takes these arguments, and the option `target`."""
        if self._vendors:
            found = next(filter(None, map(vendor_of, args)), None)
            if found is not None:
                vendor = found if found in self._vendors else self._vendors[0]
                return vendor, self._target or vendor.api
        return None if self._has_cpu else self._vendors[0], self._target

    def launch(self, args: tuple[object, ...]) -> object:
        kernel, context = self._kernel, _Context()
        vendor, target = self._place(args)
        options = Options(target and target.encode(), report=_HEAR, context=id(context))
        if vendor is None:
            bound = bind_arguments(kernel, args, self._written)
            types = [param.type for param in kernel.params]
            packed = list(map(pack_argument, bound, types))
        else:
            context.arguments = Arguments(Driver(0), vendor)
            packed = context.arguments.pack_all(kernel, self._written, args)
            if framework := context.arguments.framework:
                options.stream = framework.stream or DEFAULT_STREAM
                options.wait, options.gpu = framework.waits, framework.device + 1
                if framework.allocates:
                    options.allocate = _ALLOCATE
        flush_output()
        value = ctypes.create_string_buffer(ARG.size)
        failed = self._library.call(
            self._position, b"".join(packed), len(packed), value, options
        )
        result = None if failed else self._result(value.raw, context.arguments, args)
        tell(context.reports)
        return result

    def _result(
        self, value: bytes, arguments: Arguments | None, args: Sequence[object]
    ) -> object:
        type = self._kernel.result_type
        if type is None:
            return None
        if arguments and isinstance(type, TensorType):
            tensor = arguments.result_at(value, type)
            if tensor is not None:
                return tensor
        result = read_result(value, type, self._library.free)
        if not isinstance(result, np.ndarray):
            return result
        if arguments and arguments.framework:
            return arguments.framework.upload(result)
        return export_result(result, self._kernel, args)
