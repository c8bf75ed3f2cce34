"""A kernel that has been compiled for a GPU, as launching needs it."""

from __future__ import annotations

import ctypes
from typing import NamedTuple

from ...backends.gpu.host.abi import IMAGE
from ..cpu.launcher import CpuCode
from .vendors import Vendor


class Image(NamedTuple):
    """The contents of an `IMAGE`."""

    target: str
    binary: bytes = b""
    text: str = ""
    chip: int = 0
    exact: bool = True


class PackedImage:
    """An `IMAGE` in memory. Its `address` is valid while this object lives."""

    def __init__(self, image: Image) -> None:
        contents = {
            "binary": image.binary,
            "text": image.text.encode(errors="replace"),
            "target": image.target.encode(),
        }
        self._parts = {
            n: ctypes.create_string_buffer(c) for n, c in contents.items() if c
        }
        self._header = ctypes.create_string_buffer(
            IMAGE.pack(
                **{name: ctypes.addressof(part) for name, part in self._parts.items()},
                chip=image.chip,
                exact=image.exact,
            )
        )
        self.address = ctypes.addressof(self._header)


class Executable(NamedTuple):
    """It is `synchronous` unless all its launches are marked `.async`."""

    vendor: Vendor
    image: Image
    host: CpuCode
    synchronous: bool
