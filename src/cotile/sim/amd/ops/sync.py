"""Fences, waits, barriers and hints."""

from __future__ import annotations

import numpy as np

from ....ir import Op, as_int
from ...assembler import Label
from ...detect import Waiter
from ...gpu.faults import Fault
from ..assembler import Assembler, handles, name_of, unknown
from ..gangs import Gang

_RELEASES = ("release", "acq_rel", "seq_cst")
_ACQUIRES = ("acquire", "acq_rel", "seq_cst")
_WORKGROUP_BARRIER = -1


def immediate(op: Op, position: int) -> int:
    """An operand that is part of the instruction's encoding."""
    if (value := as_int(op.operands[position])) is None:
        raise unknown(op, f"`{name_of(op)}` with a variable as operand {position}")
    return value


def release(gang: Gang, order: str, scope: str) -> None:
    if order in _RELEASES:
        if scope != "wavefront":
            gang.unit.transfers.complete(gang.lanes.waves, 0)
        gang.unit.ordering.release(gang.lanes.waves, scope)


def acquire(gang: Gang, order: str, scope: str) -> None:
    if order in _ACQUIRES:
        gang.unit.ordering.acquire(gang.lanes.waves, scope)


@handles("llvm.fence", kind="sync")
def _op_fence(asm: Assembler, op: Op) -> None:
    order, scope = op.text("order"), op.text("scope")

    def step(gang: Gang) -> None:
        acquire(gang, order, scope)
        release(gang, order, scope)

    asm.emit(step)


@handles("amdgcn.wave.barrier", kind="sync")
def _op_wave_barrier(asm: Assembler, op: Op) -> None:
    asm.emit(lambda gang: gang.unit.ordering.converge(gang.lanes.waves))


@handles(
    *("amdgcn.sched.barrier", "amdgcn.sched.group.barrier", "amdgcn.iglp.opt"),
    *("amdgcn.s.setprio", "amdgcn.s.sleep", "prefetch"),
    kind="",
)
def _op_hint(asm: Assembler, op: Op) -> None:
    """A hint changes no result. A loop that polls yields whether it sleeps or not."""


def _emit_wait(asm: Assembler, loads: int | None, lds: int | None) -> None:
    """Wait until so few are left. On CDNA, stores count among the `loads`."""
    completes_global = loads == 0 and asm.gpu.family == "cdna"

    def step(gang: Gang) -> None:
        unit, waves = gang.unit, gang.lanes.waves
        if loads is not None:
            unit.transfers.complete(waves, loads)
        if completes_global:
            unit.ordering.near.release(waves)
        if lds == 0:
            unit.ordering.lds.release(waves)

    asm.emit(step)


@handles("amdgcn.s.waitcnt", kind="sync")
def _op_waitcnt(asm: Assembler, op: Op) -> None:
    gpu, bits = asm.gpu, immediate(op, 0)
    if gpu.family == "cdna" or gpu.generation == 2:
        loads = bits & 15 | (bits >> 14 & 3) << 4
        lds = bits >> 8 & (15 if gpu.family == "cdna" else 63)
    elif gpu.generation == 3:
        loads, lds = bits >> 10 & 63, bits >> 4 & 63
    else:
        raise unknown(
            op, f"`s_waitcnt` on {gpu.name}, which has a wait for each counter"
        )
    _emit_wait(asm, loads, lds)


def _require_gfx12(asm: Assembler, op: Op) -> None:
    if (asm.gpu.family, asm.gpu.generation) != ("rdna", 4):
        raise unknown(op, f"`{name_of(op)}` on {asm.gpu.name}")


@handles(
    *(f"amdgcn.s.wait.{n}cnt" for n in ("load", "store", "ds", "km", "exp")),
    kind="sync",
)
def _op_wait_counter(asm: Assembler, op: Op) -> None:
    _require_gfx12(asm, op)
    count = {name_of(op).rpartition(".")[2]: immediate(op, 0)}
    _emit_wait(asm, count.get("loadcnt"), count.get("dscnt"))


def _require_convergence(gang: Gang) -> None:
    """Lanes that have nothing left to do need not come to a barrier."""
    unit, lanes, runs = gang.unit, gang.lanes, gang.unit.launch.program.runs
    for pc, mask in gang.parked.items():
        absent = mask.reshape(lanes.grid.shape)[lanes.waves]
        if pc < len(runs) and absent.any():
            row = absent.any(axis=1).argmax()
            wave = int(lanes.waves[row])
            others = unit.name(wave * unit.wave_size + np.flatnonzero(absent[row]))
            raise Fault(
                "divergent",
                f"reaches a barrier without {others}, of the same wave",
                int(lanes.leaders[wave]),
                "a barrier counts waves: move it out of the branch or the loop",
            )


def _emit_signal(asm: Assembler) -> None:
    def step(gang: Gang) -> None:
        _require_convergence(gang)
        gang.unit.barriers.signal(gang.lanes.waves)

    asm.emit(step)


def _is_free(gang: Gang) -> bool:
    return not gang.unit.barriers.waiting(gang.lanes.waves).size


def _emit_barrier_wait(asm: Assembler, op: Op) -> None:
    location = op.loc

    def wait(gang: Gang) -> int | None:
        unit = gang.unit
        _require_convergence(gang)
        if (waiting := unit.barriers.waiting(gang.lanes.waves)).size:
            unit.scheduler.hold(gang, waiting, excuse, stuck=True)
            return None
        unit.scheduler.gather(gang, _is_free)
        unit.barriers.go_on(gang.lanes.waves)
        return gang.pc + 1

    def excuse(gang: Gang) -> Waiter:
        unit = gang.unit
        waves = unit.barriers.missing(int(gang.lanes.waves[0]))
        threads = (waves[:, None] * unit.wave_size + np.arange(unit.wave_size)).ravel()
        reason = f"waiting at this barrier for {unit.name(threads)}"
        hint = "let every wave of the block reach a barrier, or end"
        return Waiter(unit.name(gang.lanes.threads), reason, location, hint)

    asm.mark(Label())
    asm.leave(wait)


@handles("amdgcn.s.barrier", kind="sync")
def _op_barrier(asm: Assembler, op: Op) -> None:
    _emit_signal(asm)
    _emit_barrier_wait(asm, op)


@handles("amdgcn.s.barrier.signal", "amdgcn.s.barrier.wait", kind="sync")
def _op_split_barrier(asm: Assembler, op: Op) -> None:
    _require_gfx12(asm, op)
    if immediate(op, 0) != _WORKGROUP_BARRIER:
        raise unknown(op, "any barrier but the block's own, which is -1")
    if name_of(op).endswith("signal"):
        _emit_signal(asm)
    else:
        _emit_barrier_wait(asm, op)
