"""The pass itself: host code is copied, and each launch goes to `launch.py`."""

from __future__ import annotations

from ....analysis.nesting import Nesting
from ....ir import KernelDef, Op, remove_dead
from ....ir.types import FUTURE
from .prepare import prepare

_CONCURRENT = frozenset(("barrier", "converge", "event", "call"))
_PREPARED = frozenset(("fence", "await", "registers", "exit", "no_future"))


def sequentialise(kernel: KernelDef) -> KernelDef:
    """`kernel` with no level but the block, and with no synchronisation.

    Levels become loops or `cpu.fibers`. Afterwards an `alloc` is plain storage, a
    collective is a plain op, and a bare `return` ends a block or a fiber. A kernel
    that is already so is returned as it is.
    """
    concurrent = untidy = False
    for op in kernel.body.walk():
        concurrent |= _is_concurrent(op)
        untidy |= op.name in _PREPARED or (
            op.result is not None and op.result.type is FUTURE
        )
    if concurrent or untidy:
        kernel = remove_dead(prepare(kernel))
    if not concurrent:
        return kernel
    from .host import HostWriter

    return remove_dead(HostWriter(kernel).run())


def _may_spin(launch: Op) -> bool:
    if not any(op.name == "loop" for op in launch.walk()):
        return False
    from ....analysis.spins import find_spins

    return bool(find_spins(Nesting(launch)))


def _is_concurrent(op: Op) -> bool:
    if op.name == "parallel":
        joined = op.number("cluster") > 1 or bool(op.attrs["cooperative"])
        return joined or op.text("level") != "block" or _may_spin(op)
    return op.name in _CONCURRENT or (op.name == "copy" and bool(op.attrs["multicast"]))
