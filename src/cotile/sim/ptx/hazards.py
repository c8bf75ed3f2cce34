"""The registers that a `wgmma` owns from its issue until it is waited for.

A `mov` only renames: the assembler gives both of its registers one place. So it hands
on all that is known of its source, and is itself no access.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from ...diagnostics import Location, Note
from ..detect import Clock, Completion
from ..gpu.faults import Fault
from .lanes import Action, Lanes, Step
from .layout import Register

if TYPE_CHECKING:
    from .decoder import Decoder


class Claim(NamedTuple):
    """A `wgmma` of commit group `group` has a register: with no `shape`, as A."""

    group: int
    shape: str
    location: Location


class Warpgroup:
    """`fences` counts the `wgmma.fence`s, and a write notes how many came before it."""

    def __init__(self) -> None:
        self.fences = self.committed = self.retired = 0
        self.running: list[tuple[int, Completion]] = []
        self.claims: dict[Register, Claim] = {}
        self.writes: dict[Register, tuple[int, Location]] = {}

    def issue(
        self,
        lanes: Lanes,
        claim: Claim,
        accumulators: Sequence[Register],
        operands: Sequence[Register],
    ) -> None:
        """Check the registers of a `wgmma`, and claim them."""
        hint = "put `wgmma.fence` between the last write to its registers and a wgmma"
        if not self.fences:
            problem = "issues a wgmma before any `wgmma.fence`"
            raise Fault("missing-fence", problem, lanes.first, hint)
        for register in (*accumulators, *operands):
            written = self.writes.get(register)
            if written and written[0] == self.fences:
                problem = (
                    "gives a wgmma a register written since the last `wgmma.fence`"
                )
                note = Note("it is written here", written[1])
                raise Fault("missing-fence", problem, lanes.first, hint, note)
        self.check(lanes, operands, "gives a wgmma, as A,", but="")
        self.check(lanes, accumulators, "accumulates in", but=claim.shape)
        self.claims.update(dict.fromkeys(accumulators, claim))
        self.claims.update(dict.fromkeys(operands, claim._replace(shape="")))

    def check(
        self, lanes: Lanes, registers: Sequence[Register], verb: str, but: str | None
    ) -> None:
        """Refuse registers in flight, `but` for claims of this shape."""
        for register in registers:
            claim = self.claims.get(register)
            if claim and claim.group >= self.retired and claim.shape != but:
                role = "its accumulator" if claim.shape else "its operand A"
                problem = f"{verb} a register that a wgmma in flight has as {role}"
                hint = "put `wgmma.commit_group` and `wgmma.wait_group` before this"
                note = Note("the wgmma is issued here", claim.location)
                raise Fault("in-flight", problem, lanes.first, hint, note)

    def retire(self, keep: int) -> list[Clock]:
        """Wait for all but the `keep` latest groups, and give their clocks."""
        self.retired = max(self.retired, self.committed - keep)
        ends = [end for group, end in self.running if group < self.retired]
        del self.running[: len(ends)]
        return [end.clock for end in ends if end.clock]

    def rename(self, targets: Sequence[Register], sources: Sequence[Register]) -> None:
        claims = [self.claims[r] for r in sources if r in self.claims]
        writes = [self.writes[r] for r in sources if r in self.writes]
        for target in targets:
            self.claims.pop(target, None)
            self.writes.pop(target, None)
            # A copy of an operand is free to change; a copy of an accumulator is not.
            if claims and max(claims).shape:
                self.claims[target] = max(claims)
            if writes:
                self.writes[target] = max(writes)


def guard_registers(decoders: Sequence[Decoder], steps: Sequence[Step]) -> None:
    """Add checks to the steps that touch a register which some `wgmma` may own."""
    watched = _watched(decoders)
    if not watched:
        return
    for decoder, step in zip(decoders, steps, strict=True):
        reads = [register for register in decoder.reads if register in watched]
        writes = [register for register in decoder.writes if register in watched]
        if (reads or writes) and decoder.name != "wgmma.mma_async":
            guard = _renaming if decoder.name == "mov" else _checking
            step.action = guard(step.action, reads, writes, step.location)


def _watched(decoders: Sequence[Decoder]) -> set[Register]:
    """The registers of every `wgmma`, and all that moves connect them with."""
    found = [r for d in decoders if d.name == "wgmma.mma_async" for r in d.owned]
    if not found:
        return set()
    written = {register for decoder in decoders for register in decoder.writes}
    neighbours: dict[Register, list[Register]] = {}
    for decoder in decoders:
        if decoder.name == "mov":
            joined = [r for r in decoder.reads + decoder.writes if r in written]
            for register in joined:
                neighbours.setdefault(register, []).extend(joined)
    watched = set()
    while found:
        watched.add(register := found.pop())
        found += neighbours.pop(register, ())
    return watched


def _renaming(
    action: Action, reads: list[Register], writes: list[Register], location: Location
) -> Action:
    def rename(lanes: Lanes) -> None:
        for number, _ in lanes.warpgroups:
            lanes.unit.warpgroups[number].rename(writes, reads)
        action(lanes)

    return rename


def _checking(
    action: Action, reads: list[Register], writes: list[Register], location: Location
) -> Action:
    def check(lanes: Lanes) -> None:
        for number, part in lanes.warpgroups:
            warpgroup = lanes.unit.warpgroups[number]
            warpgroup.check(part, reads, "reads", but="")
            warpgroup.check(part, writes, "writes", but=None)
            for register in writes:
                warpgroup.writes[register] = warpgroup.fences, location
        action(lanes)

    return check
