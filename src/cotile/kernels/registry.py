"""What every family of kernels answers in the same way."""

from __future__ import annotations

import sys
from collections.abc import Callable

_Check = Callable[..., tuple[bool, str]]


def is_valid_spec(spec: object, arch: str | None = None) -> tuple[bool, str]:
    """Whether `spec` can be built for `arch`, and if not, why and what to change.

    `arch` defaults to that of the family's `build_*`: gfx950 for AMD's GEMMs, else cpu.
    A family joins by having an `is_valid_spec(spec, arch)` of its own in the module
    that defines its spec, or in a package around that.
    """
    check = _check_of(type(spec))
    if check is None:
        kind = type(spec).__name__
        return False, f"{kind} is not the spec of a kernel, such as MfmaGemmSpec"
    return check(spec) if arch is None else check(spec, arch)


def _check_of(kind: type) -> _Check | None:
    """Bases come first: the module of a subclass may import any family's check."""
    for base in reversed(kind.__mro__):
        home = base.__module__
        while home:
            check: _Check | None = getattr(sys.modules.get(home), "is_valid_spec", None)
            if check is not None and check is not is_valid_spec:
                return check
            home = home.rpartition(".")[0]
    return None
