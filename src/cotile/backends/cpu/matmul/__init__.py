"""`mma` on a CPU: packed panels under a register-blocked microkernel."""

from ....ir import KernelDef, remove_dead
from ....passes.fusion import fuse_depth_loops
from ....passes.relays import forward_copies
from .absorption import absorb_moves
from .driver import Operands, emit_mma
from .reuse import NO_REUSE, Reuse, plan_reuse
from .shapes import choose_shape

__all__ = [
    "NO_REUSE",
    "Operands",
    "Reuse",
    "choose_shape",
    "emit_mma",
    "plan_reuse",
    "prepare_products",
]


def prepare_products(kernel: KernelDef) -> KernelDef:
    """Make each `mma` of a sequential kernel a `cpu.mma` that does all it can."""
    if not any(op.name == "mma" for op in kernel.body.walk()):
        return kernel
    # A loop fuses once its copies are gone, and a fill or a store is next to an `mma`
    # once the loop is.
    kernel = forward_copies(kernel, ("shared", "local", "frag"), ("mma",))
    return remove_dead(absorb_moves(fuse_depth_loops(kernel, any_trips=True)))
