"""Finding ROCm's headers, and a clang that compiles HIP against them."""

from __future__ import annotations

import os
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from ...arch import AMD_GPUS
from ...diagnostics import Diagnostic, Location
from .source import HostSource

ROCM_HINT = (
    "install ROCm with its headers and name it in ROCM_PATH, and its clang++ in HIPCXX "
    "if that lies elsewhere; `emulate=True` and `cotile run --emulate` need neither"
)

# A distribution puts ROCm under /usr.
_USUAL_HOMES = ("/opt/rocm", "/usr")


class Rocm(NamedTuple):
    home: Path
    clang: str

    @property
    def compile_flags(self) -> list[str]:
        # Searching /usr/include early would break the C++ library's own headers.
        return [f"--rocm-path={self.home}", "-idirafter", str(self.home / "include")]

    @property
    def link_flags(self) -> list[str]:
        folder = self.home / "lib"
        return ["-x", "none", f"-L{folder}", f"-Wl,-rpath,{folder}", "-lamdhip64"]


def find_rocm() -> Rocm | None:
    from ...backends.amd.toolchain import find_program

    homes = map(Path, filter(None, (os.environ.get("ROCM_PATH"), *_USUAL_HOMES)))
    home = next((h for h in homes if (h / "include/hip/hip_runtime.h").is_file()), None)
    clang = home and find_program("HIPCXX", ["clang++"])
    return Rocm(home.absolute(), clang) if home and clang else None


def against_rocm(source: HostSource) -> tuple[HostSource, list[Diagnostic]]:
    """A host for an AMD GPU as ROCm builds it, or as it is with a warning.

    A host for any other target stays as it is.
    """
    if source.target not in AMD_GPUS:
        return source, []
    if find_rocm():
        return replace(source, arch=source.target, thunks=()), []
    message = (
        "without ROCm's headers and a clang, the host gets the stand-in for HIP: "
        "its device memory is the host's, and each call copies it to the GPU and back"
    )
    location = Location(source.name)
    return source, [Diagnostic("no-rocm", message, location, ROCM_HINT, "warning")]
