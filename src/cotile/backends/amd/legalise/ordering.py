"""Barriers, fences, waits for memory, and hints to the scheduler."""

from __future__ import annotations

from ....ir import I16, IRBuilder, Op
from .emitter import AmdEmitter

_FENCE_SCOPES = {"group": "wavefront", "group4": "workgroup", "block": "workgroup"}

# Where `s_waitcnt` keeps each counter: the first bit and the width of each part.
_GFX9 = {"vmcnt": ((0, 4), (14, 2)), "expcnt": ((4, 3),), "lgkmcnt": ((8, 4),)}
_GFX10 = {**_GFX9, "lgkmcnt": ((8, 6),)}
_GFX11 = {"vmcnt": ((10, 6),), "expcnt": ((0, 3),), "lgkmcnt": ((4, 6),)}
# RDNA 4 has an instruction for each of more counters. These are their limits.
_GFX12 = {
    "vmcnt": {"loadcnt": 63, "storecnt": 63},
    "expcnt": {"expcnt": 7},
    "lgkmcnt": {"dscnt": 63, "kmcnt": 31},
}

# The intrinsic of each op whose attributes are its arguments.
HINTS = {
    "amd.sched_barrier": "sched.barrier",
    "amd.sched_group_barrier": "sched.group.barrier",
    "amd.iglp_opt": "iglp.opt",
    "amd.sleep": "s.sleep",
}


def _fence(b: IRBuilder, order: str, scope: str) -> None:
    b.emit("llvm.fence", order=order, scope=scope)


def _wait(e: AmdEmitter, **counts: int) -> None:
    """No more can be in flight than a counter holds, so a larger count is no limit."""
    gpu = e.gpu
    if (gpu.family, gpu.generation) == ("rdna", 4):
        for counter, count in counts.items():
            for name, most in _GFX12[counter].items():
                e.do(f"s.wait.{name}", e.b.const(min(count, most), I16))
        return
    fields = (
        _GFX9 if gpu.family == "cdna" else _GFX10 if gpu.generation == 2 else _GFX11
    )
    word = 0
    for counter, parts in fields.items():
        most = (1 << sum(width for _, width in parts)) - 1
        count = min(counts.get(counter, most), most)
        for first, width in parts:
            word |= count % (1 << width) << first
            count >>= width
    e.do("s.waitcnt", word)
    if gpu.family == "rdna" and counts.get("vmcnt") == 0:
        # Stores have a counter of their own here, for which LLVM has no intrinsic.
        _fence(e.b, "release", "workgroup")


def waitcnt(e: AmdEmitter, op: Op) -> None:
    if counts := {name: op.number(name) for name in _GFX9 if op.number(name) >= 0}:
        _wait(e, **counts)


def land_direct_loads(e: AmdEmitter) -> None:
    _wait(e, vmcnt=0)


def acquires(op: Op) -> bool:
    """Whether later loads must see what other waves have stored."""
    if op.name in ("barrier", "fence"):
        return op.text("scope") != "group"
    is_atomic = op.name == "ptr_atomic" or (
        op.name == "ptr_load" and op.attrs["atomic"]
    )
    return bool(is_atomic) and op.text("ordering") not in ("monotonic", "release")


def end_scalar_loads(e: AmdEmitter) -> None:
    """Keep later loads out of the scalar cache, which does not see a wave's stores.

    LLVM uses that cache unless a store comes earlier on the load's own path, whatever
    fences do. It takes any wait for a store, even this one, which waits for nothing.
    """
    _wait(e, expcnt=_GFX12["expcnt"]["expcnt"])


def _between_fences(e: AmdEmitter, intrinsic: str, scope: str) -> None:
    _fence(e.b, "release", scope)
    e.do(intrinsic)
    _fence(e.b, "acquire", scope)


def barrier(e: AmdEmitter, op: Op) -> None:
    """LLVM writes `s.barrier` as RDNA 4's signal and wait."""
    if op.text("scope") == "group":
        _between_fences(e, "wave.barrier", "wavefront")
    else:
        _between_fences(e, "s.barrier", "workgroup")


def light_barrier(e: AmdEmitter, op: Op) -> None:
    """A work-group's fence would wait for direct loads, even one limited to LDS.

    A wave's fence is no instruction, and only keeps LLVM from moving accesses across.
    """
    if not op.attrs["lds"]:
        e.do("s.barrier")
        return
    _fence(e.b, "release", "wavefront")
    if (e.gpu.family, e.gpu.generation) == ("rdna", 4):
        e.do("s.wait.dscnt", e.b.const(0, I16))
    else:
        _wait(e, lgkmcnt=0)
    e.do("s.barrier")
    _fence(e.b, "acquire", "wavefront")


def fence(e: AmdEmitter, op: Op) -> None:
    _fence(e.b, "seq_cst", _FENCE_SCOPES.get(op.text("scope"), "agent"))


def hint(e: AmdEmitter, op: Op) -> None:
    e.do(HINTS[op.name], *map(op.number, op.definition.attrs))


def setprio(e: AmdEmitter, op: Op) -> None:
    e.do("s.setprio", e.b.const(op.number("level"), I16))
